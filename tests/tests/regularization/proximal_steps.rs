//! Each proximal step against its optimality condition: for weights `u` moved with step sizes `s`,
//! the pull `(u − w) / s` must be a subgradient of the penalty at the result `w`.

use burn::optim::{GradientsParams, ModuleOptimizer};
use burn_losses_tests::{tensor, uniform, values};
use burn_regularization::*;

use crate::models::{l1_norm, linear, norm};

const INPUTS: usize = 6;
const UNITS: usize = 8;
const LR: f64 = 0.5;

struct Stepped {
    weights: Vec<f64>,
    pulls: Vec<f64>,
}

/// One step of SGD and one of Adam, whose step sizes differ a hundredfold between weights.
fn steps(config: RegularizerConfig, penalty: Penalty) -> [Stepped; 2] {
    let layer = linear(0, INPUTS, UNITS);
    let before = values(layer.weight.val());
    let regularizer = config.penalize(penalty).init(&layer);
    let sizes = uniform(3, INPUTS * UNITS, -3.0, 1.5).into_iter().map(f64::exp);
    let gradient: Vec<_> = sizes
        .zip(uniform(4, INPUTS * UNITS, -1.0, 1.0))
        .map(|(size, sign)| size.copysign(sign))
        .collect();

    let step = |mut optimizer: ModuleOptimizer, step_size: &dyn Fn(usize) -> f64| {
        let mut gradients = GradientsParams::new();
        gradients.register(layer.weight.id, tensor(&gradient, [INPUTS, UNITS]).without_autodiff());
        let weights = values(optimizer.step(LR, layer.clone(), gradients).weight.val());
        let pull = |i: usize| (before[i] - weights[i]) / step_size(i) - gradient[i];
        let pulls = (0..weights.len()).map(|i| pull(i) - penalty.l2 * weights[i]).collect();
        Stepped { weights, pulls }
    };
    let steady = penalty.l1
        + penalty.group_lasso / (INPUTS as f64).sqrt()
        + penalty.l_infinity / (INPUTS * UNITS) as f64;
    let adams =
        |i: usize| LR / (gradient[i].abs().max(steady + penalty.l2 * before[i].abs()) + 1e-5);
    [
        step(ProximalSgdConfig::new().init(&regularizer), &|_| LR),
        step(ProximalAdamConfig::new().init(&regularizer), &adams),
    ]
}

impl Stepped {
    /// Takes out of each pull as much as a subgradient of `l1·|w|` explains.
    fn beyond_l1(mut self, l1: f64) -> Self {
        for (pull, &weight) in self.pulls.iter_mut().zip(&self.weights) {
            *pull -= if weight == 0.0 { pull.clamp(-l1, l1) } else { l1.copysign(weight) };
        }
        self
    }

    fn zeros(&self) -> usize {
        self.weights.iter().filter(|&&weight| weight == 0.0).count()
    }
}

#[test]
fn elastic_net() {
    for penalty in [Penalty::l1(0.7), Penalty::l2(0.7), Penalty::elastic_net(0.7, 0.4)] {
        for stepped in steps(RegularizerConfig::new(), penalty) {
            assert_eq!((1..INPUTS * UNITS).contains(&stepped.zeros()), penalty.l1 > 0.0);
            assert!(norm(stepped.beyond_l1(penalty.l1).pulls) < 1e-4, "{penalty:?}");
        }
    }
}

#[test]
fn elastic_net_in_a_box() {
    let config = RegularizerConfig::new().constrain(Constraint::Box { min: -0.25, max: 0.5 });
    for stepped in steps(config, Penalty::elastic_net(0.2, 0.4)) {
        let Stepped { weights, pulls } = stepped.beyond_l1(0.2);
        assert!(weights.contains(&-0.25) && weights.contains(&0.5));
        for (weight, pull) in weights.into_iter().zip(pulls) {
            let held_back = (weight == 0.5 && pull > 0.0) || (weight == -0.25 && pull < 0.0);
            assert!((-0.25..=0.5).contains(&weight) && (held_back || pull.abs() < 1e-4));
        }
    }
}

#[test]
fn group_lasso() {
    for rest in [Penalty::default(), Penalty::elastic_net(0.1, 0.4)] {
        let (mut units_off, mut units_on) = ([0; 2], [0; 2]);
        for strength in [0.5, 3.0, 8.0, 1e6] {
            let penalty = Penalty::group_lasso(strength) + rest;
            for (optimizer, stepped) in
                steps(RegularizerConfig::new(), penalty).into_iter().enumerate()
            {
                let Stepped { weights, pulls } = stepped.beyond_l1(rest.l1);
                for unit in 0..UNITS {
                    let members = || (unit..INPUTS * UNITS).step_by(UNITS);
                    let size = norm(members().map(|i| weights[i]));
                    if size == 0.0 {
                        units_off[optimizer] += 1;
                        assert!(norm(members().map(|i| pulls[i])) <= strength * 1.0001);
                    } else {
                        units_on[optimizer] += 1;
                        let miss = norm(members().map(|i| pulls[i] - strength * weights[i] / size));
                        assert!(miss < 1e-4 * strength, "{penalty:?}: {miss}");
                    }
                }
            }
        }
        assert!(units_off.iter().chain(&units_on).all(|&count| count > 0), "{units_off:?}");
    }
}

#[test]
fn l_infinity() {
    for rest in [Penalty::default(), Penalty::elastic_net(0.1, 0.4)] {
        for strength in [0.1, 10.0, 1000.0] {
            for stepped in steps(RegularizerConfig::new(), Penalty::l_infinity(strength) + rest) {
                let Stepped { weights, pulls } = stepped.beyond_l1(rest.l1);
                let cap = weights.iter().fold(0.0, |cap, weight| weight.abs().max(cap));
                let total = l1_norm(&pulls) / strength;
                assert!(total < 1.005 && (cap == 0.0 || total > 0.995), "{strength}: {total}");
                for (weight, pull) in weights.into_iter().zip(pulls) {
                    assert!((weight.abs() == cap && pull * weight >= 0.0) || pull.abs() < 1e-4);
                }
            }
        }
    }
}

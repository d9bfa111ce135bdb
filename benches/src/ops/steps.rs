//! One optimizer step on one matrix.

use burn::module::Param;
use burn::optim::momentum::MomentumConfig;
use burn::optim::{AdamConfig, GradientsParams, ModuleOptimizer, SgdConfig};
use burn::prelude::*;
use burn_regularization::*;

use super::Shapes::Any;
use super::regularizers::norms;
use super::{Op, op};
use crate::contest::{Contest, Outcome};
use crate::setup::{Setup, own_copy};

const RATE: f64 = 0.1;

type Weights = Param<Tensor<2>>;
type Shrink = fn(Tensor<2>) -> Tensor<2>;

#[derive(Module, Debug)]
struct Layer {
    weight: Weights,
}

fn stepping(
    model: Layer,
    gradient: Tensor<2>,
    mut optimizer: ModuleOptimizer,
    afterwards: Option<Shrink>,
) -> impl FnMut() -> Outcome {
    let mut model = Some(model);
    move || {
        let (before, mut gradients) =
            (model.take().expect("it is put back"), GradientsParams::new());
        gradients.register(before.weight.id, gradient.clone());
        let mut weight = optimizer.step(RATE, before, gradients).weight;
        if let Some(change) = afterwards {
            weight =
                weight.map(|values| change(values.without_autodiff()).autodiff().require_grad());
        }
        Outcome::weights(model.insert(Layer { weight }).weight.val())
    }
}

/// `updates` counts the weights and each moment. Burn's side has its penalty as a step
/// `afterwards`.
fn steps(
    setup: &mut Setup,
    updates: usize,
    (penalty, ours): (Penalty, fn(&Regularizer) -> ModuleOptimizer),
    (burn, afterwards): (ModuleOptimizer, Option<Shrink>),
) -> Contest {
    let (weights, gradient) =
        (setup.matrix("weights"), setup.matrix("gradient").without_autodiff());
    let [model, same] = [(); 2].map(|()| Layer { weight: own_copy(&weights) });
    let ours = ours(&RegularizerConfig::new().penalize(penalty).init(&model));
    let ours = stepping(model, gradient.clone(), ours, None);
    Contest::new(ours, stepping(same, gradient, burn, afterwards)).moving(1, 0, updates)
}

fn sgd(regularizer: &Regularizer) -> ModuleOptimizer {
    ProximalSgdConfig::new().init(regularizer)
}

fn momentum() -> Option<MomentumConfig> {
    Some(MomentumConfig::new().with_dampening(0.0))
}

pub const OPS: &[Op] = &[
    op("sgd_step", Any, |setup| {
        steps(setup, 1, (Penalty::default(), sgd), (SgdConfig::new().init(), None))
    }),
    op("momentum_step", Any, |setup| {
        let ours =
            |regularizer: &_| ProximalSgdConfig::new().with_momentum(momentum()).init(regularizer);
        steps(
            setup,
            2,
            (Penalty::default(), ours),
            (SgdConfig::new().with_momentum(momentum()).init(), None),
        )
    }),
    op("adam_step", Any, |setup| {
        let ours = |regularizer: &_| ProximalAdamConfig::new().init(regularizer);
        steps(setup, 3, (Penalty::default(), ours), (AdamConfig::new().init(), None))
    }),
    op("elastic_net_step", Any, |setup| {
        let shrunk = |w: Tensor<2>| (w.clone() - w.clamp(-RATE, RATE)) / (1.0 + RATE);
        steps(
            setup,
            1,
            (Penalty::elastic_net(1.0, 1.0), sgd),
            (SgdConfig::new().init(), Some(shrunk)),
        )
    }),
    op("group_lasso_step", Any, |setup| {
        let shrunk = |w: Tensor<2>| (norms(w.clone()).recip() * -RATE + 1.0).clamp_min(0.0) * w;
        steps(setup, 1, (Penalty::group_lasso(1.0), sgd), (SgdConfig::new().init(), Some(shrunk)))
    }),
];

//! The proximal optimizers against scikit-learn's penalized fits.

use burn::module::Initializer;
use burn::nn::LinearConfig;
use burn::optim::momentum::MomentumConfig;
use burn::optim::{GradientsParams, ModuleOptimizer};
use burn_losses::{BinaryCrossEntropyLossConfig, Reduction, SquaredErrorLossConfig};
use burn_losses_tests::{announce, device, mismatch, reference_file, tensor, values};
use burn_regularization::{Penalty, ProximalAdamConfig, ProximalSgdConfig, RegularizerConfig};
use serde::Deserialize;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Fit {
    loss: String,
    l1: f64,
    l2: f64,
    x: Vec<Vec<f64>>,
    y: Vec<f64>,
    weights: Vec<f64>,
    bias: f64,
}

const MOST_STEPS: usize = 5_000;
const STEPS_PER_CHECK: usize = 20;

impl Fit {
    /// `1 / L`, for `L` the loss's greatest curvature, by power iteration.
    fn safe_step(&self) -> f64 {
        let rows: Vec<Vec<f64>> = self.x.iter().map(|row| [row, &[1.0][..]].concat()).collect();
        let dot = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f64>();
        let (mut direction, mut largest) = (vec![1.0; rows[0].len()], 0.0);
        for _ in 0..100 {
            let image: Vec<f64> = (0..direction.len())
                .map(|j| rows.iter().map(|row| row[j] * dot(row, &direction)).sum())
                .collect();
            largest = dot(&image, &image).sqrt();
            direction = image.iter().map(|value| value / largest).collect();
        }
        let curvature = if self.loss == "squared_error" { 2.0 } else { 0.25 };
        rows.len() as f64 / (curvature * largest)
    }

    /// The weights and then the bias, once they have stopped moving.
    fn train(&self, method: &str) -> Vec<f64> {
        let (rows, features) = (self.y.len(), self.weights.len());
        let (x, y) = (tensor(&self.x.concat(), [rows, features]), tensor(&self.y, [rows, 1]));
        let layer = LinearConfig::new(features, 1).with_initializer(Initializer::Zeros);
        let mut model = layer.init(&device());
        let penalty = Penalty::elastic_net(self.l1, self.l2);
        let regularizer = RegularizerConfig::new().penalize(penalty).init(&model);
        let momentum = Some(MomentumConfig::new().with_momentum(0.8));
        let (mut optimizer, lr): (ModuleOptimizer, _) = match method {
            "SGD" => (ProximalSgdConfig::new().init(&regularizer), 1.5 * self.safe_step()),
            "momentum" => {
                let config = ProximalSgdConfig::new().with_momentum(momentum);
                (config.init(&regularizer), self.safe_step())
            }
            _ => (ProximalAdamConfig::new().init(&regularizer), 0.05),
        };

        let mut before = Vec::new();
        for _ in 0..MOST_STEPS / STEPS_PER_CHECK {
            for _ in 0..STEPS_PER_CHECK {
                let (scores, y) = (model.forward(x.clone()), y.clone());
                let loss =
                    match self.loss.as_str() {
                        "squared_error" => {
                            SquaredErrorLossConfig::new().init().forward(scores, y, Reduction::Mean)
                        }
                        "binary_cross_entropy" => BinaryCrossEntropyLossConfig::new()
                            .init()
                            .forward(scores, y, Reduction::Mean),
                        other => panic!("unknown loss {other}"),
                    };
                let gradients = GradientsParams::from_grads(loss.backward(), &model);
                model = optimizer.step(lr, model, gradients);
            }
            let bias = model.bias.as_ref().expect("the layer has a bias");
            let now = [values(model.weight.val()), values(bias.val())].concat();
            if mismatch(&now, &before, 0.0, 5e-6).is_none() {
                break;
            }
            before = now;
        }
        before
    }
}

#[test]
fn proximal_optimizers_find_the_fits_of_scikit_learn() {
    let fits: Vec<Fit> = reference_file("REFERENCE_FITS", "fits.json");
    let mut failures = Vec::new();
    for fit in &fits {
        let want = [&fit.weights[..], &[fit.bias]].concat();
        for method in ["SGD", "momentum", "Adam"] {
            let got = fit.train(method);
            let zeros = |weights: &[f64]| weights.iter().map(|&w| w == 0.0).collect::<Vec<_>>();
            let other_zeros =
                (zeros(&got) != zeros(&want)).then(|| format!("has other zeros: {got:?}"));
            if let Some(fault) = mismatch(&got, &want, 0.0, 1e-3).or(other_zeros) {
                failures
                    .push(format!("{} l1={} l2={} by {method}: {fault}", fit.loss, fit.l1, fit.l2));
            }
        }
    }
    announce(&format!("{} fits checked", fits.len()));
    assert!(!fits.is_empty());
    assert!(failures.is_empty(), "these fits fail:\n{}", failures.join("\n"));
}

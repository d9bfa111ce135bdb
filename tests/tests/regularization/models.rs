//! Small models to regularize.

use burn::module::Param;
use burn::nn::{BatchNorm, BatchNormConfig, Linear};
use burn::optim::{GradientsParams, ModuleOptimizer};
use burn::prelude::*;
pub use burn_losses_tests::random;
use burn_losses_tests::{device, values};

pub fn linear(seed: u64, inputs: usize, outputs: usize) -> Linear {
    Linear {
        weight: Param::from_tensor(random(seed, [inputs, outputs])),
        bias: Some(Param::from_tensor(random(seed + 1, [outputs]))),
    }
}

#[derive(Module, Debug)]
pub struct Network {
    pub layers: Vec<Linear>,
    pub norm: BatchNorm,
    pub head: Linear,
}

impl Network {
    pub fn new() -> Self {
        Self {
            layers: vec![linear(0, 3, 4), linear(2, 4, 4)],
            norm: BatchNormConfig::new(4).init(&device()),
            head: linear(4, 4, 2),
        }
    }

    pub fn loss(&self) -> Tensor<1> {
        let inputs = random(9, [8, 3]);
        let hidden = (self.layers.iter()).fold(inputs, |x, layer| layer.forward(x).tanh());
        (self.head.forward(self.norm.forward(hidden)) - random(10, [8, 2])).square().mean()
    }

    pub fn trained(mut self, optimizer: &mut ModuleOptimizer, steps: usize) -> Self {
        for _ in 0..steps {
            let gradients = GradientsParams::from_grads(self.loss().backward(), &self);
            self = optimizer.step(0.05, self, gradients);
        }
        self
    }

    pub fn weights(&self) -> [Vec<f64>; 3] {
        [&self.layers[0], &self.layers[1], &self.head].map(|layer| values(layer.weight.val()))
    }

    pub fn parameters(&self) -> Vec<f64> {
        let others = [self.head.bias.as_ref().unwrap().val(), self.norm.gamma.val()];
        [self.weights().concat(), others.map(values).concat()].concat()
    }
}

pub fn norm(values: impl IntoIterator<Item = f64>) -> f64 {
    values.into_iter().map(|value| value * value).sum::<f64>().sqrt()
}

pub fn l1_norm(values: &[f64]) -> f64 {
    values.iter().map(|value| value.abs()).sum()
}

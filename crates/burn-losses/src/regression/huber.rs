use burn::config::Config;
use burn_formula::setting::{self, Checked};
use burn_formula::{Formula, Real};

use crate::batch::implement_loss;
use crate::module::loss_module;

/// Settings of [`HuberLoss`].
#[derive(Config, Debug, PartialEq)]
pub struct HuberLossConfig {
    /// The error δ past which the loss grows linearly.
    #[config(default = 1.0)]
    pub delta: f64,
}

impl HuberLossConfig {
    /// Checks the settings.
    pub fn validate(&self) -> Checked {
        setting::positive("delta", self.delta)
    }
}

loss_module! {
    /// Huber loss: with `e = f − y`, it is `e²/2` up to `|e| = δ` and `δ·(|e| − δ/2)` beyond.
    ///
    /// Scores and targets have one shape, such as `[.., outputs]`.
    ///
    /// Source: Huber (1964).
    ///
    /// ```
    /// # use burn::prelude::*;
    /// # use burn_losses::*;
    /// # let device = Device::flex();
    /// let loss = HuberLossConfig::new().init();
    /// let scores = Tensor::<2>::from_floats([[0.5, 3.0]], &device);
    /// let targets = Tensor::<2>::from_floats([[0.0, 0.0]], &device);
    /// let value: f32 = loss.forward(scores, targets, Reduction::Sum).into_scalar();
    /// assert!((value - (0.125 + 2.5)).abs() < 1e-5);
    /// ```
    HuberLoss(HuberLossConfig): per_element
}

implement_loss!(HuberLoss [], |config, batch| batch.on_values(Huber { delta: config.delta }));

#[derive(Clone, Copy)]
struct Huber {
    delta: f64,
}

impl Formula<2> for Huber {
    #[inline(always)]
    fn value<R: Real>(&self, [score, target]: [R; 2]) -> R {
        let error = score - target;
        let small = error.abs().at_most(self.delta);
        let quadratic = error.when(small, 0.0).square() * 0.5;
        quadratic.when(small, (error.abs() - self.delta / 2.0) * self.delta)
    }
}

use burn::config::Config;
use burn_formula::setting::{self, Checked};
use burn_formula::{Formula, Real, elementwise};

use crate::batch::implement_loss;
use crate::module::loss_module;

/// Settings of [`QuantileLoss`].
#[derive(Config, Debug, PartialEq)]
pub struct QuantileLossConfig {
    /// The level τ, for each output or one for all.
    pub levels: Vec<f64>,
}

impl QuantileLossConfig {
    /// Checks the settings.
    pub fn validate(&self) -> Checked {
        setting::at_least("the number of levels", self.levels.len(), 1)?;
        setting::each("levels", &self.levels, setting::fraction)
    }
}

loss_module! {
    /// Quantile (pinball) loss: `τ·max(0, y − f) + (1 − τ)·max(0, f − y)`. It estimates quantile τ.
    ///
    /// Scores and targets have one shape, such as `[.., outputs]`. To predict an interval, give
    /// each output a level of its own, and repeat the target for each.
    ///
    /// Source: Koenker and Bassett (1978).
    ///
    /// ```
    /// # use burn::prelude::*;
    /// # use burn_losses::*;
    /// # let device = Device::flex();
    /// let loss = QuantileLossConfig::new(vec![0.1, 0.9]).init();
    /// let scores = Tensor::<2>::from_floats([[0.0, 0.0]], &device);
    /// let targets = Tensor::<2>::from_floats([[2.0, 2.0]], &device);
    /// let value: f32 = loss.forward(scores, targets, Reduction::Sum).into_scalar();
    /// assert!((value - (0.2 + 1.8)).abs() < 1e-5);
    /// ```
    QuantileLoss(QuantileLossConfig): per_element
}

implement_loss!(QuantileLoss [], |config, batch| {
    let levels = batch.per_column_or_all("levels", &config.levels);
    elementwise(Quantile, [batch.scores, batch.targets, levels], batch.weighting)
});

#[derive(Clone, Copy)]
struct Quantile;

impl Formula<3> for Quantile {
    #[inline(always)]
    fn value<R: Real>(&self, [score, target, level]: [R; 3]) -> R {
        let error = score - target;
        let cost = level.when(error.below(0.0), -level + 1.0);
        cost.times(error.abs())
    }
}

use burn::config::Config;
use burn_formula::setting::Checked;
use burn_formula::{Formula, Real};

use crate::batch::implement_loss;
use crate::module::loss_module;

/// Settings of [`SquaredErrorLoss`].
#[derive(Config, Debug, PartialEq)]
pub struct SquaredErrorLossConfig {}

impl SquaredErrorLossConfig {
    /// Checks the settings.
    pub fn validate(&self) -> Checked {
        Ok(())
    }
}

loss_module! {
    /// Squared error: `(f − y)²` for each output. It estimates the mean.
    ///
    /// `Mean` gives the mean squared error, and `BatchMean` the mean of `‖f − y‖₂²` over the
    /// samples. Scores and targets have one shape, such as `[.., outputs]`.
    ///
    /// Source: Legendre (1805).
    ///
    /// ```
    /// # use burn::prelude::*;
    /// # use burn_losses::*;
    /// # let device = Device::flex();
    /// let loss = SquaredErrorLossConfig::new().init();
    /// let scores = Tensor::<2>::from_floats([[1.0, 5.0]], &device);
    /// let targets = Tensor::<2>::from_floats([[2.0, 2.0]], &device);
    /// let value: f32 = loss.forward(scores, targets, Reduction::Mean).into_scalar();
    /// assert!((value - 5.0).abs() < 1e-5);
    /// ```
    SquaredErrorLoss(SquaredErrorLossConfig): per_element
}

implement_loss!(SquaredErrorLoss [], |_config, batch| batch.on_values(SquaredError));

#[derive(Clone, Copy)]
struct SquaredError;

impl Formula<2> for SquaredError {
    #[inline(always)]
    fn value<R: Real>(&self, [score, target]: [R; 2]) -> R {
        (score - target).square()
    }
}

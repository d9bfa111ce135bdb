use burn::config::Config;
use burn_formula::setting::Checked;
use burn_formula::{Formula, Real};

use crate::batch::implement_loss;
use crate::module::loss_module;

/// Settings of [`AbsoluteErrorLoss`].
#[derive(Config, Debug, PartialEq)]
pub struct AbsoluteErrorLossConfig {}

impl AbsoluteErrorLossConfig {
    /// Checks the settings.
    pub fn validate(&self) -> Checked {
        Ok(())
    }
}

loss_module! {
    /// Absolute error: `|f − y|` for each output. It estimates the median.
    ///
    /// Its gradient is the error's sign, and 0 where there is no error.
    /// Scores and targets have one shape, such as `[.., outputs]`.
    ///
    /// Source: Boscovich (1757).
    ///
    /// ```
    /// # use burn::prelude::*;
    /// # use burn_losses::*;
    /// # let device = Device::flex();
    /// let loss = AbsoluteErrorLossConfig::new().init();
    /// let scores = Tensor::<2>::from_floats([[1.0, 5.0]], &device);
    /// let targets = Tensor::<2>::from_floats([[2.0, 2.0]], &device);
    /// let value: f32 = loss.forward(scores, targets, Reduction::Mean).into_scalar();
    /// assert!((value - 2.0).abs() < 1e-5);
    /// ```
    AbsoluteErrorLoss(AbsoluteErrorLossConfig): per_element
}

implement_loss!(AbsoluteErrorLoss [], |_config, batch| batch.on_values(AbsoluteError));

#[derive(Clone, Copy)]
struct AbsoluteError;

impl Formula<2> for AbsoluteError {
    #[inline(always)]
    fn value<R: Real>(&self, [score, target]: [R; 2]) -> R {
        (score - target).abs()
    }
}

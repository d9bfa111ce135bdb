use burn::config::Config;
use burn_formula::setting::Checked;
use burn_formula::{Formula, Real};

use crate::batch::implement_loss;
use crate::module::loss_module;

/// Settings of [`LogCoshLoss`].
#[derive(Config, Debug, PartialEq)]
pub struct LogCoshLossConfig {}

impl LogCoshLossConfig {
    /// Checks the settings.
    pub fn validate(&self) -> Checked {
        Ok(())
    }
}

loss_module! {
    /// Log-cosh: `ln cosh(f − y)`, a smooth relative of the Huber loss whose gradient is
    /// `tanh(f − y)`.
    ///
    /// Scores and targets have one shape, such as `[.., outputs]`.
    ///
    /// Source: Saleh and Saleh (2022), for its statistical properties.
    ///
    /// ```
    /// # use burn::prelude::*;
    /// # use burn_losses::*;
    /// # let device = Device::flex();
    /// let loss = LogCoshLossConfig::new().init();
    /// let scores = Tensor::<2>::from_floats([[1.0]], &device);
    /// let targets = Tensor::<2>::from_floats([[0.0]], &device);
    /// let value: f32 = loss.forward(scores, targets, Reduction::Sum).into_scalar();
    /// assert!((value - 1f32.cosh().ln()).abs() < 1e-5);
    /// ```
    LogCoshLoss(LogCoshLossConfig): per_element
}

implement_loss!(LogCoshLoss [], |_config, batch| batch.on_values(LogCosh));

#[derive(Clone, Copy)]
struct LogCosh;

impl Formula<2> for LogCosh {
    #[inline(always)]
    fn value<R: Real>(&self, [score, target]: [R; 2]) -> R {
        let error = (score - target).abs();
        // The form for large errors cancels to nothing on small ones, which use cosh's series.
        let small = error.below(0.5);
        let square = error.when(small, 0.0).square();
        let mut series = square * (1.0 / 132.0) + 1.0;
        for factor in [1.0 / 90.0, 1.0 / 56.0, 1.0 / 30.0, 1.0 / 12.0] {
            series = series * (square * factor) + 1.0;
        }
        let fraction = (series * (square * 0.5)).when(small, (error * -2.0).exp());
        (error - std::f64::consts::LN_2).unless(small, 0.0) + fraction.ln_1p_of_fraction()
    }
}

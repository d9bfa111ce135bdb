use burn::config::Config;
use burn_formula::setting::{self, Checked};
use burn_formula::{Real, Row, RowFormula, View};

use crate::batch::{check_class_weights, implement_loss};
use crate::module::loss_module;

/// Settings of [`FocalLoss`].
#[derive(Config, Debug, PartialEq)]
pub struct FocalLossConfig {
    /// The focusing power γ. At 0 the loss is cross-entropy.
    #[config(default = 2.0)]
    pub gamma: f64,
    /// A weight for each class, which multiplies its samples' weights.
    pub class_weights: Option<Vec<f64>>,
    /// A label whose samples add nothing, such as the one for padding.
    pub ignore_index: Option<i64>,
}

impl FocalLossConfig {
    /// Checks the settings.
    pub fn validate(&self) -> Checked {
        setting::non_negative("gamma", self.gamma)?;
        check_class_weights(&self.class_weights)
    }
}

loss_module! {
    /// Focal loss: `−(1 − p_y)^γ·ln p_y`, where `p = softmax(f)`. Easy samples count for less.
    ///
    /// The class weights play the part of the paper's α. Scores are `[.., classes]` and labels
    /// `[..]`.
    ///
    /// Source: Lin et al. (2017).
    ///
    /// ```
    /// # use burn::prelude::*;
    /// # use burn_losses::*;
    /// # let device = Device::flex();
    /// let loss = FocalLossConfig::new().init();
    /// let scores = Tensor::<2>::from_floats([[1.0, 1.0]], &device);
    /// let labels = Tensor::<1, Int>::from_ints([0], &device);
    /// let value: f32 = loss.forward(scores, labels, Reduction::Sum).into_scalar();
    /// assert!((value - 0.25 * 2f32.ln()).abs() < 1e-5);
    /// ```
    FocalLoss(FocalLossConfig): per_label
}

implement_loss!(FocalLoss [class_weights, ignore_index], |config, batch| batch.on_labels(Focal { gamma: config.gamma }));

#[derive(Clone, Copy)]
struct Focal {
    gamma: f64,
}

impl RowFormula<0> for Focal {
    const VIEW: View = View::LogProbabilities;

    #[inline(always)]
    fn value<R: Real>(&self, row: Row<R, 0>) -> R {
        let miss = -row.score.exp_m1();
        (row.setting * miss.powf(self.gamma)).times(-row.score)
    }
}

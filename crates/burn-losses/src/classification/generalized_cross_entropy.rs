use burn::config::Config;
use burn_formula::setting::{self, Checked};
use burn_formula::{Real, Row, RowFormula, View};

use crate::batch::{check_class_weights, implement_loss};
use crate::module::loss_module;

/// Settings of [`GeneralizedCrossEntropyLoss`].
#[derive(Config, Debug, PartialEq)]
pub struct GeneralizedCrossEntropyLossConfig {
    /// The power, in `(0, 1]`. Near 0 the loss is cross-entropy, and at 1 it is `1 − p_y`.
    #[config(default = 0.7)]
    pub q: f64,
    /// A weight for each class, which multiplies its samples' weights.
    pub class_weights: Option<Vec<f64>>,
    /// A label whose samples add nothing, such as the one for padding.
    pub ignore_index: Option<i64>,
}

impl GeneralizedCrossEntropyLossConfig {
    /// Checks the settings.
    pub fn validate(&self) -> Checked {
        setting::positive("q", self.q)?;
        setting::fraction("q", self.q)?;
        check_class_weights(&self.class_weights)
    }
}

loss_module! {
    /// Generalized cross-entropy: `(1 − p_y^q) / q`, where `p = softmax(f)`.
    ///
    /// It is at most `1/q`, so a wrong label cannot dominate a batch.
    /// Scores are `[.., classes]` and labels `[..]`.
    ///
    /// Source: Zhang and Sabuncu (2018).
    ///
    /// ```
    /// # use burn::prelude::*;
    /// # use burn_losses::*;
    /// # let device = Device::flex();
    /// let loss = GeneralizedCrossEntropyLossConfig::new().with_q(0.5).init();
    /// let scores = Tensor::<2>::from_floats([[0.0, 0.0, 0.0, 0.0]], &device);
    /// let labels = Tensor::<1, Int>::from_ints([2], &device);
    /// let value: f32 = loss.forward(scores, labels, Reduction::Sum).into_scalar();
    /// assert!((value - 1.0).abs() < 1e-5);
    /// ```
    GeneralizedCrossEntropyLoss(GeneralizedCrossEntropyLossConfig): per_label
}

implement_loss!(GeneralizedCrossEntropyLoss [class_weights, ignore_index], |config, batch| batch.on_labels(Generalized { q: config.q }));

#[derive(Clone, Copy)]
struct Generalized {
    q: f64,
}

impl RowFormula<0> for Generalized {
    const VIEW: View = View::LogProbabilities;

    #[inline(always)]
    fn value<R: Real>(&self, row: Row<R, 0>) -> R {
        (row.score * self.q).exp_m1() * (-1.0 / self.q) * row.setting
    }
}

use burn::config::Config;
use burn_formula::setting::{self, Checked};
use burn_formula::{Real, Row, RowFormula, View};

use super::hinge::Hinge;
use crate::batch::{check_class_weights, implement_loss};
use crate::module::loss_module;

/// Settings of [`WorstRivalHingeLoss`].
#[derive(Config, Debug, PartialEq)]
pub struct WorstRivalHingeLossConfig {
    /// The lead Δ that the right class should have.
    #[config(default = 1.0)]
    pub margin: f64,
    /// Whether each violation of the margin is squared.
    #[config(default = false)]
    pub squared: bool,
    /// A weight for each class, which multiplies its samples' weights.
    pub class_weights: Option<Vec<f64>>,
    /// A label whose samples add nothing, such as the one for padding.
    pub ignore_index: Option<i64>,
}

impl WorstRivalHingeLossConfig {
    /// Checks the settings.
    pub fn validate(&self) -> Checked {
        setting::non_negative("margin", self.margin)?;
        check_class_weights(&self.class_weights)
    }
}

loss_module! {
    /// The hinge of the strongest wrong class alone: `max(0, max_{j≠y} f_j − f_y + Δ)`.
    ///
    /// Rivals that tie share the gradient. Scores are `[.., classes]` and labels `[..]`.
    ///
    /// Source: Crammer and Singer (2001).
    ///
    /// ```
    /// # use burn::prelude::*;
    /// # use burn_losses::*;
    /// # let device = Device::flex();
    /// let loss = WorstRivalHingeLossConfig::new().init();
    /// let scores = Tensor::<2>::from_floats([[2.0, 1.5, 3.0, -4.0]], &device);
    /// let labels = Tensor::<1, Int>::from_ints([0], &device);
    /// let value: f32 = loss.forward(scores, labels, Reduction::Sum).into_scalar();
    /// assert!((value - 2.0).abs() < 1e-5);
    /// ```
    WorstRivalHingeLoss(WorstRivalHingeLossConfig): per_label
}

implement_loss!(WorstRivalHingeLoss [class_weights, ignore_index], |config, batch| {
    batch.on_labels(WorstRival(Hinge {
        margin: config.margin,
        squared: config.squared,
    }))
});

#[derive(Clone, Copy)]
struct WorstRival(Hinge);

impl RowFormula<0> for WorstRival {
    const VIEW: View = View::OverBestRival;

    #[inline(always)]
    fn value<R: Real>(&self, row: Row<R, 0>) -> R {
        row.setting.times(self.0.cost(-row.score + self.0.margin))
    }
}

use burn::config::Config;
use burn_formula::setting::{self, Checked};
use burn_formula::{Cell, Real, Row, RowFormula, View};

use crate::batch::{check_class_weights, implement_loss};
use crate::module::loss_module;

/// Settings of [`CrossEntropyLoss`].
#[derive(Config, Debug, PartialEq)]
pub struct CrossEntropyLossConfig {
    /// The share ε of the target that is spread evenly over all the classes.
    #[config(default = 0.0)]
    pub smoothing: f64,
    /// A weight for each class, which multiplies its samples' weights.
    pub class_weights: Option<Vec<f64>>,
    /// A label whose samples add nothing, such as the one for padding.
    pub ignore_index: Option<i64>,
}

impl CrossEntropyLossConfig {
    /// Checks the settings.
    pub fn validate(&self) -> Checked {
        setting::fraction("smoothing", self.smoothing)?;
        check_class_weights(&self.class_weights)
    }
}

loss_module! {
    /// Softmax cross-entropy against class indices: `−ln p_y`, where `p = softmax(f)`.
    ///
    /// With smoothing ε and class weights `c` it is `−(1 − ε)·c_y·ln p_y − ε/C·Σ_j c_j·ln p_j`, as
    /// in PyTorch. A score of `−∞` masks its class. Scores are `[.., classes]` and labels `[..]`.
    ///
    /// Sources: Bridle (1990); for smoothing, Szegedy et al. (2016).
    ///
    /// ```
    /// # use burn::prelude::*;
    /// # use burn_losses::*;
    /// # let device = Device::flex();
    /// let loss = CrossEntropyLossConfig::new().init();
    /// let scores = Tensor::<2>::from_floats([[0.0, 0.0, f32::NEG_INFINITY]], &device);
    /// let labels = Tensor::<1, Int>::from_ints([1], &device);
    /// let value: f32 = loss.forward(scores, labels, Reduction::Sum).into_scalar();
    /// assert!((value - 2f32.ln()).abs() < 1e-5);
    /// ```
    CrossEntropyLoss(CrossEntropyLossConfig): per_label
}

implement_loss!(CrossEntropyLoss [class_weights, ignore_index], |config, batch| {
    if config.smoothing == 0.0 {
        return batch.on_labels(CrossEntropy);
    }
    let smoothing = Smoothing::new(config.smoothing, batch.width());
    batch.on_labels(smoothing)
});

#[derive(Clone, Copy)]
pub(crate) struct CrossEntropy;

impl RowFormula<0> for CrossEntropy {
    const VIEW: View = View::LogProbabilities;

    #[inline(always)]
    fn value<R: Real>(&self, row: Row<R, 0>) -> R {
        row.setting.times(-row.score)
    }
}

/// How a smoothed target is shared out.
#[derive(Clone, Copy)]
pub(super) struct Smoothing {
    pub kept: f64,
    pub for_each_class: f64,
}

impl Smoothing {
    pub fn new(smoothing: f64, classes: usize) -> Self {
        Self { kept: 1.0 - smoothing, for_each_class: smoothing / classes as f64 }
    }
}

impl RowFormula<1> for Smoothing {
    const VIEW: View = View::LogProbabilities;

    #[inline(always)]
    fn terms<R: Real>(&self, cell: Cell<R>) -> [R; 1] {
        [(cell.setting * self.for_each_class).times(-cell.score)]
    }

    #[inline(always)]
    fn value<R: Real>(&self, row: Row<R, 1>) -> R {
        (row.setting * self.kept).times(-row.score) + row.sums[0]
    }
}

use burn::config::Config;
use burn_formula::setting::{self, Checked};
use burn_formula::{Cell, Real, Row, RowFormula, View};

use super::cross_entropy::Smoothing;
use crate::batch::{check_class_weights, implement_loss};
use crate::guard::Allowed;
use crate::module::loss_module;

/// Settings of [`SoftCrossEntropyLoss`].
#[derive(Config, Debug, PartialEq)]
pub struct SoftCrossEntropyLossConfig {
    /// The share ε of the target that is spread evenly over all the classes.
    #[config(default = 0.0)]
    pub smoothing: f64,
    /// A weight for each class.
    pub class_weights: Option<Vec<f64>>,
}

impl SoftCrossEntropyLossConfig {
    /// Checks the settings.
    pub fn validate(&self) -> Checked {
        setting::fraction("smoothing", self.smoothing)?;
        check_class_weights(&self.class_weights)
    }
}

loss_module! {
    /// Softmax cross-entropy against distributions: `−Σ_j c_j·y_j·ln p_j`, where `p = softmax(f)`.
    ///
    /// Scores and targets are `[.., classes]`. In a mean a sample weighs `Σ_j c_j·y_j`, so a
    /// one-hot target gives what its index gives in [`CrossEntropyLoss`](crate::CrossEntropyLoss).
    /// A class with no mass may be masked by a score of `−∞`.
    ///
    /// Source: Hinton, Vinyals and Dean (2015), for its use in distillation.
    ///
    /// ```
    /// # use burn::prelude::*;
    /// # use burn_losses::*;
    /// # let device = Device::flex();
    /// let loss = SoftCrossEntropyLossConfig::new().init();
    /// let scores = Tensor::<2>::from_floats([[3.0, 3.0]], &device);
    /// let targets = Tensor::<2>::from_floats([[0.25, 0.75]], &device);
    /// let value: f32 = loss.forward(scores, targets, Reduction::Sum).into_scalar();
    /// assert!((value - 2f32.ln()).abs() < 1e-5);
    /// ```
    SoftCrossEntropyLoss(SoftCrossEntropyLossConfig): per_sample
}

implement_loss!(SoftCrossEntropyLoss [class_weights, distributions], |config, batch| {
    let smoothing = Smoothing::new(config.smoothing, batch.width());
    batch.on_rows(SoftCrossEntropy(smoothing), Allowed::FRACTION)
});

#[derive(Clone, Copy)]
struct SoftCrossEntropy(Smoothing);

impl RowFormula<1> for SoftCrossEntropy {
    const VIEW: View = View::LogProbabilities;
    const TARGET_PER_CELL: bool = true;

    #[inline(always)]
    fn terms<R: Real>(&self, cell: Cell<R>) -> [R; 1] {
        let mass = cell.target * self.0.kept + self.0.for_each_class;
        [(mass * cell.setting).times(-cell.score)]
    }

    #[inline(always)]
    fn value<R: Real>(&self, row: Row<R, 1>) -> R {
        row.sums[0]
    }
}

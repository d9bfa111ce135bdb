use burn::config::Config;
use burn_formula::setting::{self, Checked};
use burn_formula::{Cell, Real, Row, RowFormula, View};

use crate::batch::{check_class_weights, implement_loss};
use crate::module::loss_module;

/// Settings of [`MulticlassHingeLoss`].
#[derive(Config, Debug, PartialEq)]
pub struct MulticlassHingeLossConfig {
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

impl MulticlassHingeLossConfig {
    /// Checks the settings.
    pub fn validate(&self) -> Checked {
        setting::non_negative("margin", self.margin)?;
        check_class_weights(&self.class_weights)
    }
}

loss_module! {
    /// Multiclass hinge: `Σ_{j≠y} max(0, f_j − f_y + Δ)`, or the sum of the squares.
    ///
    /// PyTorch's and Burn's multi-margin losses divide this by the number of classes.
    /// Scores are `[.., classes]` and labels `[..]`.
    ///
    /// Source: Weston and Watkins (1999).
    ///
    /// ```
    /// # use burn::prelude::*;
    /// # use burn_losses::*;
    /// # let device = Device::flex();
    /// let loss = MulticlassHingeLossConfig::new().init();
    /// let scores = Tensor::<2>::from_floats([[2.0, 1.5, 3.0, -4.0]], &device);
    /// let labels = Tensor::<1, Int>::from_ints([0], &device);
    /// let value: f32 = loss.forward(scores, labels, Reduction::Sum).into_scalar();
    /// assert!((value - (0.5 + 2.0)).abs() < 1e-5);
    /// ```
    MulticlassHingeLoss(MulticlassHingeLossConfig): per_label
}

implement_loss!(MulticlassHingeLoss [class_weights, ignore_index], |config, batch| {
    batch.on_labels(Hinge {
        margin: config.margin,
        squared: config.squared,
    })
});

#[derive(Clone, Copy)]
pub(crate) struct Hinge {
    pub margin: f64,
    pub squared: bool,
}

impl Hinge {
    /// The cost of falling short of the margin by `shortfall`.
    #[inline(always)]
    pub fn cost<R: Real>(&self, shortfall: R) -> R {
        let violation = shortfall.relu();
        if self.squared { violation.square() } else { violation }
    }
}

impl RowFormula<1> for Hinge {
    const VIEW: View = View::OverLabel;

    #[inline(always)]
    fn terms<R: Real>(&self, cell: Cell<R>) -> [R; 1] {
        let is_label = cell.column.equals(cell.target);
        let margin = cell.column.constant(self.margin).unless(is_label, 0.0);
        [self.cost(cell.score + margin)]
    }

    #[inline(always)]
    fn value<R: Real>(&self, row: Row<R, 1>) -> R {
        row.setting.times(row.sums[0])
    }
}

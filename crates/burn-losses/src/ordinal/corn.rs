use burn::Tensor;
use burn::config::Config;
use burn_formula::setting::Checked;
use burn_formula::{Cell, Real, Row, RowFormula, View, as_matrix};

use super::distribution::{LevelDistribution, stop_and_pass_costs};
use crate::batch::implement_loss;
use crate::guard::Allowed;
use crate::module::loss_module;

/// Settings of [`CornLoss`].
#[derive(Config, Debug, PartialEq)]
pub struct CornLossConfig {
    /// A label whose samples add nothing, such as the one for padding.
    pub ignore_index: Option<i64>,
}

impl CornLossConfig {
    /// Checks the settings.
    pub fn validate(&self) -> Checked {
        Ok(())
    }
}

loss_module! {
    /// CORN: score `j` is the logit of "above level `j`, given that it is at least `j`".
    ///
    /// The loss is the level's negative log-likelihood, `−Σ_{j<y} ln σ(f_j) − ln σ(−f_y)`, where
    /// the top level has no last part. Scores are `[.., levels − 1]` and labels `[..]`. A mean is
    /// over the samples; `coral-pytorch` divides the same sum by the number of its parts.
    ///
    /// Source: Shi, Cao and Raschka (2023).
    ///
    /// ```
    /// # use burn::prelude::*;
    /// # use burn_losses::*;
    /// # let device = Device::flex();
    /// let loss = CornLossConfig::new().init();
    /// let scores = Tensor::<2>::from_floats([[0.0, 0.0]], &device);
    /// let labels = Tensor::<1, Int>::from_ints([2], &device);
    /// let value: f32 = loss.forward(scores, labels, Reduction::Sum).into_scalar();
    /// assert!((value - 4f32.ln()).abs() < 1e-5);
    /// ```
    CornLoss(CornLossConfig): per_label
}

implement_loss!(CornLoss[ignore_index], |_config, batch| {
    let allowed = Allowed::labels(batch.width() + 1);
    batch.on_rows(Corn, allowed)
});

impl CornLoss {
    /// The distribution over the levels that `scores` stand for.
    pub fn distribution<const D: usize>(&self, scores: Tensor<D>) -> LevelDistribution<D> {
        let dims = scores.dims();
        let [stops, passes] = stop_and_pass_costs(as_matrix(scores));
        LevelDistribution::from_boundaries(stops, passes.cumsum(1), dims)
    }
}

#[derive(Clone, Copy)]
struct Corn;

impl RowFormula<1> for Corn {
    const VIEW: View = View::Scores;

    #[inline(always)]
    fn terms<R: Real>(&self, cell: Cell<R>) -> [R; 1] {
        let passed = cell.column.below(cell.target);
        let asked = cell.column.constant(1.0).unless(cell.column.above(cell.target), 0.0);
        [asked.times(cell.score.unless(passed, -cell.score).softplus())]
    }

    #[inline(always)]
    fn value<R: Real>(&self, row: Row<R, 1>) -> R {
        row.sums[0]
    }
}

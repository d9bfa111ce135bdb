use burn::Tensor;
use burn::config::Config;
use burn_formula::setting::Checked;
use burn_formula::{Cell, Real, Row, RowFormula, View};

use super::LevelDistribution;
use crate::batch::implement_loss;
use crate::module::loss_module;

/// Settings of [`SquaredEarthMoverLoss`].
#[derive(Config, Debug, PartialEq)]
pub struct SquaredEarthMoverLossConfig {
    /// A label whose samples add nothing, such as the one for padding.
    pub ignore_index: Option<i64>,
}

impl SquaredEarthMoverLossConfig {
    /// Checks the settings.
    pub fn validate(&self) -> Checked {
        Ok(())
    }
}

loss_module! {
    /// Squared earth mover's distance: `Σ_j (P_j − [j ≥ y])²`, where `P` is the running sum of
    /// `softmax(f)`. A guess costs more the further it is from the right level.
    ///
    /// It is also known as the ranked probability score. Scores are `[.., levels]` and labels
    /// `[..]`.
    ///
    /// Source: Hou, Yu and Samaras (2016).
    ///
    /// ```
    /// # use burn::prelude::*;
    /// # use burn_losses::*;
    /// # let device = Device::flex();
    /// let loss = SquaredEarthMoverLossConfig::new().init();
    /// let scores = Tensor::<2>::from_floats([[0.0, 0.0]], &device);
    /// let labels = Tensor::<1, Int>::from_ints([1], &device);
    /// let value: f32 = loss.forward(scores, labels, Reduction::Sum).into_scalar();
    /// assert!((value - 0.25).abs() < 1e-5);
    /// ```
    SquaredEarthMoverLoss(SquaredEarthMoverLossConfig): per_label
}

implement_loss!(SquaredEarthMoverLoss[ignore_index], |_config, batch| batch.on_labels(EarthMover));

impl SquaredEarthMoverLoss {
    /// The distribution over the levels that `scores` stand for.
    pub fn distribution<const D: usize>(&self, scores: Tensor<D>) -> LevelDistribution<D> {
        LevelDistribution::from_scores(scores)
    }
}

#[derive(Clone, Copy)]
struct EarthMover;

impl RowFormula<1> for EarthMover {
    const VIEW: View = View::CumulativeProbabilities;

    #[inline(always)]
    fn terms<R: Real>(&self, cell: Cell<R>) -> [R; 1] {
        let reached = cell.column.constant(1.0).unless(cell.column.below(cell.target), 0.0);
        [(cell.score - reached).square()]
    }

    #[inline(always)]
    fn value<R: Real>(&self, row: Row<R, 1>) -> R {
        row.sums[0]
    }
}

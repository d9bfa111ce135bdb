use burn::Tensor;
use burn::config::Config;
use burn::module::{Module, Param};
use burn::tensor::{DType, Device};
use burn_formula::setting::{self, Checked};
use burn_formula::{Formula, Real, Weighting, elementwise, elementwise_by_level};
use burn_formula::{as_matrix, column_indices, reshaped, widened, working_dtype};

use super::distribution::{LevelDistribution, stop_and_pass_costs};
use crate::batch::{Batch, Loss};
use crate::guard::{Allowed, Guarded};
use crate::module::loss_methods;

/// Keeps every level's probability above 0.
const LEAST_GAP: f64 = 1e-4;

/// Settings of [`CumulativeLinkLoss`].
#[derive(Config, Debug, PartialEq)]
pub struct CumulativeLinkLossConfig {
    /// The number of levels.
    pub levels: usize,
    /// The cut points to start from. By default they make all levels alike at a score of 0.
    pub cut_points: Option<Vec<f64>>,
    /// A label whose samples add nothing, such as the one for padding.
    pub ignore_index: Option<i64>,
}

impl CumulativeLinkLossConfig {
    /// Checks the settings.
    pub fn validate(&self) -> Checked {
        setting::at_least("levels", self.levels, 2)?;
        let Some(cuts) = &self.cut_points else {
            return Ok(());
        };
        setting::each("cut_points", cuts, setting::finite)?;
        let count = self.levels - 1;
        let valid = cuts.len() == count && cuts.is_sorted_by(|low, high| high - low > LEAST_GAP);
        let expected = format!("{count} numbers, each over {LEAST_GAP} above the one before");
        setting::require(valid, "cut_points", cuts, &expected)
    }

    /// Creates the loss.
    ///
    /// # Panics
    ///
    /// If [`Self::validate`] fails.
    #[track_caller]
    pub fn init(&self, device: &Device) -> CumulativeLinkLoss {
        setting::or_panic(self.validate());
        let even = |below: usize| (below as f64 / (self.levels - below) as f64).ln();
        let cuts =
            (self.cut_points.clone()).unwrap_or_else(|| (1..self.levels).map(even).collect());
        let before_softplus = |pair: &[f64]| {
            let gap = (pair[1] - pair[0] - LEAST_GAP).max(f64::EPSILON);
            gap + (-(-gap).exp_m1()).ln()
        };
        let spacing: Vec<_> =
            [cuts[0]].into_iter().chain(cuts.windows(2).map(before_softplus)).collect();
        CumulativeLinkLoss {
            spacing: Param::from_data(spacing.as_slice(), device),
            config: self.clone(),
        }
    }
}

/// The cumulative link (proportional odds) model: `P(level ≤ j) = σ(c_j − f)`.
///
/// The loss is the level's negative log-likelihood. Scores are `[.., 1]` and labels `[..]`. The
/// cut points `c` are learned, so make this module a field of your model. They stay in order
/// whatever the optimizer does.
///
/// Source: McCullagh (1980).
///
/// ```
/// # use burn::prelude::*;
/// # use burn_losses::*;
/// # let device = Device::flex();
/// let loss = CumulativeLinkLossConfig::new(5).init(&device);
/// let scores = Tensor::<2>::from_floats([[0.0]], &device);
/// let labels = Tensor::<1, Int>::from_ints([3], &device);
/// let value: f32 = loss.forward(scores, labels, Reduction::Sum).into_scalar();
/// assert!((value - 5f32.ln()).abs() < 1e-5);
/// ```
#[derive(Module, Debug)]
pub struct CumulativeLinkLoss {
    /// The first cut point, and then the gap to each next one before its softplus.
    pub spacing: Param<Tensor<1>>,
    #[module(skip)]
    config: CumulativeLinkLossConfig,
}

impl CumulativeLinkLoss {
    loss_methods!(per_label);

    /// The cut points, rising: `[levels − 1]`.
    pub fn cut_points(&self) -> Tensor<1> {
        self.cut_points_in(working_dtype(self.spacing.dtype()))
    }

    /// The distribution over the levels that `scores` stand for.
    #[track_caller]
    pub fn distribution<const D: usize>(&self, scores: Tensor<D>) -> LevelDistribution<D> {
        let dims = scores.dims();
        assert!(dims[D - 1] == 1, "scores must be [.., 1], but are {dims:?}");
        let scores = widened(as_matrix(scores));
        let cuts = self.cut_points_in(scores.dtype()).unsqueeze::<2>();
        let gap_costs = self.of_each_spacing(GapCost, scores.dtype()).unsqueeze::<2>();
        let [stops, passes] = stop_and_pass_costs(scores - cuts);
        LevelDistribution::from_boundaries(stops + gap_costs, passes, dims)
    }

    fn cut_points_in(&self, dtype: DType) -> Tensor<1> {
        self.of_each_spacing(Step, dtype).cumsum(0)
    }

    fn of_each_spacing(&self, formula: impl Formula<2>, dtype: DType) -> Tensor<1> {
        let (spacing, count) = (self.spacing.val().cast(dtype), self.config.levels - 1);
        let columns =
            reshaped(column_indices(count, &spacing.device().without_autodiff(), dtype), [count]);
        elementwise(formula, [spacing, columns], Weighting::each())
    }
}

/// `P(y) = σ(f − c_{y−1}) · σ(c_y − f) · (1 − e^{−gap})`. Unlike the difference of two sigmoids,
/// the product keeps its digits for any score.
impl Loss for CumulativeLinkLoss {
    fn evaluate(&self, batch: Batch) -> Tensor<1> {
        batch.require_width(1, "one score places a sample among the cut points");
        let (levels, dtype) = (self.config.levels, batch.targets.dtype());
        let (cuts, gap_costs) = (self.cut_points_in(dtype), self.of_each_spacing(GapCost, dtype));
        let tables = [(cuts.clone(), -1), (cuts, 0), (gap_costs, 0)];
        let allowed = Allowed::labels(levels);
        let cost = Guarded { formula: Cost { top: (levels - 1) as f64 }, allowed };
        let inputs = [batch.scores.clone(), batch.targets.clone()];
        let result = elementwise_by_level(cost, inputs, levels, tables, batch.weighting.clone());
        allowed.enforce(&batch, result)
    }

    fn ignore_index(&self) -> Option<i64> {
        self.config.ignore_index
    }
}

/// The way from the cut point before, or from 0 for the first.
#[derive(Clone, Copy)]
struct Step;

impl Formula<2> for Step {
    #[inline(always)]
    fn value<R: Real>(&self, [spacing, column]: [R; 2]) -> R {
        spacing.when(column.equals(0.0), spacing.softplus() + LEAST_GAP)
    }
}

/// `−ln(1 − e^{−gap})` for the level below a cut point. The lowest level has no lower end.
#[derive(Clone, Copy)]
struct GapCost;

impl Formula<2> for GapCost {
    #[inline(always)]
    fn value<R: Real>(&self, [spacing, column]: [R; 2]) -> R {
        // `e^−softplus(s)` is `1 − σ(s)`. The series gives `1 − e^−LEAST_GAP`.
        let least = LEAST_GAP * (1.0 - LEAST_GAP / 2.0 * (1.0 - LEAST_GAP / 3.0));
        (-spacing.sigmoid().mul_add(1.0 - least, least).ln()).unless(column.equals(0.0), 0.0)
    }
}

/// The cost of the three factors, of which the levels at the ends of the scale lack some.
#[derive(Clone, Copy)]
struct Cost {
    top: f64,
}

impl Formula<5> for Cost {
    #[inline(always)]
    fn value<R: Real>(&self, [score, level, lower, upper, gap_cost]: [R; 5]) -> R {
        let (is_lowest, is_top) = (level.equals(0.0), level.equals(self.top));
        let below = (lower - score).unless(is_lowest, 0.0).softplus();
        let above = (score - upper).unless(is_top, 0.0).softplus() + gap_cost;
        // A level that is out of range comes as NaN.
        below.unless(is_lowest, 0.0) + above.unless(is_top, 0.0) + level * 0.0
    }
}

use burn::Tensor;
use burn::config::Config;
use burn_formula::setting::{self, Checked};
use burn_formula::{Cell, Real, Row, RowFormula, View};

use super::LevelDistribution;
use crate::batch::implement_loss;
use crate::guard::Allowed;
use crate::module::loss_module;

/// Settings of [`GaussianHistogramLoss`].
#[derive(Config, Debug, PartialEq)]
pub struct GaussianHistogramLossConfig {
    /// The lower edge of the first bin.
    pub min: f64,
    /// The upper edge of the last bin.
    pub max: f64,
    /// The number of bins.
    pub bins: usize,
    /// σ, in the targets' units. The default is 0.75 of a bin's width.
    pub sigma: Option<f64>,
}

impl GaussianHistogramLossConfig {
    /// Checks the settings.
    pub fn validate(&self) -> Checked {
        setting::finite("min", self.min)?;
        setting::positive("max − min", self.max - self.min)?;
        setting::at_least("bins", self.bins, 2)?;
        self.sigma.map_or(Ok(()), |sigma| setting::positive("sigma", sigma))
    }
}

loss_module! {
    /// The Gaussian histogram loss, which turns a regression into a classification.
    ///
    /// The range is cut into equal bins. A target `y` becomes the mass `m_j` that `N(y, σ²)`, cut
    /// off at the ends of the range, puts in each, and the loss is `−Σ_j m_j·ln softmax(f)_j`.
    /// Scores are `[.., bins]` and targets `[..]`. Targets outside the range are refused, and the
    /// cut-off pulls those within about 3σ of its ends inward, so leave that much room.
    ///
    /// Source: Imani and White (2018).
    ///
    /// ```
    /// # use burn::prelude::*;
    /// # use burn_losses::*;
    /// # let device = Device::flex();
    /// let loss = GaussianHistogramLossConfig::new(0.0, 8.0, 4).init();
    /// let scores = Tensor::<2>::from_floats([[0.0; 4]], &device);
    /// let targets = Tensor::<1>::from_floats([3.3], &device);
    /// let value: f32 = loss.forward(scores, targets, Reduction::Sum).into_scalar();
    /// assert!((value - 4f32.ln()).abs() < 1e-5);
    /// ```
    GaussianHistogramLoss(GaussianHistogramLossConfig): per_value
}

implement_loss!(GaussianHistogramLoss [], |config, batch| {
    batch.require_width(config.bins, "the number of bins");
    let bin_width = config.bin_width();
    let sigma_in_bins = config.sigma.map_or(0.75, |sigma| sigma / bin_width);
    let formula = Histogram {
        min: config.min,
        bins: config.bins as f64,
        bins_per_unit: 1.0 / bin_width,
        steepness: std::f64::consts::FRAC_1_SQRT_2 / sigma_in_bins,
    };
    batch.on_rows(formula, Allowed::between(config.min, config.max))
});

impl GaussianHistogramLossConfig {
    fn bin_width(&self) -> f64 {
        (self.max - self.min) / self.bins as f64
    }
}

impl GaussianHistogramLoss {
    /// The distribution that `scores` stand for, over the bins' centres.
    pub fn distribution<const D: usize>(&self, scores: Tensor<D>) -> LevelDistribution<D> {
        let config = &self.config;
        let centre = |bin| config.min + (bin as f64 + 0.5) * config.bin_width();
        let centres: Vec<_> = (0..config.bins).map(centre).collect();
        LevelDistribution::from_scores(scores).with_values(&centres)
    }
}

#[derive(Clone, Copy)]
struct Histogram {
    min: f64,
    bins: f64,
    bins_per_unit: f64,
    steepness: f64,
}

impl Histogram {
    /// Twice the Gaussian's mass between two edges, which are counted in bins.
    #[inline(always)]
    fn mass<R: Real>(&self, target: R, from: R, to: R) -> R {
        let centre = (target - self.min) * self.bins_per_unit;
        ((to - centre) * self.steepness).erf() - ((from - centre) * self.steepness).erf()
    }
}

impl RowFormula<1> for Histogram {
    const VIEW: View = View::LogProbabilities;

    #[inline(always)]
    fn terms<R: Real>(&self, cell: Cell<R>) -> [R; 1] {
        let mass = self.mass(cell.target, cell.column, cell.column + 1.0);
        [mass.relu().times(-cell.score)]
    }

    #[inline(always)]
    fn value<R: Real>(&self, row: Row<R, 1>) -> R {
        let (first, last) = (row.target.constant(0.0), row.target.constant(self.bins));
        row.sums[0] / self.mass(row.target, first, last)
    }
}

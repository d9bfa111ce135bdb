use burn::config::Config;
use burn_formula::setting::{self, Checked};
use burn_formula::{Cell, Real, Row, RowFormula, View};

use crate::batch::implement_loss;
use crate::guard::Allowed;
use crate::module::loss_module;

/// Settings of [`TverskyLoss`].
#[derive(Config, Debug, PartialEq)]
pub struct TverskyLossConfig {
    /// The cost α of a false positive.
    #[config(default = 0.5)]
    pub alpha: f64,
    /// The cost β of a false negative.
    #[config(default = 0.5)]
    pub beta: f64,
    /// The count `s`, which gives a gradient to a sample that has no tags.
    #[config(default = 1.0)]
    pub smoothing: f64,
}

impl TverskyLossConfig {
    /// Checks the settings.
    pub fn validate(&self) -> Checked {
        setting::non_negative("alpha", self.alpha)?;
        setting::non_negative("beta", self.beta)?;
        setting::non_negative("smoothing", self.smoothing)
    }
}

loss_module! {
    /// Tversky loss for each sample: `1 − (TP + s) / (TP + α·FP + β·FN + s)`. By default it is
    /// Dice.
    ///
    /// The soft counts are sums over the tags, with `p = σ(f)`: `TP = Σ p·y`, `FP = Σ p·(1 − y)`
    /// and `FN = Σ (1 − p)·y`. Scores and targets are `[.., tags]`, with targets from 0 to 1.
    ///
    /// Sources: Milletari et al. (2016); Salehi et al. (2017).
    ///
    /// ```
    /// # use burn::prelude::*;
    /// # use burn_losses::*;
    /// # let device = Device::flex();
    /// let loss = TverskyLossConfig::new().with_smoothing(0.0).init();
    /// let scores = Tensor::<2>::from_floats([[0.0, 0.0]], &device);
    /// let tags = Tensor::<2>::from_floats([[1.0, 0.0]], &device);
    /// let value: f32 = loss.forward(scores, tags, Reduction::Sum).into_scalar();
    /// assert!((value - 0.5).abs() < 1e-5);
    /// ```
    TverskyLoss(TverskyLossConfig): per_sample
}

implement_loss!(TverskyLoss [], |config, batch| {
    let formula = Tversky {
        alpha: config.alpha,
        beta: config.beta,
        smoothing: config.smoothing,
    };
    batch.on_rows(formula, Allowed::FRACTION)
});

#[derive(Clone, Copy)]
struct Tversky {
    alpha: f64,
    beta: f64,
    smoothing: f64,
}

impl RowFormula<2> for Tversky {
    const VIEW: View = View::Scores;
    const TARGET_PER_CELL: bool = true;

    #[inline(always)]
    fn terms<R: Real>(&self, cell: Cell<R>) -> [R; 2] {
        let (yes, no) = cell.score.sigmoids();
        let false_positive = yes * ((-cell.target + 1.0) * self.alpha);
        let false_negative = no * (cell.target * self.beta);
        [yes * cell.target, false_positive + false_negative]
    }

    #[inline(always)]
    fn value<R: Real>(&self, row: Row<R, 2>) -> R {
        let [hits, errors] = row.sums;
        let all = hits + errors + self.smoothing;
        // Below this the gradient, which divides by the square, would overflow.
        errors / all.unless(all.below(1e-18), 1e-18)
    }
}

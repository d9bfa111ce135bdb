use burn::config::Config;
use burn_formula::setting::{self, Checked};
use burn_formula::{Formula, Real};

use crate::batch::implement_loss;
use crate::guard::Allowed;
use crate::module::loss_module;

/// Settings of [`BinaryCrossEntropyLoss`].
#[derive(Config, Debug, PartialEq)]
pub struct BinaryCrossEntropyLossConfig {
    /// Moves each target to `y·(1 − ε) + ε/2`, however many tags there are.
    #[config(default = 0.0)]
    pub smoothing: f64,
    /// A factor for the positive part, for each tag or one for all. A mean's divisor ignores it.
    pub positive_weights: Option<Vec<f64>>,
}

impl BinaryCrossEntropyLossConfig {
    /// Checks the settings.
    pub fn validate(&self) -> Checked {
        let weights = self.positive_weights.as_deref().unwrap_or_default();
        setting::each("positive_weights", weights, setting::non_negative)?;
        setting::fraction("smoothing", self.smoothing)
    }
}

loss_module! {
    /// Binary cross-entropy from logits: `−w·y·ln σ(f) − (1 − y)·ln σ(−f)` for each tag.
    ///
    /// Without positive weights `w`, its gradient is `σ(f) − y`.
    /// Scores and targets are `[.., tags]`, with targets from 0 to 1.
    ///
    /// Source: Cox (1958).
    ///
    /// ```
    /// # use burn::prelude::*;
    /// # use burn_losses::*;
    /// # let device = Device::flex();
    /// let loss = BinaryCrossEntropyLossConfig::new().init();
    /// let scores = Tensor::<2>::from_floats([[0.0, f32::INFINITY]], &device);
    /// let tags = Tensor::<2>::from_floats([[0.0, 1.0]], &device);
    /// let value: f32 = loss.forward(scores, tags, Reduction::Sum).into_scalar();
    /// assert!((value - 2f32.ln()).abs() < 1e-5);
    /// ```
    BinaryCrossEntropyLoss(BinaryCrossEntropyLossConfig): per_element
}

implement_loss!(BinaryCrossEntropyLoss [], |config, batch| {
    let weights = config.positive_weights.as_deref().unwrap_or(&[1.0]);
    let weights = batch.per_column_or_all("positive_weights", weights);
    let inputs = [batch.scores.clone(), batch.targets.clone(), weights];
    let smoothing = config.smoothing;
    batch.guarding(BinaryCrossEntropy { smoothing }, inputs, Allowed::FRACTION)
});

#[derive(Clone, Copy)]
struct BinaryCrossEntropy {
    smoothing: f64,
}

impl Formula<3> for BinaryCrossEntropy {
    #[inline(always)]
    fn value<R: Real>(&self, [score, target, positive_weight]: [R; 3]) -> R {
        let target = target * (1.0 - self.smoothing) + self.smoothing / 2.0;
        log_loss(score, target * positive_weight, -target + 1.0)
    }
}

/// `−positive·ln σ(score) − negative·ln σ(−score)`.
#[inline(always)]
pub(super) fn log_loss<R: Real>(score: R, positive: R, negative: R) -> R {
    // Only the side that the score speaks against can be infinite.
    let (agrees, against) = (score.above(0.0), -score);
    let wrong_side = negative.when(agrees, positive);
    let distance = score.when(agrees, against);
    wrong_side.times(distance) + (positive + negative) * (-distance).exp().ln_1p_of_fraction()
}

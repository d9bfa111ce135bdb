use burn::config::Config;
use burn_formula::setting::{self, Checked};
use burn_formula::{Formula, Real};

use super::binary_cross_entropy::log_loss;
use crate::batch::implement_loss;
use crate::module::loss_module;

/// Settings of [`BinaryFocalLoss`].
#[derive(Config, Debug, PartialEq)]
pub struct BinaryFocalLossConfig {
    /// The focusing power γ. At 0, easy tags count in full.
    #[config(default = 2.0)]
    pub gamma: f64,
    /// The weight α of positives; negatives get `1 − α`. With `None`, both get 1.
    #[config(default = "Some(0.25)")]
    pub alpha: Option<f64>,
}

impl BinaryFocalLossConfig {
    /// Checks the settings.
    pub fn validate(&self) -> Checked {
        setting::non_negative("gamma", self.gamma)?;
        self.alpha.map_or(Ok(()), |alpha| setting::fraction("alpha", alpha))
    }
}

loss_module! {
    /// Focal loss for each tag: `α_t·(1 − p_t)^γ` times binary cross-entropy.
    ///
    /// Here `p_t = y·σ(f) + (1 − y)·σ(−f)` and `α_t = y·α + (1 − y)·(1 − α)`.
    /// Scores and targets are `[.., tags]`, with targets from 0 to 1.
    ///
    /// Source: Lin et al. (2017).
    ///
    /// ```
    /// # use burn::prelude::*;
    /// # use burn_losses::*;
    /// # let device = Device::flex();
    /// let loss = BinaryFocalLossConfig::new().init();
    /// let scores = Tensor::<2>::from_floats([[0.0]], &device);
    /// let tags = Tensor::<2>::from_floats([[1.0]], &device);
    /// let value: f32 = loss.forward(scores, tags, Reduction::Sum).into_scalar();
    /// assert!((value - 0.25 * 0.25 * 2f32.ln()).abs() < 1e-5);
    /// ```
    BinaryFocalLoss(BinaryFocalLossConfig): per_element
}

implement_loss!(BinaryFocalLoss [], |config, batch| {
    batch.on_tags(BinaryFocal {
        gamma: config.gamma,
        positive: config.alpha.unwrap_or(1.0),
        negative: 1.0 - config.alpha.unwrap_or(0.0),
    })
});

#[derive(Clone, Copy)]
struct BinaryFocal {
    gamma: f64,
    positive: f64,
    negative: f64,
}

impl Formula<2> for BinaryFocal {
    #[inline(always)]
    fn value<R: Real>(&self, [score, target]: [R; 2]) -> R {
        let (yes, no) = score.sigmoids();
        let absence = -target + 1.0;
        let miss = target * no + absence * yes;
        let balance = target * self.positive + absence * self.negative;
        (balance * miss.powf(self.gamma)).times(log_loss(score, target, absence))
    }
}

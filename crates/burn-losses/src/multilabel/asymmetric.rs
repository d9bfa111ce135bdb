use burn::config::Config;
use burn_formula::setting::{self, Checked};
use burn_formula::{Formula, Real};

use crate::batch::implement_loss;
use crate::module::loss_module;

/// Settings of [`AsymmetricLoss`].
#[derive(Config, Debug, PartialEq)]
pub struct AsymmetricLossConfig {
    /// The focusing power γ₊ for positives.
    #[config(default = 1.0)]
    pub gamma_positive: f64,
    /// The focusing power γ₋ for negatives.
    #[config(default = 4.0)]
    pub gamma_negative: f64,
    /// The probability `m` below which a negative costs nothing.
    #[config(default = 0.05)]
    pub margin: f64,
}

impl AsymmetricLossConfig {
    /// Checks the settings.
    pub fn validate(&self) -> Checked {
        setting::non_negative("gamma_positive", self.gamma_positive)?;
        setting::non_negative("gamma_negative", self.gamma_negative)?;
        setting::proper_fraction("margin", self.margin)
    }
}

loss_module! {
    /// Asymmetric loss, for many tags of which few apply.
    ///
    /// With `p = σ(f)` and `q = max(0, p − m)`, a positive costs `−(1 − p)^γ₊·ln p` and a negative
    /// `−q^γ₋·ln(1 − q)`. The gradient flows through the focusing factors too.
    /// Scores and targets are `[.., tags]`, with targets from 0 to 1.
    ///
    /// Source: Ridnik et al. (2021).
    ///
    /// ```
    /// # use burn::prelude::*;
    /// # use burn_losses::*;
    /// # let device = Device::flex();
    /// let loss = AsymmetricLossConfig::new().init();
    /// let scores = Tensor::<2>::from_floats([[0.0, -3.0]], &device);
    /// let tags = Tensor::<2>::from_floats([[1.0, 0.0]], &device);
    /// let value: f32 = loss.forward(scores, tags, Reduction::Sum).into_scalar();
    /// assert!((value - 0.5 * 2f32.ln()).abs() < 1e-5);
    /// ```
    AsymmetricLoss(AsymmetricLossConfig): per_element
}

implement_loss!(AsymmetricLoss [], |config, batch| {
    batch.on_tags(Asymmetric {
        gamma_positive: config.gamma_positive,
        gamma_negative: config.gamma_negative,
        margin: config.margin,
    })
});

#[derive(Clone, Copy)]
struct Asymmetric {
    gamma_positive: f64,
    gamma_negative: f64,
    margin: f64,
}

impl Formula<2> for Asymmetric {
    #[inline(always)]
    fn value<R: Real>(&self, [score, target]: [R; 2]) -> R {
        let (yes, no) = score.sigmoids();
        let (mut if_negative, if_positive) = score.softpluses();
        let excess = (yes - self.margin).relu();
        if self.margin > 0.0 {
            // `1 − excess`, in the form that keeps its digits however small the margin is.
            let remainder = (no + self.margin).when(yes.above(self.margin), 1.0);
            if_negative = (excess / remainder).ln_1p();
        }
        (target * no.powf(self.gamma_positive)).times(if_positive)
            + ((-target + 1.0) * excess.powf(self.gamma_negative)).times(if_negative)
    }
}

use burn::config::Config;
use burn_formula::setting::Checked;
use burn_formula::{Formula, Real};

use crate::classification::Hinge;

use crate::batch::implement_loss;
use crate::module::loss_module;

/// Settings of [`BinaryHingeLoss`].
#[derive(Config, Debug, PartialEq)]
pub struct BinaryHingeLossConfig {
    /// Whether each violation of the margin is squared.
    #[config(default = false)]
    pub squared: bool,
}

impl BinaryHingeLossConfig {
    /// Checks the settings.
    pub fn validate(&self) -> Checked {
        Ok(())
    }
}

loss_module! {
    /// A hinge for each tag: `max(0, 1 − s·f)` with `s = 2y − 1`, or its square.
    ///
    /// Scores and targets are `[.., tags]`, with targets from 0 to 1. A target of −1 is refused.
    ///
    /// Source: Cortes and Vapnik (1995).
    ///
    /// ```
    /// # use burn::prelude::*;
    /// # use burn_losses::*;
    /// # let device = Device::flex();
    /// let loss = BinaryHingeLossConfig::new().init();
    /// let scores = Tensor::<2>::from_floats([[0.25, 0.25, 3.0]], &device);
    /// let tags = Tensor::<2>::from_floats([[1.0, 0.0, 1.0]], &device);
    /// let value: f32 = loss.forward(scores, tags, Reduction::Sum).into_scalar();
    /// assert!((value - (0.75 + 1.25)).abs() < 1e-5);
    /// ```
    BinaryHingeLoss(BinaryHingeLossConfig): per_element
}

implement_loss!(BinaryHingeLoss [], |config, batch| {
    batch.on_tags(BinaryHinge(Hinge {
        margin: 1.0,
        squared: config.squared,
    }))
});

#[derive(Clone, Copy)]
struct BinaryHinge(Hinge);

impl Formula<2> for BinaryHinge {
    #[inline(always)]
    fn value<R: Real>(&self, [score, target]: [R; 2]) -> R {
        let wrong_way = target * -2.0 + 1.0;
        self.0.cost(wrong_way.times(score) + self.0.margin)
    }
}

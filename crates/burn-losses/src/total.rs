//! A loss before its division, for batches that come in parts.

use std::ops::Add;

use burn::Tensor;

/// A loss's weighted sum and its divisor.
///
/// The mean of unequal parts' means is not the mean of the whole. For exact gradient accumulation,
/// call `backward` on each part's `sum`, and divide the accumulated gradients by the sum of the
/// divisors. Under `Reduction::Sum` the divisor is 1, and there is nothing to add up.
///
/// ```
/// # use burn::prelude::*;
/// # use burn_losses::*;
/// # let device = Device::flex();
/// let loss = AbsoluteErrorLossConfig::new().init();
/// let part = |errors: &[f32]| {
///     let errors = Tensor::<1>::from_floats(errors, &device);
///     loss.terms(errors.clone(), errors.zeros_like()).total(Reduction::Mean)
/// };
/// let whole = part(&[8.0]) + part(&[0.0, 0.0, 0.0]);
/// assert_eq!(whole.value().into_scalar::<f32>(), 2.0);
/// ```
#[derive(Clone, Debug)]
pub struct Total {
    /// The sum of the weighted terms.
    pub sum: Tensor<1>,
    /// What the reduction divides it by.
    pub divisor: Tensor<1>,
}

impl Total {
    /// `sum / divisor`, or 0 if the divisor is.
    pub fn value(self) -> Tensor<1> {
        let empty = self.divisor.clone().equal_scalar(0.0);
        let inverse = self.divisor.mask_fill(empty.clone(), 1.0).recip();
        self.sum * inverse.mask_fill(empty, 0.0)
    }
}

impl Add for Total {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { sum: self.sum + other.sum, divisor: self.divisor + other.divisor }
    }
}

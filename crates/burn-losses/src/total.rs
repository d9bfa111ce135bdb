//! A loss before its division, for batches that come in parts.

use std::ops::Add;

use burn::Tensor;

/// A loss's weighted sum and its divisor.
///
/// The mean of unequal parts' means is not the mean of the whole. For exact gradient accumulation,
/// call `backward` on each part's `sum`, and divide the accumulated gradients by the sum of the
/// divisors. With the `train` feature, `Divisor` does that under burn-train.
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
    /// What the reduction divides it by. `Reduction::Sum` has nothing.
    pub divisor: Option<Tensor<1>>,
}

impl Total {
    /// `sum / divisor`, or 0 if the divisor is.
    pub fn value(self) -> Tensor<1> {
        self.divisor.into_iter().fold(self.sum, |sum, divisor| sum * inverse(divisor))
    }
}

/// `1 / divisor`, or 0 if the divisor is.
pub(crate) fn inverse(divisor: Tensor<1>) -> Tensor<1> {
    let empty = divisor.clone().equal_scalar(0.0);
    divisor.mask_fill(empty.clone(), 1.0).recip().mask_fill(empty, 0.0)
}

/// # Panics
///
/// If only one of the two has a divisor.
impl Add for Total {
    type Output = Self;

    #[track_caller]
    fn add(self, other: Self) -> Self {
        assert!(
            self.divisor.is_some() == other.divisor.is_some(),
            "a sum and a mean are not parts of one loss"
        );
        let divisor = self.divisor.zip(other.divisor).map(|(first, second)| first + second);
        Self { sum: self.sum + other.sum, divisor }
    }
}

//! Formulas that treat each element by itself.

use crate::Real;

/// One number computed from `N`.
///
/// Mark [`Formula::value`] and its helpers `#[inline(always)]`: vector instructions are chosen at
/// run time, and reach only the code that is inlined into the engine's loop.
pub trait Formula<const N: usize>: Copy + Sync {
    /// The formula's value for one element.
    fn value<R: Real>(&self, inputs: [R; N]) -> R;
}

/// `M` numbers computed from `N`, such as an optimizer's update. Inline it like a [`Formula`].
pub trait Map<const N: usize, const M: usize>: Copy + Sync {
    /// The outputs for one element.
    fn outputs<R: Real>(&self, inputs: [R; N]) -> [R; M];
}

impl<F: Formula<N>, const N: usize> Map<N, 1> for F {
    #[inline(always)]
    fn outputs<R: Real>(&self, inputs: [R; N]) -> [R; 1] {
        [self.value(inputs)]
    }
}

/// The product of two numbers.
#[derive(Clone, Copy, Debug)]
pub struct Product;

impl Formula<2> for Product {
    #[inline(always)]
    fn value<R: Real>(&self, [first, second]: [R; 2]) -> R {
        first * second
    }
}

//! The numbers that formulas are written in.

use std::ops::{Add, BitAnd, BitOr, Div, Mul, Neg, Not, Sub};

/// Below this magnitude a short series is exact where `exp(x) − 1` and `ln(1 + x)` lose digits.
const SERIES_LIMIT: f64 = 1.0 / 32.0;

/// A number in a formula: a whole tensor on the plain path, a vector of dual numbers on the fast.
///
/// Constants are `f64` and go on the right of an operator: `-x + 1.0`, not `1.0 - x`. At a kink
/// the gradient is 0, and every method passes NaN on.
pub trait Real:
    Copy
    + Neg<Output = Self>
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
    + Add<f64, Output = Self>
    + Sub<f64, Output = Self>
    + Mul<f64, Output = Self>
    + Div<f64, Output = Self>
{
    /// The outcome of a comparison.
    type Mask: Copy
        + BitAnd<Output = Self::Mask>
        + BitOr<Output = Self::Mask>
        + Not<Output = Self::Mask>;

    /// A constant of the same kind as `self`.
    fn constant(self, value: f64) -> Self;

    /// Where `self < other`.
    fn below(self, other: impl Operand<Self>) -> Self::Mask;

    /// Where `self ≤ other`.
    fn at_most(self, other: impl Operand<Self>) -> Self::Mask;

    /// Where `self = other`.
    fn equals(self, other: impl Operand<Self>) -> Self::Mask;

    /// `self`, but `replacement` where `mask` holds.
    ///
    /// Both sides are evaluated. If the unused one has an infinite slope, the plain path's
    /// gradient is NaN, so replace its input too.
    fn unless(self, mask: Self::Mask, replacement: impl Operand<Self>) -> Self;

    /// `self · value`, where a zero `self` cancels an infinite `value`.
    fn times(self, value: Self) -> Self;

    /// `|self|`.
    fn abs(self) -> Self;

    /// `√self`.
    fn sqrt(self) -> Self;

    /// `e^self`.
    fn exp(self) -> Self;

    /// The natural logarithm.
    fn ln(self) -> Self;

    /// The error function.
    fn erf(self) -> Self;

    /// Where `self > other`.
    #[inline(always)]
    fn above(self, other: impl Operand<Self>) -> Self::Mask {
        other.like(self).below(self)
    }

    /// `self` where `mask` holds, and `otherwise` elsewhere. See [`Real::unless`].
    #[inline(always)]
    fn when(self, mask: Self::Mask, otherwise: impl Operand<Self>) -> Self {
        otherwise.like(self).unless(mask, self)
    }

    /// `self · factor + addend`, in one instruction where there is one.
    #[inline(always)]
    fn mul_add(self, factor: impl Operand<Self>, addend: impl Operand<Self>) -> Self {
        self * factor.like(self) + addend.like(self)
    }

    /// `self²`.
    #[inline(always)]
    fn square(self) -> Self {
        self * self
    }

    /// `max(self, 0)`.
    #[inline(always)]
    fn relu(self) -> Self {
        self.unless(self.at_most(0.0), 0.0)
    }

    /// `self`, raised to `low` or lowered to `high` where it lies outside them.
    #[inline(always)]
    fn clamp(self, low: impl Operand<Self>, high: impl Operand<Self>) -> Self {
        self.unless(self.at_most(low), low).unless(high.like(self).at_most(self), high)
    }

    /// `self^exponent`, for a base and an exponent that are not negative. `0⁰` is 1.
    #[inline(always)]
    fn powf(self, exponent: f64) -> Self {
        if exponent == 0.0 {
            self * 0.0 + 1.0
        } else if exponent == 1.0 {
            self
        } else if exponent == 2.0 {
            self.square()
        } else if exponent == 4.0 {
            self.square().square()
        } else {
            // The slope of the logarithm overflows below the smallest normal f32.
            let vanishing = self.below(f32::MIN_POSITIVE as f64);
            (self.unless(vanishing, 1.0).ln() * exponent).exp().unless(vanishing, 0.0)
        }
    }

    /// `e^self − 1`, which keeps its digits near 0.
    #[inline(always)]
    fn exp_m1(self) -> Self {
        let small = self.abs().below(SERIES_LIMIT);
        let x = self.when(small, 0.0);
        let mut series = x / 7.0 + 1.0;
        for n in [6.0, 5.0, 4.0, 3.0, 2.0] {
            series = series * x * (1.0 / n) + 1.0;
        }
        (self.exp() - 1.0).unless(small, series * x)
    }

    /// `ln(1 + self)`, which keeps its digits near 0.
    fn ln_1p(self) -> Self;

    /// [`Real::ln_1p`] for `self` in `[0, 1]`, where it is cheaper.
    #[inline(always)]
    fn ln_1p_of_fraction(self) -> Self {
        self.ln_1p()
    }

    /// `1 / (1 + e^−self)`.
    #[inline(always)]
    fn sigmoid(self) -> Self {
        self.sigmoids().0
    }

    /// `σ(self)` and `σ(−self)`, for the price of one.
    #[inline(always)]
    fn sigmoids(self) -> (Self, Self) {
        let (positive, odds) = lesser_odds(self);
        let greater = self.constant(1.0) / (odds + 1.0);
        let lesser = odds * greater;
        (greater.when(positive, lesser), lesser.when(positive, greater))
    }

    /// `ln(1 + e^self)`.
    #[inline(always)]
    fn softplus(self) -> Self {
        self.softpluses().0
    }

    /// `softplus(self)` and `softplus(−self)`, for the price of one.
    #[inline(always)]
    fn softpluses(self) -> (Self, Self) {
        let (positive, odds) = lesser_odds(self);
        let tail = odds.ln_1p_of_fraction();
        (self.when(positive, 0.0) + tail, (-self).unless(positive, 0.0) + tail)
    }
}

/// Where `x > 0`, and `e^−|x|`. Unlike `abs`, the choice has a slope at 0, which the smooth
/// functions built on it need.
#[inline(always)]
fn lesser_odds<R: Real>(x: R) -> (R::Mask, R) {
    let positive = x.above(0.0);
    (positive, x.unless(positive, -x).exp())
}

/// A [`Real`], or an `f64` that stands for one.
pub trait Operand<R>: Copy {
    /// This operand as a number of the same kind as `other`.
    fn like(self, other: R) -> R;

    /// Whether it is the constant `+0`, which is cheaper to choose than any other number.
    #[inline(always)]
    fn is_zero(self) -> bool {
        false
    }
}

impl<R: Real> Operand<R> for R {
    #[inline(always)]
    fn like(self, _: R) -> R {
        self
    }
}

impl<R: Real> Operand<R> for f64 {
    #[inline(always)]
    fn like(self, other: R) -> R {
        other.constant(self)
    }

    #[inline(always)]
    fn is_zero(self) -> bool {
        self.to_bits() == 0
    }
}

/// Derives the operators with an `f64` on the right from those between two numbers.
macro_rules! constant_operators {
    ([$($generics:tt)*] $number:ty) => {
        $crate::real::constant_operators!([$($generics)*] $number, Add add);
        $crate::real::constant_operators!([$($generics)*] $number, Sub sub);
        $crate::real::constant_operators!([$($generics)*] $number, Mul mul);
        $crate::real::constant_operators!([$($generics)*] $number, Div div);
    };
    ([$($generics:tt)*] $number:ty, $operator:ident $method:ident) => {
        impl<$($generics)*> std::ops::$operator<f64> for $number {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: f64) -> Self {
                std::ops::$operator::$method(self, self.constant(other))
            }
        }
    };
}
pub(crate) use constant_operators;

//! [`Real`] for vectors of dual numbers: forward-mode autodiff.

use std::f32::consts::FRAC_2_SQRT_PI;
use std::ops::{Add, Div, Mul, Neg, Sub};

use pulp::Simd;

use super::lanes::{Lanes, Mask, inlined};
use crate::real::constant_operators;
use crate::{Operand, Real};

/// A value and its derivative by one input.
///
/// A constant has no slope, rather than a slope of 0. Once a formula is inlined the compiler knows
/// which is which, and drops the work for constants; and `0 · ∞` never comes up.
#[derive(Clone, Copy)]
pub struct Dual<S: Simd> {
    pub value: Lanes<S>,
    slope: Option<Lanes<S>>,
}

impl<S: Simd> Dual<S> {
    inlined! {
        pub fn fixed(value: Lanes<S>) -> Self {
            Self { value, slope: None }
        }

        pub fn moving(value: Lanes<S>, slope: Lanes<S>) -> Self {
            Self { value, slope: Some(slope) }
        }

        /// The input that slopes are taken by, if `varies`.
        pub fn input(value: Lanes<S>, varies: bool) -> Self {
            if varies { Self::moving(value, value.constant(1.0)) } else { Self::fixed(value) }
        }

        pub fn slope(self) -> Lanes<S> {
            match self.slope {
                Some(slope) => slope,
                None => self.value.constant(0.0),
            }
        }

        /// The chain rule, for a function of `self` with this value and derivative.
        fn chained(self, value: Lanes<S>, derivative: Lanes<S>) -> Self {
            match self.slope {
                Some(slope) => Self::moving(value, slope * derivative),
                None => Self::fixed(value),
            }
        }

        /// `value`, with the sum of the two slopes.
        fn joined(self, other: Self, value: Lanes<S>) -> Self {
            match (self.slope, other.slope) {
                (Some(first), Some(second)) => Self::moving(value, first + second),
                (None, slope) | (slope, None) => Self { value, slope },
            }
        }

        fn reciprocal_of_successor(self) -> Lanes<S> {
            let one = self.value.constant(1.0);
            one / (self.value + one)
        }
    }
}

impl<S: Simd> Neg for Dual<S> {
    type Output = Self;

    inlined! {
        fn neg(self) -> Self {
            self.chained(-self.value, self.value.constant(-1.0))
        }
    }
}

impl<S: Simd> Add for Dual<S> {
    type Output = Self;

    inlined! {
        fn add(self, other: Self) -> Self {
            self.joined(other, self.value + other.value)
        }
    }
}

impl<S: Simd> Sub for Dual<S> {
    type Output = Self;

    inlined! {
        fn sub(self, other: Self) -> Self {
            self.joined(-other, self.value - other.value)
        }
    }
}

impl<S: Simd> Mul for Dual<S> {
    type Output = Self;

    inlined! {
        fn mul(self, other: Self) -> Self {
            let value = self.value * other.value;
            self.chained(value, other.value).joined(other.chained(value, self.value), value)
        }
    }
}

impl<S: Simd> Div for Dual<S> {
    type Output = Self;

    inlined! {
        fn div(self, other: Self) -> Self {
            let value = self.value / other.value;
            let inverse = value.constant(1.0) / other.value;
            self.chained(value, inverse).joined(other.chained(value, -value * inverse), value)
        }
    }
}

constant_operators!([S: Simd] Dual<S>);

impl<S: Simd> Real for Dual<S> {
    type Mask = Mask<S>;

    inlined! {
        fn constant(self, value: f64) -> Self {
            Self::fixed(self.value.constant(value as f32))
        }

        fn below(self, other: impl Operand<Self>) -> Mask<S> {
            self.value.below(other.like(self).value)
        }

        fn at_most(self, other: impl Operand<Self>) -> Mask<S> {
            self.value.at_most(other.like(self).value)
        }

        fn equals(self, other: impl Operand<Self>) -> Mask<S> {
            self.value.equals(other.like(self).value)
        }

        fn unless(self, mask: Mask<S>, replacement: impl Operand<Self>) -> Self {
            let other = replacement.like(self);
            let value = match replacement.is_zero() {
                true => self.value.cleared(mask),
                false => self.value.unless(mask, other.value),
            };
            let slope = match (self.slope, other.slope) {
                (None, None) => None,
                (Some(own), None) => Some(own.cleared(mask)),
                (None, Some(other)) => Some(other.cleared(!mask)),
                (Some(own), Some(other)) => Some(own.unless(mask, other)),
            };
            Self { value, slope }
        }

        fn mul_add(self, factor: impl Operand<Self>, addend: impl Operand<Self>) -> Self {
            let (factor, addend) = (factor.like(self), addend.like(self));
            Self { value: self.value.mul_add(factor.value, addend.value), ..self * factor + addend }
        }

        fn times(self, other: Self) -> Self {
            let zero = self.value.constant(0.0);
            let infinite = other.abs().equals(f64::INFINITY);
            let value = (self.value * other.value).unless(infinite & self.equals(0.0), zero);
            let by_weight = self.chained(value, other.value.unless(infinite, zero));
            by_weight.joined(other.chained(value, self.value), value)
        }

        fn abs(self) -> Self {
            let (zero, one) = (self.value.constant(0.0), self.value.constant(1.0));
            let sign = zero.unless(self.above(0.0), one).unless(self.below(0.0), -one);
            self.chained(self.value.abs(), sign)
        }

        fn sqrt(self) -> Self {
            let root = self.value.sqrt();
            self.chained(root, root.constant(0.5) / root)
        }

        fn exp(self) -> Self {
            let power = self.value.exp();
            self.chained(power, power)
        }

        fn ln(self) -> Self {
            self.chained(self.value.ln(), self.value.constant(1.0) / self.value)
        }

        fn ln_1p(self) -> Self {
            self.chained(self.value.ln_1p(), self.reciprocal_of_successor())
        }

        fn ln_1p_of_fraction(self) -> Self {
            self.chained(self.value.ln_1p_of_fraction(), self.reciprocal_of_successor())
        }

        fn erf(self) -> Self {
            let bell = (-self.value * self.value).exp();
            self.chained(self.value.erf(), bell * bell.constant(FRAC_2_SQRT_PI))
        }
    }
}

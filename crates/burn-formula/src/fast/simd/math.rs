//! Transcendental functions in vector lanes. The polynomials are minimax fits, highest power
//! first, whose error is below f32's rounding.

use std::f32::consts::{FRAC_1_SQRT_2, LN_2, LOG2_E, SQRT_2};

use pulp::Simd;

use super::lanes::{Lanes, inlined};

/// `2·eˣ` for `|x| ≤ ln 2 / 2`.
const TWICE_EXP: [f32; 6] = [
    2.0 * 0.008_290_318,
    2.0 * 0.041_897_986,
    2.0 * 0.166_676_37,
    2.0 * 0.499_991_48,
    2.0 * 0.999_999_7,
    2.0,
];

/// `ln(1 + x) / x` for `1 + x` from `√½` to `√2`.
const LN_RATIO: [f32; 9] = [
    0.087_367_93,
    -0.143_097_43,
    0.149_182_92,
    -0.165_702_49,
    0.199_620_2,
    -0.250_017_64,
    0.333_339_5,
    -0.499_999_9,
    1.0,
];

/// `ln(1 − erf x) / x` for `x` from 0 to 4.
const ERF_EXPONENT: [f32; 8] = [
    -3.107_083e-5,
    3.061_690_4e-4,
    -1.025_050_1e-3,
    -5.471_929e-4,
    0.019_591_527,
    -0.102_922_48,
    -0.636_597_2,
    -1.128_380_3,
];

/// `ln 2` in two parts, the first short enough for exact products with an exponent.
const LN_2_HEAD: f32 = 355.0 / 512.0;
const LN_2_TAIL: f32 = (std::f64::consts::LN_2 - LN_2_HEAD as f64) as f32;

const FRACTION_BITS: u32 = 23;
/// From here on, consecutive f32 are consecutive whole numbers.
const WHOLE: f32 = (1 << FRACTION_BITS) as f32;

impl<S: Simd> Lanes<S> {
    inlined! {
        /// Terms in pairs halve the chain of instructions that wait for each other. The constant
        /// comes last and alone, so that only one rounding is of its size.
        fn polynomial<const N: usize>(self, coefficients: [f32; N]) -> Self {
            let (square, mut value) = (self * self, self.constant(coefficients[0]));
            if !N.is_multiple_of(2) {
                value = value.mul_add(self, self.constant(coefficients[1]));
            }
            for pair in coefficients[1 + N % 2..N - 1].as_chunks::<2>().0 {
                let pair = self.mul_add(self.constant(pair[0]), self.constant(pair[1]));
                value = value.mul_add(square, pair);
            }
            value.mul_add(self, self.constant(coefficients[N - 1]))
        }

        /// Results below about `1e-38` are 0.
        pub fn exp(self) -> Self {
            let x = self.raised_to(self.constant(-87.5)).lowered_to(self.constant(89.5));
            // The sum rounds x / ln 2 to a whole n, and has the exponent field of 2ⁿ⁻¹ as low bits.
            let rounder = self.constant(1.5 * WHOLE + 126.0);
            let rounded = x.mul_add(self.constant(LOG2_E), rounder);
            let n = rounded - rounder;
            let rest = n.mul_add(self.constant(-LN_2_HEAD), x);
            let rest = n.mul_add(self.constant(-LN_2_TAIL), rest);
            rest.polynomial(TWICE_EXP) * rounded.bits().shift_left(FRACTION_BITS).floats()
        }

        pub fn ln(self) -> Self {
            let zero = self.constant(0.0);
            let subnormal = self.below(self.constant(f32::MIN_POSITIVE));
            let bits = self.unless(subnormal, self * self.constant(WHOLE)).bits();
            // Splits the number into 2ⁿ·m, with m from √½ to √2.
            let least = FRAC_1_SQRT_2.to_bits();
            let moved = bits + bits.constant(1f32.to_bits() - least);
            let fraction = moved & bits.constant((1 << FRACTION_BITS) - 1);
            let x = (fraction + bits.constant(least)).floats() - self.constant(1.0);
            let field = moved.shift_right(FRACTION_BITS) | bits.constant(WHOLE.to_bits());
            let bias = self.constant(WHOLE + 127.0).unless(subnormal, self.constant(WHOLE + 150.0));
            (field.floats() - bias)
                .mul_add(self.constant(LN_2), x * x.polynomial(LN_RATIO))
                .unless(!self.below(self.constant(f32::INFINITY)), self)
                .unless(self.equals(zero), self.constant(f32::NEG_INFINITY))
                .unless(self.below(zero), self.constant(f32::NAN))
        }

        pub fn ln_1p(self) -> Self {
            let small = self.abs().below(self.constant(0.25));
            (self + self.constant(1.0)).ln().unless(small, self * self.polynomial(LN_RATIO))
        }

        pub fn ln_1p_of_fraction(self) -> Self {
            let halved = self.constant(SQRT_2 - 1.0).below(self);
            let x = self.unless(halved, self.mul_add(self.constant(0.5), self.constant(-0.5)));
            let offset = self.constant(LN_2).cleared(!halved);
            x.mul_add(x.polynomial(LN_RATIO), offset)
        }

        pub fn erf(self) -> Self {
            let x = self.abs().lowered_to(self.constant(4.0));
            let mut magnitude = self.constant(1.0);
            // A narrow Gaussian leaves most of a long row in its tails.
            if (!x.equals(self.constant(4.0))).any() {
                magnitude = magnitude - (x * x.polynomial(ERF_EXPONENT)).exp();
            }
            magnitude.unless(self.below(self.constant(0.0)), -magnitude)
        }
    }
}

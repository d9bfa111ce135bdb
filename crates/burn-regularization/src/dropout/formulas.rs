//! What each kind of dropout does to one element, given uniform random numbers.

use std::f64::consts::PI;

use burn_formula::{Formula, Real};

/// Each holds the probability of dropping.
#[derive(Clone, Copy)]
pub struct Inverted(pub f64);

impl Formula<2> for Inverted {
    #[inline(always)]
    fn value<R: Real>(&self, [input, uniform]: [R; 2]) -> R {
        (input * (1.0 / (1.0 - self.0))).unless(uniform.below(self.0), 0.0)
    }
}

#[derive(Clone, Copy)]
pub struct Alpha(pub f64);

impl Formula<2> for Alpha {
    #[inline(always)]
    fn value<R: Real>(&self, [input, uniform]: [R; 2]) -> R {
        /// What SELU tends to for very negative inputs.
        const SATURATION: f64 = -1.758_099_340_847_376_6;
        let scale = 1.0 / ((1.0 - self.0) * (1.0 + self.0 * SATURATION * SATURATION)).sqrt();
        (input.unless(uniform.below(self.0), SATURATION) - self.0 * SATURATION) * scale
    }
}

#[derive(Clone, Copy)]
pub struct Gaussian(pub f64);

impl Formula<3> for Gaussian {
    #[inline(always)]
    fn value<R: Real>(&self, [input, for_radius, for_angle]: [R; 3]) -> R {
        // Box and Muller's method. Half a turn gives every sine, and there a short series will do.
        let angle = (for_angle - 0.5) * PI;
        let square = angle.square();
        let mut series = square * (-1.0 / 110.0) + 1.0;
        for factor in [-1.0 / 72.0, -1.0 / 42.0, -1.0 / 20.0, -1.0 / 6.0] {
            series = series * (square * factor) + 1.0;
        }
        let normal = (for_radius.ln() * -2.0).relu().sqrt() * series * angle;
        input * (normal * (self.0 / (1.0 - self.0)).sqrt() + 1.0)
    }
}

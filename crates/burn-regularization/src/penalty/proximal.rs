//! Proximal steps: the `w` that minimizes `penalty(w) + Σ (w − u)² / 2s`, for weights `u` that an
//! optimizer has moved with step sizes `s`.
//!
//! Adam has a step size for each weight. Only a step that follows them settles at the minimum of
//! loss plus penalty. The elastic net's step comes first; it keeps signs, so that of a group or
//! L∞ penalty can follow it and the two together are still exact.

use burn::Tensor;
use burn_formula::{Axis, Formula, Map, Real, is_host, map, sums};

use super::Penalty;

/// Stands in for a divisor of 0, whose dividend is 0 too.
const TINY: f64 = 1e-30;

impl Penalty {
    /// Whether each weight's step depends on that weight alone.
    pub(crate) fn is_separable(&self) -> bool {
        self.l_infinity == 0.0 && self.group_lasso == 0.0
    }

    /// The elastic net's step, and the step size that is left for [`Self::shrink_together`].
    #[inline(always)]
    pub(crate) fn shrink<R: Real>(&self, mut weight: R, mut step: R) -> (R, R) {
        if self.l1 > 0.0 {
            let threshold = step * self.l1;
            weight = weight - weight.clamp(-threshold, threshold);
        }
        if self.l2 > 0.0 {
            let damping = step.mul_add(self.l2, 1.0);
            (weight, step) = (weight / damping, step / damping);
        }
        (weight, step)
    }

    /// The group penalty's step where all step sizes are alike, as the factor for a unit with a
    /// given squared norm.
    pub(crate) fn even_shrinkage(&self, step: f64) -> impl Formula<1> {
        #[derive(Clone, Copy)]
        struct Left {
            threshold: f64,
        }

        impl Formula<1> for Left {
            #[inline(always)]
            fn value<R: Real>(&self, [square]: [R; 1]) -> R {
                (square.sqrt() - self.threshold).relu() / (square.sqrt() + TINY)
            }
        }
        Left { threshold: step * self.group_lasso }
    }

    /// The step of the group or L∞ penalty. For L∞, `steps` may be `[1, 1]`.
    pub(crate) fn shrink_together(
        &self,
        weights: Tensor<2>,
        steps: Tensor<2>,
        units: Axis,
    ) -> Tensor<2> {
        if self.group_lasso > 0.0 {
            shrink_units(weights, steps * self.group_lasso, units)
        } else {
            shrink_largest(weights, steps * self.l_infinity)
        }
    }
}

/// Raises a lower bound by Newton's method. A GPU is not made to wait for the test of whether it
/// still rises, and takes a fixed number of steps.
fn rise(
    mut bound: Tensor<2>,
    gpu_steps: usize,
    next: impl Fn(Tensor<2>) -> Tensor<2>,
) -> Tensor<2> {
    let on_host = is_host(&bound.device());
    for _ in 0..if on_host { 64 } else { gpu_steps } {
        let before = bound.clone();
        bound = next(bound);
        if on_host && !(bound.clone().greater(before * (1.0 + 1e-6)).any().into_scalar::<bool>()) {
            break;
        }
    }
    bound
}

/// With thresholds `t = λs`, a unit becomes `u·r / (r + t)`. Its new norm `r` is where
/// `φ = Σ (u / (r + t))²` is 1, or is 0 if `φ` is no more than 1 there.
fn shrink_units(weights: Tensor<2>, thresholds: Tensor<2>, units: Axis) -> Tensor<2> {
    #[derive(Clone, Copy)]
    struct Squares;

    impl Map<2, 2> for Squares {
        #[inline(always)]
        fn outputs<R: Real>(&self, [weight, threshold]: [R; 2]) -> [R; 2] {
            [weight.square(), threshold.square()]
        }
    }

    #[derive(Clone, Copy)]
    struct Ratios;

    impl Map<3, 2> for Ratios {
        #[inline(always)]
        fn outputs<R: Real>(&self, [weight, threshold, norm]: [R; 3]) -> [R; 2] {
            let inverse = weight.constant(1.0) / (norm + threshold + TINY);
            let square = (weight * inverse).square();
            [square, square * inverse]
        }
    }

    /// Newton's method on `1/√φ`, which is nearly straight, and is straight for equal steps.
    #[derive(Clone, Copy)]
    struct Newton;

    impl Formula<3> for Newton {
        #[inline(always)]
        fn value<R: Real>(&self, [norm, phi, steepness]: [R; 3]) -> R {
            norm + (phi.sqrt() - 1.0).relu() * phi / (steepness + TINY)
        }
    }

    #[derive(Clone, Copy)]
    struct Shrunk;

    impl Formula<3> for Shrunk {
        #[inline(always)]
        fn value<R: Real>(&self, [weight, threshold, norm]: [R; 3]) -> R {
            weight * (norm / (norm + threshold + TINY))
        }
    }

    let [squares, reach] = sums(Squares, [weights.clone(), thresholds.clone()], units);
    let least = (squares.sqrt() - reach.sqrt()).clamp_min(0.0);
    let norms = rise(least, 8, |norms| {
        let inputs = [weights.clone(), thresholds.clone(), norms.clone()];
        let [phi, steepness] = sums(Ratios, inputs, units);
        let [norms] = map(Newton, [norms, phi, steepness]);
        norms
    });
    let [weights] = map(Shrunk, [weights, thresholds, norms]);
    weights
}

/// With thresholds `t = λs`, magnitudes are cut to the cap `c` at which `Σ max(0, |u| − c) / t` is
/// 1, or to 0 if the sum is no more than 1 there.
fn shrink_largest(weights: Tensor<2>, thresholds: Tensor<2>) -> Tensor<2> {
    #[derive(Clone, Copy)]
    struct CutAlone;

    impl Formula<2> for CutAlone {
        #[inline(always)]
        fn value<R: Real>(&self, [weight, threshold]: [R; 2]) -> R {
            (weight.abs() - threshold).relu()
        }
    }

    #[derive(Clone, Copy)]
    struct Excess;

    impl Map<3, 2> for Excess {
        #[inline(always)]
        fn outputs<R: Real>(&self, [weight, threshold, cap]: [R; 3]) -> [R; 2] {
            let excess = (weight.abs() - cap).relu();
            let inverse = (weight.constant(1.0) / (threshold + TINY)).when(excess.above(0.0), 0.0);
            [excess * inverse, inverse]
        }
    }

    #[derive(Clone, Copy)]
    struct Capped;

    impl Formula<2> for Capped {
        #[inline(always)]
        fn value<R: Real>(&self, [weight, cap]: [R; 2]) -> R {
            weight.clamp(-cap, cap)
        }
    }

    let [cut_alone] = map(CutAlone, [weights.clone(), thresholds.clone()]);
    let cap = rise(cut_alone.max().reshape([1, 1]), 24, |cap| {
        let inputs = [weights.clone(), thresholds.clone(), cap.clone()];
        let [excess, steepness] = sums(Excess, inputs, Axis::Whole);
        cap + (excess - 1.0).clamp_min(0.0) / (steepness + TINY)
    });
    let [weights] = map(Capped, [weights, cap]);
    weights
}

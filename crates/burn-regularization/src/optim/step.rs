//! The part of a step that the proximal optimizers share: decay, penalty and constraints.

use burn::Tensor;
use burn_formula::{Axis, Map, Real, map, map_with_squares};

use crate::Penalty;
use crate::constraint::{Limits, scaled};
use crate::regularizer::Treatment;
use crate::units::Units;

impl Treatment {
    pub fn none() -> Self {
        Self {
            penalty: Penalty::default(),
            limits: Limits::default(),
            units: Units::usual(1),
            decays: false,
            sparse: false,
        }
    }
}

/// One step's treatment of one parameter.
#[derive(Clone, Copy)]
pub struct Step {
    pub penalty: Penalty,
    limits: Limits,
    pub direction: Axis,
    /// What decoupled weight decay leaves of a weight.
    pub retained: f64,
}

impl Step {
    pub fn new(treatment: &Treatment, rank: usize, lr: f64, weight_decay: f64) -> Self {
        Self {
            // With a step size of 0 a penalty does nothing.
            penalty: if lr == 0.0 { Penalty::default() } else { treatment.penalty },
            limits: treatment.limits,
            direction: treatment.units.direction(rank),
            retained: 1.0 - if treatment.decays { lr * weight_decay } else { 0.0 },
        }
    }

    /// All that can be done to a weight by itself, in the update's own pass over memory. Gives the
    /// new weight and the step size for [`Self::finish`].
    #[inline(always)]
    pub fn apply<R: Real>(&self, mut weight: R, change: R, step_size: R) -> (R, R) {
        if self.retained != 1.0 {
            weight = weight * self.retained;
        }
        let (weight, step_size) = self.penalty.shrink(weight - change, step_size);
        (self.limits.bound(weight), step_size)
    }

    /// Runs an update whose first output is the weights. Unless a penalty has yet to act on whole
    /// units, the same pass finds their norms, and they are brought within their limits.
    pub fn run<const N: usize, const M: usize>(
        &self,
        update: impl Map<N, M>,
        inputs: [Tensor<2>; N],
    ) -> [Tensor<2>; M] {
        let Some(norms) = self.limits.norm.filter(|_| self.penalty.is_separable()) else {
            return map(update, inputs);
        };
        let (mut outputs, squares) = map_with_squares(update, inputs, self.direction);
        outputs[0].inplace(|weights| scaled(weights, squares, norms));
        outputs
    }

    /// What is left after [`Self::run`] for a penalty that needs whole units. `step_sizes` is
    /// called only for one.
    pub fn finish(&self, weights: Tensor<2>, step_sizes: impl FnOnce() -> Tensor<2>) -> Tensor<2> {
        if self.penalty.is_separable() {
            return weights;
        }
        let weights = self.penalty.shrink_together(weights, step_sizes(), self.direction);
        self.limits.scale_units(self.limits.bound_weights(weights), self.direction)
    }
}

/// `average`, or 0 once it has all but died away. A running average of zeros would otherwise end up
/// subnormal for good, where processors are many times slower.
#[inline(always)]
pub fn flushed<R: Real>(average: R) -> R {
    average.unless(average.abs().below(1e-32), 0.0)
}

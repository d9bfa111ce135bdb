//! The part of a step that the proximal optimizers share: decay, penalty and constraints.

use burn::Tensor;
use burn_formula::{Formula, Map, Real, map, map_rescaled};

use crate::Penalty;
use crate::constraint::{IntoRange, Limits};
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
    units: Units,
    /// What decoupled weight decay leaves of a weight.
    pub retained: f64,
    /// Whether the update is all there is to it. One test of this is cheaper than four.
    is_bare: bool,
}

impl Step {
    pub fn new(treatment: &Treatment, lr: f64, weight_decay: f64) -> Self {
        // With a step size of 0 a penalty does nothing.
        let penalty = if lr == 0.0 { Penalty::default() } else { treatment.penalty };
        let Treatment { limits, units, decays, .. } = *treatment;
        let retained = 1.0 - if decays { lr * weight_decay } else { 0.0 };
        let is_bare = retained == 1.0 && penalty == Penalty::default() && limits.weight.is_none();
        Self { penalty, limits, units, retained, is_bare }
    }

    /// All that can be done to a weight by itself, in the update's own pass over memory. Gives the
    /// new weight and the step size for [`Self::finish`].
    #[inline(always)]
    pub fn apply<R: Real>(&self, mut weight: R, change: R, step_size: R) -> (R, R) {
        if self.is_bare {
            return (weight - change, step_size);
        }
        if self.retained != 1.0 {
            weight = weight * self.retained;
        }
        let (weight, step_size) = self.penalty.shrink(weight - change, step_size);
        (self.limits.bound(weight), step_size)
    }

    /// Runs an update whose first output is the weights. Unless a penalty has yet to act on whole
    /// units, their norms are brought within their limits too.
    pub fn run<const N: usize, const M: usize, const D: usize>(
        &self,
        update: impl Map<N, M>,
        inputs: [Tensor<D>; N],
    ) -> [Tensor<D>; M] {
        match self.limits.norm.filter(|_| self.penalty.is_separable()) {
            Some(norms) => self.run_rescaled(update, inputs, IntoRange(norms)),
            None => map(update, inputs),
        }
    }

    /// [`Self::run`] and [`Self::finish`], where all weights have one step size.
    pub fn run_evenly<const N: usize, const M: usize, const D: usize>(
        &self,
        update: impl Map<N, M>,
        inputs: [Tensor<D>; N],
        step_size: f64,
    ) -> [Tensor<D>; M] {
        if self.penalty.is_separable() {
            return self.run(update, inputs);
        }
        let step_size = step_size / (1.0 + step_size * self.penalty.l2);
        if self.penalty.group_lasso > 0.0 {
            let outputs = self.run_rescaled(update, inputs, self.penalty.even_shrinkage(step_size));
            return with_first(outputs, |weights| self.limits.project(weights, self.units));
        }
        with_first(map(update, inputs), |weights| {
            let step_size = Tensor::full([1, 1], step_size, (&weights.device(), weights.dtype()));
            self.finish(weights, step_size)
        })
    }

    /// What is left after [`Self::run`] for a penalty that needs whole units. `step_sizes` is laid
    /// out by [`Units::matrix`].
    pub fn finish<const D: usize>(&self, weights: Tensor<D>, step_sizes: Tensor<2>) -> Tensor<D> {
        let (dims, units) = (weights.dims(), self.units);
        let matrix =
            self.penalty.shrink_together(units.matrix(weights), step_sizes, units.direction(D));
        self.limits.project(units.restore(matrix, dims), units)
    }

    fn run_rescaled<const N: usize, const M: usize, const D: usize>(
        &self,
        update: impl Map<N, M>,
        inputs: [Tensor<D>; N],
        factor: impl Formula<1>,
    ) -> [Tensor<D>; M] {
        let (dims, units) = (inputs[0].dims(), self.units);
        let inputs = inputs.map(|input| units.matrix(input));
        let outputs = map_rescaled(update, inputs, units.direction(D), factor);
        outputs.map(|output| units.restore(output, dims))
    }
}

fn with_first<T, const M: usize>(all: [T; M], change: impl FnOnce(T) -> T) -> [T; M] {
    let mut change = Some(change);
    all.map(|each| match change.take() {
        Some(change) => change(each),
        None => each,
    })
}

/// `average`, or 0 once it has all but died away. A running average of zeros would otherwise end up
/// subnormal for good, where processors are many times slower.
#[inline(always)]
pub fn flushed<R: Real>(average: R) -> R {
    average.unless(average.abs().below(1e-32), 0.0)
}

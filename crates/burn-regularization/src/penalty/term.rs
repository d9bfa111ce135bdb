//! A penalty's value, as a differentiable term.

use burn::Tensor;
use burn_formula::{Axis, Formula, Map, Real, Weighting};
use burn_formula::{as_matrix, elementwise, map, widened};

use super::Penalty;
use crate::constraint::squared_norms;
use crate::units::Units;

impl Penalty {
    pub(crate) fn term<const D: usize>(&self, weights: Tensor<D>, units: Units) -> Tensor<1> {
        let weights = widened(weights);
        let has_weights = weights.shape().num_elements() > 0;
        let mut terms = Vec::new();
        if self.l_infinity > 0.0 && has_weights {
            terms.push(largest_magnitude(as_matrix(weights.clone()), self.l_infinity));
        }
        if self.group_lasso > 0.0 && has_weights {
            terms.push(unit_norms(
                units.matrix(weights.clone()),
                units.direction(D),
                self.group_lasso,
            ));
        }
        if self.l1 > 0.0 || self.l2 > 0.0 || terms.is_empty() {
            let Self { l1, l2, .. } = *self;
            terms.push(elementwise(ElasticNet { l1, l2 }, [weights], Weighting::sum(1.0)));
        }
        terms.into_iter().reduce(Tensor::add).expect("one was pushed")
    }
}

#[derive(Clone, Copy)]
struct ElasticNet {
    l1: f64,
    l2: f64,
}

impl Formula<1> for ElasticNet {
    #[inline(always)]
    fn value<R: Real>(&self, [weight]: [R; 1]) -> R {
        if self.l2 == 0.0 {
            weight.abs() * self.l1
        } else if self.l1 == 0.0 {
            weight.square() * (self.l2 / 2.0)
        } else {
            weight.abs() * self.l1 + weight.square() * (self.l2 / 2.0)
        }
    }
}

/// The mean of the magnitudes that tie for largest, so that they share the gradient.
fn largest_magnitude(weights: Tensor<2>, strength: f64) -> Tensor<1> {
    #[derive(Clone, Copy)]
    struct Share;

    impl Formula<3> for Share {
        #[inline(always)]
        fn value<R: Real>(&self, [weight, largest, each]: [R; 3]) -> R {
            (weight.abs() * each).unless(weight.abs().below(largest), 0.0)
        }
    }

    let [largest, ties] = burn_formula::largest_magnitude(weights.clone());
    elementwise(Share, [weights, largest, ties.recip()], Weighting::sum(strength))
}

/// A norm `n` is the least value of `(‖w‖² / n + n) / 2`, which at that `n` has its gradient too.
/// This form is a sum over the weights, whichever way the units lie.
fn unit_norms(weights: Tensor<2>, units: Axis, strength: f64) -> Tensor<1> {
    #[derive(Clone, Copy)]
    struct Parts {
        unit_size: f64,
    }

    impl Map<1, 2> for Parts {
        #[inline(always)]
        fn outputs<R: Real>(&self, [square]: [R; 1]) -> [R; 2] {
            let (norm, off) = (square.sqrt(), square.below(f32::MIN_POSITIVE as f64));
            [(norm.constant(1.0) / norm).unless(off, 0.0), norm / self.unit_size]
        }
    }

    #[derive(Clone, Copy)]
    struct Share;

    impl Formula<3> for Share {
        #[inline(always)]
        fn value<R: Real>(&self, [weight, inverse_norm, norm_each]: [R; 3]) -> R {
            weight * inverse_norm * weight + norm_each
        }
    }

    let squares = squared_norms(weights.clone().without_autodiff(), units);
    let unit_size = (weights.shape().num_elements() / squares.shape().num_elements()) as f64;
    let [inverse_norms, norms_each] = map(Parts { unit_size }, [squares]);
    elementwise(Share, [weights, inverse_norms, norms_each], Weighting::sum(strength / 2.0))
}

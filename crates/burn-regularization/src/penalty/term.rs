//! A penalty's value, as a differentiable term.

use burn::Tensor;
use burn_formula::{Axis, Cell, Formula, Real, Row, RowFormula, RowInputs, View, Weighting};
use burn_formula::{as_matrix, elementwise, rowwise, sums, widened};

use super::Penalty;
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
            let matrix = units.matrix(weights.clone());
            terms.push(match units.direction(D) {
                Axis::EachColumn => row_norms(matrix.transpose(), self.group_lasso),
                _ => row_norms(matrix, self.group_lasso),
            });
        }
        if self.l1 > 0.0 || self.l2 > 0.0 || terms.is_empty() {
            let Self { l1, l2, .. } = *self;
            let inputs = [as_matrix(weights)];
            terms.push(elementwise(ElasticNet { l1, l2 }, inputs, Weighting::sum(1.0)));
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
    struct IsLargest;

    impl Formula<2> for IsLargest {
        #[inline(always)]
        fn value<R: Real>(&self, [weight, largest]: [R; 2]) -> R {
            weight.constant(1.0).unless(weight.abs().below(largest), 0.0)
        }
    }

    #[derive(Clone, Copy)]
    struct Share;

    impl Formula<3> for Share {
        #[inline(always)]
        fn value<R: Real>(&self, [weight, largest, each]: [R; 3]) -> R {
            (weight.abs() * each).unless(weight.abs().below(largest), 0.0)
        }
    }

    let fixed = weights.clone().without_autodiff();
    let largest = (fixed.clone().max().max_pair(-fixed.clone().min())).reshape([1, 1]);
    let [ties] = sums(IsLargest, [fixed, largest.clone()], Axis::Whole);
    elementwise(Share, [weights, largest, ties.recip()], Weighting::sum(strength))
}

fn row_norms(weights: Tensor<2>, strength: f64) -> Tensor<1> {
    #[derive(Clone, Copy)]
    struct Norm;

    impl RowFormula<1> for Norm {
        const VIEW: View = View::Scores;

        #[inline(always)]
        fn terms<R: Real>(&self, cell: Cell<R>) -> [R; 1] {
            [cell.score.square()]
        }

        #[inline(always)]
        fn value<R: Real>(&self, Row { sums: [square], .. }: Row<R, 1>) -> R {
            let off = square.below(f32::MIN_POSITIVE as f64);
            square.unless(off, 1.0).sqrt().unless(off, 0.0)
        }
    }

    let inputs = RowInputs {
        targets: Tensor::zeros([weights.dims()[0], 1], &weights.device()),
        scores: weights,
        settings: None,
    };
    rowwise(Norm, inputs, Weighting::sum(strength))
}

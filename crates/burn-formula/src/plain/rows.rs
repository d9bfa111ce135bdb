//! Row formulas as tensor operations.

use std::cell::LazyCell;
use std::ops::Deref;

use burn::Tensor;
use burn::tensor::{Bool, DType, Int};

use super::number::Tape;
use super::{absent, cleared, nothing, weighed};
use crate::column_indices;
use crate::{Cell, Real, Row, RowFormula, RowInputs, View, Weighting};

pub fn rowwise<F: RowFormula<K>, const K: usize>(
    formula: F,
    inputs: RowInputs,
    weighting: Weighting,
) -> Tensor<1> {
    let [rows, width] = inputs.scores.dims();
    if rows == 0 {
        return nothing(inputs.scores, weighting.summed);
    }
    let absent = absent(&weighting);
    let targets = cleared(inputs.targets, &absent);
    let labels = LazyCell::new(|| match F::TARGET_PER_CELL {
        true => Tensor::zeros([rows, 1], &targets.device()),
        false => {
            let targets = targets.clone().without_autodiff();
            let known = targets.clone().mask_fill(targets.is_nan(), 0.0);
            known.clamp(0.0, (width - 1) as f64).int()
        }
    });
    let at_label = |all: Tensor<2>| all.gather(1, labels.clone());

    let tape = Tape::like(&targets);
    let target = tape.number(targets.clone());
    let (zero, one) = (target.constant(0.0), target.constant(1.0));
    let (sums, score) = match inputs.scores {
        #[cfg(feature = "wgpu")]
        scores
            if K == 0
                && F::VIEW == View::LogProbabilities
                && !F::TARGET_PER_CELL
                && crate::gpu::applies(&scores) =>
        {
            let score = crate::gpu::log_softmax(scores, Some(targets.clone()));
            ([zero; K], tape.number(cleared(score, &absent)))
        }
        scores => {
            let seen = seen(F::VIEW, cleared(scores, &absent), &labels);
            let terms = formula.terms(Cell {
                score: tape.number(seen.clone()),
                target,
                column: tape.number(column_indices(seen.dims()[1], &seen.device(), seen.dtype())),
                setting: inputs.settings.clone().map_or(one, |all| tape.number(all)),
            });
            let sums = terms.map(|term| tape.number(term.repeated([rows, width]).sum_dim(1)));
            let has_score = F::VIEW != View::CumulativeProbabilities;
            (sums, if has_score { tape.number(at_label(seen)) } else { zero })
        }
    };
    let value = formula.value(Row {
        sums,
        target: if F::TARGET_PER_CELL { zero } else { target },
        score,
        setting: (inputs.settings)
            .map_or(one, |all| tape.number(at_label(all.expand([rows, width])))),
    });
    let values = value.repeated([rows, 1]);
    drop(tape);
    weighed(cleared(values, &absent), weighting)
}

fn seen(view: View, scores: Tensor<2>, labels: &impl Deref<Target = Tensor<2, Int>>) -> Tensor<2> {
    match view {
        View::Scores => scores,
        View::LogProbabilities => log_softmax(scores),
        View::CumulativeProbabilities => log_softmax(scores).exp().cumsum(1),
        View::OverLabel => less(scores.clone(), scores.gather(1, Tensor::clone(labels))),
        View::OverBestRival => {
            let is_label = is_column(&columns(&scores), Tensor::clone(labels));
            less(scores.clone(), best_rival(scores, is_label))
        }
    }
}

/// The logarithm of each row's softmax, as [`View::LogProbabilities`] has it.
pub fn log_softmax(scores: Tensor<2>) -> Tensor<2> {
    let scores = crate::widened(scores);
    #[cfg(feature = "wgpu")]
    if crate::gpu::applies(&scores) {
        return crate::gpu::log_softmax(scores, None);
    }
    log_probabilities(scores.clone(), &columns(&scores))
}

fn columns(scores: &Tensor<2>) -> Tensor<2, Int> {
    column_indices(scores.dims()[1], &scores.device(), DType::F32).int()
}

fn is_column(columns: &Tensor<2, Int>, chosen: Tensor<2, Int>) -> Tensor<2, Bool> {
    let shape = [chosen.dims()[0], columns.dims()[1]];
    columns.clone().expand(shape).equal(chosen.expand(shape))
}

/// `scores − pivot`, where two equal infinities differ by 0.
fn less(scores: Tensor<2>, pivot: Tensor<2>) -> Tensor<2> {
    let tape = Tape::like(&scores);
    let (scores, pivot) = (tape.number(scores), tape.number(pivot));
    let tied_at_infinity = scores.equals(pivot) & pivot.abs().equals(f64::INFINITY);
    (scores - pivot).unless(tied_at_infinity, 0.0).tensor()
}

/// The top score's own term of the sum is exactly 1. Leaving it out, for `ln(1 + rest)`, keeps the
/// digits of a tiny loss and of its gradient.
fn log_probabilities(scores: Tensor<2>, columns: &Tensor<2, Int>) -> Tensor<2> {
    let last = scores.dims()[1] as i64 - 1;
    // A row of NaN or −∞ can give an index outside it.
    let top_column = scores.clone().argmax(1).clamp(0, last);
    let top = scores.clone().gather(1, top_column.clone());
    let top = top.clone().mask_fill(top.equal_scalar(f64::NEG_INFINITY), 0.0);
    let shifted = less(scores, top);
    let is_top = is_column(columns, top_column).bool_and(shifted.clone().equal_scalar(0.0));
    let shifted = shifted.mask_fill(is_top.clone(), 0.0);
    let rest = shifted.clone().exp().mask_fill(is_top, 0.0).sum_dim(1);
    let tape = Tape::like(&rest);
    shifted - tape.number(rest).ln_1p().tensor()
}

fn best_rival(scores: Tensor<2>, is_label: Tensor<2, Bool>) -> Tensor<2> {
    let rivals = scores.mask_fill(is_label, f64::NEG_INFINITY);
    let tape = Tape::like(&rivals);
    let fixed = rivals.clone().without_autodiff();
    let best = tape.number(fixed.clone().max_dim(1));
    let (rivals, fixed) = (tape.number(rivals), tape.number(fixed));
    // Each term is 0 but carries its rival's gradient, or is NaN if the rival is.
    let outside = rivals.below(best) | rivals.abs().equals(f64::INFINITY);
    let carriers = (rivals - fixed).unless(outside, 0.0).tensor();
    let ties = (!outside).count_in_rows().clamp_min(1.0);
    carriers.sum_dim(1) / ties + best.tensor()
}

//! Row formulas as tensor operations.

use burn::Tensor;
use burn::tensor::{Bool, Int};

use super::number::Tape;
use super::{absent, cleared, nothing, weighed};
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
    let scores = cleared(inputs.scores, &absent);
    let targets = cleared(inputs.targets, &absent);

    let columns = columns(&scores);
    let labels = match F::TARGET_PER_CELL {
        true => Tensor::zeros([rows, 1], &scores.device()),
        false => {
            let targets = targets.clone().without_autodiff();
            let known = targets.clone().mask_fill(targets.is_nan(), 0.0);
            known.clamp(0.0, (width - 1) as f64).int()
        }
    };
    let seen = match F::VIEW {
        View::Scores => scores,
        View::LogProbabilities => log_probabilities(scores, &columns),
        View::CumulativeProbabilities => log_probabilities(scores, &columns).exp().cumsum(1),
        View::OverLabel => less(scores.clone(), scores.gather(1, labels.clone())),
        View::OverBestRival => {
            let rival = best_rival(scores.clone(), is_column(&columns, labels.clone()));
            less(scores, rival)
        }
    };

    let tape = Tape::like(&seen);
    let (score, target) = (tape.number(seen.clone()), tape.number(targets));
    let (zero, one) = (score.constant(0.0), score.constant(1.0));
    let terms = formula.terms(Cell {
        score,
        target,
        column: tape.number(columns.float().cast(seen.dtype())),
        setting: inputs.settings.clone().map_or(one, |all| tape.number(all)),
    });
    let at_label = |all: Tensor<2>| tape.number(all.gather(1, labels.clone()));
    let value = formula.value(Row {
        sums: terms.map(|term| tape.number(term.repeated([rows, width]).sum_dim(1))),
        target: if F::TARGET_PER_CELL { zero } else { target },
        score: match F::VIEW {
            View::CumulativeProbabilities => zero,
            _ => at_label(seen),
        },
        setting: (inputs.settings).map_or(one, |all| at_label(all.expand([rows, width]))),
    });
    let values = value.repeated([rows, 1]);
    drop(tape);
    weighed(cleared(values, &absent), weighting)
}

/// The logarithm of each row's softmax, as [`View::LogProbabilities`] has it.
pub fn log_softmax(scores: Tensor<2>) -> Tensor<2> {
    let columns = columns(&scores);
    log_probabilities(crate::widened(scores), &columns)
}

fn columns(scores: &Tensor<2>) -> Tensor<2, Int> {
    let width = scores.dims()[1];
    Tensor::<1, Int>::arange(0..width as i64, &scores.device()).reshape([1, width])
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

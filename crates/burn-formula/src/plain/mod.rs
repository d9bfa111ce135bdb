//! The plain path: formulas as tensor operations, on any back end, under Burn's autodiff.

mod bags;
mod linear;
mod noise;
mod number;
mod rows;

use burn::Tensor;
use burn::tensor::Bool;

use crate::matrix::{common_shape, reshaped};
use crate::{Formula, Map, Weighting};
pub(crate) use bags::{dots, weighted_sums, write_rows};
pub(crate) use linear::of_layer;
pub(crate) use noise::perturb;
use number::Tape;
pub use rows::log_softmax;
pub(crate) use rows::rowwise;

pub(crate) fn map<F: Map<N, M>, const N: usize, const M: usize>(
    formula: F,
    inputs: [Tensor<2>; N],
) -> [Tensor<2>; M] {
    let shape = common_shape(inputs.iter().map(Tensor::dims));
    let tape = Tape::like(&inputs[0]);
    let outputs = formula.outputs(inputs.map(|input| tape.number(input)));
    outputs.map(|output| output.repeated(shape))
}

pub(crate) fn elementwise<F: Formula<N>, const N: usize>(
    formula: F,
    inputs: [Tensor<2>; N],
    weighting: Weighting,
) -> Tensor<1> {
    let shape = inputs[0].dims();
    if shape.contains(&0) {
        return nothing(inputs[0].clone(), weighting.summed);
    }
    let absent = absent(&weighting);
    let inputs = inputs.map(|input| match input.dims() == shape {
        true => cleared(input, &absent),
        false => input,
    });
    let [values] = map(formula, inputs);
    weighed(cleared(values, &absent), weighting)
}

pub(crate) fn with_gradient(input: Tensor<2>, gradient: Tensor<2>) -> Tensor<1> {
    let infinite = input.clone().abs().equal_scalar(f64::INFINITY);
    let product = (input.mask_fill(infinite, 0.0) * gradient).sum();
    product.clone() - product.without_autodiff()
}

pub(crate) fn largest_magnitude(matrix: Tensor<2>) -> [Tensor<2>; 2] {
    let magnitudes = matrix.abs();
    let largest = magnitudes.clone().max().reshape([1, 1]);
    let is_less = magnitudes.clone().lower(largest.clone().expand(magnitudes.shape()));
    [largest, magnitudes.ones_like().mask_fill(is_less, 0.0).sum().reshape([1, 1])]
}

pub(crate) fn look_up(table: Tensor<1>, places: Tensor<2>, offset: i32) -> Tensor<2> {
    let (shape, last) = (places.dims(), table.dims()[0] as f64 - 1.0);
    let places = (places + offset).clamp(0.0, last).flatten::<1>(0, 1).int();
    reshaped(table.select(0, places), shape)
}

/// The result for no rows, tied to `scores` so that `backward` works.
fn nothing(scores: Tensor<2>, summed: bool) -> Tensor<1> {
    let values = reshaped(scores, [0]);
    if summed { values.sum() } else { values }
}

fn absent(weighting: &Weighting) -> Option<Tensor<2, Bool>> {
    let weights = weighting.weights.clone()?;
    Some(weights.equal_scalar(0.0))
}

/// `values` with zeros where they are absent. A mask stops NaN in both directions, as a product
/// with 0 would not.
fn cleared(values: Tensor<2>, absent: &Option<Tensor<2, Bool>>) -> Tensor<2> {
    match absent {
        Some(absent) => {
            let absent = absent.clone().expand(values.dims());
            values.mask_fill(absent, 0.0)
        }
        None => values,
    }
}

fn weighed(mut values: Tensor<2>, weighting: Weighting) -> Tensor<1> {
    if let Some(weights) = weighting.weights {
        values = values * weights;
    }
    // Scaling comes first, so that a mean of huge values does not overflow.
    if weighting.scale != 1.0 {
        values = values * weighting.scale;
    }
    match weighting.summed {
        true => values.sum(),
        false => values.flatten(0, 1),
    }
}

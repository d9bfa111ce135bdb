//! Element-wise formulas as one pass.

use burn::Tensor;
use burn::backend::flex::FlexTensor;
use smallvec::SmallVec;

use super::buffer::{Matrix, Output, tensor_of};
use super::kernels::{Kernel, Outputs, Scaled, Weighed};
use super::node::{Origin, constant};
use super::rewrite::overwrite;
use super::source::Source;
use super::sweep::{Block, BlockKernel, Operands, Sink, Sweep};
use crate::matrix::common_shape;
use crate::{Axis, Formula, Map, Weighting};

pub fn elementwise<F: Formula<N>, const N: usize, const D: usize>(
    formula: F,
    inputs: [Tensor<D>; N],
    weighting: Weighting,
) -> Tensor<1> {
    let formula = Scaled(formula, weighting.scale as f32);
    let kernel = &|block: Block| match block.outputs {
        [_] => Kernel::<N, 1>::run(formula, block),
        _ => Kernel::<N, 2>::run(formula, block),
    };
    let (inputs, origin) = Origin::of_first(inputs);
    let variables = usize::from(origin.is_tracked());
    let (result, mut slopes) =
        values_and_slopes(inputs.into_iter().collect(), weighting, variables, kernel);
    origin.join_with_slopes(result, slopes.pop())
}

/// Runs a kernel whose outputs are the value and the slope by each of so many `variables`.
pub fn values_and_slopes(
    mut matrices: Operands<Matrix>,
    weighting: Weighting,
    variables: usize,
    kernel: BlockKernel,
) -> (FlexTensor, SmallVec<[Matrix; 1]>) {
    let weighted = weighting.weights.is_some();
    matrices.extend(weighting.weights.map(constant));
    let shape = matrices[0].shape;
    let count = shape[0] * shape[1];
    let sources: Operands<_> = matrices.iter().map(|matrix| Source::of(matrix, shape)).collect();

    let values = (!weighting.summed).then(|| Output::fresh(count));
    let slopes: SmallVec<[_; 1]> = (0..variables).map(|_| Output::fresh(count)).collect();
    let value_sink = values.as_ref().map_or(Sink::Sum(Axis::Whole), Sink::Store);
    let sinks: Operands<_> =
        [value_sink].into_iter().chain(slopes.iter().map(Sink::Store)).collect();
    let kernel = &|block: Block| {
        kernel(block);
        for &output in block.outputs.iter().filter(|_| weighted) {
            let weights = block.inputs[block.inputs.len() - 1];
            Outputs(Weighed).run(Block {
                inputs: &[output.cast_const(), weights],
                outputs: &[output],
                ..block
            });
        }
    };
    let mut sums = Sweep { shape, sources: &sources, sinks: &sinks, kernel }.run();
    drop(sinks);

    // SAFETY: a sweep fills its stores, here and below.
    let values = values.map(|values| unsafe { values.finish([count]) });
    let result = values.unwrap_or_else(|| tensor_of(std::mem::take(&mut sums[0]), [1]));
    let finished = |all: Output| unsafe { all.finish(matrices[0].dims().clone()) };
    (result, slopes.into_iter().map(|all| Matrix::new(finished(all), shape)).collect())
}

#[inline]
pub fn map<F: Map<N, M>, const N: usize, const M: usize, const D: usize>(
    formula: F,
    inputs: [Tensor<D>; N],
) -> [Tensor<D>; M] {
    let (inputs, origin) = Origin::of_first(inputs);
    let shape = common_shape(inputs.iter().map(|input| input.shape));
    let kernel = &|block: Block| Outputs(formula).run(block);
    overwrite(shape, inputs, &[], kernel).map(|output| origin.constant(output))
}

pub fn sums<F: Map<N, M>, const N: usize, const M: usize>(
    formula: F,
    inputs: [Tensor<2>; N],
    axis: Axis,
) -> [Tensor<2>; M] {
    let (inputs, origin) = Origin::of_first(inputs);
    let shape = common_shape(inputs.iter().map(|input| input.shape));
    let mut sums = Sweep {
        shape,
        sources: &inputs.each_ref().map(|input| Source::of(input, shape)),
        sinks: &[Sink::Sum(axis); M],
        kernel: &|block| Outputs(formula).run(block),
    }
    .run();
    let shape = sums_shape(shape, axis);
    std::array::from_fn(|at| origin.constant(tensor_of(std::mem::take(&mut sums[at]), shape)))
}

fn sums_shape([rows, width]: [usize; 2], axis: Axis) -> [usize; 2] {
    match axis {
        Axis::Whole => [1, 1],
        Axis::EachRow => [rows, 1],
        Axis::EachColumn => [1, width],
    }
}

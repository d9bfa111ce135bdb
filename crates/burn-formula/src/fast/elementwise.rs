//! Element-wise formulas as one pass.

use burn::Tensor;
use burn::backend::flex::FlexTensor;

use super::buffer::{Matrix, Output, tensor_of};
use super::kernels::{Kernel, Outputs, Scaled, Weighed};
use super::node::{Origin, constant};
use super::source::Source;
use super::sweep::{Block, Sink, Sums, Sweep};
use crate::matrix::common_shape;
use crate::{Axis, Formula, Map, Product, Weighting};

type BlockKernel<'a> = &'a (dyn Fn(Block) + Sync);

pub fn elementwise<F: Formula<N>, const N: usize>(
    formula: F,
    inputs: [Tensor<2>; N],
    weighting: Weighting,
) -> Tensor<1> {
    let scaled = Scaled(formula, weighting.scale as f32);
    differentiate(inputs.into(), weighting, &|block| match block.outputs {
        [_] => Kernel::<N, 1>::run(scaled, block),
        _ => Kernel::<N, 2>::run(scaled, block),
    })
}

/// Runs a kernel whose outputs are the value and, if a gradient is needed, the slope.
fn differentiate(inputs: Vec<Tensor<2>>, weighting: Weighting, kernel: BlockKernel) -> Tensor<1> {
    let weighted = weighting.weights.is_some();
    let mut inputs = inputs.into_iter().chain(weighting.weights);
    let (scores, origin) = Origin::split(inputs.next().expect("a formula has an input"));
    let shape = scores.shape;
    let count = shape[0] * shape[1];
    let matrices: Vec<_> = [scores].into_iter().chain(inputs.map(constant)).collect();
    let sources: Vec<_> = matrices.iter().map(|m| Source::of(m, shape)).collect();

    let values = (!weighting.summed).then(|| Output::fresh(count));
    let slopes = origin.is_tracked().then(|| Output::fresh(count));
    let mut sinks = vec![values.as_ref().map_or(Sink::Sum(Axis::Whole), Sink::Store)];
    sinks.extend(slopes.as_ref().map(Sink::Store));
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

    // SAFETY: a sweep fills its stores.
    let (values, slopes) = unsafe {
        (
            values.map(|values| values.finish([count])),
            slopes.map(|slopes| Matrix::new(slopes.finish(shape), shape)),
        )
    };
    let result = values.unwrap_or_else(|| tensor_of(std::mem::take(&mut sums[0]), [1]));
    origin.join_with_slopes(result, slopes)
}

pub fn map<F: Map<N, M>, const N: usize, const M: usize>(
    formula: F,
    inputs: [Tensor<2>; N],
) -> [Tensor<2>; M] {
    let (inputs, origin) = constants(inputs);
    let shape = common_shape(inputs.iter().map(|input| input.shape));
    let kernel = &|block: Block| Outputs(formula).run(block);
    overwrite(shape, inputs, &[], kernel).map(|output| origin.constant(output))
}

pub fn map_with_squares<F: Map<N, M>, const N: usize, const M: usize>(
    formula: F,
    inputs: [Tensor<2>; N],
    axis: Axis,
) -> ([Tensor<2>; M], Tensor<2>) {
    let (inputs, origin) = constants(inputs);
    let shape = common_shape(inputs.iter().map(|input| input.shape));
    let kernel = &|block: Block| {
        Outputs(formula).run(block);
        let first = [block.outputs[0].cast_const(); 2];
        Outputs(Product).run(Block { inputs: &first, outputs: &block.outputs[M..], ..block });
    };
    let (outputs, mut sums) = overwrite_and_sum(shape, inputs, &[], Some(axis), kernel);
    let squares = tensor_of(std::mem::take(&mut sums[M]), sums_shape(shape, axis));
    (outputs.map(|output| origin.constant(output)), origin.constant(squares))
}

/// The tensors' values, and the device of the first.
fn constants<const N: usize>(inputs: [Tensor<2>; N]) -> ([Matrix; N], Origin) {
    let mut first = None;
    let inputs = inputs.map(|input| {
        let (values, origin) = Origin::split(input);
        first.get_or_insert(origin);
        values
    });
    (inputs, first.expect("a formula has an input"))
}

/// Stores a kernel's outputs, in the memory of `inputs` where nobody else holds it. The kernel
/// sees `inputs` and then `extra`.
pub fn overwrite<const N: usize, const M: usize>(
    shape: [usize; 2],
    inputs: [Matrix; N],
    extra: &[Source],
    kernel: BlockKernel,
) -> [FlexTensor; M] {
    overwrite_and_sum(shape, inputs, extra, None, kernel).0
}

/// The same for a kernel that, given an axis, has one more output to be summed.
#[allow(clippy::result_large_err)]
fn overwrite_and_sum<const N: usize, const M: usize>(
    shape: [usize; 2],
    inputs: [Matrix; N],
    extra: &[Source],
    axis: Option<Axis>,
    kernel: BlockKernel,
) -> ([FlexTensor; M], Sums) {
    let (mut outputs, mut recycled) = ([const { None }; M], 0);
    let inputs = inputs.map(|input| {
        if recycled == M || input.shape != shape {
            return Err(input);
        }
        outputs[recycled] = Some(input.recycled()?);
        recycled += 1;
        Ok(recycled - 1)
    });
    let outputs =
        outputs.map(|output| output.unwrap_or_else(|| Output::fresh(shape[0] * shape[1])));

    let sources = inputs.iter().map(|input| match input {
        Ok(output) => Source::Overwritten(&outputs[*output]),
        Err(kept) => Source::of(kept, shape),
    });
    let sources: Vec<_> = sources.chain(extra.iter().cloned()).collect();
    let sinks: Vec<_> = outputs.iter().map(Sink::Store).chain(axis.map(Sink::Sum)).collect();
    let sums = Sweep { shape, sources: &sources, sinks: &sinks, kernel }.run();
    // SAFETY: a sweep fills its stores.
    (outputs.map(|output| unsafe { output.finish(shape) }), sums)
}

pub fn sums<F: Map<N, M>, const N: usize, const M: usize>(
    formula: F,
    inputs: [Tensor<2>; N],
    axis: Axis,
) -> [Tensor<2>; M] {
    let (inputs, origin) = constants(inputs);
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

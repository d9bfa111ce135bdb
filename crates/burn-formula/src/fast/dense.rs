//! A linear layer and its ReLU as one node.

use burn::Tensor;
use burn::backend::flex::FlexTensor;

use super::buffer::{Matrix, tensor_of};
use super::kernels::{Kernel, Outputs};
use super::node::Origin;
use super::product::Factor;
use super::rewrite::{Rewrite, overwrite};
use super::source::Source;
use super::sweep::{Block, Sink, Sweep};
use crate::{Axis, Formula, Map, Real};

pub fn dense<const D: usize>(
    input: Tensor<D>,
    weights: Tensor<2>,
    bias: Option<Tensor<1>>,
    rectified: bool,
) -> Tensor<D> {
    let (input, of_input) = Origin::split(input);
    let (weights, of_weights) = Origin::unwrapped(weights);
    let weights = Weights::new(weights);
    let (bias, of_bias) = bias.map(Origin::split).unzip();
    let (shape, mut dims) = ([input.shape[0], weights.factor().shape[1]], input.dims().clone());
    dims[D - 1] = shape[1];
    let scores = Matrix::new(Factor::of(&input).times(weights.factor(), dims), shape);

    let bias = bias.as_ref().map_or(Source::Single(0.0), |bias| Source::of(bias, shape));
    let kernel = &|block: Block| Outputs(Biased { rectified }).run(block);
    let [output] = overwrite(shape, [scores], &[bias], kernel);
    let kept = rectified.then(|| Matrix::new(output.clone(), shape));

    let origins = [of_input, of_weights, of_bias.unwrap_or_default()];
    Origin::join_all(origins, output, move |upstream, [for_input, for_weights, for_bias]| {
        let (slopes, by_bias) = before_activation(Matrix::new(upstream, shape), kept);
        let slopes = Factor::of(&slopes);
        [
            for_input.then(|| slopes.times(weights.factor().transposed(), input.dims().clone())),
            for_weights.then(|| weights.gradient(Factor::of(&input), slopes)),
            for_bias.then(|| tensor_of(by_bias, [shape[1]])),
        ]
    })
}

/// `[inputs, outputs]`, which may be stored the other way round and is then not copied.
struct Weights {
    stored: Matrix,
    is_transposed: bool,
}

impl Weights {
    fn new(tensor: FlexTensor) -> Self {
        let is_transposed = !tensor.is_contiguous() && tensor.transpose(0, 1).is_contiguous();
        let stored = if is_transposed { tensor.transpose(0, 1) } else { tensor };
        let shape = stored.layout().shape().dims();
        Self { stored: Matrix::new(stored, shape), is_transposed }
    }

    fn factor(&self) -> Factor<'_> {
        let stored = Factor::of(&self.stored);
        if self.is_transposed { stored.transposed() } else { stored }
    }

    /// Stored like the weights.
    fn gradient(&self, input: Factor, slopes: Factor) -> FlexTensor {
        let dims = self.stored.dims().clone();
        match self.is_transposed {
            true => slopes.transposed().times(input, dims).transpose(0, 1),
            false => input.transposed().times(slopes, dims),
        }
    }
}

/// The gradient by the scores, given a ReLU's `output` if there is one, and its columns' sums.
fn before_activation(upstream: Matrix, output: Option<Matrix>) -> (Matrix, Vec<f32>) {
    let shape = upstream.shape;
    let rewrite = Rewrite::<1, 1>::new(shape, [upstream]);
    let ([upstream], [store]) = (rewrite.sources(), rewrite.sinks());
    let output = output.as_ref().map_or(Source::Single(1.0), |output| Source::of(output, shape));
    let [_, sums, ..] = Sweep {
        shape,
        sources: &[upstream, output],
        sinks: &[store, Sink::Sum(Axis::EachColumn)],
        kernel: &|block| Outputs(WhereOpen).run(block),
    }
    .run();
    // SAFETY: a sweep fills its stores.
    let [slopes] = unsafe { rewrite.finish() };
    (Matrix::new(slopes, shape), sums)
}

#[derive(Clone, Copy)]
struct Biased {
    rectified: bool,
}

impl Formula<2> for Biased {
    #[inline(always)]
    fn value<R: Real>(&self, [score, bias]: [R; 2]) -> R {
        if self.rectified { (score + bias).relu() } else { score + bias }
    }
}

/// The gradient where the ReLU let the score through: once to be stored, and once to be summed.
#[derive(Clone, Copy)]
struct WhereOpen;

impl Map<2, 2> for WhereOpen {
    #[inline(always)]
    fn outputs<R: Real>(&self, [upstream, output]: [R; 2]) -> [R; 2] {
        [upstream.unless(output.equals(0.0), 0.0); 2]
    }
}

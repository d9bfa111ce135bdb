//! Burn's linear layer, with its bias and its ReLU as one node of the graph.

use burn::Tensor;
use burn::module::Param;
use burn::nn::Linear;
use burn_formula::dense;

/// Faster ways to call a [`Linear`], whose products are most of a training step on the CPU.
///
/// They apply to f32 on the flex back end. Anywhere else they are Burn's own code.
///
/// ```
/// # use burn::{nn::LinearConfig, prelude::*};
/// use burn_regularization::FusedLinear;
///
/// let device = Device::flex().autodiff();
/// let [hidden, output] = [(8, 32), (32, 3)].map(|(a, b)| LinearConfig::new(a, b).init(&device));
/// let scores = output.forward_fused(hidden.forward_relu(Tensor::<2>::ones([5, 8], &device)));
/// assert_eq!(scores.dims(), [5, 3]);
/// ```
pub trait FusedLinear {
    /// `self.forward(input)`.
    fn forward_fused<const D: usize>(&self, input: Tensor<D>) -> Tensor<D>;

    /// `relu(self.forward(input))`.
    fn forward_relu<const D: usize>(&self, input: Tensor<D>) -> Tensor<D>;
}

impl FusedLinear for Linear {
    #[track_caller]
    fn forward_fused<const D: usize>(&self, input: Tensor<D>) -> Tensor<D> {
        with_weights(self, self.weight.val(), input, false)
    }

    #[track_caller]
    fn forward_relu<const D: usize>(&self, input: Tensor<D>) -> Tensor<D> {
        with_weights(self, self.weight.val(), input, true)
    }
}

/// `layer`'s output, with `weights` in place of its own.
#[track_caller]
pub fn with_weights<const D: usize>(
    layer: &Linear,
    weights: Tensor<2>,
    input: Tensor<D>,
    rectified: bool,
) -> Tensor<D> {
    let ([inputs, _], dims) = (weights.dims(), input.dims());
    assert!(dims[D - 1] == inputs, "the layer's input must be [.., {inputs}], but is {dims:?}");
    dense(input, weights, layer.bias.as_ref().map(Param::val), rectified)
}

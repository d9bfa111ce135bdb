//! Nodes of Burn's graph whose slopes are known in the forward pass.

use burn::Tensor;
use burn::backend::Flex;
use burn::backend::flex::FlexTensor;

use super::buffer::{Matrix, tensor_of};
use super::kernels::{Kernel, Outputs, Weighed};
use super::rewrite::overwrite;
use crate::matrix::matrix_shape;

pub type Origin = crate::node::Origin<Flex>;

/// The values of a tensor that needs no gradient.
pub fn constant(tensor: Tensor<2>) -> Matrix {
    Origin::split(tensor).0
}

impl Origin {
    /// The last axis gives the matrix's columns.
    #[inline]
    pub fn split<const D: usize>(tensor: Tensor<D>) -> (Matrix, Self) {
        let (tensor, origin) = Self::unwrapped(tensor);
        let shape = matrix_shape(tensor.layout().shape());
        (Matrix::new(tensor, shape), origin)
    }

    /// The values of all the tensors, and the place of the first.
    #[inline]
    pub fn of_first<const N: usize, const D: usize>(inputs: [Tensor<D>; N]) -> ([Matrix; N], Self) {
        let mut first = None;
        let inputs = inputs.map(|input| {
            let (values, origin) = Self::split(input);
            first.get_or_insert(origin);
            values
        });
        (inputs, first.expect("a formula has an input"))
    }

    pub fn of(tensor: Tensor<2>) -> Self {
        Self::unwrapped(tensor).1
    }

    /// Joins a sum, a value for each row or one for each element, given its slopes by the input.
    pub fn join_with_slopes(self, result: FlexTensor, slopes: Option<Matrix>) -> Tensor<1> {
        match slopes {
            Some(slopes) => self.join(result, |upstream| scaled(slopes, upstream)),
            None => self.constant(result),
        }
    }
}

pub fn with_gradient(input: Tensor<2>, gradient: Tensor<2>) -> Tensor<1> {
    Origin::of(input).join_with_slopes(tensor_of(vec![0.0], [1]), Some(constant(gradient)))
}

/// `slopes` times an upstream gradient for all, for each row or for each element.
pub fn scaled(slopes: Matrix, upstream: FlexTensor) -> FlexTensor {
    let shape = slopes.shape;
    let upstream_shape = match upstream.layout().num_elements() {
        1 => [1, 1],
        count if count == shape[0] * shape[1] => shape,
        _ => [shape[0], 1],
    };
    let upstream = Matrix::new(upstream, upstream_shape);
    if upstream.values().iter().all(|&factor| factor == 1.0) {
        return slopes.into_tensor();
    }
    let [gradient] =
        overwrite(shape, [slopes, upstream], &[], &|block| Outputs(Weighed).run(block));
    gradient
}

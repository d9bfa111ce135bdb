//! Takes tensors out of Burn's autodiff graph, and joins results to it as one node.

use std::fmt;

use burn::Tensor;
use burn::backend::autodiff::checkpoint::base::Checkpointer;
use burn::backend::autodiff::checkpoint::strategy::NoCheckpointing;
use burn::backend::autodiff::grads::Gradients;
use burn::backend::autodiff::ops::{Backward, NodeGuard, Ops, unary};
use burn::backend::flex::FlexTensor;
use burn::backend::{
    BackendTensor, DispatchAutodiffContext, DispatchTensor, DispatchTensorKind, Flex,
};

use super::buffer::Matrix;
use super::elementwise::overwrite;
use super::kernels::{Kernel, Outputs, Weighed};

/// An input's place in the graph, if it has one that needs a gradient.
pub struct Origin {
    context: DispatchAutodiffContext,
    node: Option<NodeGuard>,
}

/// The values of a tensor that needs no gradient.
pub fn constant(tensor: Tensor<2>) -> Matrix {
    Origin::split(tensor).0
}

impl Origin {
    pub fn split(tensor: Tensor<2>) -> (Matrix, Self) {
        let shape = tensor.dims();
        let DispatchTensor { kind, autodiff } = tensor.into_dispatch();
        let kind = match kind {
            DispatchTensorKind::Autodiff(kind) => *kind,
            kind => kind,
        };
        let (tensor, node) = match kind {
            DispatchTensorKind::Flex(BackendTensor::Float(tensor)) => (tensor, None),
            DispatchTensorKind::Flex(BackendTensor::Autodiff(tensor)) => {
                let tracked = tensor.is_tracked();
                let (tensor, node) = tensor.into_parts();
                (tensor, tracked.then_some(node))
            }
            _ => unreachable!("the fast path takes floats on the CPU back end"),
        };
        let context = autodiff;
        (Matrix::new(tensor, shape), Self { context, node })
    }

    pub fn untracked_like(tensor: &Tensor<2>) -> Self {
        Self { context: tensor.clone().into_dispatch().autodiff, node: None }
    }

    pub fn is_tracked(&self) -> bool {
        self.node.is_some()
    }

    /// `result` on the input's device, outside the graph.
    pub fn constant<const D: usize>(&self, result: FlexTensor) -> Tensor<D> {
        let tensor = Tensor::from_primitive::<Flex>(result);
        match self.context {
            DispatchAutodiffContext::Disabled => tensor,
            DispatchAutodiffContext::Enabled(strategy) => {
                tensor.autodiff().with_gradient_checkpointing_strategy(strategy)
            }
        }
    }

    /// `result` as a child of the input. `gradient` turns its gradient into the input's.
    pub fn join<const D: usize>(
        self,
        result: FlexTensor,
        gradient: impl FnOnce(FlexTensor) -> FlexTensor + Send + 'static,
    ) -> Tensor<D> {
        let Some(node) = self.node else {
            return self.constant(result);
        };
        // The node keeps what it needs, so the checkpointing strategy plays no part.
        let child = Node(Box::new(gradient))
            .prepare::<NoCheckpointing>([node])
            .compute_bound()
            .stateless(result);
        let kind = DispatchTensorKind::Flex(BackendTensor::Autodiff(child));
        Tensor::from_dispatch(DispatchTensor {
            kind: DispatchTensorKind::Autodiff(Box::new(kind)),
            autodiff: self.context,
        })
    }

    /// Joins a sum, a value for each row or one for each element, given its slopes by the input.
    pub fn join_with_slopes(self, result: FlexTensor, slopes: Option<Matrix>) -> Tensor<1> {
        let Some(slopes) = slopes else {
            return self.constant(result);
        };
        self.join(result, |upstream| {
            let shape = slopes.shape;
            let upstream_shape = match upstream.layout().num_elements() {
                1 => [1, 1],
                count if count == shape[0] * shape[1] => shape,
                _ => [shape[0], 1],
            };
            let upstream = Matrix::new(upstream, upstream_shape);
            if upstream.values().iter().all(|&factor| factor == 1.0) {
                return slopes.into_tensor(shape);
            }
            let inputs = vec![slopes, upstream];
            overwrite(shape, inputs, &[], 1, &|block| Outputs(Weighed).run(block)).remove(0)
        })
    }
}

struct Node(Box<dyn FnOnce(FlexTensor) -> FlexTensor + Send>);

impl fmt::Debug for Node {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("Formula")
    }
}

impl Backward<Flex, 1> for Node {
    type State = ();

    fn backward(self, ops: Ops<(), 1>, gradients: &mut Gradients, _: &mut Checkpointer) {
        unary::<Flex, _>(ops.parents, ops.node, gradients, self.0);
    }
}

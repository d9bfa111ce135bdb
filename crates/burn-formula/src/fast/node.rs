//! Takes tensors out of Burn's autodiff graph, and joins results to it as one node.

use std::fmt;

use burn::Tensor;
use burn::backend::autodiff::checkpoint::base::Checkpointer;
use burn::backend::autodiff::checkpoint::strategy::NoCheckpointing;
use burn::backend::autodiff::grads::Gradients;
use burn::backend::autodiff::ops::{Backward, NodeGuard, Ops};
use burn::backend::flex::FlexTensor;
use burn::backend::{
    Autodiff, AutodiffBackend, BackendTensor, DispatchAutodiffContext, DispatchTensor,
    DispatchTensorKind, Flex,
};

use super::buffer::Matrix;
use super::elementwise::overwrite;
use super::kernels::{Kernel, Outputs, Weighed};

/// An input's place in the graph, if it has one that needs a gradient.
#[derive(Default)]
pub struct Origin {
    context: DispatchAutodiffContext,
    node: Option<NodeGuard>,
}

/// The values of a tensor that needs no gradient.
pub fn constant(tensor: Tensor<2>) -> Matrix {
    Origin::split(tensor).0
}

fn unwrapped(tensor: Tensor<2>) -> (FlexTensor, Origin) {
    let DispatchTensor { kind, autodiff: context } = tensor.into_dispatch();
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
    (tensor, Origin { context, node })
}

impl Origin {
    pub fn split(tensor: Tensor<2>) -> (Matrix, Self) {
        let shape = tensor.dims();
        let (tensor, origin) = unwrapped(tensor);
        (Matrix::new(tensor, shape), origin)
    }

    pub fn of(tensor: Tensor<2>) -> Self {
        unwrapped(tensor).1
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
        join_all([self], result, |upstream, _| [Some(gradient(upstream))])
    }

    /// Joins a sum, a value for each row or one for each element, given its slopes by the input.
    pub fn join_with_slopes(self, result: FlexTensor, slopes: Option<Matrix>) -> Tensor<1> {
        match slopes {
            Some(slopes) => self.join(result, |upstream| scaled(slopes, upstream)),
            None => self.constant(result),
        }
    }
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
    let inputs = vec![slopes, upstream];
    overwrite(shape, inputs, &[], 1, &|block| Outputs(Weighed).run(block)).remove(0)
}

/// `result` as a child of several inputs. `gradients` gives those of them that are needed.
pub fn join_all<const D: usize, const N: usize>(
    origins: [Origin; N],
    result: FlexTensor,
    gradients: impl FnOnce(FlexTensor, [bool; N]) -> [Option<FlexTensor>; N] + Send + 'static,
) -> Tensor<D> {
    let contexts = origins.iter().map(|origin| origin.context);
    let context = contexts.fold(DispatchAutodiffContext::Disabled, DispatchAutodiffContext::merge);
    if !origins.iter().any(Origin::is_tracked) {
        return Origin { context, node: None }.constant(result);
    }
    let untracked = || Autodiff::<Flex>::from_inner(result.clone()).node();
    let parents = origins.map(|origin| origin.node.unwrap_or_else(untracked));
    // The node keeps what it needs, so the checkpointing strategy plays no part.
    let child = Node(Box::new(gradients))
        .prepare::<NoCheckpointing>(parents)
        .compute_bound()
        .stateless(result);
    let kind = DispatchTensorKind::Flex(BackendTensor::Autodiff(child));
    Tensor::from_dispatch(DispatchTensor {
        kind: DispatchTensorKind::Autodiff(Box::new(kind)),
        autodiff: context,
    })
}

type ParentGradients<const N: usize> =
    dyn FnOnce(FlexTensor, [bool; N]) -> [Option<FlexTensor>; N] + Send;

struct Node<const N: usize>(Box<ParentGradients<N>>);

impl<const N: usize> fmt::Debug for Node<N> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("Formula")
    }
}

impl<const N: usize> Backward<Flex, N> for Node<N> {
    type State = ();

    fn backward(self, ops: Ops<(), N>, all: &mut Gradients, _: &mut Checkpointer) {
        let needed = ops.parents.each_ref().map(Option::is_some);
        let gradients = (self.0)(all.consume::<Flex>(&ops.node), needed);
        for (parent, gradient) in ops.parents.into_iter().zip(gradients) {
            if let (Some(parent), Some(gradient)) = (parent, gradient) {
                all.register::<Flex>(parent.id, gradient);
            }
        }
    }
}

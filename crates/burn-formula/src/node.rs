//! Takes tensors out of Burn's autodiff graph, and joins results to it as one node.

use std::fmt;
use std::marker::PhantomData;

use burn::Tensor;
use burn::backend::autodiff::checkpoint::base::Checkpointer;
use burn::backend::autodiff::checkpoint::strategy::NoCheckpointing;
use burn::backend::autodiff::grads::Gradients;
use burn::backend::autodiff::ops::{Backward, NodeGuard, Ops};
use burn::backend::tensor::FloatTensor;
use burn::backend::{
    Autodiff, AutodiffBackend, Backend, BackendTensor, DispatchAutodiffContext, DispatchTensor,
    DispatchTensorKind,
};

/// A back end that the engine has kernels for.
pub trait Native: Backend {
    fn unwrap(kind: DispatchTensorKind) -> Option<BackendTensor<Self>>;
    fn wrap(tensor: BackendTensor<Self>) -> DispatchTensorKind;
}

macro_rules! native {
    ($backend:ident) => {
        impl Native for burn::backend::$backend {
            fn unwrap(kind: DispatchTensorKind) -> Option<BackendTensor<Self>> {
                let DispatchTensorKind::$backend(tensor) = kind else { return None };
                Some(tensor)
            }

            fn wrap(tensor: BackendTensor<Self>) -> DispatchTensorKind {
                DispatchTensorKind::$backend(tensor)
            }
        }
    };
}
#[cfg(feature = "flex")]
native!(Flex);
#[cfg(feature = "wgpu")]
native!(Cube);

/// An input's place in the graph, if it has one that needs a gradient.
pub struct Origin<B> {
    context: DispatchAutodiffContext,
    node: Option<NodeGuard>,
    backend: PhantomData<B>,
}

impl<B> Default for Origin<B> {
    fn default() -> Self {
        Self { context: DispatchAutodiffContext::Disabled, node: None, backend: PhantomData }
    }
}

impl<B: Native> Origin<B> {
    /// The values of a tensor that is on this back end, and their place.
    #[inline]
    pub fn unwrapped<const D: usize>(tensor: Tensor<D>) -> (FloatTensor<B>, Self) {
        let DispatchTensor { kind, autodiff: context } = tensor.into_dispatch();
        let kind = match kind {
            DispatchTensorKind::Autodiff(kind) => *kind,
            kind => kind,
        };
        let (tensor, node) = match B::unwrap(kind) {
            Some(BackendTensor::Float(tensor)) => (tensor, None),
            Some(BackendTensor::Autodiff(tensor)) => {
                let tracked = tensor.is_tracked();
                let (tensor, node) = tensor.into_parts();
                (tensor, tracked.then_some(node))
            }
            _ => panic!("all the inputs must be on one device"),
        };
        (tensor, Self { context, node, backend: PhantomData })
    }

    /// `result` on the input's device, outside the graph.
    #[inline]
    pub fn constant<const D: usize>(&self, result: FloatTensor<B>) -> Tensor<D> {
        let kind = match self.context {
            DispatchAutodiffContext::Disabled => B::wrap(BackendTensor::Float(result)),
            DispatchAutodiffContext::Enabled(_) => {
                in_graph::<B>(BackendTensor::Autodiff(Autodiff::<B>::from_inner(result)))
            }
        };
        Tensor::from_dispatch(DispatchTensor { kind, autodiff: self.context })
    }

    /// `result` as a child of the input. `gradient` turns its gradient into the input's.
    pub fn join<const D: usize>(
        self,
        result: FloatTensor<B>,
        gradient: impl FnOnce(FloatTensor<B>) -> FloatTensor<B> + Send + 'static,
    ) -> Tensor<D> {
        Self::join_all([self], result, |upstream, _| [Some(gradient(upstream))])
    }

    /// `result` as a child of several inputs. `gradients` gives those of them that are needed.
    pub fn join_all<const D: usize, const N: usize>(
        origins: [Self; N],
        result: FloatTensor<B>,
        gradients: impl FnOnce(FloatTensor<B>, [bool; N]) -> [Option<FloatTensor<B>>; N]
        + Send
        + 'static,
    ) -> Tensor<D> {
        let contexts = origins.iter().map(|origin| origin.context);
        let context =
            contexts.fold(DispatchAutodiffContext::Disabled, DispatchAutodiffContext::merge);
        if !origins.iter().any(Self::is_tracked) {
            return Self { context, ..Self::default() }.constant(result);
        }
        let untracked = || Autodiff::<B>::from_inner(result.clone()).node();
        let parents = origins.map(|origin| origin.node.unwrap_or_else(untracked));
        // The node keeps what it needs, so the checkpointing strategy plays no part.
        let child = Node::<B, N>(Box::new(gradients))
            .prepare::<NoCheckpointing>(parents)
            .compute_bound()
            .stateless(result);
        let kind = in_graph::<B>(BackendTensor::Autodiff(child));
        Tensor::from_dispatch(DispatchTensor { kind, autodiff: context })
    }

    pub fn is_tracked(&self) -> bool {
        self.node.is_some()
    }
}

fn in_graph<B: Native>(tensor: BackendTensor<B>) -> DispatchTensorKind {
    DispatchTensorKind::Autodiff(Box::new(B::wrap(tensor)))
}

type ParentGradients<T, const N: usize> = dyn FnOnce(T, [bool; N]) -> [Option<T>; N] + Send;

struct Node<B: Backend, const N: usize>(Box<ParentGradients<FloatTensor<B>, N>>);

impl<B: Backend, const N: usize> fmt::Debug for Node<B, N> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("Formula")
    }
}

impl<B: Backend, const N: usize> Backward<B, N> for Node<B, N> {
    type State = ();

    fn backward(self, ops: Ops<(), N>, all: &mut Gradients, _: &mut Checkpointer) {
        let needed = ops.parents.each_ref().map(Option::is_some);
        let gradients = (self.0)(all.consume::<B>(&ops.node), needed);
        for (parent, gradient) in ops.parents.into_iter().zip(gradients) {
            if let (Some(parent), Some(gradient)) = (parent, gradient) {
                all.register::<B>(parent.id, gradient);
            }
        }
    }
}

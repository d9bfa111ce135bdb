//! Constraints around any Burn optimizer.

use burn::Tensor;
use burn::grad_clipping::GradientClippingConfig;
use burn::optim::{LearningRate, ModuleOptimizer, Optimizer};
use burn::tensor::Device;
use burn_formula::setting::or_panic;

use super::{check_clipping, routed};
use crate::Regularizer;
use crate::regularizer::Treatment;

impl Regularizer {
    /// Any Burn optimizer, with the constraints applied after each of its steps.
    ///
    /// Penalties are not applied: add [`Self::penalty`] to the loss. A Burn config's `build` drops
    /// its gradient clipping, so give that here.
    ///
    /// ```
    /// # use burn::{nn::*, optim::*, prelude::*};
    /// # use burn_regularization::*;
    /// # let model = LinearConfig::new(3, 1).init(&Device::flex());
    /// let regularizer = RegularizerConfig::new().constrain(Constraint::MaxNorm(3.0)).init(&model);
    /// let optimizer = regularizer.constrained(RmsPropConfig::new().build(), None);
    /// ```
    #[track_caller]
    pub fn constrained<O: Optimizer>(
        &self,
        optimizer: O,
        grad_clipping: Option<GradientClippingConfig>,
    ) -> ModuleOptimizer {
        or_panic(check_clipping(grad_clipping.as_ref()));
        routed(self, grad_clipping.as_ref(), |treatment| Constrained {
            optimizer: optimizer.clone(),
            treatment,
        })
    }
}

#[derive(Clone)]
struct Constrained<O> {
    optimizer: O,
    treatment: Treatment,
}

impl<O: Optimizer> Optimizer for Constrained<O> {
    type State<const D: usize> = O::State<D>;

    fn step<const D: usize>(
        &self,
        lr: LearningRate,
        weights: Tensor<D>,
        gradient: Tensor<D>,
        state: Option<O::State<D>>,
    ) -> (Tensor<D>, Option<O::State<D>>) {
        let (weights, state) = self.optimizer.step(lr, weights, gradient, state);
        let Treatment { limits, units, .. } = self.treatment;
        (limits.project(weights, units), state)
    }

    fn to_device<const D: usize>(state: O::State<D>, device: &Device) -> O::State<D> {
        O::to_device(state, device)
    }
}

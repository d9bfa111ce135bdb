use std::fmt::Debug;

use burn::Tensor;
use burn::module::Module;
use burn_formula::Formula;

use crate::batch::{Batch, Loss};
use crate::module::loss_methods;

/// Your own element-wise loss, from a [`Formula`] of score and target.
///
/// It gets gradients, weights, reductions, every back end and the fast path. Keep the
/// `#[inline(always)]`: without it the formula is right, but gets no vector instructions.
///
/// ```
/// use burn::prelude::*;
/// use burn_losses::{CustomLoss, Formula, Real, Reduction};
///
/// /// `ln(1 + (error / scale)²)`, which all but ignores outliers.
/// #[derive(Clone, Copy, Debug)]
/// struct Cauchy {
///     scale: f64,
/// }
///
/// impl Formula<2> for Cauchy {
///     #[inline(always)]
///     fn value<R: Real>(&self, [score, target]: [R; 2]) -> R {
///         ((score - target) / self.scale).square().ln_1p()
///     }
/// }
///
/// let device = Device::flex().autodiff();
/// let scores = Tensor::<2>::from_floats([[2.0]], &device).require_grad();
/// let loss = CustomLoss::new(Cauchy { scale: 2.0 });
///
/// let value = loss.forward(scores.clone(), scores.zeros_like(), Reduction::Mean);
/// let gradient = scores.grad(&value.backward()).unwrap();
/// assert_eq!(gradient.into_scalar::<f32>(), 0.5);
/// ```
#[derive(Module, Debug)]
pub struct CustomLoss<F: Formula<2> + Debug + Send> {
    #[module(skip)]
    formula: F,
}

impl<F: Formula<2> + Debug + Send> CustomLoss<F> {
    /// Creates the loss.
    pub fn new(formula: F) -> Self {
        Self { formula }
    }

    loss_methods!(per_element);
}

impl<F: Formula<2> + Debug + Send> Loss for CustomLoss<F> {
    fn evaluate(&self, batch: Batch) -> Tensor<1> {
        batch.on_values(self.formula)
    }
}

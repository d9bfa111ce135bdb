//! Penalties: their strengths, their value as a term of the loss, and their proximal step.

pub(crate) mod proximal;
mod term;

use std::ops::Add;

use burn::Tensor;
use burn::module::Module;
use burn_formula::setting::{self, Checked, or_panic};
use serde::{Deserialize, Serialize};

use crate::RegularizerConfig;
use crate::units::Units;

/// `l1·‖W‖₁ + (l2/2)·‖W‖₂² + l_infinity·max|w| + group_lasso·Σ_units ‖w_unit‖₂`.
///
/// Penalties add: `Penalty::l1(a) + Penalty::group_lasso(b)` is the sparse group lasso.
///
/// ```
/// # use burn::prelude::*;
/// # use burn_regularization::Penalty;
/// let weights = Tensor::<1>::from_floats([3.0, -4.0], &Device::flex());
/// let value: f32 = Penalty::elastic_net(1.0, 2.0).of(weights).into_scalar();
/// assert_eq!(value, 7.0 + 25.0);
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Penalty {
    /// The strength of `‖W‖₁`.
    pub l1: f64,
    /// The strength of `‖W‖₂² / 2`.
    pub l2: f64,
    /// The strength of each tensor's largest magnitude.
    pub l_infinity: f64,
    /// The strength of the norm of each unit's incoming weights.
    pub group_lasso: f64,
}

impl Penalty {
    /// The lasso, `λ·‖W‖₁`. In a proximal optimizer it makes weights exactly 0.
    pub fn l1(strength: f64) -> Self {
        Self::elastic_net(strength, 0.0)
    }

    /// Ridge, `(λ/2)·‖W‖₂²`.
    pub fn l2(strength: f64) -> Self {
        Self::elastic_net(0.0, strength)
    }

    /// `l1·‖W‖₁ + (l2/2)·‖W‖₂²`.
    pub fn elastic_net(l1: f64, l2: f64) -> Self {
        Self { l1, l2, ..Self::default() }
    }

    /// `λ·max|w|` for each tensor. This is not [`Constraint::MaxNorm`](crate::Constraint::MaxNorm),
    /// though both are sometimes called max-norm.
    pub fn l_infinity(strength: f64) -> Self {
        Self { l_infinity: strength, ..Self::default() }
    }

    /// `λ·Σ ‖w_unit‖₂` over each unit's incoming weights. In a proximal optimizer it switches whole
    /// units off.
    pub fn group_lasso(strength: f64) -> Self {
        Self { group_lasso: strength, ..Self::default() }
    }

    /// The L2 penalty of the prior `N(0, σ²)` beside a mean negative log-likelihood over `samples`:
    /// `λ = 1/(nσ²)`.
    ///
    /// # Errors
    ///
    /// Unless both are above 0.
    pub fn gaussian_prior(sigma: f64, samples: usize) -> Result<Self, setting::SettingError> {
        setting::positive("sigma", sigma)?;
        setting::at_least("samples", samples, 1)?;
        Ok(Self::l2(1.0 / (samples as f64 * sigma * sigma)))
    }

    /// The L1 penalty of a Laplace prior of scale `b`, likewise: `λ = 1/(nb)`.
    ///
    /// # Errors
    ///
    /// Unless both are above 0.
    pub fn laplace_prior(scale: f64, samples: usize) -> Result<Self, setting::SettingError> {
        setting::positive("scale", scale)?;
        setting::at_least("samples", samples, 1)?;
        Ok(Self::l1(1.0 / (samples as f64 * scale)))
    }

    /// Checks the strengths.
    pub fn validate(&self) -> Checked {
        setting::non_negative("l1", self.l1)?;
        setting::non_negative("l2", self.l2)?;
        setting::non_negative("l_infinity", self.l_infinity)?;
        setting::non_negative("group_lasso", self.group_lasso)
    }

    /// The penalty on one tensor, as a differentiable term; f32 unless the tensor is f64.
    ///
    /// A matrix has a unit in each column, as a linear layer does. A tensor of higher rank has one
    /// at each index of its first axis, as a convolution does.
    #[track_caller]
    pub fn of<const D: usize>(&self, weights: Tensor<D>) -> Tensor<1> {
        or_panic(self.validate());
        self.term(weights, Units::usual(D))
    }

    /// The penalty on a module's weights, as a differentiable term. [`RegularizerConfig`] says
    /// which parameters those are, and can choose others.
    #[track_caller]
    pub fn of_module(&self, module: &impl Module) -> Tensor<1> {
        let regularizer = RegularizerConfig::new().penalize(*self).init(module);
        regularizer.penalty(module)
    }
}

impl Add for Penalty {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            l1: self.l1 + other.l1,
            l2: self.l2 + other.l2,
            l_infinity: self.l_infinity + other.l_infinity,
            group_lasso: self.group_lasso + other.group_lasso,
        }
    }
}

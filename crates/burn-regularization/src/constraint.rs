//! Constraints, and the projections that enforce them.

use burn::Tensor;
use burn_formula::setting::{self, Checked, or_panic};
use burn_formula::{Axis, Formula, Real, map, rescaled, sums};
use serde::{Deserialize, Serialize};

use crate::units::Units;

/// A set that weights are put back into after each step.
///
/// ```
/// # use burn::prelude::*;
/// # use burn_regularization::Constraint;
/// let weights = Tensor::<2>::from_floats([[3.0, 0.5], [4.0, 0.0]], &Device::flex());
/// let capped = Constraint::MaxNorm(2.5).project(weights);
/// assert_eq!(capped.try_into_vec_as::<f32>().unwrap(), [1.5, 0.5, 2.0, 0.0]);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Constraint {
    /// Each unit's incoming weights have at most this Euclidean norm. This is not
    /// [`Penalty::l_infinity`](crate::Penalty::l_infinity), though both are sometimes called
    /// max-norm.
    MaxNorm(f64),
    /// Each unit's incoming weights have norm 1. A unit whose weights are all 0 has no direction,
    /// and stays as it is.
    UnitNorm,
    /// Each weight lies between two bounds.
    Box {
        /// The lower bound.
        min: f64,
        /// The upper bound.
        max: f64,
    },
    /// No weight is negative.
    NonNegative,
}

impl Constraint {
    /// Checks the bounds.
    pub fn validate(&self) -> Checked {
        match *self {
            Self::MaxNorm(norm) => setting::positive("max-norm", norm),
            Self::Box { min, max } => {
                setting::finite("the box's min", min)?;
                setting::finite("the box's max", max)?;
                setting::require(min <= max, "the box's [min, max]", [min, max], "in that order")
            }
            Self::UnitNorm | Self::NonNegative => Ok(()),
        }
    }

    /// The nearest tensor that meets the constraint. Units are as in
    /// [`Penalty::of`](crate::Penalty::of).
    #[track_caller]
    pub fn project<const D: usize>(&self, weights: Tensor<D>) -> Tensor<D> {
        or_panic(self.validate());
        let mut limits = Limits::default();
        limits.set(*self);
        limits.project(weights, Units::usual(D))
    }
}

/// The constraints on one tensor: one on each weight, and then one on each unit's norm.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Limits {
    pub weight: Option<[f64; 2]>,
    pub norm: Option<[f64; 2]>,
}

impl Limits {
    pub fn set(&mut self, constraint: Constraint) {
        match constraint {
            Constraint::MaxNorm(norm) => self.norm = Some([0.0, norm]),
            Constraint::UnitNorm => self.norm = Some([1.0, 1.0]),
            Constraint::Box { min, max } => self.weight = Some([min, max]),
            Constraint::NonNegative => self.weight = Some([0.0, f64::INFINITY]),
        }
    }

    /// Whether scaling a unit to its norm keeps its weights in their bounds.
    pub fn are_compatible(&self) -> bool {
        let (Some([min, max]), Some([least_norm, _])) = (self.weight, self.norm) else {
            return true;
        };
        let holds = |bound: f64| bound == 0.0 || bound.abs() >= least_norm;
        min <= 0.0 && max >= 0.0 && holds(min) && holds(max)
    }

    pub fn project<const D: usize>(&self, mut weights: Tensor<D>, units: Units) -> Tensor<D> {
        let dtype = weights.dtype();
        if self.weight.is_some() {
            [weights] = map(*self, [weights]);
        }
        if let Some(norms) = self.norm {
            let dims = weights.dims();
            let matrix = rescaled(units.matrix(weights), units.direction(D), IntoRange(norms));
            weights = units.restore(matrix, dims);
        }
        weights.cast(dtype)
    }

    #[inline(always)]
    pub fn bound<R: Real>(&self, weight: R) -> R {
        match self.weight {
            Some([min, max]) => weight.clamp(min, max),
            None => weight,
        }
    }
}

impl Formula<1> for Limits {
    #[inline(always)]
    fn value<R: Real>(&self, [weight]: [R; 1]) -> R {
        self.bound(weight)
    }
}

pub fn squared_norms(weights: Tensor<2>, units: Axis) -> Tensor<2> {
    let [squares] = sums(burn_formula::Product, [weights.clone(), weights], units);
    squares
}

/// From a unit's squared norm, the factor that brings the norm between two bounds.
#[derive(Clone, Copy)]
pub struct IntoRange(pub [f64; 2]);

impl Formula<1> for IntoRange {
    #[inline(always)]
    fn value<R: Real>(&self, [square]: [R; 1]) -> R {
        let norm = square.sqrt();
        let allowed = norm.clamp(self.0[0], self.0[1]);
        (allowed / norm).unless(norm.equals(0.0) | allowed.equals(norm), 1.0)
    }
}

//! Losses for [Burn](https://burn.dev) that are right in the hard cases, and fast.
//!
//! ```
//! use burn::prelude::*;
//! use burn_losses::{CrossEntropyLossConfig, Reduction};
//!
//! let device = Device::flex();
//! let loss = CrossEntropyLossConfig::new().with_ignore_index(Some(-100)).init();
//! let scores = Tensor::<2>::from_floats([[0.0, 0.0], [4.0, 1.0]], &device);
//! let labels = Tensor::<1, Int>::from_ints([1, -100], &device);
//!
//! let mean: f32 = loss.forward(scores, labels, Reduction::Mean).into_scalar();
//! assert!((mean - 2f32.ln()).abs() < 1e-6);
//! ```
//!
//! # One calling shape
//!
//! Every loss takes raw scores, with classes or outputs on the last axis and any axes before it.
//! `forward` reduces them to one number and `forward_no_reduction` does not. `terms` gives
//! [`Terms`], which also takes sample weights and gives the sum apart from its divisor.
//!
//! # Conventions
//!
//! - `Mean` and `Auto` divide by the total weight of the terms. `BatchMean` divides by the length
//!   of the first axis, whatever the weights. With nothing to divide by, loss and gradient are 0.
//! - A sample of weight 0, or with the ignored label, adds nothing whatever it holds. A NaN in any
//!   other sample reaches the loss.
//! - At a kink the gradient is 0. Ties for a maximum share it equally.
//! - Half precision is computed in f32, and a reduced loss stays f32.
//! - A config's `validate` reports a bad setting as an error, and its `init` panics with it.
//! - Wrong shapes panic, and so do targets out of range on the CPU. A GPU is not made to wait for
//!   that check: there such a target makes the loss NaN.

mod batch;
pub mod classification;
mod custom;
#[cfg(feature = "train")]
mod divisor;
mod guard;
pub mod metrics;
mod module;
pub mod multilabel;
pub mod ordinal;
pub mod regression;
mod terms;
mod total;
pub mod vocabulary;

pub use burn::nn::loss::Reduction;
pub use burn_formula::{Formula, Real, SettingError};
pub use classification::*;
pub use custom::CustomLoss;
#[cfg(feature = "train")]
pub use divisor::Divisor;
pub use multilabel::*;
pub use ordinal::*;
pub use regression::*;
pub use terms::{TargetKind, Terms};
pub use total::Total;
pub use vocabulary::*;

//! Regularizers for any [Burn](https://burn.dev) model.
//!
//! ```
//! use burn::nn::LinearConfig;
//! use burn::optim::GradientsParams;
//! use burn::prelude::*;
//! use burn_regularization::{Constraint, Penalty, ProximalAdamConfig, RegularizerConfig};
//!
//! let device = Device::flex().autodiff();
//! let mut model = LinearConfig::new(8, 2).init(&device);
//!
//! // As a term to add to the loss:
//! let term = Penalty::l2(1e-4).of_module(&model);
//!
//! // Or inside the optimizer, where it costs less and L1 gives exact zeros:
//! let regularizer = RegularizerConfig::new()
//!     .penalize(Penalty::l1(1e-3))
//!     .constrain(Constraint::MaxNorm(3.0))
//!     .init(&model);
//! let mut optimizer = ProximalAdamConfig::new().init(&regularizer);
//!
//! let loss = model.forward(Tensor::<2>::ones([4, 8], &device)).square().mean();
//! let gradients = GradientsParams::from_grads(loss.backward(), &model);
//! model = optimizer.step(1e-3, model, gradients);
//! ```
//!
//! A `validate` or `try_init` method reports a bad setting as an error. Everything else panics
//! with the same message.

mod average;
mod constraint;
mod dropout;
mod early_stopping;
mod fused;
mod mixup;
mod optim;
mod parameters;
mod path;
mod penalty;
mod regularizer;
mod summary;
mod units;

pub use average::{WeightAverage, WeightAverageConfig};
pub use burn_formula::SettingError;
pub use constraint::Constraint;
pub use dropout::*;
pub use early_stopping::*;
pub use fused::FusedLinear;
pub use mixup::{Mix, Mixup, MixupConfig};
pub use optim::{ProximalAdamConfig, ProximalSgdConfig};
pub use path::{L1PathConfig, PathPoint};
pub use penalty::Penalty;
pub use regularizer::{Regularizer, RegularizerConfig};
pub use summary::{LayerSummary, Summary};

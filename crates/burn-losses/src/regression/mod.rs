//! Losses for real numbers.

mod absolute_error;
mod huber;
mod log_cosh;
mod quantile;
mod squared_error;

pub use absolute_error::{AbsoluteErrorLoss, AbsoluteErrorLossConfig};
pub use huber::{HuberLoss, HuberLossConfig};
pub use log_cosh::{LogCoshLoss, LogCoshLossConfig};
pub use quantile::{QuantileLoss, QuantileLossConfig};
pub use squared_error::{SquaredErrorLoss, SquaredErrorLossConfig};

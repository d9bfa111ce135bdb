//! Losses for tags, of which any number can apply.

mod asymmetric;
mod binary_cross_entropy;
mod focal;
mod hinge;
mod tversky;

pub use asymmetric::{AsymmetricLoss, AsymmetricLossConfig};
pub use binary_cross_entropy::{BinaryCrossEntropyLoss, BinaryCrossEntropyLossConfig};
pub use focal::{BinaryFocalLoss, BinaryFocalLossConfig};
pub use hinge::{BinaryHingeLoss, BinaryHingeLossConfig};
pub use tversky::{TverskyLoss, TverskyLossConfig};

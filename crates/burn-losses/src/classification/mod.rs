//! Losses for one right class out of many.

mod cross_entropy;
mod focal;
mod generalized_cross_entropy;
mod hinge;
mod soft_cross_entropy;
mod worst_rival_hinge;

pub(crate) use cross_entropy::CrossEntropy;
pub use cross_entropy::{CrossEntropyLoss, CrossEntropyLossConfig};
pub use focal::{FocalLoss, FocalLossConfig};
pub use generalized_cross_entropy::{
    GeneralizedCrossEntropyLoss, GeneralizedCrossEntropyLossConfig,
};
pub(crate) use hinge::Hinge;
pub use hinge::{MulticlassHingeLoss, MulticlassHingeLossConfig};
pub use soft_cross_entropy::{SoftCrossEntropyLoss, SoftCrossEntropyLossConfig};
pub use worst_rival_hinge::{WorstRivalHingeLoss, WorstRivalHingeLossConfig};

//! The network that all the heads share, and what turns its scores into predictions.

mod decoder;
mod head;
mod network;
pub mod saved;
mod thresholds;

pub use decoder::{Decoder, Predictions, read};
pub use head::{Head, Output, Scored};
pub use network::{Blueprint, Inputs, Network, uniform};

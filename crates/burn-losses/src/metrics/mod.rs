//! Metrics that Burn lacks. With the `train` feature they plug into burn-train.

mod calibration;
#[cfg(feature = "train")]
mod train;

pub use calibration::{Calibration, CalibrationBin};
#[cfg(feature = "train")]
pub use train::*;

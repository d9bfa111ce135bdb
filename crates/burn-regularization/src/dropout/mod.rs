//! Layers that add noise in training, and are the identity at inference.

mod formulas;
mod layers;
mod monte_carlo;
mod randomness;

pub use layers::*;
pub use monte_carlo::{MonteCarlo, monte_carlo};

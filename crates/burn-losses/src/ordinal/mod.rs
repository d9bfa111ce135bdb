//! Losses for ratings and other ordered classes. Each gives a [`LevelDistribution`].

mod corn;
mod cumulative_link;
mod distribution;
mod earth_mover;
mod histogram;

pub use corn::{CornLoss, CornLossConfig};
pub use cumulative_link::{CumulativeLinkLoss, CumulativeLinkLossConfig};
pub use distribution::LevelDistribution;
pub(crate) use distribution::stop_and_pass_costs;
pub use earth_mover::{SquaredEarthMoverLoss, SquaredEarthMoverLossConfig};
pub use histogram::{GaussianHistogramLoss, GaussianHistogramLossConfig};

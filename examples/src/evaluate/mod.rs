//! Metrics, and whether a difference in them is more than noise.

mod counts;
mod metric;
mod verdict;

pub use counts::Counts;
pub use metric::{Figures, Metric, Outcomes};
pub use verdict::{Contestant, Verdict, verdict};

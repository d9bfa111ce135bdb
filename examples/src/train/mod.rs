//! Training under burn-train, and the search for each regularizer's strength.

mod learner;
mod loader;
mod progress;
mod search;
mod supervised;

pub(crate) use learner::trainable;
pub use learner::{BatchLoss, Curve, Schedule, fit};
pub use loader::Loader;
pub use progress::Progress;
pub use search::{Knob, in_parallel};
pub use supervised::{Regularization, Trainer};

//! The losses, through their public API.

mod battery;
mod extremes;
mod ordinal;
mod refusals;
mod subject;

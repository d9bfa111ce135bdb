//! Reads users' files, and turns them into features and targets.

mod builtin;
mod dataset;
mod delimited;
mod encoder;
mod fasttext;
pub(crate) mod file;
mod idx;
mod numbers;
mod sheet;
mod target;
mod text;

pub use builtin::{digits, tagged_sentences, wines};
pub(crate) use dataset::{Dataset, Layout, Part, shuffled};
pub(crate) use encoder::{Encoder, Features, Shape, mean_and_deviation};
pub use sheet::Sheet;
pub(crate) use target::Target;
pub use target::Task;
pub(crate) use text::words;

//! Losses and embeddings for very many classes.
//!
//! The host picks a sparse table's rows. On a GPU, give it labels through `terms_of_known` and
//! indices as [`Bags`]; a tensor of either has to be read back.

mod clustering;
mod embedding;
mod hierarchical;
mod linear;
mod on_device;
mod sampled;
mod search;
mod stored_tree;
mod tree;

use burn::module::Initializer;
use burn::tensor::Device;
pub use burn_formula::Bags;
use burn_formula::setting::{self, Checked};
pub use burn_formula::table::Table;
pub use embedding::{EmbeddingTable, EmbeddingTableConfig};
pub use hierarchical::{HierarchicalSoftmax, HierarchicalSoftmaxConfig};
pub use sampled::{NegativeSamplingLoss, SampledLossConfig, SampledSoftmaxLoss};
pub use search::TopClasses;
pub use tree::{Branch, Tree};

use crate::terms::MAX_CLASSES;

fn check_classes(name: &str, classes: usize) -> Checked {
    let valid = (1..=MAX_CLASSES).contains(&classes);
    setting::require(valid, name, classes, &format!("from 1 to {MAX_CLASSES}"))
}

/// Output vectors need no randomness: the hidden vectors break the symmetry.
fn zero_table(shape: [usize; 2], sparse: bool, device: &Device) -> Table {
    Table::new(Initializer::Zeros.init(shape, device), sparse)
}

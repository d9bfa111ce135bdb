//! Very many classes, and sparse tables.

mod hierarchical;
mod linear;
mod on_device;
mod sampled;
mod sparse;
mod trees;

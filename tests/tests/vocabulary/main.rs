//! Very many classes, and sparse tables.

mod hierarchical;
mod linear;
mod sampled;
mod sparse;
mod trees;

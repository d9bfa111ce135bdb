//! The operations. `torch_ops` has PyTorch's side of each, under the same name.

mod losses;
mod regularizers;
mod silence;
mod steps;
mod training;
mod variants;
mod vocabulary;

use crate::contest::Contest;
use crate::setup::Setup;

#[derive(Clone, Copy)]
pub enum Shapes {
    Any,
    /// Any with at least two columns.
    Classes,
    Own(&'static [[usize; 2]]),
}

#[derive(Clone, Copy)]
pub struct Op {
    /// A variant's is its family's, a slash and its own.
    pub name: &'static str,
    pub shapes: Shapes,
    pub build: fn(&mut Setup) -> Contest,
}

const fn op(name: &'static str, shapes: Shapes, build: fn(&mut Setup) -> Contest) -> Op {
    Op { name, shapes, build }
}

impl Op {
    pub fn family(&self) -> &'static str {
        self.name.split_once('/').map_or(self.name, |(family, _)| family)
    }

    pub fn is_plain(&self) -> bool {
        self.name == self.family() && !matches!(self.shapes, Shapes::Own(_))
    }
}

pub fn all() -> Vec<Op> {
    [losses::OPS, regularizers::OPS, steps::OPS, variants::OPS, training::OPS, vocabulary::OPS]
        .concat()
}

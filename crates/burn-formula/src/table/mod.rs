//! A parameter that is used a few rows at a time.

mod clock;
mod module;
mod sparse;
mod step;
mod store;

use std::sync::Arc;

use burn::Tensor;
use burn::module::Param;
pub use clock::Shrinkage;
pub use module::{DENSE_TABLE, SPARSE_TABLE, is_optimizer};
use sparse::Sparse;
pub use step::{TableStep, on_table_step};

use crate::{Bags, dots, weighted_sums, widened};

/// A `[rows, width]` parameter. Dense or sparse, it is saved as one plain tensor, so either kind
/// loads the other's record.
///
/// A *dense* table is an ordinary parameter, whose gradient is as large as it is. A *sparse* one
/// has gradients only for the rows that were looked up, and a step touches only those. It needs an
/// optimizer of `burn-regularization`; any other panics at the first step.
#[derive(Clone, Debug)]
pub struct Table(Kind);

#[derive(Clone, Debug)]
enum Kind {
    Dense(Param<Tensor<2>>),
    Sparse(Sparse),
}

impl Table {
    /// A table that starts as `values`.
    pub fn new(values: Param<Tensor<2>>, sparse: bool) -> Self {
        Self(if sparse { Kind::Sparse(Sparse::new(values)) } else { Kind::Dense(values) })
    }

    /// `[rows, width]`.
    pub fn dims(&self) -> [usize; 2] {
        match &self.0 {
            Kind::Dense(values) => values.lazy_shape().dims(),
            Kind::Sparse(sparse) => sparse.dims,
        }
    }

    /// The device that it is on.
    pub fn device(&self) -> burn::tensor::Device {
        match &self.0 {
            Kind::Dense(values) => values.lazy_device(),
            Kind::Sparse(sparse) => sparse.witness.device(),
        }
    }

    /// The parameter's values, unless the table is sparse.
    pub fn dense(&self) -> Option<Tensor<2>> {
        match &self.0 {
            Kind::Dense(values) => Some(values.val()),
            Kind::Sparse(_) => None,
        }
    }

    /// The whole table, differentiable, in its working type.
    pub fn all(&self) -> Tensor<2> {
        match &self.0 {
            Kind::Dense(values) => widened(values.val()),
            Kind::Sparse(sparse) => sparse.look_up((0..sparse.dims[0] as u32).collect()),
        }
    }

    /// See [`weighted_sums`].
    #[track_caller]
    pub fn weighted_sums(&self, bags: Bags) -> Tensor<2> {
        let (table, bags) = self.narrowed_to(bags);
        weighted_sums(table, bags)
    }

    /// See [`dots`].
    #[track_caller]
    pub fn dots(&self, vectors: Tensor<2>, bags: Bags) -> Tensor<2> {
        let (table, bags) = self.narrowed_to(bags);
        dots(table, vectors, bags)
    }

    #[track_caller]
    fn narrowed_to(&self, bags: Bags) -> (Tensor<2>, Arc<Bags>) {
        match &self.0 {
            Kind::Dense(values) => (values.val(), Arc::new(bags)),
            Kind::Sparse(sparse) => {
                bags.require_rows_below(sparse.dims[0]);
                let (mut rows, bags) = bags.compacted();
                // With no rows at all there would be no step, where a dense table would take one.
                if rows.is_empty() {
                    rows.push(0);
                }
                (sparse.look_up(rows), Arc::new(bags))
            }
        }
    }
}

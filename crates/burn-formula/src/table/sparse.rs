//! A sparse table's look-ups.
//!
//! Each look-up is a small leaf of autodiff with an id of its own. Burn collects, accumulates and
//! moves its gradient like any parameter's, and never adds up the gradients of different rows.

use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use burn::Tensor;
use burn::module::{Param, ParamId};

use super::store::{Store, Version};
use crate::{repeated, write_rows};

/// A model in training mode cannot know that a look-up will never get a gradient.
const MOST_LOOKUPS: usize = 100_000;

#[derive(Clone)]
pub struct Sparse {
    pub dims: [usize; 2],
    /// One 0 that has the table's id, device and frozen state. It gets a gradient whenever a
    /// look-up does, which makes the optimizer step with the table's state.
    pub witness: Param<Tensor<2>>,
    pub version: Version,
    /// Those since the last step, by this table and its clones.
    pub lookups: Arc<Mutex<Vec<Lookup>>>,
}

#[derive(Clone)]
pub struct Lookup {
    /// Distinct and rising.
    pub rows: Arc<[u32]>,
    /// Has their shape, and gets their gradient.
    pub receiver: Param<Tensor<2>>,
}

/// `values` as a leaf of autodiff, just as `model` is or is not.
pub fn leaf_like(values: Tensor<2>, model: &Tensor<2>) -> Tensor<2> {
    if !model.is_autodiff() {
        return values;
    }
    let values = values.autodiff();
    #[cfg(feature = "autodiff")]
    let values = values.with_gradient_checkpointing_strategy(
        model.gradient_checkpointing_strategy().unwrap_or_default(),
    );
    values.set_require_grad(model.is_require_grad())
}

impl Sparse {
    pub fn new(values: Param<Tensor<2>>) -> Self {
        let table = values.val().without_autodiff();
        let zero = Tensor::zeros([1, 1], (&table.device(), crate::working_dtype(table.dtype())));
        // A write while `values` is alive makes the table's own copy, in memory fit for its size.
        let table = write_rows(table.clone(), &[0], table.narrow(0, 0, 1));
        Self {
            dims: table.dims(),
            witness: values.map(|values| leaf_like(zero, &values)),
            version: Version::new(Store::new(table, None)),
            lookups: Arc::default(),
        }
    }

    pub fn lookups(&self) -> MutexGuard<'_, Vec<Lookup>> {
        self.lookups.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn look_up(&self, rows: Vec<u32>) -> Tensor<2> {
        let shared_rows = Arc::from(rows.as_slice());
        let values = self.version.read(|store| store.read(rows)).into_settled();
        let witness = self.witness.val();
        if !witness.is_require_grad() {
            return leaf_like(values, &witness);
        }
        // One repeated 0 takes no memory.
        let receiver =
            leaf_like(repeated(witness.clone().without_autodiff(), values.dims()), &witness);
        let mut lookups = self.lookups();
        assert!(
            lookups.len() < MOST_LOOKUPS,
            "a sparse table was looked up {MOST_LOOKUPS} times without a step; evaluate with valid()"
        );
        let param = Param::initialized(ParamId::new(), receiver.clone());
        lookups.push(Lookup { rows: shared_rows, receiver: param });
        drop(lookups);

        #[cfg(feature = "flex")]
        if crate::fast::applies([&values, &receiver], []) {
            return crate::fast::attach(values, receiver, witness);
        }
        receiver + values + witness * 0.0
    }
}

impl fmt::Debug for Sparse {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_tuple("Sparse").field(&self.dims).finish()
    }
}

//! Brings a sparse table and its optimizer together.
//!
//! Burn shows an optimizer one tensor at a time, and nothing of the module. So the table leaves a
//! note on its thread, and has Burn step each of its look-ups and then its witness.

use std::cell::RefCell;
use std::sync::Arc;

use burn::Tensor;
use burn::module::{ModuleMapper, Param};
use burn::tensor::Device;

use super::clock::Shrinkage;
use super::sparse::Sparse;
use super::store::{Patch, Store, Version};
use crate::bags::by_row;
use crate::{Bags, repeated, weighted_sums, write_rows};

enum Note {
    WantsGradient,
    Gradient(Tensor<2>),
    WantsStep(TableStep),
    Stepped(Version),
}

thread_local! {
    static NOTE: RefCell<Option<Note>> = const { RefCell::new(None) };
}

/// The whole of `Optimizer::step` for a sparse table. It calls `step` once for each step of the
/// table, which `step` must [commit](TableStep::commit); for Burn's other calls it gives `None`.
///
/// # Panics
///
/// If the parameter that Burn is stepping is no sparse table.
pub fn on_table_step<const D: usize, T>(
    gradient: Tensor<D>,
    step: impl FnOnce(TableStep) -> T,
) -> Option<T> {
    match NOTE.take() {
        Some(Note::WantsGradient) => {
            NOTE.set(Some(Note::Gradient(crate::as_matrix(gradient))));
            None
        }
        Some(Note::WantsStep(table)) => Some(step(table)),
        _ => {
            panic!("the optimizer was made for a model with a sparse table where this one has none")
        }
    }
}

/// One step of a sparse table.
pub struct TableStep {
    version: Version,
    dims: [usize; 2],
    rows: Vec<u32>,
    gradient: Tensor<2>,
}

impl TableStep {
    /// The table's `[rows, width]`.
    pub fn dims(&self) -> [usize; 2] {
        self.dims
    }

    /// The table's device.
    pub fn device(&self) -> Device {
        self.gradient.device()
    }

    /// The rows that have a gradient, distinct and rising.
    pub fn rows(&self) -> &[u32] {
        &self.rows
    }

    /// Their gradient.
    pub fn gradient(&self) -> Tensor<2> {
        self.gradient.clone()
    }

    /// Makes this step touch every row.
    pub fn touch_all_rows(&mut self) {
        let zeros = Tensor::zeros(self.dims, (&self.device(), self.gradient.dtype()));
        self.gradient = write_rows(zeros, &self.rows, self.gradient());
        self.rows = (0..self.dims[0] as u32).collect();
    }

    /// Whether the rows have rates of their own, at which penalties act on them.
    pub fn has_rates(&self) -> bool {
        self.version.read(|store| store.rates.is_some())
    }

    /// Gives all the rows their rates, `[rows, 1]`, or takes them away.
    pub fn set_rates(&mut self, rates: Option<Tensor<2>>) {
        self.version = Version::new(Store::new(self.version.read(Store::settled), rates));
    }

    /// Replaces the touched rows by `update(rows, gradient)`, and their rates by `rates`. All the
    /// other rows owe `shrinkage`.
    pub fn commit(
        self,
        shrinkage: Shrinkage,
        rates: Option<Tensor<2>>,
        update: impl FnOnce(Tensor<2>, Tensor<2>) -> Tensor<2>,
    ) {
        let undo = self.version.read(|store| store.read(self.rows.clone()));
        let clock = undo.clock.after(shrinkage);
        let change = Patch {
            values: update(undo.settled(), self.gradient),
            stamps: vec![clock; self.rows.len()],
            rows: self.rows,
            rates,
            clock,
        };
        NOTE.set(Some(Note::Stepped(self.version.changed(change, undo))));
    }
}

impl Sparse {
    pub fn stepped(self, optimizer: &mut impl ModuleMapper) -> Self {
        if !self.witness.is_require_grad() {
            return self;
        }
        let device = self.witness.device().without_autodiff();
        let lookups = self.lookups().clone();
        let mut parts = Vec::new();
        for lookup in lookups {
            if let Some(Note::Gradient(gradient)) =
                self.offer(optimizer, &lookup.receiver, Note::WantsGradient)
            {
                parts.push((lookup.rows, gradient.to_device(&device)));
            }
        }
        let step = merged(parts).map(|(rows, gradient)| {
            let (version, dims) = (self.version.clone(), self.dims);
            Note::WantsStep(TableStep { version, dims, rows, gradient })
        });
        let has_rows = step.is_some();
        match self.offer(optimizer, &self.witness, step.unwrap_or(Note::WantsGradient)) {
            Some(Note::Stepped(version)) => Self { version, lookups: Arc::default(), ..self },
            None if !has_rows => self,
            _ => panic!(
                "a sparse table's gradients must be whole, and from the model that is stepped"
            ),
        }
    }

    /// What the optimizer makes of `note`, unless it has no gradient for `id`.
    fn offer(
        &self,
        optimizer: &mut impl ModuleMapper,
        param: &Param<Tensor<2>>,
        note: Note,
    ) -> Option<Note> {
        struct Clear;
        impl Drop for Clear {
            fn drop(&mut self) {
                NOTE.take();
            }
        }

        let _clear = Clear;
        NOTE.set(Some(note));
        // What Burn has stepped comes back with no history.
        let stand_in = Param::initialized(param.id, repeated(-self.witness.val(), param.dims()));
        let was_stepped = !crate::is_tracked(&optimizer.map_float(stand_in));
        match NOTE.take() {
            Some(Note::WantsGradient | Note::WantsStep(_)) if was_stepped => panic!(
                "a sparse table cannot be trained by this optimizer: use ProximalSgdConfig or \
                 ProximalAdamConfig of burn-regularization, or make the table dense"
            ),
            Some(Note::WantsGradient | Note::WantsStep(_)) => None,
            answer => answer,
        }
    }
}

/// The distinct rows of all the parts, each with the sum of its gradients.
fn merged(mut parts: Vec<(Arc<[u32]>, Tensor<2>)>) -> Option<(Vec<u32>, Tensor<2>)> {
    if parts.len() <= 1 {
        return parts.pop().map(|(rows, gradient)| (rows.to_vec(), gradient));
    }
    let (rows, gradients): (Vec<_>, Vec<_>) = parts.into_iter().unzip();
    let places: Vec<_> = by_row(&rows.concat()).collect();
    let (mut rows, mut bags) = (Vec::new(), Bags::new());
    for same_row in places.chunk_by(|first, second| first.0 == second.0) {
        rows.push(same_row[0].0);
        bags.push(same_row.iter().map(|&(_, at)| (at, 1.0)));
    }
    Some((rows, weighted_sums(Tensor::cat(gradients, 0), Arc::new(bags))))
}

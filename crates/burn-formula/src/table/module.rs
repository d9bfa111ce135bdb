//! A table as a Burn module.
//!
//! A sparse table cannot show every visitor the same thing: its values cost a pass over all the
//! rows, which a step must not take, and its look-ups do not belong in a record. Visitors do not
//! say what they are for, so they are told apart by the crate that they come from.

use std::any::type_name;

use burn::module::{Content, Devices, Module, ModuleDisplay, ModuleDisplayDefault};
use burn::module::{ModuleMapper, ModuleVisitor, Param};
use burn::tensor::Device;

use super::sparse::{Sparse, leaf_like};
use super::store::{Store, Version};
use super::{Kind, Table};

/// The container that a visitor enters and leaves just before it meets a dense table.
pub const DENSE_TABLE: &str = "DenseTable";
/// The same for a sparse table.
pub const SPARSE_TABLE: &str = "SparseTable";

fn comes_from<T>(crates: &[&str]) -> bool {
    type_name::<T>().split("::").next().is_some_and(|name| crates.contains(&name))
}

/// Whether a visitor or mapper is one of those with which Burn handles gradients.
pub fn is_optimizer<T>() -> bool {
    comes_from::<T>(&["burn_optim"])
}

impl Sparse {
    /// The whole table as a parameter, which is worked out only if it is read.
    fn values(&self) -> Param<burn::Tensor<2>> {
        let (version, witness) = (self.version.clone(), self.witness.val());
        // An inference copy remembers whether it was trainable.
        let trainable = self.witness.clone().train().is_require_grad();
        let values = move |_: &Device, trains| {
            leaf_like(version.read(Store::settled), &witness).set_require_grad(trains)
        };
        Param::uninitialized(
            self.witness.id,
            values,
            self.witness.device(),
            trainable,
            self.dims.into(),
        )
    }

    fn with_witness(
        mut self,
        change: impl FnOnce(Param<burn::Tensor<2>>) -> Param<burn::Tensor<2>>,
    ) -> Self {
        let before = self.witness.device().without_autodiff();
        self.witness = change(self.witness);
        let device = self.witness.device().without_autodiff();
        if device != before {
            let values = self.version.read(Store::settled).to_device(&device);
            self.version = Version::new(Store::new(values, None));
        }
        self
    }
}

impl Table {
    /// Changes the parameter that holds the table's device and training state.
    fn with_param(
        self,
        change: impl FnOnce(Param<burn::Tensor<2>>) -> Param<burn::Tensor<2>>,
    ) -> Self {
        Self(match self.0 {
            Kind::Dense(values) => Kind::Dense(change(values)),
            Kind::Sparse(sparse) => Kind::Sparse(sparse.with_witness(change)),
        })
    }
}

impl Module for Table {
    fn collect_devices(&self, devices: Devices) -> Devices {
        match &self.0 {
            Kind::Dense(values) => values.collect_devices(devices),
            Kind::Sparse(sparse) => sparse.witness.collect_devices(devices),
        }
    }

    fn fork(self, device: &Device) -> Self {
        self.with_param(|param| param.fork(device))
    }

    fn to_device(self, device: &Device) -> Self {
        self.with_param(|param| Module::to_device(param, device))
    }

    fn train(self) -> Self {
        self.with_param(Module::train)
    }

    fn valid(&self) -> Self {
        self.clone().with_param(|param| param.valid())
    }

    fn materialize(self) -> Self {
        self.with_param(Module::materialize)
    }

    fn visit<V: ModuleVisitor>(&self, visitor: &mut V) {
        let container = if matches!(self.0, Kind::Dense(_)) { DENSE_TABLE } else { SPARSE_TABLE };
        visitor.enter_module("", container);
        visitor.exit_module("", container);
        let sparse = match &self.0 {
            Kind::Dense(values) => return values.visit(visitor),
            Kind::Sparse(sparse) => sparse,
        };
        visitor.visit_float(&if is_optimizer::<V>() {
            sparse.witness.clone()
        } else {
            sparse.values()
        });
        // A user's own visitor may be there to scale or inspect the gradients.
        let wants_values_only =
            comes_from::<V>(&["burn_core", "burn_store", "burn_regularization"]);
        if sparse.witness.is_require_grad() && !wants_values_only {
            let lookups = sparse.lookups().clone();
            lookups.iter().for_each(|lookup| visitor.visit_float(&lookup.receiver));
        }
    }

    fn map<M: ModuleMapper>(self, mapper: &mut M) -> Self {
        if matches!(self.0, Kind::Sparse(_)) {
            mapper.enter_module("", SPARSE_TABLE);
            mapper.exit_module("", SPARSE_TABLE);
        }
        Self(match self.0 {
            Kind::Dense(values) => Kind::Dense(Module::map(values, mapper)),
            Kind::Sparse(sparse) if is_optimizer::<M>() => Kind::Sparse(sparse.stepped(mapper)),
            Kind::Sparse(sparse) => {
                let values = sparse.values();
                // Freezing would change a parameter that is still unread, with no sign of it.
                if !comes_from::<M>(&["burn_regularization"]) {
                    drop(values.val());
                }
                let mapped = mapper.map_float(values);
                #[cfg(feature = "autodiff")]
                assert!(
                    !(mapped.is_initialized() && mapped.is_autodiff() && mapped.is_distributed()),
                    "distributed data parallel training needs dense tables"
                );
                Kind::Sparse(if mapped.is_initialized() { Sparse::new(mapped) } else { sparse })
            }
        })
    }
}

impl ModuleDisplayDefault for Table {
    fn content(&self, content: Content) -> Option<Content> {
        let kind = if matches!(self.0, Kind::Dense(_)) { "dense" } else { "sparse" };
        content.add_formatted(&format!("Table {{shape: {:?}, {kind}}}", self.dims())).optional()
    }
}

impl ModuleDisplay for Table {}

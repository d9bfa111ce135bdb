//! A tree as part of a module's record. Burn saves parameters only, so it poses as one.

use std::sync::Arc;

use burn::Tensor;
use burn::module::{Content, Devices, Module, ModuleDisplay, ModuleDisplayDefault};
use burn::module::{ModuleMapper, ModuleVisitor, Param, ParamId};
use burn::tensor::{DType, Device, Int, TensorData};
use burn_formula::SettingError;

use super::{Branch, Tree};

#[derive(Clone, Debug)]
pub struct StoredTree {
    /// A mapper cannot fail, so a damaged record is reported on use.
    pub tree: Result<Arc<Tree>, SettingError>,
    id: ParamId,
    device: Device,
}

impl StoredTree {
    pub fn new(tree: Tree, device: &Device) -> Self {
        Self {
            tree: Ok(Arc::new(tree)),
            id: ParamId::new(),
            device: device.clone().without_autodiff(),
        }
    }

    /// `[classes, 2]`, made only if it is read. A class is stored as itself and node `n` as
    /// `−1 − n`. The last row is zeros, so that a tree of one class is no empty tensor.
    fn param(&self, tree: &Arc<Tree>) -> Param<Tensor<2, Int>> {
        let (tree, shape) = (Arc::clone(tree), [tree.classes(), 2]);
        let make = move |device: &Device, _| {
            let codes = tree.nodes().iter().flatten().map(|branch| match *branch {
                Branch::Class(class) => class as i32,
                Branch::Node(node) => -1 - node as i32,
            });
            Tensor::from_data(
                TensorData::new(codes.chain([0, 0]).collect(), shape),
                (device, DType::I32),
            )
        };
        Param::uninitialized(self.id, make, self.device.clone(), false, shape.into())
    }
}

fn decoded(codes: Tensor<2, Int>) -> Result<Arc<Tree>, SettingError> {
    let branch = |code: i64| match code {
        0.. => Branch::Class(code.try_into().unwrap_or(u32::MAX)),
        _ => Branch::Node((-1 - code).try_into().unwrap_or(u32::MAX)),
    };
    let branches: Vec<_> = codes.into_data().iter().map(branch).collect();
    let nodes = branches.as_chunks().0.split_last().map_or(&[][..], |(_, nodes)| nodes);
    Tree::from_nodes(nodes.to_vec()).map(Arc::new)
}

impl Module for StoredTree {
    fn collect_devices(&self, devices: Devices) -> Devices {
        devices
    }

    fn fork(self, _: &Device) -> Self {
        self
    }

    fn to_device(self, _: &Device) -> Self {
        self
    }

    fn train(self) -> Self {
        self
    }

    fn valid(&self) -> Self {
        self.clone()
    }

    fn materialize(self) -> Self {
        self
    }

    fn visit<V: ModuleVisitor>(&self, visitor: &mut V) {
        if let Ok(tree) = &self.tree {
            visitor.visit_int(&self.param(tree));
        }
    }

    fn map<M: ModuleMapper>(self, mapper: &mut M) -> Self {
        let Ok(tree) = &self.tree else { return self };
        let mapped = mapper.map_int(self.param(tree));
        match mapped.is_initialized() {
            true => Self { tree: decoded(mapped.val()), id: mapped.id, ..self },
            false => self,
        }
    }
}

impl ModuleDisplayDefault for StoredTree {
    fn content(&self, content: Content) -> Option<Content> {
        content.add_formatted(&format!("{:?}", self.tree.as_ref().ok()?)).optional()
    }
}

impl ModuleDisplay for StoredTree {}

//! Lists a module's trainable parameters, and tells weights from the rest.

use burn::Tensor;
use burn::module::{Module, Param, ParamId};
use std::collections::HashMap;

use burn_formula::table::{DENSE_TABLE, SPARSE_TABLE};

use crate::parameters::{Place, Visit, is_trainable, visit};
use crate::units::Units;

pub struct Parameter {
    /// More than one if the parameter is tied.
    pub paths: Vec<String>,
    pub rank: usize,
    pub is_weight: bool,
    pub sparse: bool,
    pub units: Units,
}

pub fn inventory(module: &impl Module) -> Vec<Parameter> {
    let mut inventory = Inventory::default();
    visit(module, &mut inventory);
    inventory.parameters
}

#[derive(Default)]
struct Inventory {
    parameters: Vec<Parameter>,
    indices: HashMap<ParamId, usize>,
    /// The index and second axis of a transposed convolution's weight, until its bias comes.
    transposed: Option<(usize, usize)>,
}

impl Visit for Inventory {
    fn parameter<const D: usize>(&mut self, place: &Place, param: &Param<Tensor<D>>, _: bool) {
        let field = place.path.rsplit('.').next().unwrap_or_default();
        let is_transposed = place.layer.starts_with("ConvTranspose");
        // Its weight is `[in, out / groups, ..]`, and only its bias shows how many `out` is.
        if let Some((index, per_group)) = self.transposed.take()
            && is_transposed
            && field == "bias"
        {
            self.parameters[index].units.groups = param.dims()[0] / per_group;
        }
        if !is_trainable(param) {
            return;
        }
        if let Some(&index) = self.indices.get(&param.id) {
            self.parameters[index].paths.push(place.path.clone());
            return;
        }

        let (index, sparse) = (self.parameters.len(), place.layer == SPARSE_TABLE);
        let units = if is_transposed && D > 2 {
            self.transposed = Some((index, param.dims()[1]));
            Units::along(1)
        } else if D == 2
            && (sparse || place.layer == DENSE_TABLE || place.layer.ends_with("Embedding"))
        {
            Units::along(0)
        } else {
            Units::usual(D)
        };
        let layer = place.layer.trim_end_matches(['1', '2', '3', 'd']);
        let is_weight = !layer.ends_with("Norm")
            && !field.contains("bias")
            && (D >= 2 || matches!(field, "weight" | "weights"));
        self.indices.insert(param.id, index);
        self.parameters.push(Parameter {
            paths: vec![place.path.clone()],
            rank: D,
            is_weight,
            sparse,
            units,
        });
    }
}

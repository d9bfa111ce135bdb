//! A cell's inputs. PyTorch's side reads the very same from files.

use std::collections::BTreeMap;
use std::path::PathBuf;

use burn::Tensor;
use burn::module::Param;
use burn::nn::Linear;
use burn::tensor::{Device, Int, TensorData};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use crate::contest::Outcome;

/// The shape of each array that has been written.
pub type Manifest = BTreeMap<String, Vec<usize>>;

pub struct Setup {
    pub shape: [usize; 2],
    pub device: Device,
    pub rng: StdRng,
    folder: Option<PathBuf>,
    manifest: std::io::Result<Manifest>,
}

impl Setup {
    pub fn new(shape: [usize; 2], device: &Device, folder: Option<PathBuf>) -> Self {
        let (rng, manifest) = (StdRng::seed_from_u64(0), Ok(Manifest::new()));
        Self { shape, device: device.clone(), rng, folder, manifest }
    }

    pub fn dump(&mut self, name: &str, dims: &[usize], values: &[f32]) {
        let (Some(folder), Ok(manifest)) = (&self.folder, &mut self.manifest) else { return };
        manifest.insert(name.into(), dims.into());
        let bytes: Vec<_> = values.iter().flat_map(|value| value.to_ne_bytes()).collect();
        if let Err(error) = std::fs::write(folder.join(name), bytes) {
            self.manifest = Err(error);
        }
    }

    pub fn dump_outcome(&mut self, outcome: &Outcome) {
        if self.folder.is_some() {
            outcome.parts().for_each(|(name, values)| self.dump(name, &[values.len()], &values));
        }
    }

    pub fn finish(self) -> std::io::Result<Manifest> {
        self.manifest
    }

    /// Each value is `draw` of a uniform number from 0 to 1.
    pub fn input<const D: usize>(
        &mut self,
        name: &str,
        dims: [usize; D],
        draw: impl Fn(f32) -> f32,
    ) -> Tensor<D> {
        let values: Vec<_> = (0..dims.iter().product()).map(|_| draw(self.rng.random())).collect();
        self.dump(name, &dims, &values);
        Tensor::from_data(TensorData::new(values, dims), &self.device)
    }

    /// From `−bound` to `bound`.
    pub fn spread<const D: usize>(
        &mut self,
        name: &str,
        dims: [usize; D],
        bound: f32,
    ) -> Tensor<D> {
        self.input(name, dims, |uniform| (2.0 * uniform - 1.0) * bound)
    }

    /// From −3 to 3, in the cell's shape.
    pub fn matrix(&mut self, name: &str) -> Tensor<2> {
        self.spread(name, self.shape, 3.0)
    }

    pub fn labels(&mut self, classes: usize) -> Tensor<1, Int> {
        self.input("labels", [self.shape[0]], |uniform| (uniform * classes as f32).floor()).int()
    }

    pub fn tags(&mut self) -> Tensor<2> {
        self.input("targets", self.shape, |uniform| f32::from(uniform < 0.2))
    }

    /// Layers that start alike, each in memory of its own, so that it can be changed in place.
    pub fn linears<const N: usize>(
        &mut self,
        name: &str,
        [inputs, outputs]: [usize; 2],
    ) -> [Linear; N] {
        let bound = (inputs as f32).sqrt().recip();
        let weight = self.spread(&format!("{name}_weight"), [inputs, outputs], bound);
        let bias = self.spread(&format!("{name}_bias"), [outputs], bound);
        std::array::from_fn(|_| Linear { weight: own_copy(&weight), bias: Some(own_copy(&bias)) })
    }
}

pub fn own_copy<const D: usize>(values: &Tensor<D>) -> Param<Tensor<D>> {
    Param::from_data(values.to_data(), &values.device())
}

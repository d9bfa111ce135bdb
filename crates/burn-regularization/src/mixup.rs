use std::sync::{Arc, Mutex, PoisonError};

use burn::Tensor;
use burn::config::Config;
use burn::tensor::kind::Basic;
use burn::tensor::{Int, TensorData};
use burn_formula::setting::{self, Checked, or_panic};
use burn_formula::{as_matrix, map, reshaped};
use rand::SeedableRng;
use rand::rngs::StdRng;
use rand::seq::SliceRandom;
use rand_distr::{Beta, Distribution};

use crate::average::Toward;

/// Settings of [`Mixup`].
#[derive(Config, Debug, PartialEq)]
pub struct MixupConfig {
    /// A sample's own share is drawn from `Beta(alpha, alpha)`. Larger values mix more.
    #[config(default = 0.2)]
    pub alpha: f64,
    /// Decides the shares and the partners.
    #[config(default = 0)]
    pub seed: u64,
}

impl MixupConfig {
    /// Checks the settings.
    pub fn validate(&self) -> Checked {
        setting::positive("alpha", self.alpha)
    }

    /// Creates the generator of mixes.
    ///
    /// # Panics
    ///
    /// If [`Self::validate`] fails.
    #[track_caller]
    pub fn init(&self) -> Mixup {
        or_panic(self.validate());
        Mixup {
            shares: Beta::new(self.alpha, self.alpha).expect("alpha is above 0"),
            rng: Arc::new(Mutex::new(StdRng::seed_from_u64(self.seed))),
        }
    }
}

/// Mixup (Zhang et al., 2018): trains on blends of two samples, with their targets blended alike.
///
/// Clones draw from one sequence, so a batcher or a model can hold it.
///
/// ```
/// # use burn::prelude::*;
/// # use burn_regularization::*;
/// # let device = Device::flex();
/// # let images = Tensor::<4>::ones([2, 1, 8, 8], &device);
/// # let labels = Tensor::<1, Int>::from_ints([0, 2], &device);
/// let mixup = MixupConfig::new().init();
///
/// let mix = mixup.draw(2);
/// let inputs = mix.blend(images);
/// let distributions = mix.blend(labels.one_hot::<2>(3).float());
/// ```
#[derive(Clone, Debug)]
pub struct Mixup {
    shares: Beta<f64>,
    rng: Arc<Mutex<StdRng>>,
}

impl Mixup {
    /// A new mix, for a batch of `samples`.
    pub fn draw(&self, samples: usize) -> Mix {
        let mut rng = self.rng.lock().unwrap_or_else(PoisonError::into_inner);
        let mut partners: Vec<_> = (0..samples as i64).collect();
        partners.shuffle(&mut rng);
        let own_share = self.shares.sample(&mut rng);
        Mix { own_share, partners }
    }
}

/// One batch's pairs of samples, and the share in which they are blended.
#[derive(Clone, Debug)]
pub struct Mix {
    own_share: f64,
    partners: Vec<i64>,
}

impl Mix {
    /// The share λ of each sample in its own blend.
    pub fn own_share(&self) -> f64 {
        self.own_share
    }

    /// `λ·batch + (1 − λ)·partners`, for inputs and for targets that are numbers or distributions.
    #[track_caller]
    pub fn blend<const D: usize>(&self, batch: Tensor<D>) -> Tensor<D> {
        let (dims, dtype) = (batch.dims(), batch.dtype());
        let inputs = [batch.clone(), self.partners(batch)].map(as_matrix);
        let [blend] = map(Toward(1.0 - self.own_share), inputs);
        reshaped(blend, dims).cast(dtype)
    }

    /// Each sample's partner. For class indices, use `λ·loss(labels) + (1 − λ)·loss(partners)`.
    ///
    /// # Panics
    ///
    /// If the first axis is not as long as the batch that the mix was drawn for.
    #[track_caller]
    pub fn partners<const D: usize, K: Basic>(&self, batch: Tensor<D, K>) -> Tensor<D, K> {
        let (samples, dims) = (self.partners.len(), batch.dims());
        assert!(dims[0] == samples, "the mix is for {samples} samples, but the batch is {dims:?}");
        let partners = TensorData::new(self.partners.clone(), [samples]);
        let partners = Tensor::<1, Int>::from_data(partners, &batch.device());
        batch.select(0, partners)
    }
}

//! A layer's own sequence of masks.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use burn_formula::Noise;

/// Clones share the count of steps. Burn clones a model for each step and each device, and every
/// one of them needs a new mask.
#[derive(Clone, Debug)]
pub struct Randomness {
    seed: Option<u64>,
    steps: Arc<AtomicU64>,
}

impl Randomness {
    pub fn new(seed: Option<u64>) -> Self {
        let steps = Arc::default();
        Self { seed, steps }
    }

    pub fn next(&self) -> Noise {
        self.seed.map_or(Noise::Device, |seed| Noise::Seeded {
            seed,
            step: self.steps.fetch_add(1, Ordering::Relaxed),
        })
    }
}

//! Batches made straight from row numbers. Burn's own loader clones item by item.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use burn::data::dataloader::{DataLoader, DataLoaderIterator, Progress};
use burn::data::dataset::DatasetError;
use burn::tensor::Device;

use crate::data::shuffled;

type MakeBatch<B> = dyn Fn(&[usize], &Device) -> B + Send + Sync;

pub struct Loader<B> {
    make: Arc<MakeBatch<B>>,
    rows: Range<usize>,
    batch_size: usize,
    /// For the next epoch's order, if the rows are shuffled.
    seed: Option<AtomicU64>,
    device: Device,
}

impl<B: 'static> Loader<B> {
    pub fn new(
        rows: usize,
        batch_size: usize,
        seed: Option<u64>,
        device: &Device,
        make: impl Fn(&[usize], &Device) -> B + Send + Sync + 'static,
    ) -> Self {
        let seed = seed.map(|seed| AtomicU64::new(seed.rotate_left(32)));
        Self { make: Arc::new(make), rows: 0..rows, batch_size, seed, device: device.clone() }
    }

    pub fn batches(&self) -> usize {
        self.rows.len().div_ceil(self.batch_size)
    }

    fn with(&self, rows: Range<usize>, device: &Device) -> Arc<dyn DataLoader<B>> {
        let seed = self.seed.as_ref().map(|seed| seed.load(Ordering::Relaxed).into());
        Arc::new(Self {
            make: Arc::clone(&self.make),
            rows,
            batch_size: self.batch_size,
            seed,
            device: device.clone(),
        })
    }
}

impl<B: 'static> DataLoader<B> for Loader<B> {
    fn iter<'a>(&'a self) -> Box<dyn DataLoaderIterator<B> + 'a> {
        let order = match &self.seed {
            Some(seed) => shuffled(self.rows.len(), seed.fetch_add(1, Ordering::Relaxed)),
            None => (0..self.rows.len()).collect(),
        };
        let order = order.into_iter().map(|at| self.rows.start + at).collect();
        Box::new(Epoch { loader: self, order, done: 0 })
    }

    fn num_items(&self) -> usize {
        self.rows.len()
    }

    fn to_device(&self, device: &Device) -> Arc<dyn DataLoader<B>> {
        self.with(self.rows.clone(), device)
    }

    fn slice(&self, start: usize, end: usize) -> Arc<dyn DataLoader<B>> {
        self.with(self.rows.start + start..self.rows.start + end, &self.device)
    }
}

struct Epoch<'a, B> {
    loader: &'a Loader<B>,
    order: Vec<usize>,
    done: usize,
}

impl<B: 'static> Iterator for Epoch<'_, B> {
    type Item = Result<B, DatasetError>;

    fn next(&mut self) -> Option<Self::Item> {
        // Equal batches, as a last one of a few rows would take a full step on their noise.
        let size = self.order.len().div_ceil(self.loader.batches().max(1)).max(1);
        let rows = self.order[self.done..].chunks(size).next()?;
        self.done += rows.len();
        Some(Ok((self.loader.make)(rows, &self.loader.device)))
    }
}

impl<B: 'static> DataLoaderIterator<B> for Epoch<'_, B> {
    fn progress(&self) -> Progress {
        Progress::new(self.done, self.order.len(), None)
    }
}

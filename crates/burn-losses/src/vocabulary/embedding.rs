use burn::Tensor;
use burn::config::Config;
use burn::module::{Initializer, Module};
use burn::tensor::{Device, Int};
use burn_formula::setting::{self, Checked};
use burn_formula::{Bags, reshaped};

use super::Table;
use super::on_device::DeviceTable;

/// Settings of [`EmbeddingTable`].
#[derive(Config, Debug)]
pub struct EmbeddingTableConfig {
    /// The number of words, users or other things.
    pub rows: usize,
    /// The length of each one's vector.
    pub width: usize,
    /// Whether a step touches only the rows in its batch. See [`Table`].
    #[config(default = false)]
    pub sparse: bool,
    /// The vectors to start from.
    #[config(default = "Initializer::Normal { mean: 0.0, std: 1.0 }")]
    pub initializer: Initializer,
}

impl EmbeddingTableConfig {
    /// Checks the settings.
    pub fn validate(&self) -> Checked {
        let fits = (1..=u32::MAX as usize).contains(&self.rows);
        setting::require(fits, "rows", self.rows, "at least 1 and below 2³²")?;
        setting::at_least("width", self.width, 1)
    }

    /// Creates the table.
    ///
    /// # Panics
    ///
    /// If [`Self::validate`] fails.
    #[track_caller]
    pub fn init(&self, device: &Device) -> EmbeddingTable {
        setting::or_panic(self.validate());
        let values = self.initializer.init([self.rows, self.width], device);
        EmbeddingTable { weight: Table::new(values, self.sparse) }
    }
}

/// An embedding, and a bag of embeddings, that can be trained sparsely. Its record is that of
/// Burn's `Embedding`. Half precision comes out as f32.
///
/// ```
/// # use burn::prelude::*;
/// # use burn_losses::*;
/// # let device = Device::flex();
/// let words = EmbeddingTableConfig::new(1000, 16).with_sparse(true).init(&device);
/// let each: Tensor<3> = words.forward(Tensor::<2, Int>::from_ints([[4, 7, 4]], &device));
/// assert_eq!(each.dims(), [1, 3, 16]);
///
/// let mut sentences = Bags::new();
/// sentences.push_mean(&[4, 7, 4]);
/// sentences.push([(9, 0.6), (2, 0.8)]);
/// assert_eq!(words.forward_bags(sentences).dims(), [2, 16]);
/// ```
#[derive(Module, Debug)]
pub struct EmbeddingTable {
    /// `[rows, width]`.
    pub weight: Table,
}

impl EmbeddingTable {
    /// The vector of each of `indices`: `[..]` to `[.., width]`.
    ///
    /// # Panics
    ///
    /// If `E` is not `D + 1`, and for an index outside the table. On a GPU, a dense table gives
    /// NaN for such an index instead.
    #[track_caller]
    pub fn forward<const D: usize, const E: usize>(&self, indices: Tensor<D, Int>) -> Tensor<E> {
        let ([rows, width], dims) = (self.weight.dims(), indices.dims());
        assert!(E == D + 1, "indices of shape {dims:?} give vectors of rank {}, not {E}", D + 1);
        let (count, output) =
            (dims.iter().product(), std::array::from_fn(|at| *dims.get(at).unwrap_or(&width)));
        if let Some(table) = DeviceTable::of(&self.weight, count) {
            let indices = reshaped(indices, [count, 1]);
            let nearest = indices.clone().clamp(0, (rows - 1).min(i32::MAX as usize) as i64);
            let is_off = indices.not_equal(nearest.clone()).expand([count, width]);
            return reshaped(table.rows(nearest).mask_fill(is_off, f64::NAN), output);
        }
        let indices = indices.into_data();
        let checked = indices.iter::<i64>().map(|index| {
            u32::try_from(index)
                .unwrap_or_else(|_| panic!("a row must be from 0 to {}, but is {index}", rows - 1))
        });
        reshaped(self.forward_bags(Bags::singles(checked.collect())), output)
    }

    /// Each bag's weighted sum of vectors: `[bags, width]`.
    ///
    /// # Panics
    ///
    /// For a row outside the table.
    #[track_caller]
    pub fn forward_bags(&self, bags: Bags) -> Tensor<2> {
        self.weight.weighted_sums(bags)
    }
}

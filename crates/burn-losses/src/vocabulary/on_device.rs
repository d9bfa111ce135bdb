//! Looks up a dense table's rows by indices that stay on the GPU, so that nobody waits for it.

use burn::Tensor;
use burn::tensor::Int;
use burn_formula::{Formula, Real, Weighting, elementwise, is_host, reshaped, widened};

use super::Table;
use super::hierarchical::LogLoss;
use crate::batch::Batch;
use crate::terms::Itself;

pub struct DeviceTable(Tensor<2>);

impl DeviceTable {
    /// `None` for a table that is sparse or on the host, and for no `samples`.
    pub fn of(table: &Table, samples: usize) -> Option<Self> {
        if samples == 0 || is_host(&table.device()) {
            return None;
        }
        table.dense().map(Self)
    }

    /// The same, but also `None` if the host has the batch's labels.
    pub fn for_batch(table: &Table, batch: &Batch) -> Option<Self> {
        Self::of(table, batch.scores.dims()[0]).filter(|_| batch.known_labels.is_none())
    }

    /// The row for each of `indices`, which lie in the table: `[indices, width]`.
    pub fn rows(&self, indices: Tensor<2, Int>) -> Tensor<2> {
        widened(self.0.clone().select(0, indices.flatten(0, 1)))
    }

    /// Each sample's vector times each of its `[samples, slots]` rows.
    pub fn dots(&self, vectors: Tensor<2>, indices: Tensor<2, Int>) -> Tensor<2> {
        let ([samples, slots], [_, width]) = (indices.dims(), vectors.dims());
        let rows = self.rows(indices).cast(vectors.dtype()).reshape([samples, slots, width]);
        (rows * vectors.unsqueeze_dim(1)).sum_dim(2).reshape([samples, slots])
    }

    /// For each sample, `Σ −ln σ(sign · row·hidden)` over its slots. One of sign 0 is empty.
    pub fn sum_of_log_losses(
        &self,
        batch: Batch,
        indices: Tensor<2, Int>,
        signs: Tensor<2>,
    ) -> Tensor<1> {
        #[derive(Clone, Copy)]
        struct SlotLoss;

        impl Formula<2> for SlotLoss {
            #[inline(always)]
            fn value<R: Real>(&self, [logit, sign]: [R; 2]) -> R {
                LogLoss.value([logit * sign]).unless(sign.equals(0.0), 0.0)
            }
        }

        let (shape, logits) = (indices.dims(), self.dots(batch.counting_scores(), indices));
        let costs = reshaped(elementwise(SlotLoss, [logits, signs], Weighting::each()), shape);
        elementwise(Itself, [costs.sum_dim(1)], batch.weighting)
    }
}

/// A batch's labels, `[samples, 1]`.
pub struct DeviceLabels {
    /// The nearest class to each.
    pub classes: Tensor<2, Int>,
    /// 0, or NaN for a label that counts and is no class.
    pub fault: Tensor<2>,
}

impl DeviceLabels {
    pub fn of(batch: &Batch, classes: usize) -> Self {
        let labels = batch.targets.clone().without_autodiff();
        let nearest = labels.clone().clamp(0.0, (classes - 1) as f64);
        let is_off = batch.filled_where_absent(labels - nearest.clone(), 0.0).not_equal_scalar(0.0);
        Self { fault: nearest.zeros_like().mask_fill(is_off, f64::NAN), classes: nearest.int() }
    }
}

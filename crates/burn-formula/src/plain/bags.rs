//! Sparse products as tensor operations.

use burn::Tensor;
use burn::tensor::{IndexingUpdateOp, Int, TensorData};

use crate::{Bags, widened, working_dtype};

fn indices(values: impl IntoIterator<Item = u32>, like: &Tensor<2>) -> Tensor<1, Int> {
    let values: Vec<_> = values.into_iter().map(i64::from).collect();
    Tensor::from_data(values.as_slice(), &like.device())
}

/// The bag of each entry.
fn owners(bags: &Bags) -> impl Iterator<Item = u32> {
    (0..bags.len()).flat_map(|bag| bags.places(bag).map(move |_| bag as u32))
}

fn weighted(values: Tensor<2>, bags: &Bags) -> Tensor<2> {
    if bags.weights.iter().all(|&weight| weight == 1.0) {
        return values;
    }
    let weights = TensorData::new(bags.weights.clone(), [bags.weights.len(), 1]);
    Tensor::from_data(weights, (&values.device(), values.dtype())) * values
}

fn entries(table: Tensor<2>, bags: &Bags) -> Tensor<2> {
    let rows = indices(bags.rows.iter().copied(), &table);
    widened(table.select(0, rows))
}

/// Zeros that are tied to `input`, so that `backward` works.
fn zeros_from(input: Tensor<2>, shape: [usize; 2]) -> Tensor<2> {
    let zeros = Tensor::zeros(shape, (&input.device(), working_dtype(input.dtype())));
    let everywhere = input.ones_like().bool();
    zeros + widened(input.mask_fill(everywhere, 0.0).sum()).reshape([1, 1])
}

pub fn weighted_sums(table: Tensor<2>, bags: &Bags) -> Tensor<2> {
    let shape = [bags.len(), table.dims()[1]];
    if bags.rows.is_empty() {
        return zeros_from(table, shape);
    }
    let entries = weighted(entries(table, bags), bags);
    if owners(bags).eq(0..bags.len() as u32) {
        return entries;
    }
    let sums = Tensor::zeros(shape, (&entries.device(), entries.dtype()));
    sums.select_assign(0, indices(owners(bags), &entries), entries, IndexingUpdateOp::Add)
}

pub fn dots(table: Tensor<2>, vectors: Tensor<2>, bags: &Bags) -> Tensor<2> {
    if bags.rows.is_empty() {
        return zeros_from(vectors, [0, 1]);
    }
    let (owners, dtype) = (indices(owners(bags), &vectors), vectors.dtype());
    weighted((entries(table, bags).cast(dtype) * vectors.select(0, owners)).sum_dim(1), bags)
}

pub fn write_rows(table: Tensor<2>, rows: &[u32], values: Tensor<2>) -> Tensor<2> {
    let rows = indices(rows.iter().copied(), &table);
    #[cfg(feature = "wgpu")]
    if crate::gpu::applies(&table) && !table.is_tracked() && !values.is_tracked() {
        return crate::gpu::write_rows(table, rows, values);
    }
    table.select_assign(0, rows, values, IndexingUpdateOp::Assign)
}

//! Products of a table with a sparse matrix: the look-ups behind embeddings and class trees.

use std::ops::Range;
use std::sync::Arc;

use burn::Tensor;

#[cfg(feature = "flex")]
use crate::fast;
use crate::{plain, widened};

/// For each sample, any number of a table's rows, each with a weight.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Bags {
    /// Where each bag ends in the other two.
    ends: Vec<usize>,
    pub(crate) rows: Vec<u32>,
    pub(crate) weights: Vec<f32>,
}

impl Bags {
    /// No bags yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// A bag for each of `rows`, holding it alone with weight 1.
    pub fn singles(rows: Vec<u32>) -> Self {
        Self { ends: (1..=rows.len()).collect(), weights: vec![1.0; rows.len()], rows }
    }

    /// Adds a bag of rows and their weights. An empty one sums to zeros.
    pub fn push(&mut self, entries: impl IntoIterator<Item = (u32, f32)>) {
        for (row, weight) in entries {
            self.rows.push(row);
            self.weights.push(weight);
        }
        self.ends.push(self.rows.len());
    }

    /// Adds a bag that gives the mean of `rows`.
    pub fn push_mean(&mut self, rows: &[u32]) {
        self.push(rows.iter().map(|&row| (row, 1.0 / rows.len() as f32)));
    }

    /// The number of bags.
    pub fn len(&self) -> usize {
        self.ends.len()
    }

    /// Whether there are no bags.
    pub fn is_empty(&self) -> bool {
        self.ends.is_empty()
    }

    /// The rows and weights of one bag.
    pub fn entries(&self, bag: usize) -> impl Iterator<Item = (u32, f32)> {
        self.places(bag).map(|at| (self.rows[at], self.weights[at]))
    }

    /// Bags that add up, for each of these bags, the values that [`dots`] gives for its entries.
    pub fn totals(&self) -> Self {
        let count = self.rows.len();
        Self {
            ends: self.ends.clone(),
            rows: (0..count as u32).collect(),
            weights: vec![1.0; count],
        }
    }

    pub(crate) fn places(&self, bag: usize) -> Range<usize> {
        bag.checked_sub(1).map_or(0, |before| self.ends[before])..self.ends[bag]
    }

    /// The distinct rows, rising, and these bags over a table of only those.
    pub(crate) fn compacted(&self) -> (Vec<u32>, Self) {
        let (mut distinct, mut bags) = (Vec::new(), self.clone());
        for (row, at) in by_row(&self.rows) {
            if distinct.last() != Some(&row) {
                distinct.push(row);
            }
            bags.rows[at as usize] = distinct.len() as u32 - 1;
        }
        (distinct, bags)
    }

    /// A bag for each of a table's `rows`, of the bags that hold it, with `weights` for these
    /// ones'.
    #[cfg(feature = "flex")]
    pub(crate) fn transposed(&self, weights: &[f32], rows: usize) -> Self {
        let count = self.rows.len();
        let mut other =
            Self { ends: vec![0; rows], rows: vec![0; count], weights: vec![0.0; count] };
        self.rows.iter().for_each(|&row| other.ends[row as usize] += 1);
        // Each end starts at its bag's start, and moves up as the bag fills.
        other.ends.iter_mut().fold(0, |start, end| start + std::mem::replace(end, start));
        for bag in 0..self.len() {
            for at in self.places(bag) {
                let end = &mut other.ends[self.rows[at] as usize];
                (other.rows[*end], other.weights[*end]) = (bag as u32, weights[at]);
                *end += 1;
            }
        }
        other
    }

    #[track_caller]
    pub(crate) fn require_rows_below(&self, count: usize) {
        if let Some(row) = self.rows.iter().find(|&&row| row as usize >= count) {
            panic!("a row must be below the table's {count}, but is {row}");
        }
    }
}

/// Each of `rows` with its place, sorted.
pub(crate) fn by_row(rows: &[u32]) -> impl Iterator<Item = (u32, u32)> {
    let mut keys: Vec<_> =
        rows.iter().zip(0..).map(|(&row, at)| u64::from(row) << 32 | at).collect();
    keys.sort_unstable();
    keys.into_iter().map(|key| ((key >> 32) as u32, key as u32))
}

/// Each bag's weighted sum of the table's rows: `[bags, width]`.
#[track_caller]
pub fn weighted_sums(table: Tensor<2>, bags: Arc<Bags>) -> Tensor<2> {
    bags.require_rows_below(table.dims()[0]);
    #[cfg(feature = "flex")]
    if fast::applies([&table], []) {
        return fast::weighted_sums(table, bags);
    }
    plain::weighted_sums(table, &bags)
}

/// For each entry of each bag, its weight times its row's dot product with the bag's vector in
/// `vectors`: `[entries, 1]`.
#[track_caller]
pub fn dots(table: Tensor<2>, vectors: Tensor<2>, bags: Arc<Bags>) -> Tensor<2> {
    let ([rows, width], given) = (table.dims(), vectors.dims());
    let expected = [bags.len(), width];
    assert!(given == expected, "the vectors must have shape {expected:?}, but have {given:?}");
    bags.require_rows_below(rows);
    let vectors = widened(vectors);
    #[cfg(feature = "flex")]
    if fast::applies([&table, &vectors], []) {
        return fast::dots(table, vectors, bags);
    }
    plain::dots(table, vectors, &bags)
}

/// The table's `rows`, in its working type.
pub fn read_rows(table: Tensor<2>, rows: &[u32]) -> Tensor<2> {
    weighted_sums(table, Arc::new(Bags::singles(rows.to_vec())))
}

/// `table` with `values` in its distinct `rows`, written in place if nobody else holds it.
pub fn write_rows(table: Tensor<2>, rows: &[u32], values: Tensor<2>) -> Tensor<2> {
    assert_eq!(values.dims(), [rows.len(), table.dims()[1]]);
    if rows.is_empty() {
        return table;
    }
    let values = values.cast(table.dtype());
    #[cfg(feature = "flex")]
    if fast::applies([], [&table, &values]) {
        return fast::write_rows(table, rows, values);
    }
    plain::write_rows(table, rows, values)
}

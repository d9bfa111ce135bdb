//! The largest magnitude and its ties, in one pass over memory.

use burn::Tensor;
use pulp::{Simd, WithSimd};

use super::buffer::tensor_of;
use super::node::Origin;
use super::simd::{Lanes, auto_vectorized, vectorized};
use super::threads::{self, TASK_SIZE};

pub fn largest_magnitude(matrix: Tensor<2>) -> [Tensor<2>; 2] {
    let (matrix, origin) = Origin::split(matrix);
    let values = matrix.values();
    let parts = threads::run(values.len().div_ceil(TASK_SIZE), &|task| {
        let part = &values[task * TASK_SIZE..values.len().min((task + 1) * TASK_SIZE)];
        let largest = vectorized(Largest(part));
        let ties = auto_vectorized(
            #[inline(always)]
            || part.iter().fold(0, |ties, value| ties + u32::from(value.abs() == largest)),
        );
        (largest, u64::from(ties))
    });
    let largest = parts.iter().fold(0.0, |largest, part| part.0.max(largest));
    let ties: u64 = parts.iter().filter(|part| part.0 == largest).map(|part| part.1).sum();
    [largest, ties as f32].map(|value| origin.constant(tensor_of(vec![value], [1, 1])))
}

/// Passes over NaN.
struct Largest<'a>(&'a [f32]);

impl WithSimd for Largest<'_> {
    type Output = f32;

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) -> f32 {
        let vectors = self.0.chunks_exact(Lanes::<S>::COUNT);
        let mut largest = Lanes::splat(simd, 0.0);
        largest = largest.raised_to(Lanes::read_partly(simd, vectors.remainder()).abs());
        for vector in vectors {
            // SAFETY: the chunk is one vector long.
            largest = largest.raised_to(unsafe { Lanes::read(simd, vector.as_ptr()) }.abs());
        }
        largest.max()
    }
}

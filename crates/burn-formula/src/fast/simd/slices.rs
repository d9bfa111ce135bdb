//! Arithmetic on whole slices. What is inlined takes the instruction set of its caller.

use super::auto_vectorized;

pub fn add(sums: &mut [f32], values: &[f32]) {
    auto_vectorized(
        #[inline(always)]
        || add_scaled(sums, 1.0, values),
    );
}

pub fn sum(values: &[f32]) -> f32 {
    auto_vectorized(
        #[inline(always)]
        || inlined_sum(values),
    )
}

/// Many running sums, which the compiler keeps in vectors.
#[inline(always)]
pub fn inlined_sum(values: &[f32]) -> f32 {
    let (chunks, rest) = values.as_chunks::<32>();
    let rest = rest.iter().sum::<f32>();
    if chunks.is_empty() {
        return rest;
    }
    let mut sums = [0.0; 32];
    for chunk in chunks {
        for (sum, value) in sums.iter_mut().zip(chunk) {
            *sum += value;
        }
    }
    let eighths: [f32; 8] =
        std::array::from_fn(|at| (sums[at] + sums[at + 8]) + (sums[at + 16] + sums[at + 24]));
    eighths.iter().sum::<f32>() + rest
}

#[inline(always)]
pub fn add_scaled(sum: &mut [f32], factor: f32, values: &[f32]) {
    for (sum, value) in sum.iter_mut().zip(values) {
        *sum += factor * value;
    }
}

#[inline(always)]
pub fn dot(first: &[f32], second: &[f32]) -> f32 {
    let ((chunks, rest), (others, other_rest)) =
        (first.as_chunks::<16>(), second.as_chunks::<16>());
    let mut sums = [0.0; 16];
    for (chunk, other) in chunks.iter().zip(others) {
        for lane in 0..16 {
            sums[lane] += chunk[lane] * other[lane];
        }
    }
    let rest: f32 = rest.iter().zip(other_rest).map(|(a, b)| a * b).sum();
    let quarter = |at: usize| (sums[at] + sums[at + 8]) + (sums[at + 4] + sums[at + 12]);
    (quarter(0) + quarter(2)) + (quarter(1) + quarter(3)) + rest
}

//! Arithmetic on whole slices.

use pulp::{Simd, WithSimd};

use super::{Lanes, auto_vectorized, vectorized};

/// Takes the instruction set of its caller.
#[inline(always)]
pub fn add_scaled(sum: &mut [f32], factor: f32, values: &[f32]) {
    for (sum, value) in sum.iter_mut().zip(values) {
        *sum += factor * value;
    }
}

/// Adds the squares of runs of one length. Takes the instruction set of its caller.
#[inline(always)]
pub fn add_squares<const N: usize>(sums: &mut [f32], runs: [&[f32]; N]) {
    let length = runs[0].len();
    assert!(runs.iter().all(|run| run.len() == length));
    for (at, sum) in sums[..length].iter_mut().enumerate() {
        let mut squares = -0.0;
        for run in runs {
            // SAFETY: checked above.
            squares += unsafe { run.get_unchecked(at) * run.get_unchecked(at) };
        }
        *sum += squares;
    }
}

pub fn add(sums: &mut [f32], values: &[f32]) {
    auto_vectorized(
        #[inline(always)]
        || add_scaled(sums, 1.0, values),
    );
}

/// Adds up the runs of `width` values in `sums`, of which the last may be shorter.
pub fn fold(sums: &mut Vec<f32>, width: usize) {
    while sums.len() > width {
        let half = sums.len().div_ceil(2).next_multiple_of(width);
        let (kept, folded) = sums.split_at_mut(half);
        add(kept, folded);
        sums.truncate(half);
    }
}

#[inline]
pub fn sum(values: &[f32]) -> f32 {
    match values.len() {
        ..16 => values.iter().fold(0.0, |sum, value| sum + value),
        _ => vectorized(SumOfProducts([values])),
    }
}

#[inline]
pub fn dot(first: &[f32], second: &[f32]) -> f32 {
    assert!(first.len() == second.len());
    vectorized(SumOfProducts([first, second]))
}

/// Of slices of one length. The compiler does not vectorize a sum by itself.
struct SumOfProducts<'a, const N: usize>([&'a [f32]; N]);

impl<const N: usize> SumOfProducts<'_, N> {
    /// # Safety
    ///
    /// The slices hold a whole vector from `at` on.
    #[inline(always)]
    unsafe fn product<S: Simd>(&self, simd: S, at: usize) -> Lanes<S> {
        let mut product = Lanes::splat(simd, 1.0);
        for values in self.0 {
            product = product * unsafe { Lanes::read(simd, values.as_ptr().add(at)) };
        }
        product
    }
}

impl<const N: usize> WithSimd for SumOfProducts<'_, N> {
    type Output = f32;

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) -> f32 {
        let (count, lanes) = (self.0[0].len(), Lanes::<S>::COUNT);
        let (mut sums, mut at) = ([Lanes::splat(simd, 0.0); 2], 0);
        while at + lanes <= count {
            // SAFETY: checked by the loop. The two sums take turns, so neither waits for itself.
            sums = [sums[1], sums[0] + unsafe { self.product(simd, at) }];
            at += lanes;
        }
        if at < count {
            let mut rest = Lanes::splat(simd, 1.0);
            for values in self.0 {
                rest = rest * Lanes::read_partly(simd, &values[at..]);
            }
            sums[0] = sums[0] + rest;
        }
        (sums[0] + sums[1]).sum()
    }
}

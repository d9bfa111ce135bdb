//! Random numbers for dropout.
//!
//! Each is a hash of a key and the element's position. So it is the same on any number of threads
//! and on every back end, and the backward pass can draw it again instead of keeping a mask.

use burn::Tensor;

#[cfg(feature = "flex")]
use crate::fast;
use crate::{Formula, plain, reshaped, widened};

/// Where a call of [`perturb`] gets its random numbers.
#[derive(Clone, Copy, Debug)]
pub enum Noise {
    /// From the device's generator, which `Device::seed` sets.
    Device,
    /// From this seed, with new numbers for each step.
    Seeded {
        /// Names the sequence.
        seed: u64,
        /// The position in it.
        step: u64,
    },
}

/// The elements that share a random number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NoiseScope {
    /// None do.
    Element,
    /// Those of a row.
    Row,
}

/// `formula` of each element of `input` and `N − 1` independent uniform numbers in `(0, 1)`.
///
/// `scope` sees the input as a matrix of this `shape`. The formula must be affine in its first
/// input, whose value the backward pass does not keep.
pub fn perturb<F: Formula<N> + Send + 'static, const N: usize, const D: usize>(
    formula: F,
    input: Tensor<D>,
    shape: [usize; 2],
    noise: Noise,
    scope: NoiseScope,
) -> Tensor<D> {
    let input = widened(input);
    #[cfg(feature = "flex")]
    if fast::applies([&input], []) {
        return fast::perturb(formula, input, shape, noise, scope);
    }
    let dims = input.dims();
    reshaped(plain::perturb(formula, reshaped(input, shape), noise, scope), dims)
}

/// Names one stream of random numbers.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Key(u64);

/// A 32-bit word, or many of them side by side.
pub(crate) trait Words: Sized {
    fn xor(self, constant: u32) -> Self;
    /// `self ^ (self >> shift)`.
    fn fold(self, shift: u32) -> Self;
    /// The low 32 bits of the product. The factor is below 2³¹.
    fn multiply(self, factor: u32) -> Self;
}

impl Key {
    /// How many of a word's top bits make a uniform number: as many as an f32 has for a fraction.
    pub const UNIFORM_BITS: u32 = 23;

    pub fn new(seed: u64, step: u64) -> Self {
        Self(0).child(seed).child(step)
    }

    /// An unrelated key for each `index`, by the SplitMix64 generator.
    pub fn child(self, index: u64) -> Self {
        let stride = index.wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let mut state = self.0.wrapping_add(stride);
        state = (state ^ (state >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        state = (state ^ (state >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        Self(state ^ (state >> 31))
    }

    /// The random word at each of `positions`. The key's halves enter in different rounds, so
    /// that one stream is no shifted copy of another.
    #[inline(always)]
    pub fn hash<W: Words>(self, positions: W) -> W {
        let (low, high) = (self.0 as u32, (self.0 >> 32) as u32);
        let first = positions.xor(low).fold(16).multiply(0x21f0_aaad);
        let second = first.fold(15).xor(high).multiply(0x735a_2d97);
        second.fold(15).multiply(0x2c1b_3c6d)
    }
}

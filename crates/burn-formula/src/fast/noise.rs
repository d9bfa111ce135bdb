//! Random numbers in vector lanes, and the pass that applies them.

use std::mem::MaybeUninit;

use burn::Tensor;
use burn::backend::flex::FlexTensor;
use burn::tensor::{DType, Device, Distribution};
use pulp::{Simd, WithSimd};

use super::buffer::Matrix;
use super::kernels::{AffineGradient, Kernel, Outputs};
use super::node::Origin;
use super::rewrite::overwrite;
use super::simd::{Bits, Lanes, MAX_LANES, vectorized};
use super::source::Source;
use super::sweep::{Block, BlockKernel};
use crate::noise::Key;
use crate::{Formula, Noise, NoiseScope};

pub fn perturb<F: Formula<N> + Send + 'static, const N: usize, const D: usize>(
    formula: F,
    input: Tensor<D>,
    shape: [usize; 2],
    noise: Noise,
    scope: NoiseScope,
) -> Tensor<D> {
    let (input, origin) = Origin::unwrapped(input);
    let input = Matrix::new(input, shape);
    let key = match noise {
        Noise::Device => key_from_device(),
        Noise::Seeded { seed, step } => Key::new(seed, step),
    };
    let output = with_noise(input, key, scope, N, &|block| Outputs(formula).run(block));
    origin.join(output, move |upstream| {
        let kernel = &|block: Block| AffineGradient(formula).run(block);
        with_noise(Matrix::new(upstream, shape), key, scope, N, kernel)
    })
}

fn key_from_device() -> Key {
    let draws = Tensor::<1>::random([2], Distribution::Default, (&Device::flex(), DType::F64));
    let draws = draws.try_into_vec_as::<f64>().expect("the CPU can be read");
    Key::new(draws[0].to_bits(), draws[1].to_bits())
}

fn with_noise(
    input: Matrix,
    key: Key,
    scope: NoiseScope,
    input_count: usize,
    kernel: BlockKernel,
) -> FlexTensor {
    // Rows of one element get the same numbers either way.
    let scope = if input.shape[1] == 1 { NoiseScope::Element } else { scope };
    let keys = (1..input_count).map(|index| key.child(index as u64));
    let per_row: Vec<_> = match scope {
        NoiseScope::Element => Vec::new(),
        NoiseScope::Row => (keys.clone().map(|key| uniforms(key, input.shape[0]))).collect(),
    };
    let sources: Vec<_> = match scope {
        NoiseScope::Element => keys.map(Source::Uniform).collect(),
        NoiseScope::Row => per_row.iter().map(|draws| Source::PerRow(draws)).collect(),
    };
    let [output] = overwrite(input.shape, [input], &sources, kernel);
    output
}

fn uniforms(key: Key, count: usize) -> Vec<f32> {
    let padded = count.next_multiple_of(MAX_LANES);
    let mut values = Vec::with_capacity(padded);
    fill_uniform(key, 0, &mut values.spare_capacity_mut()[..padded]);
    // SAFETY: they have just been written.
    unsafe { values.set_len(count) };
    values
}

/// Writes the uniform numbers from position `first` on. `room` is whole vectors.
pub fn fill_uniform(key: Key, first: usize, room: &mut [MaybeUninit<f32>]) {
    struct Fill<'a>(Key, u32, &'a mut [MaybeUninit<f32>]);

    impl WithSimd for Fill<'_> {
        type Output = ();

        #[inline(always)]
        fn with_simd<S: Simd>(self, simd: S) {
            let Self(key, first, room) = self;
            let mut positions = Bits::counting_from(simd, first);
            // The bits become the fraction of a number in [1, 2), and this centres it in (0, 1).
            let offset = Lanes::splat(simd, 1.0 - f32::EPSILON / 2.0);
            for vector in room.chunks_exact_mut(Lanes::<S>::COUNT) {
                let bits = key.hash(positions).shift_right(32 - Key::UNIFORM_BITS);
                let uniform = (bits | bits.constant(1f32.to_bits())).floats() - offset;
                // SAFETY: the chunk is one vector long.
                unsafe { uniform.write(vector.as_mut_ptr().cast()) };
                positions = positions + positions.constant(Lanes::<S>::COUNT as u32);
            }
        }
    }

    assert!(room.len().is_multiple_of(MAX_LANES));
    // Positions are 32 bits, so each further 2³² elements get a key of their own.
    vectorized(Fill(key.child(first as u64 >> 32), first as u32, room));
}

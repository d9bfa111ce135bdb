//! Random numbers as tensor operations.

use burn::Tensor;
use burn::tensor::{DType, Device, Distribution, Int};

use crate::noise::{Key, Words};
use crate::{Formula, Noise, NoiseScope, is_host};

pub fn perturb<F: Formula<N>, const N: usize>(
    formula: F,
    input: Tensor<2>,
    noise: Noise,
    scope: NoiseScope,
) -> Tensor<2> {
    let shape = match scope {
        NoiseScope::Element => input.dims(),
        NoiseScope::Row => [input.dims()[0], 1],
    };
    let (device, dtype) = (input.device(), input.dtype());
    let margin = 0.5 / f64::from(1 << Key::UNIFORM_BITS);
    let inputs = std::array::from_fn(|index| match (index, noise) {
        (0, _) => input.clone(),
        (_, Noise::Device) => {
            let uniform = Distribution::Uniform(margin, 1.0 - margin);
            Tensor::random(shape, uniform, (&device, dtype))
        }
        (_, Noise::Seeded { seed, step }) => {
            let key = Key::new(seed, step).child(index as u64);
            let bits = top_bits(key, shape[0] * shape[1], &device);
            (bits.cast(burn::tensor::FloatDType::from(dtype)) * (2.0 * margin) + margin)
                .reshape(shape)
        }
    });
    let [output] = super::map(formula, inputs);
    output
}

fn top_bits(key: Key, count: usize, device: &Device) -> Tensor<1, Int> {
    // A GPU's 32-bit products wrap; a CPU's may be checked for overflow.
    let dtype = match is_host(device) {
        true => DType::I64,
        false => DType::I32,
    };
    let run = count.isqrt().max(1);
    let [starts, offsets] = [(count.div_ceil(run), run), (run, 1)].map(|(length, step)| {
        let values: Vec<_> = (0..length).map(|at| (at * step) as i64).collect();
        Tensor::<1, Int>::from_data(values.as_slice(), (device, dtype))
    });
    // Under fusion, `arange` is a running sum whose time grows with the square of its length.
    let positions = starts.unsqueeze_dim::<2>(1) + offsets.unsqueeze_dim(0);
    let positions = positions.flatten::<1>(0, 1).narrow(0, 0, count);
    shifted(key.child(0).hash(positions), 32 - Key::UNIFORM_BITS)
}

/// A logical shift of 32-bit words, which may be stored signed.
fn shifted(words: Tensor<1, Int>, shift: u32) -> Tensor<1, Int> {
    words
        .bitwise_right_shift_scalar(i64::from(shift))
        .bitwise_and_scalar(i64::from(u32::MAX >> shift))
}

impl Words for Tensor<1, Int> {
    fn xor(self, constant: u32) -> Self {
        match self.dtype() {
            DType::I64 => self.bitwise_xor_scalar(i64::from(constant)),
            _ => self.bitwise_xor_scalar(constant as i32),
        }
    }

    fn fold(self, shift: u32) -> Self {
        self.clone().bitwise_xor(shifted(self, shift))
    }

    fn multiply(self, factor: u32) -> Self {
        let product = self.mul_scalar(i64::from(factor));
        match product.dtype() {
            DType::I64 => product.bitwise_and_scalar(i64::from(u32::MAX)),
            _ => product,
        }
    }
}

//! The fast path: formulas as threaded, vectorized passes over the CPU back end's memory.

mod bags;
mod buffer;
mod crew;
mod dense;
mod elementwise;
mod half;
mod kernels;
mod largest;
mod levels;
mod node;
mod noise;
#[cfg(target_os = "linux")]
mod pages;
mod product;
mod rescale;
mod rewrite;
mod rows;
mod simd;
mod source;
mod sweep;
mod threads;
mod transpose;

use burn::Tensor;
use burn::tensor::{DType, Device};

use crate::device::fast_path_allowed;
pub(crate) use bags::{attach, dots, weighted_sums, write_rows};
pub(crate) use dense::dense;
pub(crate) use elementwise::{elementwise, map, sums};
pub(crate) use half::widened;
pub(crate) use largest::largest_magnitude;
pub(crate) use levels::by_level;
pub(crate) use node::with_gradient;
pub(crate) use noise::perturb;
pub(crate) use rescale::{map_rescaled, rescaled};
pub(crate) use rows::{of_layer, rowwise};

/// Whether all the tensors are f32 on the CPU back end, and `constants` need no gradient.
pub(crate) fn applies<'a, const D: usize>(
    variables: impl IntoIterator<Item = &'a Tensor<D>>,
    constants: impl IntoIterator<Item = &'a Tensor<D>>,
) -> bool {
    let fits = |tensor: &Tensor<D>| tensor.dtype() == DType::F32 && is_on_flex(tensor);
    fast_path_allowed()
        && variables.into_iter().all(fits)
        && (constants.into_iter()).all(|tensor| fits(tensor) && !tensor.is_tracked())
}

/// Whether `tensor` is in half precision on the CPU back end.
pub(crate) fn widens<const D: usize>(tensor: &Tensor<D>) -> bool {
    matches!(tensor.dtype(), DType::F16 | DType::BF16) && fast_path_allowed() && is_on_flex(tensor)
}

fn is_on_flex<const D: usize>(tensor: &Tensor<D>) -> bool {
    tensor.device().without_autodiff() == Device::flex()
}

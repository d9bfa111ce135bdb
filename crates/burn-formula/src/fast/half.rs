//! Half precision to f32 and, for the gradient, back. Burn's own cast runs on one thread.

use burn::Tensor;
use burn::backend::flex::{FlexTensor, Layout};
use burn::tensor::{DType, Element};
use bytemuck::Pod;
use half::slice::HalfFloatSliceExt;

use super::buffer::{Matrix, Output};
use super::node::Origin;
use super::simd::auto_vectorized;
use super::threads::{self, TASK_SIZE};

pub fn widened<const D: usize>(tensor: Tensor<D>) -> Tensor<D> {
    let (tensor, origin) = Origin::unwrapped(tensor);
    match tensor.dtype() {
        DType::F16 => origin.join(widen::<half::f16>(tensor), narrow::<half::f16>),
        _ => origin.join(widen::<half::bf16>(tensor), narrow::<half::bf16>),
    }
}

/// Calls `fill` on zeroed parts of a new buffer, with the place of each part's first value.
fn filled(count: usize, fill: impl Fn(usize, &mut [f32]) + Sync) -> Output {
    let output = Output::fresh(count);
    threads::each(count.div_ceil(TASK_SIZE), &|task| {
        let first = task * TASK_SIZE;
        // SAFETY: the part is this task's alone, and is written before it is read.
        let part = unsafe {
            let part = output.part(first, TASK_SIZE.min(count - first));
            part.fill(std::mem::MaybeUninit::new(0.0));
            part.assume_init_mut()
        };
        auto_vectorized(
            #[inline(always)]
            || fill(first, part),
        );
    });
    output
}

fn widen<H: Element + Pod>(tensor: FlexTensor) -> FlexTensor
where
    [H]: HalfFloatSliceExt,
{
    let tensor = if tensor.as_slice::<H>().is_some() { tensor } else { tensor.to_contiguous() };
    let halves = tensor.as_slice::<H>().expect("it is contiguous");
    let output = filled(halves.len(), |first, part| {
        halves[first..][..part.len()].convert_to_f32_slice(part)
    });
    // SAFETY: it is filled.
    unsafe { output.finish(tensor.layout().shape().clone()) }
}

fn narrow<H: Element + Pod>(tensor: FlexTensor) -> FlexTensor
where
    [H]: HalfFloatSliceExt,
{
    let shape = tensor.layout().shape().clone();
    let matrix = Matrix::new(tensor, [1, shape.num_elements()]);
    let values = matrix.values();
    // Two halves take the room of one f32.
    let pairs = values.len().div_ceil(2);
    let output = filled(pairs, |first, part| {
        let values = &values[2 * first..values.len().min(2 * (first + part.len()))];
        bytemuck::cast_slice_mut::<f32, H>(part)[..values.len()].convert_from_f32_slice(values);
    });
    // SAFETY: it is filled.
    let bytes = unsafe { output.finish([pairs]) }.data_arc();
    FlexTensor::from_arc(bytes, Layout::contiguous(shape), H::dtype())
}

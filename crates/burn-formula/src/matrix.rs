//! Brings tensors into the shape and float type that the engine works in.

use burn::Tensor;
use burn::tensor::kind::Basic;
use burn::tensor::{DType, Device, Shape, TensorData};

/// `tensor` with its last axis as columns and all the others as rows.
pub fn as_matrix<const D: usize>(tensor: Tensor<D>) -> Tensor<2> {
    let shape = matrix_shape(&tensor.dims());
    reshaped(tensor, shape)
}

pub(crate) fn matrix_shape(dims: &[usize]) -> [usize; 2] {
    let (width, leading) = dims.split_last().expect("a tensor has an axis");
    [leading.iter().product(), *width]
}

/// `tensor.reshape(dims)`, except that it adds no node to the graph when the shape is right
/// already, and that a length of 0 means 0.
pub fn reshaped<const D: usize, const E: usize, K: Basic>(
    tensor: Tensor<D, K>,
    dims: [usize; E],
) -> Tensor<E, K> {
    if tensor.dims()[..] == dims[..] {
        Tensor::from_bridge(tensor.into_bridge())
    } else {
        tensor.reshape(Shape::from(dims))
    }
}

/// `tensor.expand(shape)`, with the same two differences.
pub fn repeated<K: Basic>(tensor: Tensor<2, K>, shape: [usize; 2]) -> Tensor<2, K> {
    match tensor.dims() == shape {
        true => tensor,
        false => tensor.expand(Shape::from(shape)),
    }
}

/// The float type that arithmetic on `dtype` is done in.
pub fn working_dtype(dtype: DType) -> DType {
    match dtype {
        DType::F64 => DType::F64,
        _ => DType::F32,
    }
}

/// `tensor` in its [`working_dtype`].
pub fn widened<const D: usize>(tensor: Tensor<D>) -> Tensor<D> {
    #[cfg(feature = "flex")]
    if crate::fast::widens(&tensor) {
        return crate::fast::widened(tensor);
    }
    let dtype = working_dtype(tensor.dtype());
    tensor.cast(dtype)
}

/// All of `inputs` in the working type of the first.
pub(crate) fn alike<const N: usize, const D: usize>(inputs: [Tensor<D>; N]) -> [Tensor<D>; N] {
    let dtype = working_dtype(inputs[0].dtype());
    if inputs.iter().all(|input| input.dtype() == dtype) {
        return inputs;
    }
    inputs.map(|input| if input.dtype() == dtype { input } else { widened(input).cast(dtype) })
}

/// The shape that `shapes` repeat to.
pub(crate) fn common_shape(shapes: impl IntoIterator<Item = [usize; 2]>) -> [usize; 2] {
    shapes.into_iter().fold([1, 1], |common, shape| {
        [0, 1].map(|axis| match (common[axis], shape[axis]) {
            (1, length) | (length, 1) => length,
            (first, second) if first == second => first,
            _ => panic!("shapes {common:?} and {shape:?} do not fit each other"),
        })
    })
}

/// `0, 1, 2, …` as `[1, width]`. Under fusion, Burn's `arange` takes time in the square of that.
pub fn column_indices(width: usize, device: &Device, dtype: DType) -> Tensor<2> {
    let indices = (0..width).map(|column| column as f32).collect();
    Tensor::from_data(TensorData::new(indices, [1, width]), (device, dtype))
}

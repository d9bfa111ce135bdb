//! The row primitives as CubeCL kernels, each one operation of Burn's fusion.
//!
//! Formulas stay on the plain path around them, where fusion merges their element-wise steps.

mod launches;
mod rows;
mod softmax;

use burn::Tensor;
use burn::backend::fusion::custom::TensorSpec;
use burn::backend::tensor::{FloatTensor, IntTensor};
use burn::backend::{Backend, Cube, DispatchDevice, backend_extension};
use burn::tensor::{DType, Int};
use burn_cubecl::CubeBackend;
use burn_cubecl::tensor::CubeTensor;

pub use launches::kernel_launches;

use crate::device::fast_path_allowed;

type Origin = crate::node::Origin<Cube>;

/// Whether `matrix` is f32 on a CubeCL device, and is not empty.
pub fn applies(matrix: &Tensor<2>) -> bool {
    fast_path_allowed()
        && matrix.dtype() == DType::F32
        && !matrix.dims().contains(&0)
        && matches!(matrix.device().without_autodiff().as_dispatch(), DispatchDevice::Cube(_))
}

/// The logarithm of each row's softmax or, given `[rows, 1]` labels, only its value at the label.
pub fn log_softmax(scores: Tensor<2>, labels: Option<Tensor<2>>) -> Tensor<2> {
    let (scores, origin) = Origin::unwrapped(scores);
    let at_label = labels.is_some();
    let labels = labels.map_or_else(|| scores.clone(), |labels| Origin::unwrapped(labels).0);
    let (result, pivots) = Cube::log_softmax_rows(scores.clone(), labels.clone(), at_label);
    origin.join(result, move |upstream| {
        Cube::log_softmax_rows_backward(scores, labels, pivots, upstream, at_label)
    })
}

/// Burn's own kernel walks through the rows one after another, in case they repeat.
pub fn write_rows(table: Tensor<2>, rows: Tensor<1, Int>, values: Tensor<2>) -> Tensor<2> {
    let (table, origin) = Origin::unwrapped(table);
    let rows =
        rows.without_autodiff().try_into_primitive::<Cube>().expect("it is on the table's device");
    origin.constant(Cube::write_distinct_rows(table, rows, Origin::unwrapped(values).0))
}

#[backend_extension(Cube, Fusion)]
trait RowKernels: Backend {
    /// The result, and what the backward pass needs to know of each row.
    #[fusion(meta = log_softmax_outputs)]
    fn log_softmax_rows(
        scores: FloatTensor<Self>,
        labels: FloatTensor<Self>,
        at_label: bool,
    ) -> (FloatTensor<Self>, FloatTensor<Self>);

    #[fusion(dtype = scores, shape = scores)]
    fn log_softmax_rows_backward(
        scores: FloatTensor<Self>,
        labels: FloatTensor<Self>,
        pivots: FloatTensor<Self>,
        upstream: FloatTensor<Self>,
        at_label: bool,
    ) -> FloatTensor<Self>;

    #[fusion(dtype = table, shape = table)]
    fn write_distinct_rows(
        table: FloatTensor<Self>,
        rows: IntTensor<Self>,
        values: FloatTensor<Self>,
    ) -> FloatTensor<Self>;
}

fn log_softmax_outputs(
    scores: &TensorSpec,
    labels: &TensorSpec,
    _: &bool,
) -> (TensorSpec, TensorSpec) {
    (labels.clone(), TensorSpec::new([scores.shape[0], 2].into(), scores.dtype))
}

impl RowKernels for CubeBackend {
    fn log_softmax_rows(
        scores: CubeTensor,
        labels: CubeTensor,
        at_label: bool,
    ) -> (CubeTensor, CubeTensor) {
        softmax::forward(scores, labels, at_label)
    }

    fn log_softmax_rows_backward(
        scores: CubeTensor,
        labels: CubeTensor,
        pivots: CubeTensor,
        upstream: CubeTensor,
        at_label: bool,
    ) -> CubeTensor {
        softmax::backward(scores, labels, pivots, upstream, at_label)
    }

    fn write_distinct_rows(table: CubeTensor, rows: CubeTensor, values: CubeTensor) -> CubeTensor {
        rows::write(table, rows, values)
    }
}

//! The engine under `burn-losses` and `burn-regularization`.
//!
//! A formula is written once, over the [`Real`] trait, and runs in one of two ways:
//!
//! - The *plain path* evaluates it with tensor operations, on any back end, under Burn's autodiff.
//!   On wgpu, a row's log-sum-exp and the sparse row update are kernels of their own.
//! - The *fast path* evaluates it on dual numbers in vector lanes. One threaded pass over memory
//!   gives value and slope, and enters Burn's graph as one node. It serves f32 and half precision
//!   on Burn's default CPU back end.
//!
//! Most entry points take matrices. An input may have one row or one column where the others
//! have many, and is then repeated. Half precision is widened to f32, and results stay in f32.

mod bags;
mod device;
mod evaluate;
#[cfg(feature = "flex")]
#[allow(unsafe_code)]
mod fast;
mod formula;
#[cfg(feature = "wgpu")]
mod gpu;
mod matrix;
#[cfg(any(feature = "flex", feature = "wgpu"))]
mod node;
mod noise;
mod plain;
mod real;
mod row_formula;
pub mod setting;
pub mod table;

pub use bags::{Bags, dots, read_rows, weighted_sums, write_rows};
pub use device::{backend_name, is_host, is_tracked, named_device, with_plain_path};
pub use evaluate::{
    Axis, Weighting, dense, elementwise, elementwise_by_level, largest_magnitude, map,
    map_rescaled, rescaled, rowwise, rowwise_of_layer, sums, with_gradient,
};
pub use formula::{Formula, Map, Product};
#[cfg(feature = "wgpu")]
pub use gpu::kernel_launches;
pub use matrix::{as_matrix, column_indices, repeated, reshaped, widened, working_dtype};
pub use noise::{Noise, NoiseScope, perturb};
pub use plain::log_softmax;
pub use real::{Operand, Real};
pub use row_formula::{Cell, Layer, Row, RowFormula, RowInputs, View};
pub use setting::SettingError;

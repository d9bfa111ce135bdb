//! Matrix products.

use std::mem::MaybeUninit;

use burn::backend::flex::FlexTensor;
use burn::tensor::Shape;
use gemm::Parallelism;

use super::buffer::{Matrix, Output};
use super::simd::lane_count;
use super::threads;

/// Factors up to these sizes stay in the cache, the left one while strips of the right one go by.
/// Beyond them, `gemm`'s own blocking and threads do better.
const MOST_LEFT: usize = 256 << 10;
const MOST_RIGHT: usize = 4 << 20;

/// Fewer multiplications than this are not worth a task.
const LEAST_TILE_WORK: usize = 64 * 1024;

/// A matrix in a slice, by rows or by columns.
#[derive(Clone, Copy)]
pub struct Factor<'a> {
    values: &'a [f32],
    pub shape: [usize; 2],
    strides: [usize; 2],
}

impl<'a> Factor<'a> {
    pub fn new(values: &'a [f32], [rows, columns]: [usize; 2]) -> Self {
        assert_eq!(values.len(), rows * columns);
        Self { values, shape: [rows, columns], strides: [columns, 1] }
    }

    pub fn of(matrix: &'a Matrix) -> Self {
        Self::new(matrix.values(), matrix.shape)
    }

    pub fn transposed(mut self) -> Self {
        self.shape.reverse();
        self.strides.reverse();
        self
    }

    /// `self · right`, with these axes.
    pub fn times(self, right: Self, dims: Shape) -> FlexTensor {
        let product = Output::fresh(dims.num_elements());
        // SAFETY: the output is nobody else's, and the product fills it.
        unsafe {
            self.multiply(right, product.part(0, product.count()), false);
            product.finish(dims)
        }
    }

    /// Puts `self · right` in `product`, or adds it.
    pub fn multiply_into(self, right: Self, product: &mut [f32], adds: bool) {
        // SAFETY: only numbers are written, and all are there to be added to.
        unsafe { self.multiply(right, &mut *(std::ptr::from_mut(product) as *mut _), adds) }
    }

    /// # Safety
    ///
    /// If it `adds`, `product` must have been written.
    unsafe fn multiply(self, right: Self, product: &mut [MaybeUninit<f32>], adds: bool) {
        let ([rows, depth], columns) = (self.shape, right.shape[1]);
        assert!(depth == right.shape[0] && product.len() == rows * columns);
        let product = &Shared(product.as_mut_ptr().cast());
        // SAFETY: the shapes fit each other and their slices, and tiles do not overlap.
        let tile = |[row, column]: [usize; 2], [height, width]: [usize; 2], parallelism| unsafe {
            gemm::gemm(
                height.min(rows - row),
                width.min(columns - column),
                depth,
                product.0.add(row * columns + column),
                1,
                columns as isize,
                adds,
                self.values.as_ptr().wrapping_add(row * self.strides[0]),
                self.strides[1] as isize,
                self.strides[0] as isize,
                right.values.as_ptr().wrapping_add(column * right.strides[1]),
                right.strides[1] as isize,
                right.strides[0] as isize,
                1.0,
                1.0,
                false,
                false,
                false,
                parallelism,
            );
        };
        let is_cached = rows * depth <= MOST_LEFT && depth * columns <= MOST_RIGHT;
        if !is_cached || rows * depth * columns == 0 {
            return tile([0, 0], [rows, columns], Parallelism::Rayon(0));
        }
        let size = tile_size([rows, columns], depth);
        let strips = columns.div_ceil(size[1]);
        threads::each(rows.div_ceil(size[0]) * strips, &|task| {
            tile([task / strips * size[0], task % strips * size[1]], size, Parallelism::None);
        });
    }
}

/// `gemm` reads the left factor in place for a strip of up to two of its blocks, and packs the
/// strip again for each tile. So tiles are narrow, and are low only if strips are too few to share.
fn tile_size([rows, columns]: [usize; 2], depth: usize) -> [usize; 2] {
    let width = 2 * lane_count().max(8);
    let height = if columns >= 4 * width { 256 } else { 32 };
    let height = height.max(LEAST_TILE_WORK / (depth * width.min(columns)));
    let height = rows.div_ceil(rows.div_ceil(height));
    [height, (LEAST_TILE_WORK / (depth * height)).max(1).next_multiple_of(width)]
}

struct Shared(*mut f32);

// SAFETY: each thread writes its own tiles.
unsafe impl Sync for Shared {}

//! The memory that passes read and write.

use std::mem::MaybeUninit;

use burn::backend::flex::{FlexTensor, Layout};
use burn::tensor::{Bytes, DType, Shape};

use super::transpose::untransposed;

/// A tensor whose f32 lie in one row-major run.
#[derive(Clone, Debug)]
pub struct Matrix {
    tensor: FlexTensor,
    /// The tensor's values, found once.
    start: *const f32,
    pub shape: [usize; 2],
}

// SAFETY: `start` points into memory that `tensor` keeps alive and that nobody changes meanwhile.
unsafe impl Send for Matrix {}
unsafe impl Sync for Matrix {}

impl Matrix {
    #[inline]
    pub fn new(tensor: FlexTensor, shape: [usize; 2]) -> Self {
        let Some(values) = tensor.as_slice::<f32>() else {
            assert_eq!(tensor.dtype(), DType::F32);
            let copy = untransposed(&tensor).unwrap_or_else(|| tensor.to_contiguous());
            return Self::new(copy, shape);
        };
        assert_eq!(values.len(), shape[0] * shape[1]);
        let start = values.as_ptr();
        Self { tensor, start, shape }
    }

    #[inline(always)]
    pub fn values(&self) -> &[f32] {
        // SAFETY: see `new`.
        unsafe { std::slice::from_raw_parts(self.start, self.shape[0] * self.shape[1]) }
    }

    #[inline(always)]
    pub fn row(&self, row: usize) -> &[f32] {
        &self.values()[row * self.shape[1]..][..self.shape[1]]
    }

    /// The tensor's own shape, which may have other axes than the matrix.
    pub fn dims(&self) -> &Shape {
        self.tensor.layout().shape()
    }

    /// The matrix's memory, to be written over, if nobody else can see it.
    #[allow(clippy::result_large_err)]
    #[inline]
    pub fn recycled(mut self) -> Result<Output, Self> {
        if !self.tensor.is_unique() {
            return Err(self);
        }
        let count = self.values().len();
        match self.tensor.try_storage_mut::<f32>() {
            Some(storage) if storage.len() == count => Ok(Output {
                start: storage.as_mut_ptr(),
                count,
                owner: Owner::Recycled(self.tensor),
            }),
            // Asking for the storage may have moved it.
            _ => Err(Self::new(self.tensor, self.shape)),
        }
    }

    pub fn into_tensor(self) -> FlexTensor {
        self.tensor
    }
}

/// Room for f32 that several threads fill, each its own part.
pub struct Output {
    start: *mut f32,
    count: usize,
    owner: Owner,
}

enum Owner {
    Fresh(Vec<f32>),
    #[cfg(target_os = "linux")]
    Large(super::pages::Pages),
    Recycled(FlexTensor),
}

// SAFETY: a shared `Output` gives out only a raw pointer, whose users keep to disjoint parts.
unsafe impl Sync for Output {}

impl Output {
    pub fn fresh(count: usize) -> Self {
        #[cfg(target_os = "linux")]
        if let Some(mut pages) = super::pages::Pages::new(count * size_of::<f32>()) {
            return Self { start: pages.start(), count, owner: Owner::Large(pages) };
        }
        let mut values = Vec::with_capacity(count);
        Self { start: values.as_mut_ptr(), count, owner: Owner::Fresh(values) }
    }

    pub fn zeros(count: usize) -> Zeroed {
        let output = Self::fresh(count);
        // SAFETY: there is room for `count` values.
        unsafe { output.start.write_bytes(0, count) };
        Zeroed(output)
    }

    pub fn copy_of(values: &[f32]) -> Self {
        let output = Self::fresh(values.len());
        // SAFETY: there is room for them.
        unsafe { output.start.copy_from_nonoverlapping(values.as_ptr(), values.len()) };
        output
    }

    /// # Safety
    ///
    /// Nobody else may use this part while the slice lives.
    #[allow(clippy::mut_from_ref)]
    #[inline(always)]
    pub unsafe fn part(&self, first: usize, count: usize) -> &mut [MaybeUninit<f32>] {
        assert!(first + count <= self.count);
        unsafe { std::slice::from_raw_parts_mut(self.start.add(first).cast(), count) }
    }

    pub fn start(&self) -> *mut f32 {
        self.start
    }

    pub fn count(&self) -> usize {
        self.count
    }

    /// # Safety
    ///
    /// Every value must have been written.
    pub unsafe fn finish(self, shape: impl Into<Shape>) -> FlexTensor {
        let shape = shape.into();
        match self.owner {
            Owner::Fresh(mut values) => {
                unsafe { values.set_len(self.count) };
                tensor_of(values, shape)
            }
            #[cfg(target_os = "linux")]
            Owner::Large(pages) => FlexTensor::new(
                unsafe { pages.into_bytes() },
                Layout::contiguous(shape),
                DType::F32,
            ),
            Owner::Recycled(tensor) if *tensor.layout().shape() == shape => tensor,
            Owner::Recycled(tensor) => tensor.with_layout(Layout::contiguous(shape)),
        }
    }
}

/// An [`Output`] that started as zeros, and so is always whole.
pub struct Zeroed(pub Output);

impl Zeroed {
    pub fn values_mut(&mut self) -> &mut [f32] {
        // SAFETY: the values are written, and borrowed exclusively.
        unsafe { std::slice::from_raw_parts_mut(self.0.start, self.0.count) }
    }

    pub fn into_matrix(self, shape: [usize; 2]) -> Matrix {
        // SAFETY: the values are written.
        Matrix::new(unsafe { self.0.finish(shape) }, shape)
    }
}

pub fn tensor_of(values: Vec<f32>, shape: impl Into<Shape>) -> FlexTensor {
    let layout = Layout::contiguous(shape.into());
    FlexTensor::new(Bytes::from_elems(values), layout, DType::F32)
}

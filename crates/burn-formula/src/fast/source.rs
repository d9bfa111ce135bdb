//! The inputs of an element-wise pass, served in blocks.

use std::mem::MaybeUninit;
use std::ops::Range;

use super::buffer::{Matrix, Output};
use super::noise::fill_uniform;
use super::simd::MAX_LANES;
use crate::noise::Key;

/// The elements in a block: enough to hide the cost of a call, few enough for the L1 cache.
pub const BLOCK_SIZE: usize = 1024;

#[repr(align(64))]
pub struct Scratch(pub [MaybeUninit<f32>; BLOCK_SIZE]);

impl Scratch {
    pub const EMPTY: Self = Self([MaybeUninit::uninit(); BLOCK_SIZE]);

    pub fn start(&mut self) -> *mut f32 {
        self.0.as_mut_ptr().cast()
    }
}

#[derive(Clone, Copy)]
pub enum Source<'a> {
    /// A value for each element.
    Full(&'a [f32]),
    /// The former contents of an output.
    Overwritten(&'a Output),
    PerRow(&'a [f32]),
    PerColumn(&'a [f32]),
    Single(f32),
    Uniform(Key),
}

impl<'a> Source<'a> {
    /// `matrix`, repeated to `shape`.
    pub fn of(matrix: &'a Matrix, shape: [usize; 2]) -> Self {
        let values = matrix.values();
        match matrix.shape {
            own if own == shape => Self::Full(values),
            [1, 1] => Self::Single(values[0]),
            [_, 1] => Self::PerRow(values),
            _ => Self::PerColumn(values),
        }
    }

    /// The values of `elements`, padded to whole vectors: in place if they can be, or else in
    /// `scratch`.
    pub fn block(&self, elements: Range<usize>, width: usize, scratch: &mut Scratch) -> *const f32 {
        let count = elements.len();
        let padded = count.next_multiple_of(MAX_LANES);
        let room = &mut scratch.0[..padded];
        let stored = match *self {
            Self::Full(values) => Some(values[elements].as_ptr()),
            Self::Overwritten(output) => {
                assert!(elements.end <= output.count());
                Some(output.start().wrapping_add(elements.start).cast_const())
            }
            Self::PerRow(values) => {
                for (row, _, part) in row_parts(elements, width) {
                    room[part].fill(MaybeUninit::new(values[row]));
                }
                None
            }
            Self::PerColumn(values) => {
                for (_, column, part) in row_parts(elements, width) {
                    let values = &values[column..column + part.len()];
                    room[part].write_copy_of_slice(values);
                }
                None
            }
            Self::Single(value) => {
                room.fill(MaybeUninit::new(value));
                None
            }
            Self::Uniform(key) => {
                fill_uniform(key, elements.start, room);
                None
            }
        };
        match stored {
            Some(start) if count == padded => return start,
            // SAFETY: `start` was checked above to hold `count` values.
            Some(start) => unsafe { start.copy_to_nonoverlapping(room.as_mut_ptr().cast(), count) },
            None => {}
        }
        room[count..].fill(MaybeUninit::new(0.0));
        scratch.start()
    }
}

/// Cuts `elements` at the ends of rows. Each part is its row, its first column, and its range
/// counted from the first element.
pub fn row_parts(
    elements: Range<usize>,
    width: usize,
) -> impl Iterator<Item = (usize, usize, Range<usize>)> {
    let (mut row, mut column, mut start) = (elements.start / width, elements.start % width, 0);
    std::iter::from_fn(move || {
        let end = elements.len().min(start + width - column);
        let part = (start < end).then_some((row, column, start..end));
        (row, column, start) = (row + 1, 0, end);
        part
    })
}

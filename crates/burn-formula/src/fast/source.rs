//! The inputs of an element-wise pass, served in blocks.

use std::mem::MaybeUninit;
use std::ops::Range;

use super::buffer::{Matrix, Output};
use super::noise::fill_uniform;
use super::simd::{MAX_LANES, auto_vectorized};
use crate::noise::Key;

/// The elements in a block: enough to hide the cost of a call, few enough for the L1 cache.
pub const BLOCK_SIZE: usize = 1024;

/// A block, and room for a vector that starts at its last element.
#[repr(align(64))]
pub struct Scratch([MaybeUninit<f32>; BLOCK_SIZE + MAX_LANES]);

impl Scratch {
    #[inline(always)]
    pub fn several<const N: usize>(room: &mut MaybeUninit<[Self; N]>) -> &mut [Self; N] {
        // SAFETY: it holds nothing but `MaybeUninit`. Built as a value, it would be copied.
        unsafe { room.assume_init_mut() }
    }

    pub fn start(&mut self) -> *mut f32 {
        self.0.as_mut_ptr().cast()
    }
}

#[derive(Clone)]
pub enum Source<'a> {
    /// A value for each element.
    Full(&'a [f32]),
    /// The former contents of an output.
    Overwritten(&'a Output),
    PerRow(&'a [f32]),
    /// The columns' values, repeated so that a block can start at any of them.
    PerColumn(Vec<f32>),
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
            _ => {
                let longest_block = BLOCK_SIZE.min(shape[0] * shape[1]) + MAX_LANES;
                Self::PerColumn(values.repeat(1 + longest_block.div_ceil(shape[1].max(1))))
            }
        }
    }

    /// The values of `elements`, padded to whole vectors: in place if they can be, or else in
    /// `scratch`.
    pub fn block(&self, elements: Range<usize>, width: usize, scratch: &mut Scratch) -> *const f32 {
        let count = elements.len();
        let padded = count.next_multiple_of(MAX_LANES);
        let room = &mut scratch.0[..];
        let stored = match *self {
            Self::Full(values) => Some(values[elements].as_ptr()),
            Self::Overwritten(output) => {
                assert!(elements.end <= output.count());
                Some(output.start().wrapping_add(elements.start).cast_const())
            }
            Self::PerRow(values) if width == 1 => Some(values[elements].as_ptr()),
            Self::PerRow(values) => {
                auto_vectorized(
                    #[inline(always)]
                    || {
                        // Whole runs are quicker to write, and the next row covers what is too
                        // much.
                        for (row, part) in row_parts(elements, width) {
                            let runs = &mut room[part.start..][..part.len().next_multiple_of(16)];
                            runs.as_chunks_mut().0.fill([MaybeUninit::new(values[row]); 16]);
                        }
                    },
                );
                None
            }
            Self::PerColumn(ref values) => {
                return values[elements.start % width..][..padded].as_ptr();
            }
            Self::Single(value) => {
                room[..count].fill(MaybeUninit::new(value));
                None
            }
            Self::Uniform(key) => {
                fill_uniform(key, elements.start, &mut room[..padded]);
                None
            }
        };
        match stored {
            Some(start) if count == padded => return start,
            // SAFETY: `start` was checked above to hold `count` values.
            Some(start) => unsafe { start.copy_to_nonoverlapping(room.as_mut_ptr().cast(), count) },
            None => {}
        }
        room[count..padded].fill(MaybeUninit::new(0.0));
        scratch.start()
    }
}

/// Cuts `elements` at the ends of rows. Each part is its row, and its range counted from the first
/// element.
#[inline(always)]
pub fn row_parts(
    elements: Range<usize>,
    width: usize,
) -> impl Iterator<Item = (usize, Range<usize>)> {
    let (mut row, mut start, mut end) = (elements.start / width, 0, width - elements.start % width);
    std::iter::from_fn(move || {
        let part = (start < elements.len()).then_some((row, start..end.min(elements.len())));
        (row, start, end) = (row + 1, end, end + width);
        part
    })
}

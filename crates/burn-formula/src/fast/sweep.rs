//! Drives an element-wise pass: cuts it into tasks and blocks, and stores or sums the outputs.
//!
//! Nothing here is generic, so each formula compiles only its innermost loop.

use std::mem::MaybeUninit;
use std::ops::Range;

use smallvec::SmallVec;

use super::buffer::Output;
use super::simd::MAX_LANES;
use super::simd::slices::{add, fold, sum};
use super::source::{BLOCK_SIZE, Scratch, Source, row_parts};
use super::threads::{self, TASK_SIZE};
use crate::Axis;

const MAX_OPERANDS: usize = 6;

pub type Operands<T> = SmallVec<[T; MAX_OPERANDS]>;

/// The sums of each sink; a store has none.
pub type Sums = [Vec<f32>; MAX_OPERANDS];

/// Column sums take a row of memory for each task, so a task has at least this many rows.
const ROWS_PER_COLUMN_SUM: usize = 32;

/// Where a kernel reads and writes `count` values, a multiple of [`MAX_LANES`].
///
/// An output may be the memory of an input, so a kernel reads a position before it writes it.
#[derive(Clone, Copy)]
pub struct Block<'a> {
    pub inputs: &'a [*const f32],
    pub outputs: &'a [*mut f32],
    pub count: usize,
}

/// Writes every output of a block.
pub type BlockKernel<'a> = &'a (dyn Fn(Block) + Sync);

#[derive(Clone, Copy)]
pub enum Sink<'a> {
    Store(&'a Output),
    Sum(Axis),
}

pub struct Sweep<'a> {
    pub shape: [usize; 2],
    pub sources: &'a [Source<'a>],
    pub sinks: &'a [Sink<'a>],
    pub kernel: BlockKernel<'a>,
}

impl Sweep<'_> {
    /// Fills the stores, and gives the sums.
    pub fn run(&self) -> Sums {
        assert!(self.sources.len().max(self.sinks.len()) <= MAX_OPERANDS);
        let [rows, width] = self.shape;
        let count = rows * width;
        let mut task_size = TASK_SIZE;
        for sink in self.sinks {
            match sink {
                Sink::Store(output) => assert_eq!(output.count(), count),
                Sink::Sum(Axis::EachColumn) => {
                    task_size = (ROWS_PER_COLUMN_SUM * width).max(TASK_SIZE);
                }
                Sink::Sum(_) => {}
            }
        }
        if count <= task_size {
            return self.task(0..count);
        }
        let elements = |task: usize| task * task_size..count.min((task + 1) * task_size);
        let tasks = count.div_ceil(task_size);
        if self.sinks.iter().all(|sink| matches!(sink, Sink::Store(_))) {
            threads::each(tasks, &|task| drop(self.task(elements(task))));
            return Sums::default();
        }
        let partial = threads::run(tasks, &|task| self.task(elements(task)));

        std::array::from_fn(|index| {
            let Some(sink @ Sink::Sum(_)) = self.sinks.get(index) else { return Vec::new() };
            let mut sums = vec![0f64; self.sum_places(sink, &(0..count)).len()];
            for (task, partial) in partial.iter().enumerate() {
                let places = self.sum_places(sink, &elements(task));
                for (sum, part) in sums[places].iter_mut().zip(&partial[index]) {
                    *sum += f64::from(*part);
                }
            }
            sums.into_iter().map(|sum| sum as f32).collect()
        })
    }

    /// The sums that `elements` add to.
    fn sum_places(&self, sink: &Sink, elements: &Range<usize>) -> Range<usize> {
        let [rows, width] = self.shape;
        match sink {
            Sink::Store(_) => 0..0,
            Sink::Sum(Axis::Whole) => 0..1,
            Sink::Sum(Axis::EachColumn) => 0..width,
            Sink::Sum(Axis::EachRow) if width == 0 => 0..rows,
            Sink::Sum(Axis::EachRow) => elements.start / width..elements.end.div_ceil(width),
        }
    }

    /// The pass over `elements`, which nobody else may be working on.
    pub fn task(&self, elements: Range<usize>) -> Sums {
        let width = self.shape[1];
        // A block adds to column sums in one run, past the last column. They are folded afterwards.
        let overhang = |sink: &Sink| match sink {
            Sink::Sum(Axis::EachColumn) if width > 1 => BLOCK_SIZE.min(elements.len()),
            _ => 0,
        };
        let mut sums = Sums::default();
        for (sink, sums) in self.sinks.iter().zip(&mut sums) {
            sums.resize(self.sum_places(sink, &elements).len() + overhang(sink), 0.0);
        }
        let mut room = MaybeUninit::<[Scratch; 2 * MAX_OPERANDS]>::uninit();
        let (input_room, output_room) = Scratch::several(&mut room).split_at_mut(MAX_OPERANDS);
        let mut inputs = [std::ptr::null(); MAX_OPERANDS];
        let mut outputs = [std::ptr::null_mut(); MAX_OPERANDS];

        for start in elements.clone().step_by(BLOCK_SIZE) {
            let block = start..elements.end.min(start + BLOCK_SIZE);
            let padded = block.len().next_multiple_of(MAX_LANES);
            for (index, source) in self.sources.iter().enumerate() {
                // A task's first block is its longest, and a single value never changes.
                if start == elements.start || !matches!(source, Source::Single(_)) {
                    inputs[index] = source.block(block.clone(), width, &mut input_room[index]);
                }
            }
            for (index, sink) in self.sinks.iter().enumerate() {
                outputs[index] = match sink {
                    Sink::Store(to) if padded == block.len() => to.start().wrapping_add(start),
                    _ => output_room[index].start(),
                };
            }
            (self.kernel)(Block {
                inputs: &inputs[..self.sources.len()],
                outputs: &outputs[..self.sinks.len()],
                count: padded,
            });
            for ((sink, sums), output) in self.sinks.iter().zip(&mut sums).zip(outputs) {
                // SAFETY: the kernel has written the block.
                let values = unsafe { std::slice::from_raw_parts(output, block.len()) };
                match sink {
                    Sink::Store(_) if padded == block.len() => {}
                    // SAFETY: the output holds all the elements, and these are this task's.
                    Sink::Store(to) => unsafe {
                        output.copy_to_nonoverlapping(to.start().add(start), block.len());
                    },
                    Sink::Sum(Axis::Whole) => sums[0] += sum(values),
                    Sink::Sum(Axis::EachColumn) if width == 1 => sums[0] += sum(values),
                    Sink::Sum(Axis::EachColumn) => add(&mut sums[start % width..], values),
                    Sink::Sum(Axis::EachRow) => {
                        let first_row = elements.start / width;
                        for (row, part) in row_parts(block.clone(), width) {
                            sums[row - first_row] += sum(&values[part]);
                        }
                    }
                }
            }
        }
        for (sink, sums) in self.sinks.iter().zip(&mut sums) {
            if overhang(sink) > 0 {
                fold(sums, width);
            }
        }
        sums
    }
}

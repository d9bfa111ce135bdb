//! Multiplies each row or column by a function of its norm.

use std::mem::MaybeUninit;
use std::ops::Range;

use burn::Tensor;

use super::kernels::{Kernel, Outputs};
use super::node::Origin;
use super::rewrite::Rewrite;
use super::simd::slices::{add, add_squares, dot, fold};
use super::simd::{MAX_LANES, auto_vectorized};
use super::source::{BLOCK_SIZE, Source};
use super::sweep::{Block, BlockKernel, Sweep};
use super::threads::{self, TASK_SIZE};
use crate::matrix::common_shape;
use crate::{Axis, Formula, Map};

/// A higher strip of columns is slower to read than two passes over whole rows.
const MOST_ROWS_IN_STRIP: usize = 48;

/// Rows shorter than this are taken several at a time, as one run.
const LEAST_RUN: usize = 128;

/// Each band of rows has sums of its own, so it takes this many runs to pay for them.
const LEAST_RUNS_IN_BAND: usize = 16;

pub fn rescaled(weights: Tensor<2>, units: Axis, factor: impl Formula<1>) -> Tensor<2> {
    let ([weights], origin) = Origin::of_first([weights]);
    let shape = weights.shape;
    let rewrite = Rewrite::<1, 1>::new(shape, [weights]);
    let to = rewrite.outputs[0].start();
    let from = match rewrite.sources() {
        [Source::Full(values)] => values.as_ptr(),
        _ => to,
    };
    let factor = &|block: Block| Outputs(factor).run(block);
    Rescale { shape, from, to, prepare: &|_| {}, factor }.run(units);
    // SAFETY: every unit has been written.
    let [weights] = unsafe { rewrite.finish() };
    origin.constant(weights)
}

pub fn map_rescaled<F: Map<N, M>, const N: usize, const M: usize>(
    formula: F,
    inputs: [Tensor<2>; N],
    units: Axis,
    factor: impl Formula<1>,
) -> [Tensor<2>; M] {
    let (inputs, origin) = Origin::of_first(inputs);
    let shape = common_shape(inputs.iter().map(|input| input.shape));
    let rewrite = Rewrite::new(shape, inputs);
    {
        let kernel = &|block: Block| Outputs(formula).run(block);
        let sweep = Sweep { shape, sources: &rewrite.sources(), sinks: &rewrite.sinks(), kernel };
        let (to, prepare) = (rewrite.outputs[0].start(), &|elements| drop(sweep.task(elements)));
        let factor = &|block: Block| Outputs(factor).run(block);
        Rescale { shape, from: to, to, prepare, factor }.run(units);
    }
    // SAFETY: every element has been prepared.
    unsafe { rewrite.finish() }.map(|output| origin.constant(output))
}

struct Rescale<'a> {
    shape: [usize; 2],
    from: *const f32,
    /// May be `from`.
    to: *mut f32,
    /// Called once for all the elements, before they are read.
    prepare: &'a (dyn Fn(Range<usize>) + Sync),
    factor: BlockKernel<'a>,
}

// SAFETY: tasks read and write disjoint elements of a matrix of this shape.
unsafe impl Sync for Rescale<'_> {}

impl Rescale<'_> {
    fn run(&self, units: Axis) {
        let [rows, width] = self.shape;
        match units {
            _ if rows * width == 0 => {}
            Axis::EachRow => self.by_rows(),
            _ if rows <= MOST_ROWS_IN_STRIP && width >= 4 * BLOCK_SIZE => self.by_strips(),
            _ => self.by_bands(),
        }
    }

    fn by_rows(&self) {
        let [rows, width] = self.shape;
        let task_rows = TASK_SIZE.div_ceil(width);
        threads::each(rows.div_ceil(task_rows), &|task| {
            let rows = task * task_rows..rows.min((task + 1) * task_rows);
            (self.prepare)(rows.start * width..rows.end * width);
            let rows = rows.map(|row| row * width..(row + 1) * width);
            let squares = rows.clone().map(|row| {
                let parts = self.values(row).chunks(TASK_SIZE);
                parts.map(|part| f64::from(dot(part, part))).sum::<f64>() as f32
            });
            let factors = self.factors(squares.collect());
            auto_vectorized(
                #[inline(always)]
                || {
                    for (row, factor) in rows.zip(factors) {
                        self.scale(row.clone(), row.map(|_| factor));
                    }
                },
            );
        });
    }

    /// Columns, in strips that need nothing from each other.
    fn by_strips(&self) {
        let [rows, width] = self.shape;
        threads::each(width.div_ceil(BLOCK_SIZE), &|strip| {
            let (first, length) = (strip * BLOCK_SIZE, BLOCK_SIZE.min(width - strip * BLOCK_SIZE));
            let runs = (0..rows).map(|row| row * width + first..row * width + first + length);
            let mut squares = vec![0.0; length];
            runs.clone().for_each(self.prepare);
            self.add_squares(runs.clone(), &mut squares);
            self.scale_runs(runs, &self.factors(squares));
        });
    }

    /// Columns, in two passes over bands of rows.
    fn by_bands(&self) {
        let [rows, width] = self.shape;
        let count = rows * width;
        // 16 rows of any width are whole cache lines.
        let run_rows = if width < LEAST_RUN { (LEAST_RUN / width).next_multiple_of(16) } else { 1 };
        let run = width * if count < TASK_SIZE { run_rows.min(8) } else { run_rows };
        // One thread adds up the bands' sums, so their number grows only as a square root.
        let band = TASK_SIZE.max(count.isqrt() * (TASK_SIZE / 2).isqrt());
        let band = run * LEAST_RUNS_IN_BAND.max(band / run);
        let elements = |task: usize| task * band..count.min((task + 1) * band);
        let runs = |task| {
            let Range { start, end } = elements(task);
            (start..end).step_by(run).map(move |first| first..end.min(first + run))
        };

        let partial = threads::run(count.div_ceil(band), &|task| {
            let mut squares = vec![0.0; run];
            (self.prepare)(elements(task));
            self.add_squares(runs(task), &mut squares);
            squares
        });
        let mut squares = summed_in_pairs(partial);
        fold(&mut squares, width);
        let mut factors = self.factors(squares);
        while factors.len() < run {
            factors.extend_from_within(..factors.len().min(run - factors.len()));
        }
        threads::each(count.div_ceil(band), &|task| self.scale_runs(runs(task), &factors));
    }

    #[inline(always)]
    fn values(&self, elements: Range<usize>) -> &[f32] {
        // SAFETY: they are prepared, and are this task's alone.
        unsafe { std::slice::from_raw_parts(self.from.add(elements.start), elements.len()) }
    }

    fn add_squares(&self, runs: impl Iterator<Item = Range<usize>>, squares: &mut [f32]) {
        auto_vectorized(
            #[inline(always)]
            || {
                let mut runs = runs.map(|run| self.values(run));
                while let Some(first) = runs.next() {
                    // Four runs at once store the sums a quarter as often.
                    let others = [(); 3].map(|()| runs.next().unwrap_or_default());
                    if others[2].len() == first.len() {
                        add_squares(squares, [first, others[0], others[1], others[2]]);
                        continue;
                    }
                    for run in [first, others[0], others[1], others[2]] {
                        add_squares(squares, [run]);
                    }
                }
            },
        );
    }

    fn factors(&self, mut squares: Vec<f32>) -> Vec<f32> {
        let count = squares.len();
        squares.resize(count.next_multiple_of(MAX_LANES), 0.0);
        let start = squares.as_mut_ptr();
        (self.factor)(Block { inputs: &[start], outputs: &[start], count: squares.len() });
        squares.truncate(count);
        squares
    }

    fn scale_runs(&self, runs: impl Iterator<Item = Range<usize>>, factors: &[f32]) {
        auto_vectorized(
            #[inline(always)]
            || {
                for run in runs {
                    self.scale(run.clone(), factors[..run.len()].iter().copied());
                }
            },
        );
    }

    /// Takes the instruction set of its caller.
    #[inline(always)]
    fn scale(&self, elements: Range<usize>, factors: impl Iterator<Item = f32>) {
        // SAFETY: the elements are this task's alone, and are written if they are also read.
        let to = unsafe { self.to.add(elements.start) };
        if std::ptr::eq(self.from, self.to) {
            let values = unsafe { std::slice::from_raw_parts_mut(to, elements.len()) };
            for (value, factor) in values.iter_mut().zip(factors) {
                *value *= factor;
            }
            return;
        }
        let room: &mut [MaybeUninit<f32>] =
            unsafe { std::slice::from_raw_parts_mut(to.cast(), elements.len()) };
        for ((room, value), factor) in room.iter_mut().zip(self.values(elements)).zip(factors) {
            room.write(value * factor);
        }
    }
}

/// Unlike a running sum, this keeps its digits over many parts.
fn summed_in_pairs(mut parts: Vec<Vec<f32>>) -> Vec<f32> {
    while parts.len() > 1 {
        let half = parts.len().div_ceil(2);
        let (kept, added) = parts.split_at_mut(half);
        kept.iter_mut().zip(added).for_each(|(kept, added)| add(kept, added));
        parts.truncate(half);
    }
    parts.pop().expect("there is a part")
}

//! Element-wise formulas that also take numbers from short tables, by each element's level.

use burn::Tensor;

use super::buffer::{Matrix, Output, tensor_of};
use super::elementwise::values_and_slopes;
use super::kernels::{Kernel, Scaled};
use super::node::{Origin, constant, scaled};
use super::simd::auto_vectorized;
use super::sweep::{Block, Operands};
use super::threads::{self, TASK_SIZE};
use crate::{Formula, Weighting};

/// Gradients go to this many sets of sums in turn, so that an addition seldom waits for the last.
const SETS: usize = 4;

/// The index below `length` that is nearest to `place`, found without a branch; 0 for NaN.
#[inline(always)]
pub fn nearest_index(place: f32, length: usize) -> i32 {
    // Rounded to f32, a larger index might lie past the end.
    let last = (length.min(1 << f32::MANTISSA_DIGITS) - 1) as i32 as f32;
    let place = if place > 0.0 { place } else { 0.0 };
    // SAFETY: it is from 0 to 2²⁴.
    unsafe { (if place < last { place } else { last }).to_int_unchecked() }
}

pub fn by_level<F: Formula<N>, const N: usize, const T: usize>(
    formula: F,
    [scores, levels]: [Tensor<2>; 2],
    count: usize,
    tables: [(Tensor<1>, i32); T],
    weighting: Weighting,
) -> Tensor<1> {
    let (scores, of_scores) = Origin::split(scores);
    let levels = Levels { values: constant(levels), count };
    let mut origins = vec![of_scores];
    let tables = tables.map(|(table, offset)| {
        let (values, origin) = Origin::split(table);
        origins.push(origin);
        Table { values, offset }
    });
    let inputs = [scores, levels.values.clone()].into_iter().chain(levels.entries(&tables));

    let formula = Scaled(formula, weighting.scale as f32);
    let kernel = &|block: Block| match block.outputs {
        [_] => Kernel::<N, 1>::run(formula, block),
        _ => Kernel::<N, N>::run(formula, block),
    };
    let variables = if origins.iter().any(Origin::is_tracked) { T + 1 } else { 0 };
    let (result, slopes) = values_and_slopes(inputs.collect(), weighting, variables, kernel);

    let mut origins = origins.into_iter();
    let origins: [_; N] = std::array::from_fn(|_| origins.next().unwrap_or_default());
    Origin::join_all(origins, result, move |upstream, _| {
        let mut gradients = slopes.into_iter().map(|slopes| scaled(slopes, upstream.clone()));
        let by_scores = gradients.next();
        let by_entries: Operands<_> =
            gradients.map(|gradient| Matrix::new(gradient, levels.values.shape)).collect();
        let by_level = levels.sums::<T>(std::array::from_fn(|at| by_entries[at].values()));
        let by_tables = tables.iter().enumerate().map(|(at, table)| {
            let mut gradient = vec![0.0; table.values.shape[1]];
            for (level, sums) in by_level.iter().enumerate() {
                gradient[table.place(level)] += sums[at];
            }
            tensor_of(gradient, [table.values.shape[1]])
        });
        let mut gradients = by_scores.into_iter().chain(by_tables);
        std::array::from_fn(|_| gradients.next())
    })
}

struct Table {
    values: Matrix,
    offset: i32,
}

impl Table {
    fn place(&self, level: usize) -> usize {
        level.saturating_add_signed(self.offset as isize).min(self.values.shape[1] - 1)
    }
}

struct Levels {
    values: Matrix,
    count: usize,
}

impl Levels {
    /// Calls `work` with each task's first element and its levels, which are below the count.
    fn in_tasks<R: Send>(&self, work: impl Fn(usize, &[u32]) -> R + Sync) -> Vec<R> {
        let (all, size) = (self.values.values(), TASK_SIZE.max(SETS * self.count));
        threads::run(all.len().div_ceil(size), &|task| {
            let (part, count) = (&all[task * size..all.len().min((task + 1) * size)], self.count);
            let mut levels = vec![0; part.len()];
            auto_vectorized(
                #[inline(always)]
                || {
                    for (level, &value) in levels.iter_mut().zip(part) {
                        *level = nearest_index(value, count) as u32;
                    }
                },
            );
            work(task * size, &levels)
        })
    }

    /// Each table's entry for each element.
    fn entries<const T: usize>(&self, tables: &[Table; T]) -> [Matrix; T] {
        let of_level = |level| tables.each_ref().map(|t| t.values.values()[t.place(level)]);
        let by_level: Vec<_> = (0..self.count).map(of_level).collect();
        let found = [(); T].map(|()| Output::fresh(self.values.values().len()));
        self.in_tasks(|first, levels| {
            let (by_level, starts) = (&by_level[..], found.each_ref().map(Output::start));
            for (at, &level) in levels.iter().enumerate() {
                for (start, entry) in starts.into_iter().zip(by_level[level as usize]) {
                    // SAFETY: the element is this task's alone.
                    unsafe { start.add(first + at).write(entry) };
                }
            }
        });
        let shape = self.values.shape;
        // SAFETY: every element has been written.
        found.map(|found| Matrix::new(unsafe { found.finish(shape) }, shape))
    }

    /// For each level, the sum of each of `values` over its elements.
    fn sums<const T: usize>(&self, values: [&[f32]; T]) -> Vec<[f32; T]> {
        let partial = self.in_tasks(|first, levels| {
            let mut sums = vec![[[0.0; T]; SETS]; self.count];
            let values = values.map(|values| &values[first..][..levels.len()]);
            for (at, &level) in levels.iter().enumerate() {
                for (sum, values) in sums[level as usize][at % SETS].iter_mut().zip(values) {
                    *sum += values[at];
                }
            }
            sums
        });
        let total = |level: usize, at: usize| {
            let sets = partial.iter().flat_map(|sums| &sums[level]);
            sets.map(|sums| f64::from(sums[at])).sum::<f64>() as f32
        };
        (0..self.count).map(|level| std::array::from_fn(|at| total(level, at))).collect()
    }
}

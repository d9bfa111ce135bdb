//! Row formulas as one pass: cuts the rows into tasks, and lays them out for the kernel.

mod group;
mod kernel;
mod linear;
mod narrow;

use std::mem::MaybeUninit;
use std::ops::Range;

use burn::Tensor;

use super::buffer::{Matrix, Output, tensor_of};
use super::levels::nearest_index;
use super::node::{Origin, constant};
use super::simd::slices::sum;
use super::simd::{MAX_LANES, vectorized};
use super::threads::{self, TASK_SIZE};
use crate::{Layer, RowFormula, RowInputs, View, Weighting};
use group::{Cells, Group, Heads, Results};
use kernel::RowKernel;

/// Rows up to this wide get a lane each. Wider ones fill vectors by themselves.
const NARROW_WIDTH: usize = 40;

type Kernel<'a> = dyn Fn(&mut Group) + Send + Sync + 'a;

pub fn rowwise<F: RowFormula<K>, const K: usize>(
    formula: F,
    inputs: RowInputs,
    weighting: Weighting,
) -> Tensor<1> {
    let kernel = &|group: &mut Group| vectorized(RowKernel::<F, K> { formula: &formula, group });
    let needs_spare = RowKernel::<F, K>::KEEPS_SLOPES && K > 1;
    differentiate(inputs, weighting, F::VIEW, F::TARGET_PER_CELL, needs_spare, kernel)
}

pub fn of_layer<F: RowFormula<K> + 'static, const K: usize>(
    formula: F,
    inputs: RowInputs,
    layer: Layer,
    weighting: Weighting,
) -> Tensor<1> {
    let kernel =
        move |group: &mut Group| vectorized(RowKernel::<F, K> { formula: &formula, group });
    linear::differentiate(inputs, layer, weighting, Box::new(kernel))
}

fn total(values: &[f32]) -> f32 {
    values.iter().fold(0.0, |total, &value| total + f64::from(value)) as f32
}

fn differentiate(
    inputs: RowInputs,
    weighting: Weighting,
    view: View,
    target_per_cell: bool,
    needs_spare: bool,
    kernel: &Kernel,
) -> Tensor<1> {
    let (scores, origin) = Origin::split(inputs.scores);
    let [rows, width] = scores.shape;
    let targets = constant(inputs.targets);
    let settings = inputs.settings.map(constant);
    let weights = weighting.weights.map(constant);
    let slopes = origin.is_tracked().then(|| Output::fresh(rows * width));
    let pass = Pass {
        width,
        scores: scores.values(),
        targets: targets.values(),
        target_per_cell,
        needs_spare: needs_spare && slopes.is_some(),
        settings: settings.as_ref().map_or(&[], Matrix::values),
        weights: weights.as_ref().map(Matrix::values),
        scale: weighting.scale as f32,
        kernel,
    };

    // A running sum goes along the row, which only a lane of its own can do.
    let narrow = width <= NARROW_WIDTH || view == View::CumulativeProbabilities;
    // Turning narrow rows on their side makes them at least twice the work.
    let task_rows = match narrow {
        true => (TASK_SIZE / 2).div_ceil(width).next_multiple_of(MAX_LANES),
        false => TASK_SIZE.div_ceil(width),
    };
    let values = threads::run(rows.div_ceil(task_rows), &|task| {
        let rows = task * task_rows..rows.min((task + 1) * task_rows);
        // SAFETY: the output holds all the rows, and these are this task's alone.
        let slopes =
            slopes.as_ref().map(|all| unsafe { all.part(rows.start * width, rows.len() * width) });
        let values = match narrow {
            true => pass.narrow_rows(rows, slopes),
            false => pass.wide_rows(rows, slopes),
        };
        if weighting.summed { vec![sum(&values)] } else { values }
    })
    .concat();

    let result = match weighting.summed {
        true => tensor_of(vec![total(&values)], [1]),
        false => tensor_of(values, [rows]),
    };
    let shape = [rows, width];
    // SAFETY: each task has written its rows.
    let slopes = slopes.map(|slopes| Matrix::new(unsafe { slopes.finish(shape) }, shape));
    origin.join_with_slopes(result, slopes)
}

struct Pass<'a> {
    width: usize,
    scores: &'a [f32],
    targets: &'a [f32],
    target_per_cell: bool,
    /// Whether the kernel uses its second room.
    needs_spare: bool,
    settings: &'a [f32],
    weights: Option<&'a [f32]>,
    scale: f32,
    kernel: &'a Kernel<'a>,
}

impl Pass<'_> {
    fn cells<'a>(&self, matrix: &'a [f32], row: usize) -> &'a [f32] {
        &matrix[row * self.width..][..self.width]
    }

    /// Puts the `used` rows from `first` on in the first lanes.
    #[inline(always)]
    fn fill_heads(&self, first: usize, used: usize, heads: &mut Heads) {
        match self.weights {
            Some(weights) => heads.weight[..used].copy_from_slice(&weights[first..][..used]),
            None => heads.weight[..used].fill(1.0),
        }
        if self.target_per_cell {
            return;
        }
        heads.target[..used].copy_from_slice(&self.targets[first..][..used]);
        for lane in 0..used {
            heads.label[lane] = nearest_index(heads.target[lane], self.width) as f32;
        }
        let scores = &self.scores[first * self.width..][..used * self.width];
        for lane in 0..used {
            // SAFETY: the label is a column's index.
            heads.score[lane] =
                unsafe { *scores.get_unchecked(lane * self.width + heads.label_of(lane)) };
        }
        if self.settings.is_empty() {
            return heads.setting[..used].fill(1.0);
        }
        for lane in 0..used {
            heads.setting[lane] = self.settings[heads.label_of(lane)];
        }
    }

    fn wide_rows(&self, rows: Range<usize>, slopes: Option<&mut [MaybeUninit<f32>]>) -> Vec<f32> {
        let mut slope_rows = slopes.unwrap_or_default().chunks_exact_mut(self.width);
        let mut heads = Heads { scale: self.scale, ..Heads::default() };
        let mut results = Results::default();
        let mut spare = Box::new_uninit_slice(usize::from(self.needs_spare) * self.width);
        let value_of = |row| {
            let slopes = slope_rows.next().unwrap_or_default();
            self.fill_heads(row, 1, &mut heads);
            if heads.weight[0] == 0.0 {
                slopes.fill(MaybeUninit::new(0.0));
                return 0.0;
            }
            heads.spread_first();
            let targets = match self.target_per_cell {
                true => self.cells(self.targets, row),
                false => &[],
            };
            let rooms = [&mut *slopes, &mut spare];
            let cells = Cells::new(self.cells(self.scores, row), targets, self.settings, rooms);
            (self.kernel)(&mut Group::one_row(cells, &heads, &mut results));
            if let Some(slope) = slopes.get_mut(heads.label_of(0)) {
                // SAFETY: the kernel has written the row's slopes.
                results.mend_label_slope(0, unsafe { slope.assume_init_mut() });
            }
            results.values[0]
        };
        rows.map(value_of).collect()
    }
}

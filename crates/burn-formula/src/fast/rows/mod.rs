//! Row formulas as one pass: cuts the rows into tasks, and lays them out for the kernel.

mod group;
mod kernel;
mod linear;

use std::mem::MaybeUninit;
use std::ops::Range;

use burn::Tensor;

use super::buffer::{Matrix, Output, tensor_of};
use super::node::{Origin, constant};
use super::simd::{MAX_LANES, lane_count, vectorized};
use super::threads::{self, TASK_SIZE};
use crate::{Layer, RowFormula, RowInputs, View, Weighting};
use group::{Cells, Group, Heads, Results};
use kernel::RowKernel;

/// Rows up to this wide get a lane each. Wider ones fill vectors by themselves.
const NARROW_WIDTH: usize = 40;

type Kernel<'a> = dyn Fn(Group) -> Results + Send + Sync + 'a;

pub fn rowwise<F: RowFormula<K>, const K: usize>(
    formula: F,
    inputs: RowInputs,
    weighting: Weighting,
) -> Tensor<1> {
    let kernel = &|group: Group| vectorized(RowKernel::<F, K> { formula, group });
    differentiate(inputs, weighting, F::VIEW, F::TARGET_PER_CELL, kernel)
}

pub fn of_layer<F: RowFormula<K> + 'static, const K: usize>(
    formula: F,
    inputs: RowInputs,
    layer: Layer,
    weighting: Weighting,
) -> Tensor<1> {
    let kernel = move |group: Group| vectorized(RowKernel::<F, K> { formula, group });
    linear::differentiate(inputs, layer, weighting, Box::new(kernel))
}

fn total<'a>(values: impl IntoIterator<Item = &'a Vec<f32>>) -> f32 {
    let sum_of = |values: &Vec<f32>| values.iter().map(|&value| f64::from(value)).sum::<f64>();
    values.into_iter().map(sum_of).fold(0.0, |total, sum| total + sum) as f32
}

fn differentiate(
    inputs: RowInputs,
    weighting: Weighting,
    view: View,
    target_per_cell: bool,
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
        settings: settings.as_ref().map_or(&[], Matrix::values),
        weights: weights.as_ref().map(Matrix::values),
        scale: weighting.scale as f32,
        kernel,
    };

    // A running sum goes along the row, which only a lane of its own can do.
    let narrow = width <= NARROW_WIDTH || view == View::CumulativeProbabilities;
    // Turning narrow rows on their side makes them about four times the work.
    let task_rows = match narrow {
        true => (TASK_SIZE / 4).div_ceil(width).next_multiple_of(MAX_LANES),
        false => TASK_SIZE.div_ceil(width),
    };
    let values = threads::run(rows.div_ceil(task_rows), &|task| {
        let rows = task * task_rows..rows.min((task + 1) * task_rows);
        // SAFETY: the output holds all the rows, and these are this task's alone.
        let slopes =
            slopes.as_ref().map(|all| unsafe { all.part(rows.start * width, rows.len() * width) });
        match narrow {
            true => pass.narrow_rows(rows, slopes),
            false => pass.wide_rows(rows, slopes),
        }
    });

    let result = match weighting.summed {
        true => tensor_of(vec![total(&values)], [1]),
        false => tensor_of(values.concat(), [rows]),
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
    settings: &'a [f32],
    weights: Option<&'a [f32]>,
    scale: f32,
    kernel: &'a Kernel<'a>,
}

/// What the kernel needs to know about a row besides its cells.
struct Head {
    target: f32,
    label: usize,
    weight: f32,
}

impl Pass<'_> {
    fn cells<'a>(&self, matrix: &'a [f32], row: usize) -> &'a [f32] {
        &matrix[row * self.width..][..self.width]
    }

    /// `None` for a row of weight 0.
    #[inline(always)]
    fn head(&self, row: usize) -> Option<Head> {
        let weight = self.weights.map_or(1.0, |weights| weights[row]);
        let target = match self.target_per_cell {
            true => 0.0,
            false => self.targets[row],
        };
        (weight != 0.0).then(|| Head {
            target,
            label: (target as u32 as usize).min(self.width - 1),
            weight: weight * self.scale,
        })
    }

    #[inline(always)]
    fn set_head(&self, heads: &mut Heads, lanes: Range<usize>, row: usize, head: &Head) {
        heads.target[lanes.clone()].fill(head.target);
        heads.label[lanes.clone()].fill(head.label as f32);
        heads.score[lanes.clone()].fill(self.scores[row * self.width + head.label]);
        heads.setting[lanes.clone()].fill(self.settings.get(head.label).copied().unwrap_or(1.0));
        heads.weight[lanes].fill(head.weight);
    }

    fn wide_rows(&self, rows: Range<usize>, slopes: Option<&mut [MaybeUninit<f32>]>) -> Vec<f32> {
        let mut slope_rows = slopes.unwrap_or_default().chunks_exact_mut(self.width);
        let mut heads = Heads::default();
        let value_of = |row| {
            let slopes = slope_rows.next().unwrap_or_default();
            let Some(head) = self.head(row) else {
                slopes.fill(MaybeUninit::new(0.0));
                return 0.0;
            };
            self.set_head(&mut heads, 0..MAX_LANES, row, &head);
            let targets = match self.target_per_cell {
                true => self.cells(self.targets, row),
                false => &[],
            };
            let cells = Cells::new(self.cells(self.scores, row), targets, self.settings, slopes);
            let results = (self.kernel)(Group::one_row(cells, &heads));
            if let Some(slope) = slopes.get_mut(head.label) {
                // SAFETY: the kernel has written the row's slopes.
                results.mend_label_slope(0, unsafe { slope.assume_init_mut() });
            }
            results.values[0]
        };
        rows.map(value_of).collect()
    }

    fn narrow_rows(&self, rows: Range<usize>, slopes: Option<&mut [MaybeUninit<f32>]>) -> Vec<f32> {
        let (lanes, width) = (lane_count(), self.width);
        let room = |needed: bool| vec![0.0; usize::from(needed) * lanes * width];
        let (mut scores, mut targets) = (room(true), room(self.target_per_cell));
        let mut turned_slopes = vec![MaybeUninit::new(0.0); room(slopes.is_some()).len()];
        let settings: Vec<_> = (self.settings.iter())
            .flat_map(|&setting| std::iter::repeat_n(setting, lanes))
            .collect();
        let mut slope_rows = slopes.unwrap_or_default().chunks_exact_mut(width);
        let mut heads = Heads::default();
        let mut values = Vec::with_capacity(rows.len());

        for first in rows.clone().step_by(lanes) {
            let group = first..rows.end.min(first + lanes);
            let mut labels = [None; MAX_LANES];
            for (lane, row) in group.clone().enumerate() {
                let Some(head) = self.head(row) else { continue };
                labels[lane] = Some(head.label);
                self.set_head(&mut heads, lane..lane + 1, row, &head);
                scatter(self.cells(self.scores, row), &mut scores, lane, lanes);
                if self.target_per_cell {
                    scatter(self.cells(self.targets, row), &mut targets, lane, lanes);
                }
            }
            let cells = Cells::new(&scores, &targets, &settings, &mut turned_slopes);
            let results = (self.kernel)(Group::row_per_lane(cells, &heads));

            for (lane, label) in labels[..group.len()].iter().enumerate() {
                values.push(label.map_or(0.0, |_| results.values[lane]));
                match (slope_rows.next(), *label) {
                    (None, _) => {}
                    (Some(slopes), None) => slopes.fill(MaybeUninit::new(0.0)),
                    (Some(slopes), Some(label)) => {
                        gather(&turned_slopes, slopes, lane, lanes);
                        // SAFETY: the row's slopes have just been written.
                        results.mend_label_slope(lane, unsafe { slopes[label].assume_init_mut() });
                    }
                }
            }
        }
        values
    }
}

/// Puts `row` in one lane of successive vectors.
#[inline(always)]
fn scatter(row: &[f32], vectors: &mut [f32], lane: usize, lanes: usize) {
    assert!(lane < lanes && row.len() * lanes <= vectors.len());
    for (column, &value) in row.iter().enumerate() {
        // SAFETY: checked above.
        unsafe { *vectors.get_unchecked_mut(column * lanes + lane) = value };
    }
}

/// The reverse of [`scatter`].
#[inline(always)]
fn gather<T: Copy>(vectors: &[T], row: &mut [T], lane: usize, lanes: usize) {
    assert!(lane < lanes && row.len() * lanes <= vectors.len());
    for (column, value) in row.iter_mut().enumerate() {
        // SAFETY: checked above.
        *value = unsafe { *vectors.get_unchecked(column * lanes + lane) };
    }
}

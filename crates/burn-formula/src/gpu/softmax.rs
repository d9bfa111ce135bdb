//! A row's log-sum-exp and its backward pass. A team of units strides along each row.
//!
//! As on the CPU, a row's *pivots* are its top score, and the *rest* of `Σ exp(score − top)` beyond
//! the top's own 1, which keeps the digits of a tiny loss.

use burn::cubecl;
use burn::tensor::Shape;
use burn_cubecl::ops::numeric::empty_device_dtype;
use burn_cubecl::tensor::CubeTensor;
use cubecl::calculate_cube_count_elemwise;
use cubecl::prelude::*;

/// The units in a cube, which every WebGPU device allows.
const UNITS: usize = 256;

#[cube]
fn cell(matrix: &Tensor<f32>, row: usize, column: usize) -> f32 {
    matrix[row * matrix.stride(0) + column * matrix.stride(1)]
}

#[cube]
fn set_cell(matrix: &mut Tensor<f32>, row: usize, column: usize, value: f32) {
    let place = row * matrix.stride(0) + column * matrix.stride(1);
    matrix[place] = value;
}

/// The sum or the maximum of a team's values. Every unit of the cube must call it.
#[cube]
fn across_team(value: f32, #[comptime] team: usize, #[comptime] is_sum: bool) -> f32 {
    let mut values = Shared::<[f32]>::new_slice(UNITS);
    let unit = UNIT_POS as usize;
    values[unit] = value;
    sync_cube();
    #[unroll]
    for round in 0..comptime!(team.ilog2() as usize) {
        let reach = comptime!(team >> (round + 1));
        if unit % team < reach {
            let own = values[unit];
            let other = values[unit + reach];
            values[unit] =
                if comptime!(is_sum) { own + other } else { select(own < other, other, own) };
        }
        sync_cube();
    }
    let result = values[unit - unit % team];
    sync_cube();
    result
}

/// `score − top`, where two equal infinities differ by 0.
#[cube]
fn shifted(score: f32, top: f32) -> f32 {
    select(score == top, 0.0f32, score - top)
}

/// The column that a row's label names, or the nearest one.
#[cube]
fn label_of(labels: &Tensor<f32>, row: usize, width: usize) -> usize {
    let label = cell(labels, row, 0);
    min(u32::cast_from(select(label > 0.0f32, label, 0.0f32)) as usize, width - 1)
}

#[cube(launch)]
fn log_softmax_kernel(
    scores: &Tensor<f32>,
    labels: &Tensor<f32>,
    result: &mut Tensor<f32>,
    pivots: &mut Tensor<f32>,
    #[comptime] team: usize,
    #[comptime] at_label: bool,
) {
    // Teams past the last row have no columns, but still meet the others at each barrier.
    let row = (CUBE_POS * UNITS + UNIT_POS as usize) / team;
    let width = select(row < scores.shape(0), scores.shape(1), 0usize);
    let first = UNIT_POS as usize % team;

    let mut highest = cell(scores, min(row, scores.shape(0) - 1), 0);
    for column in range_stepped(first, width, team) {
        let score = cell(scores, row, column);
        highest = select(highest < score, score, highest);
    }
    let highest = across_team(highest, team, false);
    let top = select(highest < f32::MIN, 0.0f32, highest);

    let mut ties = 0.0f32;
    let mut others = 0.0f32;
    for column in range_stepped(first, width, team) {
        let score = cell(scores, row, column);
        ties += select(score == top, 1.0f32, 0.0f32);
        others += select(score == top, 0.0f32, (score - top).exp());
    }
    let rest =
        max(across_team(ties, team, true) - 1.0f32, 0.0f32) + across_team(others, team, true);
    // A shader's logarithm is coarse near 1.
    let series = rest * (1.0f32 - rest * (0.5f32 - rest * (1.0f32 / 3.0f32 - rest * 0.25f32)));
    let log_total = select(rest > 0.03f32, (rest + 1.0f32).ln(), series);

    if first == 0 && width > 0 {
        set_cell(pivots, row, 0, top);
        set_cell(pivots, row, 1, rest);
        if comptime!(at_label) {
            let score = cell(scores, row, label_of(labels, row, width));
            set_cell(result, row, 0, shifted(score, top) - log_total);
        }
    }
    if comptime!(!at_label) {
        for column in range_stepped(first, width, team) {
            set_cell(result, row, column, shifted(cell(scores, row, column), top) - log_total);
        }
    }
}

#[cube(launch)]
fn log_softmax_backward_kernel(
    scores: &Tensor<f32>,
    labels: &Tensor<f32>,
    pivots: &Tensor<f32>,
    upstream: &Tensor<f32>,
    gradient: &mut Tensor<f32>,
    #[comptime] team: usize,
    #[comptime] at_label: bool,
) {
    let row = (CUBE_POS * UNITS + UNIT_POS as usize) / team;
    let width = select(row < scores.shape(0), scores.shape(1), 0usize);
    let first = UNIT_POS as usize % team;
    let known_row = min(row, scores.shape(0) - 1);
    let top = cell(pivots, known_row, 0);
    let rest = cell(pivots, known_row, 1);

    if comptime!(at_label) {
        let label = label_of(labels, known_row, scores.shape(1));
        let inflow = cell(upstream, known_row, 0);
        for column in range_stepped(first, width, team) {
            let share = shifted(cell(scores, row, column), top).exp();
            let slope = select(column == label, rest + (1.0f32 - share), -share) / (rest + 1.0f32);
            // A row that does not count may hold NaN.
            set_cell(gradient, row, column, select(inflow == 0.0f32, 0.0f32, inflow * slope));
        }
    } else {
        let mut inflow = 0.0f32;
        for column in range_stepped(first, width, team) {
            inflow += cell(upstream, row, column);
        }
        let per_share = across_team(inflow, team, true) / (rest + 1.0f32);
        for column in range_stepped(first, width, team) {
            let share = shifted(cell(scores, row, column), top).exp();
            set_cell(gradient, row, column, cell(upstream, row, column) - share * per_share);
        }
    }
}

/// The cubes, and the units for each row.
fn arrangement(scores: &CubeTensor) -> (CubeCount, CubeDim, usize) {
    let [rows, width] = scores.meta.shape().dims();
    // Few sizes mean few shaders to compile.
    let team = [1, 32, UNITS][usize::from(width > 16) + usize::from(width > 512)];
    let cube = CubeDim::new_1d(UNITS as u32);
    (calculate_cube_count_elemwise(&scores.client, rows * team, cube), cube, team)
}

fn room_beside(scores: &CubeTensor, shape: Shape) -> CubeTensor {
    empty_device_dtype(scores.client.clone(), scores.device.clone(), shape, scores.dtype)
}

/// The result has the shape of `labels`, whose values count only `at_label`.
pub fn forward(scores: CubeTensor, labels: CubeTensor, at_label: bool) -> (CubeTensor, CubeTensor) {
    let (cubes, cube, team) = arrangement(&scores);
    let result = room_beside(&scores, labels.meta.shape().clone());
    let pivots = room_beside(&scores, [scores.meta.shape()[0], 2].into());
    log_softmax_kernel::launch(
        &result.client,
        cubes,
        cube,
        scores.into_tensor_arg(),
        labels.into_tensor_arg(),
        result.clone().into_tensor_arg(),
        pivots.clone().into_tensor_arg(),
        team,
        at_label,
    );
    (result, pivots)
}

pub fn backward(
    scores: CubeTensor,
    labels: CubeTensor,
    pivots: CubeTensor,
    upstream: CubeTensor,
    at_label: bool,
) -> CubeTensor {
    let (cubes, cube, team) = arrangement(&scores);
    let gradient = room_beside(&scores, scores.meta.shape().clone());
    log_softmax_backward_kernel::launch(
        &gradient.client,
        cubes,
        cube,
        scores.into_tensor_arg(),
        labels.into_tensor_arg(),
        pivots.into_tensor_arg(),
        upstream.into_tensor_arg(),
        gradient.clone().into_tensor_arg(),
        team,
        at_label,
    );
    gradient
}

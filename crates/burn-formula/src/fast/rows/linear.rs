//! A row formula of a linear layer's scores, a few rows at a time.

use std::mem::MaybeUninit;

use burn::Tensor;

use super::{Kernel, Pass, total};
use crate::fast::buffer::{Matrix, Output, tensor_of};
use crate::fast::node::{Origin, constant, scaled};
use crate::fast::product::Factor;
use crate::fast::simd::slices::add;
use crate::fast::threads;
use crate::{Layer, RowInputs, Weighting};

/// Rows whose scores one task works through, for one row's worth of extra memory.
const ROWS_PER_TASK: usize = 8;

pub fn differentiate(
    inputs: RowInputs,
    layer: Layer,
    weighting: Weighting,
    kernel: Box<Kernel<'static>>,
) -> Tensor<1> {
    let (hidden, of_hidden) = Origin::split(inputs.scores);
    let (weights, of_weights) = Origin::split(layer.weights);
    let (bias, of_bias) = layer.bias.map(Origin::split).unzip();
    let origins = [of_hidden, of_weights, of_bias.unwrap_or_default()];
    let rows = hidden.shape[0];
    let scale = weighting.scale as f32;
    let row_weights =
        weighting.weights.map_or_else(|| vec![1.0; rows], |w| constant(w).values().to_vec());
    let problem = Problem {
        hidden,
        weights,
        bias,
        targets: constant(inputs.targets),
        settings: inputs.settings.map(constant),
        scale,
        kernel,
    };

    if weighting.summed {
        let (values, gradients) =
            problem.solve(&row_weights, origins.each_ref().map(Origin::is_tracked));
        return Origin::join_all(origins, tensor_of(vec![total(&values)], [1]), |upstream, _| {
            gradients.map(|gradient| Some(scaled(gradient?, upstream.clone())))
        });
    }
    // Each row's upstream gradient is not known yet, so the backward pass takes the scores again.
    let (values, _) = problem.solve(&row_weights, [false; 3]);
    Origin::join_all(origins, tensor_of(values, [rows]), move |upstream, needed| {
        let upstream = Matrix::new(upstream, [rows, 1]);
        let factor =
            |(&weight, upstream): (&f32, &f32)| if weight == 0.0 { 0.0 } else { weight * upstream };
        let factors: Vec<_> = row_weights.iter().zip(upstream.values()).map(factor).collect();
        problem.solve(&factors, needed).1.map(|gradient| gradient.map(Matrix::into_tensor))
    })
}

struct Problem {
    hidden: Matrix,
    weights: Matrix,
    bias: Option<Matrix>,
    targets: Matrix,
    settings: Option<Matrix>,
    scale: f32,
    kernel: Box<Kernel<'static>>,
}

impl Problem {
    /// Each row's value, and those of the gradients by hidden vectors, weights and bias that are
    /// `needed`.
    fn solve(&self, row_weights: &[f32], needed: [bool; 3]) -> (Vec<f32>, [Option<Matrix>; 3]) {
        let ([rows, depth], classes) = (self.hidden.shape, self.weights.shape[1]);
        // A row of weight 0 may hold NaN, which a matrix product would spread.
        let present: Vec<_> = (0..rows).filter(|&row| row_weights[row] != 0.0).collect();
        let most_rows = Layer::rows_at_once(present.len(), classes);
        let shapes = [[rows, depth], [depth, classes], [1, classes]];
        let zeros = |at: usize| needed[at].then(|| Output::zeros(shapes[at][0] * shapes[at][1]));
        let [mut by_hidden, mut by_weights, mut by_bias] = [0, 1, 2].map(zeros);
        let mut scores = Output::zeros(most_rows * classes);
        let mut values = vec![0.0; rows];

        for chunk in present.chunks(most_rows) {
            let count = chunk.len();
            let mut hidden: Vec<_> =
                chunk.iter().flat_map(|&row| self.hidden.row(row)).copied().collect();
            let (weights, vectors) =
                (Factor::of(&self.weights), Factor::new(&hidden, [count, depth]));
            vectors.multiply_into(weights, &mut scores.values_mut()[..count * classes], false);
            let chunk_values =
                self.turn_scores_into_slopes(&scores.0, chunk, row_weights, needed.contains(&true));
            chunk.iter().zip(chunk_values).for_each(|(&row, value)| values[row] = value);

            let slopes = &scores.values_mut()[..count * classes];
            if let Some(gradient) = &mut by_bias {
                let gradient = gradient.values_mut();
                slopes.chunks(classes).for_each(|row| add(gradient, row));
            }
            let slopes = Factor::new(slopes, [count, classes]);
            if let Some(gradient) = &mut by_weights {
                vectors.transposed().multiply_into(slopes, gradient.values_mut(), true);
            }
            if let Some(gradient) = &mut by_hidden {
                slopes.multiply_into(weights.transposed(), &mut hidden, false);
                for (at, &row) in chunk.iter().enumerate() {
                    gradient.values_mut()[row * depth..][..depth]
                        .copy_from_slice(&hidden[at * depth..][..depth]);
                }
            }
        }
        let mut shapes = shapes.into_iter();
        let gradients = [by_hidden, by_weights, by_bias].map(|gradient| {
            let shape = shapes.next().expect("a shape for each");
            Some(gradient?.into_matrix(shape))
        });
        (values, gradients)
    }

    /// Gives the rows' values. Their scores are written over only if `with_slopes`.
    fn turn_scores_into_slopes(
        &self,
        scores: &Output,
        chunk: &[usize],
        row_weights: &[f32],
        with_slopes: bool,
    ) -> Vec<f32> {
        let classes = self.weights.shape[1];
        let values = threads::run(chunk.len().div_ceil(ROWS_PER_TASK), &|task| {
            let mut biased = vec![0.0; classes];
            let value_of = |(at, &row): (usize, &usize)| {
                // SAFETY: each row belongs to one task, and all have been written.
                let room = unsafe { scores.part(at * classes, classes) };
                biased.copy_from_slice(unsafe { room.assume_init_ref() });
                if let Some(bias) = &self.bias {
                    add(&mut biased, bias.values());
                }
                let pass = Pass {
                    width: classes,
                    scores: &biased,
                    targets: self.targets.row(row),
                    target_per_cell: false,
                    needs_spare: false,
                    settings: self.settings.as_ref().map_or(&[], Matrix::values),
                    weights: Some(&row_weights[row..]),
                    scale: self.scale,
                    kernel: &self.kernel,
                };
                pass.wide_rows(0..1, with_slopes.then_some::<&mut [MaybeUninit<f32>]>(room))[0]
            };
            let rows = chunk.iter().enumerate().skip(task * ROWS_PER_TASK).take(ROWS_PER_TASK);
            rows.map(value_of).collect::<Vec<_>>()
        });
        values.concat()
    }
}

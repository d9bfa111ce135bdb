//! Single numbers from a short table.

use burn::Tensor;

use super::buffer::{Matrix, Output, tensor_of};
use super::node::{Origin, constant};
use super::simd::slices::add;
use super::threads::{self, TASK_SIZE};

/// Gradients go to this many sets of sums in turn, so that an addition seldom waits for the last.
const SETS: usize = 8;

/// The index below `length` that is nearest to `place`, found without a branch; 0 for NaN.
#[inline(always)]
pub fn nearest_index(place: f32, length: usize) -> i32 {
    // Rounded to f32, a larger index might lie past the end.
    let last = (length.min(1 << f32::MANTISSA_DIGITS) - 1) as i32 as f32;
    let place = if place > 0.0 { place } else { 0.0 };
    // SAFETY: it is from 0 to 2²⁴.
    unsafe { (if place < last { place } else { last }).to_int_unchecked() }
}

pub fn look_up(table: Tensor<1>, places: Tensor<2>, offset: i32) -> Tensor<2> {
    let ([length], places) = (table.dims(), constant(places));
    let (table, origin) = Origin::unwrapped(table);
    let (table, count) = (Matrix::new(table, [1, length]), places.values().len());
    let task_size = TASK_SIZE.max(SETS * length);
    let tasks = count.div_ceil(task_size);
    let part = move |task: usize| task * task_size..count.min((task + 1) * task_size);

    let found = Output::fresh(count);
    threads::each(tasks, &|task| {
        // SAFETY: the part is this task's alone.
        let found = unsafe { found.part(part(task).start, part(task).len()) };
        let (table, offset) = (table.values(), offset as f32);
        for (found, &place) in found.iter_mut().zip(&places.values()[part(task)]) {
            found.write(table[nearest_index(place + offset, table.len()) as usize]);
        }
    });
    // SAFETY: every part has been written.
    origin.join(unsafe { found.finish(places.shape) }, move |upstream| {
        let upstream = Matrix::new(upstream, places.shape);
        let partial = threads::run(tasks, &|task| {
            let (mut sums, offset) = (vec![[0.0; SETS]; length], offset as f32);
            let pairs = places.values()[part(task)].iter().zip(&upstream.values()[part(task)]);
            for (at, (place, slope)) in pairs.enumerate() {
                let index = nearest_index(place + offset, sums.len());
                sums[index as usize][at % SETS] += slope;
            }
            sums.iter().map(|sets| sets.iter().sum()).collect::<Vec<f32>>()
        });
        let mut sums = vec![0.0; length];
        partial.iter().for_each(|partial| add(&mut sums, partial));
        tensor_of(sums, [length])
    })
}

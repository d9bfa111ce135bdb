//! Single numbers from a short table.

use burn::Tensor;

use super::buffer::{Matrix, Output, tensor_of};
use super::node::{Origin, constant};
use super::simd::auto_vectorized;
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

/// Calls `visit` with each place's set, its nearest index and its item. Indices are found a vector
/// at a time.
#[inline(always)]
fn each_index<T>(
    places: &[f32],
    items: impl IntoIterator<Item = T>,
    offset: i32,
    length: usize,
    mut visit: impl FnMut(usize, usize, T),
) {
    let mut indices = Vec::with_capacity(places.len());
    let index = |place: &f32| nearest_index(place + offset as f32, length) as u32;
    auto_vectorized(
        #[inline(always)]
        || indices.extend(places.iter().map(index)),
    );
    for (at, (index, item)) in indices.into_iter().zip(items).enumerate() {
        visit(at % SETS, index as usize, item);
    }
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
        let table = table.values();
        each_index(&places.values()[part(task)], found, offset, length, |_, index, found| {
            // SAFETY: the index is below the length.
            found.write(unsafe { *table.get_unchecked(index) });
        });
    });
    // SAFETY: every part has been written.
    origin.join(unsafe { found.finish(places.shape) }, move |upstream| {
        let upstream = Matrix::new(upstream, places.shape);
        let partial = threads::run(tasks, &|task| {
            let mut sums = vec![[0.0; SETS]; length];
            let (places, slopes) = (&places.values()[part(task)], &upstream.values()[part(task)]);
            each_index(places, slopes, offset, length, |set, index, slope| {
                // SAFETY: the index is below the length.
                unsafe { sums.get_unchecked_mut(index)[set] += slope };
            });
            sums.iter().map(|sets| sets.iter().sum()).collect::<Vec<f32>>()
        });
        let mut sums = vec![0.0; length];
        partial.iter().for_each(|partial| add(&mut sums, partial));
        tensor_of(sums, [length])
    })
}

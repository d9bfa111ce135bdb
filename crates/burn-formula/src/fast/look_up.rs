//! Single numbers from a short table.

use burn::Tensor;

use super::buffer::{Matrix, Output, tensor_of};
use super::node::{Origin, constant};
use super::simd::slices::add;
use super::threads::{self, TASK_SIZE};

pub fn look_up(table: Tensor<2>, places: Tensor<2>, offset: i32) -> Tensor<2> {
    let ((table, origin), places) = (Origin::split(table), constant(places));
    let (length, count) = (table.values().len(), places.values().len());
    let task_size = length.max(TASK_SIZE / 2);
    let tasks = count.div_ceil(task_size);
    let part = move |task: usize| task * task_size..count.min((task + 1) * task_size);
    let index = move |place: f32| {
        ((place as i64).saturating_add(offset.into()).max(0) as usize).min(length - 1)
    };

    let found = Output::fresh(count);
    threads::run(tasks, &|task| {
        // SAFETY: the part is this task's alone.
        let found = unsafe { found.part(part(task).start, part(task).len()) };
        let table = table.values();
        for (found, &place) in found.iter_mut().zip(&places.values()[part(task)]) {
            found.write(table[index(place)]);
        }
    });
    // SAFETY: every part has been written.
    origin.join(unsafe { found.finish(places.shape) }, move |upstream| {
        let upstream = Matrix::new(upstream, places.shape);
        let partial = threads::run(tasks, &|task| {
            let mut sums = vec![0.0; length];
            for (&place, slope) in
                places.values()[part(task)].iter().zip(&upstream.values()[part(task)])
            {
                sums[index(place)] += slope;
            }
            sums
        });
        let mut sums = vec![0.0; length];
        partial.iter().for_each(|partial| add(&mut sums, partial));
        tensor_of(sums, [1, length])
    })
}

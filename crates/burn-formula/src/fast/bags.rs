//! Sparse products as passes over the rows that they touch.

use std::mem::MaybeUninit;
use std::sync::Arc;

use burn::Tensor;
use burn::backend::flex::FlexTensor;

use super::buffer::{Matrix, Output, tensor_of};
use super::node::{Origin, constant};
use super::simd::auto_vectorized;
use super::simd::slices::{add_scaled, dot};
use super::threads::{self, TASK_SIZE};
use crate::Bags;

/// How many rows ahead of their use rows are fetched from memory.
const LOOKAHEAD: usize = 8;

/// Each pass splits the rows in another way. Up to this many values, moving them between the cores'
/// caches costs more than a second core saves.
const LEAST_TO_SHARE: usize = 1 << 17;

pub fn weighted_sums(table: Tensor<2>, bags: Arc<Bags>) -> Tensor<2> {
    let (table, origin) = Origin::split(table);
    let [rows, width] = table.shape;
    origin.join(gathered(&table, &bags, &bags.weights), move |upstream| {
        scattered(&Matrix::new(upstream, [bags.len(), width]), &bags, &bags.weights, rows)
    })
}

pub fn dots(table: Tensor<2>, vectors: Tensor<2>, bags: Arc<Bags>) -> Tensor<2> {
    let ((table, of_table), (vectors, of_vectors)) = (Origin::split(table), Origin::split(vectors));
    let (count, task_bags) = (bags.rows.len(), bags_per_task(&bags, table.shape[1]));
    let products = threads::run(bags.len().div_ceil(task_bags), &|task| {
        let mut products = Vec::new();
        for bag in task * task_bags..bags.len().min((task + 1) * task_bags) {
            products.extend(bags.places(bag).map(|at| {
                prefetch(&table, &bags.rows, at);
                bags.weights[at] * dot(table.row(bags.rows[at] as usize), vectors.row(bag))
            }));
        }
        products
    });
    let result = tensor_of(products.concat(), [count, 1]);
    Origin::join_all([of_table, of_vectors], result, move |upstream, [for_table, for_vectors]| {
        let upstream = Matrix::new(upstream, [count, 1]);
        let factors: Vec<_> =
            upstream.values().iter().zip(&bags.weights).map(|(u, w)| u * w).collect();
        [
            for_table.then(|| scattered(&vectors, &bags, &factors, table.shape[0])),
            for_vectors.then(|| gathered(&table, &bags, &factors)),
        ]
    })
}

pub fn write_rows(table: Tensor<2>, rows: &[u32], values: Tensor<2>) -> Tensor<2> {
    let ((table, origin), values) = (Origin::split(table), constant(values));
    let shape @ [count, width] = table.shape;
    assert!(rows.iter().all(|&row| (row as usize) < count));
    let table = table.recycled().unwrap_or_else(|shared| Output::copy_of(shared.values()));
    let task_rows = TASK_SIZE.div_ceil(width.max(1));
    // Rows that rise are distinct, which lets threads share them.
    let task_rows = if rows.is_sorted_by(|low, high| low < high) { task_rows } else { rows.len() };
    threads::each(rows.len().div_ceil(task_rows), &|task| {
        for (at, &row) in rows.iter().enumerate().skip(task * task_rows).take(task_rows) {
            // SAFETY: the row lies in the table, which nobody else holds, and is this task's alone.
            unsafe { table.part(row as usize * width, width) }.write_copy_of_slice(values.row(at));
        }
    });
    // SAFETY: the table was whole before.
    origin.constant(unsafe { table.finish(shape) })
}

/// `values`, whose gradient goes to `receiver`. `witness` gets a gradient of 0.
pub fn attach(values: Tensor<2>, receiver: Tensor<2>, witness: Tensor<2>) -> Tensor<2> {
    let origins = [receiver, witness].map(Origin::of);
    Origin::join_all(origins, constant(values).into_tensor(), |upstream, _| {
        [Some(upstream), Some(tensor_of(vec![0.0], [1, 1]))]
    })
}

fn bags_per_task(bags: &Bags, width: usize) -> usize {
    let work = (bags.rows.len() + bags.len()) * width;
    if work < LEAST_TO_SHARE { bags.len().max(1) } else { (TASK_SIZE * bags.len()).div_ceil(work) }
}

/// For each bag, the sum of its rows of `table` times their `factors`.
fn gathered(table: &Matrix, bags: &Bags, factors: &[f32]) -> FlexTensor {
    let width = table.shape[1];
    let (sums, task_bags) = (Output::fresh(bags.len() * width), bags_per_task(bags, width));
    threads::each(bags.len().div_ceil(task_bags), &|task| {
        auto_vectorized(
            #[inline(always)]
            || {
                for bag in task * task_bags..bags.len().min((task + 1) * task_bags) {
                    // SAFETY: each bag belongs to one task.
                    let sum = unsafe { sums.part(bag * width, width) };
                    let mut places = bags.places(bag);
                    let Some(first) = places.next() else {
                        sum.fill(MaybeUninit::new(0.0));
                        continue;
                    };
                    prefetch(table, &bags.rows, first);
                    let factor = factors[first];
                    for (sum, value) in sum.iter_mut().zip(table.row(bags.rows[first] as usize)) {
                        sum.write(factor * value);
                    }
                    // SAFETY: it has just been written.
                    let sum = unsafe { sum.assume_init_mut() };
                    for at in places {
                        prefetch(table, &bags.rows, at);
                        add_scaled(sum, factors[at], table.row(bags.rows[at] as usize));
                    }
                }
            },
        );
    });
    // SAFETY: every bag has been written.
    unsafe { sums.finish([bags.len(), width]) }
}

/// The transpose of [`gathered`]: for each of `rows` rows, the sum of the vectors of its bags.
fn scattered(vectors: &Matrix, bags: &Bags, factors: &[f32], rows: usize) -> FlexTensor {
    let by_row = bags.transposed(factors, rows);
    gathered(vectors, &by_row, &by_row.weights)
}

/// Rows of a large table are far apart, where the processor cannot guess the next.
#[inline(always)]
fn prefetch(table: &Matrix, rows: &[u32], at: usize) {
    let Some(&row) = rows.get(at + LOOKAHEAD) else { return };
    let values = table.row(row as usize);
    for _line in
        (0..values.len().div_ceil(16).min(16)).map(|line| values.as_ptr().wrapping_add(16 * line))
    {
        #[cfg(target_arch = "x86_64")]
        // SAFETY: a prefetch has no effect on the program's state.
        unsafe {
            use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
            _mm_prefetch::<_MM_HINT_T0>(_line.cast());
        }
    }
}

//! Copies a transposed view into row-major order, on all threads.

use burn::backend::flex::FlexTensor;

use super::buffer::Output;
use super::threads::{self, TASK_SIZE};

/// The values in a cache line. Tiles of this size use each line that they read or write in full.
const TILE: usize = 16;

/// `None` unless `tensor` is a whole matrix of f32, transposed.
pub fn untransposed(tensor: &FlexTensor) -> Option<FlexTensor> {
    let &[rows, width] = &tensor.layout().shape()[..] else { return None };
    let stored = tensor.transpose(0, 1);
    let from = stored.as_slice::<f32>().filter(|values| !values.is_empty())?;
    let to = Output::fresh(rows * width);
    let task_rows = TASK_SIZE.div_ceil(width).next_multiple_of(TILE);
    threads::each(rows.div_ceil(task_rows), &|task| {
        for top in (task * task_rows..rows.min((task + 1) * task_rows)).step_by(TILE) {
            let height = TILE.min(rows - top);
            // SAFETY: these rows are this task's alone.
            let band = unsafe { to.part(top * width, height * width) };
            let mut tile = [[0.0; TILE]; TILE];
            for left in (0..width).step_by(TILE) {
                let columns = TILE.min(width - left);
                for (column, line) in tile[..columns].iter_mut().enumerate() {
                    let values = &from[(left + column) * rows + top..];
                    match values.first_chunk() {
                        Some(whole) => *line = *whole,
                        None => line[..height].copy_from_slice(&values[..height]),
                    }
                }
                for row in 0..height {
                    for (to, line) in band[row * width + left..][..columns].iter_mut().zip(&tile) {
                        to.write(line[row]);
                    }
                }
            }
        }
    });
    // SAFETY: every row has been written.
    Some(unsafe { to.finish([rows, width]) })
}

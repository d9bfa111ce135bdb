//! Copies a transposed view into row-major order, on all threads.

use burn::backend::flex::FlexTensor;

use super::buffer::Output;
use super::threads::{self, TASK_SIZE};

/// The values in a cache line. Tiles of this size use each line that they read or write in full.
const TILE: usize = 16;

/// A square of this side touches few enough pages for the processor to remember them.
const BLOCK: usize = 128;

/// `None` unless `tensor` is a whole matrix of f32, transposed.
pub fn untransposed(tensor: &FlexTensor) -> Option<FlexTensor> {
    let &[rows, width] = &tensor.layout().shape()[..] else { return None };
    let stored = tensor.transpose(0, 1);
    let from = stored.as_slice::<f32>().filter(|values| !values.is_empty())?;
    let to = Output::fresh(rows * width);
    let block_rows = (TASK_SIZE / width).max(BLOCK).next_multiple_of(TILE);
    let blocks_across = width.div_ceil(BLOCK);
    threads::each(rows.div_ceil(block_rows) * blocks_across, &|task| {
        let (top, left) = (task / blocks_across * block_rows, task % blocks_across * BLOCK);
        let mut tile = [[0.0; TILE]; TILE];
        for left in (left..width.min(left + BLOCK)).step_by(TILE) {
            for top in (top..rows.min(top + block_rows)).step_by(TILE) {
                let (height, columns) = (TILE.min(rows - top), TILE.min(width - left));
                for (column, line) in tile[..columns].iter_mut().enumerate() {
                    // A whole line is quicker to copy, even if it is more than is needed.
                    let values = &from[(left + column) * rows + top..];
                    *line = values.first_chunk().copied().unwrap_or_else(|| padded(values));
                }
                for row in 0..height {
                    // SAFETY: this block is this task's alone.
                    let room = unsafe { to.part((top + row) * width + left, columns) };
                    for (to, line) in room.iter_mut().zip(&tile) {
                        to.write(line[row]);
                    }
                }
            }
        }
    });
    // SAFETY: every row has been written.
    Some(unsafe { to.finish([rows, width]) })
}

#[cold]
fn padded(values: &[f32]) -> [f32; TILE] {
    std::array::from_fn(|at| values.get(at).copied().unwrap_or_default())
}

//! Formulas that turn a row of scores into one number.

use burn::Tensor;

use crate::Real;

/// What a [`RowFormula`] sees in place of the raw scores. The engine supplies the derivative.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum View {
    /// The scores as they are.
    Scores,
    /// The logarithm of their softmax. A row with every class masked has `−∞` throughout.
    LogProbabilities,
    /// The running sum of their softmax. [`Row::score`] is 0.
    CumulativeProbabilities,
    /// Each score less that of the label.
    OverLabel,
    /// Each score less the highest of those other than the label's. Ties share the gradient.
    OverBestRival,
}

/// One element of a row.
#[derive(Clone, Copy, Debug)]
pub struct Cell<R> {
    /// The score, through the formula's [`View`].
    pub score: R,
    /// The element's own target, or else the row's.
    pub target: R,
    /// The column's index.
    pub column: R,
    /// The column's setting, such as a class weight; 1 where there are none.
    pub setting: R,
}

/// A row, once its terms are summed.
#[derive(Clone, Copy, Debug)]
pub struct Row<R, const K: usize> {
    /// The sum of each of [`RowFormula::terms`].
    pub sums: [R; K],
    /// The row's target. Where each element has its own, this and the next two mean nothing.
    pub target: R,
    /// [`Cell::score`] in the column that `target` names, or the nearest one.
    pub score: R,
    /// [`Cell::setting`] in that column.
    pub setting: R,
}

/// A row's value as a function of `K` sums over its elements. Inline it like a
/// [`Formula`](crate::Formula).
pub trait RowFormula<const K: usize>: Copy + Send + Sync {
    /// How the scores are seen.
    const VIEW: View;

    /// Whether each element has a target of its own, in place of one for the row.
    const TARGET_PER_CELL: bool = false;

    /// What one element adds to each sum.
    #[inline(always)]
    fn terms<R: Real>(&self, cell: Cell<R>) -> [R; K] {
        [cell.score; K]
    }

    /// The row's value.
    fn value<R: Real>(&self, row: Row<R, K>) -> R;
}

/// The tensors that a [`RowFormula`] runs on.
#[derive(Clone, Debug)]
pub struct RowInputs {
    /// `[rows, width]`, with a width of at least 1.
    pub scores: Tensor<2>,
    /// `[rows, width]` if [`RowFormula::TARGET_PER_CELL`], or else `[rows, 1]`.
    pub targets: Tensor<2>,
    /// `[1, width]`.
    pub settings: Option<Tensor<2>>,
}

/// A linear layer that turns hidden vectors into scores.
#[derive(Clone, Debug)]
pub struct Layer {
    /// `[depth, width]`.
    pub weights: Tensor<2>,
    /// `[1, width]`.
    pub bias: Option<Tensor<2>>,
}

impl Layer {
    /// The most scores that are held at once: 36 MB of f32.
    const MOST_SCORES: usize = 9_000_000;

    /// The size of equal chunks of `rows` whose scores fit in memory. One row always does.
    pub(crate) fn rows_at_once(rows: usize, width: usize) -> usize {
        let chunks = rows.div_ceil((Self::MOST_SCORES / width).max(1));
        rows.div_ceil(chunks.max(1)).max(1)
    }
}

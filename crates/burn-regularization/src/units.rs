//! Which of a tensor's weights come into the same unit.

use burn::Tensor;
use burn_formula::{Axis, as_matrix, reshaped};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Units {
    /// The axis with an index for each unit. With `None` the whole tensor is one unit.
    pub axis: Option<usize>,
    /// A grouped transposed convolution has this many sets of units along its first axis.
    pub groups: usize,
}

impl Units {
    pub fn along(axis: usize) -> Self {
        Self { axis: Some(axis), groups: 1 }
    }

    /// Burn's layouts: `[in, out]` for a linear layer, and `[out, in, ..]` for a convolution.
    pub fn usual(rank: usize) -> Self {
        match rank {
            1 => Self { axis: None, groups: 1 },
            2 => Self::along(1),
            _ => Self::along(0),
        }
    }

    /// Whether [`Self::matrix`] gives each unit a row or a column.
    pub fn direction(&self, rank: usize) -> Axis {
        match self.axis {
            Some(axis) if axis + 1 == rank && self.groups == 1 => Axis::EachColumn,
            _ => Axis::EachRow,
        }
    }

    pub fn matrix<const D: usize>(&self, tensor: Tensor<D>) -> Tensor<2> {
        let [groups, before, units, after] = self.blocks(&tensor.dims());
        match self.direction(D) {
            Axis::EachColumn => as_matrix(tensor),
            _ if before == 1 => reshaped(tensor, [groups * units, after]),
            _ => (tensor.reshape([groups, before, units, after]).swap_dims(1, 2))
                .reshape([groups * units, before * after]),
        }
    }

    /// The reverse of [`Self::matrix`].
    pub fn restore<const D: usize>(&self, matrix: Tensor<2>, dims: [usize; D]) -> Tensor<D> {
        let [groups, before, units, after] = self.blocks(&dims);
        if self.direction(D) == Axis::EachColumn || before == 1 {
            return reshaped(matrix, dims);
        }
        (matrix.reshape([groups, units, before, after]).swap_dims(1, 2)).reshape(dims)
    }

    /// The weights in each unit.
    pub fn size(&self, dims: &[usize]) -> usize {
        let [_, before, _, after] = self.blocks(dims);
        before * after
    }

    fn blocks(&self, dims: &[usize]) -> [usize; 4] {
        let product = |dims: &[usize]| dims.iter().product::<usize>();
        match self.axis {
            None => [1, 1, 1, product(dims)],
            Some(axis) => {
                let before = product(&dims[..axis]) / self.groups;
                [self.groups, before, dims[axis], product(&dims[axis + 1..])]
            }
        }
    }
}

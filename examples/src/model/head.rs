use burn::Tensor;
use burn::tensor::Int;
use burn_losses::CumulativeLinkLoss;
use serde::{Deserialize, Serialize};

/// One way to train the network: what its scores mean, and their loss.
#[derive(Clone, Copy)]
pub struct Head {
    pub(crate) name: &'static str,
    pub(crate) output: Output,
    pub(crate) loss: fn(Scored) -> Tensor<1>,
}

impl Head {
    /// `loss` is a mean over the batch's rows.
    pub const fn new(name: &'static str, output: Output, loss: fn(Scored) -> Tensor<1>) -> Self {
        Self { name, output, loss }
    }
}

/// What a network's scores mean.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Output {
    /// One score: the rating, in standard deviations from the mean.
    Number,
    /// A score for each class or level.
    Softmax,
    /// One score, among learned cut points.
    CumulativeLink,
    /// A score for each boundary between levels.
    Corn,
    /// A score for each tag.
    Tags,
}

impl Output {
    pub(crate) fn width(self, classes: usize) -> usize {
        match self {
            Self::Number | Self::CumulativeLink => 1,
            Self::Corn => classes - 1,
            Self::Softmax | Self::Tags => classes,
        }
    }
}

/// A batch's scores and targets.
pub struct Scored<'a> {
    /// `[rows, width]`.
    pub scores: Tensor<2>,
    /// Each row's class or level, from 0.
    pub labels: Tensor<1, Int>,
    /// For [`Output::Number`] and [`Output::Tags`]: the targets, in the scores' shape.
    pub values: Tensor<2>,
    /// For [`Output::CumulativeLink`]: the network's cut points.
    pub link: Option<&'a CumulativeLinkLoss>,
}

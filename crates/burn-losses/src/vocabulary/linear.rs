//! Cross-entropy straight from a linear layer.

use burn::Tensor;
use burn::nn::Linear;
use burn::tensor::Int;
use burn_formula::{Layer, as_matrix};

use crate::{CrossEntropyLoss, Reduction, Terms};

impl CrossEntropyLoss {
    /// `forward(layer.forward(hidden), labels, reduction)`, exactly, without ever holding more than
    /// 36 MB of the scores. `hidden` is `[.., inputs]` and `labels` is `[..]`.
    ///
    /// ```
    /// # use burn::prelude::*;
    /// # use burn_losses::*;
    /// # let device = Device::flex();
    /// let (layer, loss) = (nn::LinearConfig::new(4, 50).init(&device), CrossEntropyLossConfig::new().init());
    /// let hidden = Tensor::<2>::ones([2, 4], &device);
    /// let labels = Tensor::<1, Int>::from_ints([7, 31], &device);
    ///
    /// let apart = loss.forward(layer.forward(hidden.clone()), labels.clone(), Reduction::Mean);
    /// let fused = loss.forward_linear(&layer, hidden, labels, Reduction::Mean);
    /// assert!(fused.all_close(apart, None, None));
    /// ```
    #[track_caller]
    pub fn forward_linear<const D: usize, const S: usize>(
        &self,
        layer: &Linear,
        hidden: Tensor<D>,
        labels: Tensor<S, Int>,
        reduction: Reduction,
    ) -> Tensor<1> {
        self.linear_terms(layer, hidden, labels).reduce(reduction)
    }

    /// The terms of [`Self::forward_linear`]. Off the fast path, autodiff does hold all the scores
    /// of terms that are left unreduced and need a gradient.
    #[track_caller]
    pub fn linear_terms<const D: usize, const S: usize>(
        &self,
        layer: &Linear,
        hidden: Tensor<D>,
        labels: Tensor<S, Int>,
    ) -> Terms<'_> {
        let bias = layer.bias.as_ref().map(|bias| as_matrix(bias.val()));
        self.terms(hidden, labels).through(Layer { weights: layer.weight.val(), bias })
    }
}

//! A row formula of a linear layer's scores, a few rows at a time, as tensor operations.

use burn::Tensor;

use super::{absent, cleared};
use crate::{Layer, RowFormula, RowInputs, Weighting};

pub fn of_layer<F: RowFormula<K>, const K: usize>(
    formula: F,
    inputs: RowInputs,
    layer: Layer,
    weighting: Weighting,
) -> Tensor<1> {
    let ([rows, _], classes) = (inputs.scores.dims(), layer.weights.dims()[1]);
    if rows == 0 {
        return super::nothing(inputs.scores, weighting.summed);
    }
    // Tensor operations keep several matrices of the scores' size alive.
    let most_rows = Layer::rows_at_once(rows, 8 * classes);
    let chunks = (0..rows).step_by(most_rows).map(|first| first..rows.min(first + most_rows));
    let hidden = cleared(inputs.scores, &absent(&weighting));
    let values_of = |hidden: Tensor<2>, layer: &Layer, rows: std::ops::Range<usize>| {
        let scores = hidden.matmul(layer.weights.clone());
        let inputs = RowInputs {
            scores: layer.bias.iter().fold(scores, |scores, bias| scores + bias.clone()),
            targets: inputs.targets.clone().slice_dim(0, rows.clone()),
            settings: inputs.settings.clone(),
        };
        let weights = weighting.weights.clone().map(|weights| weights.slice_dim(0, rows));
        super::rowwise(formula, inputs, Weighting { weights, ..weighting })
    };

    #[cfg(feature = "autodiff")]
    if weighting.summed && rows > most_rows && !weighting.weights.iter().any(Tensor::is_tracked) {
        return eager::sum(hidden, layer, chunks, values_of);
    }
    let values =
        chunks.map(|rows| values_of(hidden.clone().slice_dim(0, rows.clone()), &layer, rows));
    let values = Tensor::cat(values.collect(), 0);
    if weighting.summed { values.sum() } else { values }
}

/// Autodiff would keep every chunk's scores for the backward pass. So each chunk has its own, at
/// once, and only the gradients are kept.
#[cfg(feature = "autodiff")]
mod eager {
    use std::ops::Range;

    use burn::Tensor;

    use crate::Layer;

    pub fn sum(
        hidden: Tensor<2>,
        layer: Layer,
        chunks: impl Iterator<Item = Range<usize>>,
        sum_of: impl Fn(Tensor<2>, &Layer, Range<usize>) -> Tensor<1>,
    ) -> Tensor<1> {
        let leaf = |input: &Tensor<2>| input.clone().detach().set_require_grad(input.is_tracked());
        let add = |sum: Option<Tensor<2>>, part: Option<Tensor<2>>| {
            sum.into_iter().chain(part).reduce(Tensor::add)
        };
        let (mut sums, mut by_hidden, mut by_weights, mut by_bias) =
            (Vec::new(), Vec::new(), None, None);
        for rows in chunks {
            let part = leaf(&hidden)
                .slice_dim(0, rows.clone())
                .detach()
                .set_require_grad(hidden.is_tracked());
            let leaves =
                Layer { weights: leaf(&layer.weights), bias: layer.bias.as_ref().map(leaf) };
            let sum = sum_of(part.clone(), &leaves, rows);
            if sum.is_tracked() {
                let mut gradients = sum.backward();
                by_hidden.extend(part.grad_remove(&mut gradients));
                by_weights = add(by_weights, leaves.weights.grad_remove(&mut gradients));
                by_bias =
                    add(by_bias, leaves.bias.and_then(|bias| bias.grad_remove(&mut gradients)));
            }
            sums.push(sum.detach());
        }
        let by_hidden = (!by_hidden.is_empty()).then(|| Tensor::cat(by_hidden, 0));
        let inputs = [
            Some(hidden).zip(by_hidden),
            Some(layer.weights).zip(by_weights),
            layer.bias.zip(by_bias),
        ];
        let carrier = |(input, gradient)| crate::with_gradient(input, gradient);
        inputs.into_iter().flatten().map(carrier).fold(Tensor::cat(sums, 0).sum(), Tensor::add)
    }
}

//! Cross-entropy straight from a linear layer, against the two apart.

use burn::module::Param;
use burn::nn::Linear;
use burn::prelude::*;
use burn_formula::with_plain_path;
use burn_losses::*;
use burn_losses_tests::{
    assert_close, assert_refused, backend, labels, on_gpu, random, tensor, values,
};

fn layer(inputs: usize, classes: usize, with_bias: bool) -> Linear {
    let masked = random(1, [classes]).slice_fill(s![2..3], f32::NEG_INFINITY);
    Linear {
        weight: Param::from_tensor(random(0, [inputs, classes])),
        bias: with_bias.then(|| Param::from_tensor(masked)),
    }
}

fn assert_same(
    layer: &Linear,
    config: &CrossEntropyLossConfig,
    rows: usize,
    finish: fn(Terms) -> Tensor<1>,
) {
    let (loss, [inputs, classes]) = (config.init(), layer.weight.dims());
    let targets: Vec<_> = (0..rows)
        .map(|row| if row % 5 == 1 { -1 } else { 3 + (row * 7 % (classes - 3)) as i64 })
        .collect();
    let weights = tensor(&(0..rows).map(|row| (1 + row % 3) as f64).collect::<Vec<_>>(), [rows]);
    let outcome = |hidden: Tensor<2>, fused: bool| {
        let hidden = hidden.require_grad();
        let terms = match fused {
            true => loss.linear_terms(layer, hidden.clone(), labels(&targets)),
            false => loss.terms(layer.forward(hidden.clone()), labels(&targets)),
        };
        let value = finish(terms.weighted(weights.clone()));
        let gradients = value.clone().sum().backward();
        let by_bias = layer.bias.iter().map(|bias| values(bias.grad(&gradients).unwrap()));
        let others = [hidden.grad(&gradients), layer.weight.grad(&gradients)]
            .into_iter()
            .flatten()
            .map(values);
        [values(value)].into_iter().chain(others).chain(by_bias).collect::<Vec<_>>()
    };
    let hidden = random(2, [rows, inputs]);
    let want = outcome(hidden.clone(), false);
    let got = outcome(hidden.slice_fill(s![1..2, ..], f32::NAN), true);
    assert_eq!(got.len(), want.len());
    got.iter().zip(&want).for_each(|(got, want)| assert_close("outcome", got, want, 2e-4));
}

fn mean(terms: Terms) -> Tensor<1> {
    terms.reduce(Reduction::Mean) * 3.0
}

fn weighted_afterwards(terms: Terms) -> Tensor<1> {
    let each = terms.unreduced::<1>();
    random(4, each.dims()) * each
}

#[test]
fn values_and_all_gradients_equal_those_of_the_two_apart() {
    let plain = CrossEntropyLossConfig::new().with_ignore_index(Some(-1));
    let smoothed = plain
        .clone()
        .with_smoothing(0.1)
        .with_class_weights(Some((1..=21).map(f64::from).collect()));
    let mut frozen = layer(4, 21, true);
    frozen.weight = frozen.weight.set_require_grad(false);
    for finish in [mean, weighted_afterwards] {
        assert_same(&layer(4, 21, true), &plain, 9, finish);
        assert_same(&layer(4, 21, false), &smoothed, 9, finish);
        assert_same(&frozen, &plain, 9, finish);
    }
}

#[test]
fn rows_that_take_several_chunks_add_up() {
    let config = CrossEntropyLossConfig::new().with_ignore_index(Some(-1));
    with_plain_path(|| assert_same(&layer(2, 3000, true), &config, 400, mean));
    if backend() == "flex" {
        assert_same(&layer(1, 10_000, true), &config, 1130, mean);
    }
}

#[test]
fn wrong_shapes_and_labels_are_refused() {
    let (loss, layer) = (CrossEntropyLossConfig::new().init(), layer(4, 5, false));
    assert_refused("[.., 4]", || {
        loss.forward_linear(&layer, random(0, [1, 3]), labels(&[0]), Reduction::Sum)
    });
    let past = || loss.forward_linear(&layer, random(0, [1, 4]), labels(&[5]), Reduction::Sum);
    match on_gpu() {
        true => assert!(values(past())[0].is_nan()),
        false => assert_refused("sample 0 has 5", past),
    }
}

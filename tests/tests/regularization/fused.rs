//! The fused layer against Burn's own.

use burn::module::Param;
use burn::nn::{Linear, LinearConfig, LinearLayout};
use burn::prelude::*;
use burn::tensor::activation::relu;
use burn_losses_tests::{assert_close, assert_refused, device, on_default_cpu, random, values};
use burn_regularization::FusedLinear;

/// Quarters, whose sums are exact, so that no score lands on the other side of the ReLU's kink.
fn coarse<const D: usize>(seed: u64, dims: [usize; D]) -> Tensor<D> {
    ((random(seed, dims) * 4.0).round() / 4.0).detach()
}

fn layer(inputs: usize, outputs: usize, with_bias: bool) -> Linear {
    let bias = with_bias.then(|| Param::from_tensor(coarse(2, [outputs])));
    Linear { weight: Param::from_tensor(coarse(1, [inputs, outputs])), bias }
}

fn assert_same_as_burns<const D: usize>(layer: &Linear, input: Tensor<D>) {
    let outcome = |forward: &dyn Fn(Tensor<D>) -> Tensor<D>| {
        let input = input.clone().require_grad();
        let output = forward(input.clone());
        let gradients = (output.clone() * coarse(3, output.dims())).sum().backward();
        let by_input = input.grad(&gradients).unwrap();
        assert_eq!(by_input.dims(), input.dims());
        let mut all = vec![output.dims().map(|length| length as f64).to_vec(), values(output)];
        all.extend([values(by_input), values(layer.weight.grad(&gradients).unwrap())]);
        all.extend(layer.bias.iter().map(|bias| values(bias.grad(&gradients).unwrap())));
        all
    };
    let ours = [outcome(&|x| layer.forward_fused(x)), outcome(&|x| layer.forward_relu(x))];
    let burns = [outcome(&|x| layer.forward(x)), outcome(&|x| relu(layer.forward(x)))];
    for (got, want) in ours.concat().iter().zip(burns.concat()) {
        assert_close(&format!("{:?} by {:?}", input.dims(), layer.weight.dims()), got, &want, 1e-5);
    }
}

#[test]
fn values_and_gradients_are_burns_for_any_rank_and_layout() {
    assert_same_as_burns(&layer(5, 3, true), coarse(0, [5]));
    assert_same_as_burns(&layer(5, 3, false), coarse(0, [2, 4, 5]));
    assert_same_as_burns(&layer(5, 3, true), coarse(0, [5, 4]).transpose().detach());
    let weight = Param::from_tensor(coarse(1, [3, 5]).transpose().detach());
    assert_same_as_burns(&Linear { weight, bias: None }, coarse(0, [4, 5]));
    let by_columns = LinearConfig::new(5, 3).with_layout(LinearLayout::Col).init(&device());
    assert_same_as_burns(&by_columns, coarse(0, [4, 5]));
}

#[test]
fn tiles_cover_products_of_any_shape() {
    on_default_cpu(|| {
        for [rows, inputs, outputs] in
            [[1, 1, 1], [300, 70, 131], [77, 530, 9], [3, 2, 9001], [2100, 130, 3]]
        {
            assert_same_as_burns(&layer(inputs, outputs, true), coarse(0, [rows, inputs]));
        }
    });
}

#[test]
fn an_empty_batch_has_no_gradient_and_nan_gets_through() {
    on_default_cpu(|| {
        let layer = layer(2, 3, true);
        let output = layer.forward_relu(Tensor::<2>::zeros([0, 2], &device()));
        assert_eq!(output.dims(), [0, 3]);
        let gradients = output.sum().backward();
        assert_eq!(values(layer.weight.grad(&gradients).unwrap()), [0.0; 6]);
        assert_eq!(values(layer.bias.as_ref().unwrap().grad(&gradients).unwrap()), [0.0; 3]);

        let output = layer.forward_relu(Tensor::<2>::full([1, 2], f32::NAN, &device()));
        assert!(values(output).iter().all(|value| value.is_nan()));
    });
}

#[test]
fn an_input_of_another_width_is_refused() {
    assert_refused("must be [.., 2], but is [4, 3]", || {
        layer(2, 3, true).forward_relu(random(0, [4, 3]))
    });
}

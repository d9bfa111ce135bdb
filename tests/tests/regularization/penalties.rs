//! Penalties as terms of the loss, and the choice of parameters.

use burn::config::config_to_json;
use burn::module::Param;
use burn::nn::{Linear, PRelu, PReluConfig};
use burn::prelude::*;
use burn::tensor::DType;
use burn_losses_tests::{assert_close, assert_refused, device, tensor, values};
use burn_regularization::{Constraint, Penalty, RegularizerConfig};

use crate::models::{Network, l1_norm, linear, norm, random};

fn l1_of(config: RegularizerConfig, model: &impl Module) -> Vec<f64> {
    values(config.init(model).penalty(model))
}

#[test]
fn by_default_only_weights_are_penalized() {
    let model = Network::new();
    let penalty = Penalty::l2(0.5).of_module(&model);
    let gradients = penalty.backward();
    let want = 0.25 * norm(model.weights().concat()).powi(2);
    assert_close("value", &values(penalty), &[want], 1e-5);
    let halved = values(model.head.weight.val() * 0.5);
    assert_close("gradient", &values(model.head.weight.grad(&gradients).unwrap()), &halved, 1e-6);
    assert!(model.head.bias.as_ref().unwrap().grad(&gradients).is_none());
    assert!(model.norm.gamma.grad(&gradients).is_none());
    assert_close(
        "at inference",
        &values(Penalty::l2(0.5).of_module(&model.valid())),
        &[want],
        1e-5,
    );
}

#[test]
fn frozen_weights_are_left_out_even_if_frozen_later() {
    let mut model = Network::new();
    let earlier = RegularizerConfig::new().penalize(Penalty::l1(1.0)).init(&model);
    model.layers = model.layers.freeze();
    let want = [l1_norm(&model.weights()[2])];
    assert_close("now", &values(Penalty::l1(1.0).of_module(&model)), &want, 1e-5);
    assert_close("at inference", &values(Penalty::l1(1.0).of_module(&model.valid())), &want, 1e-5);
    assert_close("made earlier", &values(earlier.penalty(&model)), &want, 1e-5);
}

#[test]
fn a_tied_weight_counts_once_by_either_path() {
    let layer = linear(0, 3, 3);
    let want = [l1_norm(&values(layer.weight.val()))];
    let model = vec![layer.clone(), layer];
    for path in ["", "0", "1"] {
        let config = RegularizerConfig::new().penalize_at(path, Penalty::l1(1.0));
        assert_close(path, &l1_of(config, &model), &want, 1e-5);
    }
}

#[test]
fn custom_parameters_are_told_apart_by_rank_and_name() {
    #[derive(Module, Debug)]
    struct ChannelNorm {
        weight: Param<Tensor<2>>,
    }

    #[derive(Module, Debug)]
    struct NormalHead {
        weight: Param<Tensor<1>>,
        table: Param<Tensor<2>>,
        position_bias: Param<Tensor<2>>,
        norm: ChannelNorm,
        slope: PRelu,
    }

    let matrix = |value| Param::from_tensor(tensor(&[value], [1, 1]));
    let model = NormalHead {
        weight: Param::from_tensor(tensor(&[1.0], [1])),
        table: matrix(2.0),
        position_bias: matrix(4.0),
        norm: ChannelNorm { weight: matrix(8.0) },
        slope: PReluConfig::new().init(&device()),
    };
    assert_eq!(values(Penalty::l1(1.0).of_module(&model)), [3.0]);
}

#[test]
fn the_most_specific_path_wins_whatever_the_order() {
    let model = Network::new();
    let [first, second, _] = model.weights().map(|weights| l1_norm(&weights));
    let bias = l1_norm(&values(model.layers[0].bias.as_ref().unwrap().val()));
    let config = RegularizerConfig::new()
        .exclude("head")
        .penalize_at("layers.0.bias", Penalty::l1(100.0))
        .penalize_at("layers.1", Penalty::l1(10.0))
        .penalize(Penalty::l1(1.0))
        .penalize(Penalty::l1(2.0));
    let loaded = RegularizerConfig::load_binary(config_to_json(&config).as_bytes()).unwrap();
    assert_eq!(loaded, config);
    assert_close(
        "paths",
        &l1_of(loaded, &model),
        &[3.0 * first + 10.0 * second + 100.0 * bias],
        1e-5,
    );
    for path in ["layers.*.weight", "layers.*.*"] {
        let config = RegularizerConfig::new().penalize_at(path, Penalty::l1(1.0));
        assert_close(path, &l1_of(config, &model), &[first + second], 1e-5);
    }
}

#[test]
fn a_choice_that_matches_nothing_is_an_error() {
    let model = Network::new();
    for path in ["hea", "layers.2", "head.weight.x", "norm", "norm.running_mean"] {
        let config = RegularizerConfig::new().penalize_at(path, Penalty::l1(1.0));
        let error = config.try_init(&model).unwrap_err().to_string();
        assert!(error.contains(&format!("{path:?}")) && error.contains("head.weight"), "{error}");
    }
    let regularizer = RegularizerConfig::new().penalize(Penalty::l1(1.0)).init(&model);
    assert_refused("another model", || regularizer.penalty(&model.head));
}

#[test]
fn bad_strengths_and_bounds_are_refused_by_name() {
    let model: Linear = linear(0, 1, 1);
    for bad in [-1.0, f64::NAN, f64::INFINITY] {
        let penalties = [
            ("l1", Penalty::l1(bad)),
            ("l2", Penalty::elastic_net(1.0, bad)),
            ("l_infinity", Penalty::l_infinity(bad)),
            ("group_lasso", Penalty::group_lasso(bad)),
        ];
        for (name, penalty) in penalties {
            let message = format!("{name} must be finite and at least 0, but is {bad:?}");
            assert_refused(&message, || penalty.of(model.weight.val()));
            assert_refused(&message, || penalty.of_module(&model));
        }
        assert_eq!(Penalty::gaussian_prior(bad, 5).unwrap_err().name, "sigma");
        assert_eq!(Penalty::laplace_prior(bad, 5).unwrap_err().name, "scale");
        assert_eq!(Constraint::MaxNorm(bad).validate().unwrap_err().name, "max-norm");
        assert!(Constraint::Box { min: 0.0, max: bad }.validate().is_err());
    }
}

#[test]
fn priors_become_strengths() {
    assert_eq!(Penalty::gaussian_prior(0.5, 8), Ok(Penalty::l2(0.5)));
    assert_eq!(Penalty::laplace_prior(0.5, 8), Ok(Penalty::l1(0.25)));
    assert_eq!(Penalty::laplace_prior(0.5, 0).unwrap_err().name, "samples");
}

#[test]
fn penalties_add_and_pass_nan_on() {
    let parts =
        [Penalty::l1(1.0), Penalty::l2(2.0), Penalty::l_infinity(3.0), Penalty::group_lasso(4.0)];
    let weights = random(0, [3, 2, 2]);
    let apart = parts.iter().map(|part| values(part.of(weights.clone()))[0]).sum();
    let together = parts.into_iter().reduce(|sum, part| sum + part).unwrap();
    assert_close("sum", &values(together.of(weights)), &[apart], 1e-5);
    for part in parts {
        assert!(values(part.of(tensor(&[1.0, f64::NAN, 2.0], [3])))[0].is_nan(), "{part:?}");
    }
}

#[test]
fn a_penalty_on_half_precision_is_summed_in_f32() {
    if device().supports_dtype(DType::F16) {
        let weights = Tensor::<1>::full([1000], 300.0, (&device(), DType::F16));
        assert_close("L2", &values(Penalty::l2(2.0).of(weights)), &[9e7], 1e-5);
    }
}

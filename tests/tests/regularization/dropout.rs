//! The dropout layers' statistics, seeds and gradients.

use burn::prelude::*;
use burn_formula::with_plain_path;
use burn_losses_tests::{assert_close, assert_refused, device, on_default_cpu, tensor, values};
use burn_regularization::*;

use crate::models::{linear, random};

const SIDE: usize = 256;
const COUNT: usize = SIDE * SIDE;

fn ones() -> Tensor<2> {
    Tensor::ones([SIDE, SIDE], &device())
}

fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}

fn moment(values: &[f64], power: i32) -> f64 {
    let centre = mean(values);
    mean(&values.iter().map(|value| (value - centre).powi(power)).collect::<Vec<_>>())
}

/// Five and a half standard errors, which chance exceeds once in 26 million tries.
#[track_caller]
fn assert_by_chance(what: &str, got: f64, want: f64, deviation: f64, samples: usize) {
    assert!(
        (got - want).abs() < 5.5 * deviation / (samples as f64).sqrt(),
        "{what}: {got}, not {want}"
    );
}

#[track_caller]
fn assert_independent(what: &str, first: &[f64], second: &[f64]) {
    let (a, b) = (mean(first), mean(second));
    let products: Vec<_> = first.iter().zip(second).map(|(x, y)| (x - a) * (y - b)).collect();
    let correlation = mean(&products) / (moment(first, 2) * moment(second, 2)).sqrt();
    assert_by_chance(what, correlation, 0.0, 1.0, products.len());
}

type Layer = Box<dyn Fn(Tensor<3>) -> Tensor<3>>;

/// Every kind of layer, after `change`.
macro_rules! all_layers {
    ($prob:expr, $seed:expr, |$layer:ident| $change:expr) => {
        all_layers!($prob, $seed, |$layer| $change, DropoutConfig forward, ChannelDropoutConfig forward,
            DropPathConfig forward, GaussianDropoutConfig forward, AlphaDropoutConfig forward,
            DropConnectConfig drop_weights)
    };
    ($prob:expr, $seed:expr, |$layer:ident| $change:expr, $($config:ident $method:ident),*) => {
        [$({
            let $layer = $config::new($prob).with_seed($seed).init();
            let layer = $change;
            Box::new(move |input| layer.$method(input)) as Layer
        }),*]
    };
}

#[test]
fn the_rate_and_the_mean_are_right() {
    for (prob, seed) in [(0.01, Some(0)), (0.5, Some(1)), (0.9, Some(2)), (0.3, None)] {
        let output = values(DropoutConfig::new(prob).with_seed(seed).init().forward(ones()));
        let kept: Vec<_> = output.iter().copied().filter(|&value| value != 0.0).collect();
        let rate = 1.0 - kept.len() as f64 / COUNT as f64;
        assert_by_chance("rate", rate, prob, (prob * (1.0 - prob)).sqrt(), COUNT);
        assert_by_chance("mean", mean(&output), 1.0, (prob / (1.0 - prob)).sqrt(), COUNT);
        assert_close("scale", &kept, &vec![1.0 / (1.0 - prob); kept.len()], 1e-6);
    }
}

#[test]
fn masks_are_independent_between_elements_layers_and_steps() {
    for seeds in [[Some(0), Some(1)], [None, None]] {
        let [layer, other] = seeds.map(|seed| DropoutConfig::new(0.5).with_seed(seed).init());
        let mask = values(layer.forward(ones()));
        for lag in [1, 2, 3, 8, 16, SIDE, 1024, 16_384, 32_768] {
            assert_independent(&format!("lag {lag}"), &mask[lag..], &mask[..COUNT - lag]);
        }
        assert_independent("layers", &mask, &values(other.forward(ones())));
        let next = values(layer.clone().forward(ones()));
        assert_independent("steps", &mask, &next);
        assert_independent("after a clone's step", &next, &values(layer.forward(ones())));
    }
}

#[test]
fn the_backward_pass_uses_the_forward_mask() {
    for seed in [Some(0), None] {
        for layer in all_layers!(0.5, seed, |layer| layer) {
            // With an input of 1, the output is the slope plus what a dropped element becomes.
            let input = Tensor::<3>::ones([9, 5, 7], &device()).require_grad();
            let (output, upstream) = (layer(input.clone()), random(0, [9, 5, 7]) + 2.0);
            let gradients = (output.clone() * upstream.clone()).sum().backward();
            let slopes = values(input.grad(&gradients).unwrap() / upstream.without_autodiff());
            let output = values(output);
            let dropped = slopes.iter().position(|&slope| slope == 0.0).map(|at| output[at]);
            for (slope, output) in slopes.iter().zip(&output) {
                let offset = if *slope == 0.0 { 0.0 } else { dropped.unwrap_or(0.0) };
                assert!((output - slope + offset).abs() < 1e-4 || Some(*output) == dropped);
            }
            assert!(moment(&slopes, 2) > 0.05);
        }
    }
}

#[test]
fn a_seed_gives_the_same_masks_on_every_path_and_thread_count() {
    let outputs = || {
        all_layers!(0.3, Some(5), |layer| layer).map(|layer| values(layer(random(0, [9, 5, 7]))))
    };
    assert_close("plain", &outputs().concat(), &with_plain_path(outputs).concat(), 1e-4);
    assert_close("default CPU", &outputs().concat(), &on_default_cpu(outputs).concat(), 1e-4);

    let on_threads = |threads| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        let layer = DropoutConfig::new(0.3).with_seed(Some(5)).init();
        pool.install(|| values(layer.forward(Tensor::<2>::ones([301, 701], &device()))))
    };
    assert!(on_threads(1) == on_threads(3));
}

#[test]
fn every_layer_is_the_identity_at_inference() {
    let input = random(0, [4, 3, 2]);
    let idle = [
        all_layers!(0.5, None, |layer| layer.valid()),
        all_layers!(0.5, None, |layer| layer.freeze()),
        all_layers!(0.0, None, |layer| layer),
    ];
    for layer in idle.into_iter().flatten() {
        assert_eq!(values(layer(input.clone())), values(input.clone()));
    }
    for layer in all_layers!(0.5, Some(0), |layer| layer.valid().train()) {
        assert_eq!(values(layer(input.clone().without_autodiff())), values(input.clone()));
        assert_ne!(values(layer(input.clone())), values(input.clone()));
    }
}

#[test]
fn channels_and_paths_are_dropped_whole() {
    let input = Tensor::<3>::ones([500, 4, 3], &device());
    let channels = ChannelDropoutConfig::new(0.25).with_seed(Some(0)).init();
    let paths = DropPathConfig::new(0.25).with_seed(Some(0)).init();
    for (output, size) in [(channels.forward(input.clone()), 3), (paths.forward(input), 12)] {
        let output = values(output);
        assert!(output.chunks(size).all(|part| part.iter().all(|&value| value == part[0])));
        let parts: Vec<_> = output.into_iter().step_by(size).collect();
        assert_by_chance("mean", mean(&parts), 1.0, (1f64 / 3.0).sqrt(), parts.len());
        assert_independent("neighbours", &parts[1..], &parts[..parts.len() - 1]);
    }
    assert_refused("at least 2 axes", || channels.forward(tensor(&[1.0], [1])));
}

#[test]
fn gaussian_noise_is_normal_and_alpha_dropout_keeps_its_moments() {
    let noise = GaussianDropoutConfig::new(0.5).with_seed(Some(0)).init().forward(ones()) - 1.0;
    let normal = values(noise.clone());
    assert_by_chance("mean", mean(&normal), 0.0, 1.0, COUNT);
    assert_by_chance("variance", moment(&normal, 2), 1.0, 2f64.sqrt(), COUNT);
    assert_by_chance("skewness", moment(&normal, 3), 0.0, 6f64.sqrt(), COUNT);
    assert_by_chance("kurtosis", moment(&normal, 4), 3.0, 96f64.sqrt(), COUNT);

    let output = values(AlphaDropoutConfig::new(0.2).with_seed(Some(1)).init().forward(noise));
    assert_by_chance("alpha's mean", mean(&output), 0.0, 1.0, COUNT);
    assert_by_chance("alpha's variance", moment(&output, 2), 1.0, 2f64.sqrt(), COUNT);
}

#[test]
fn drop_connect_is_the_layer_with_dropped_weights() {
    let (layer, input) = (linear(0, 5, 3), random(2, [4, 5]));
    let [first, second] = [(); 2].map(|()| DropConnectConfig::new(0.5).with_seed(Some(0)).init());
    let bias = layer.bias.as_ref().unwrap().val().unsqueeze();
    let want = input.clone().matmul(first.drop_weights(layer.weight.val())) + bias;
    assert_close("output", &values(second.forward(&layer, input)), &values(want), 1e-4);
}

#[test]
fn monte_carlo_finds_the_mean_and_spread_of_an_inference_model() {
    let layer = DropoutConfig::new(0.2).with_seed(Some(0)).init().valid();
    let input = Tensor::<1>::ones([2000], &device().without_autodiff());
    let found = monte_carlo(10, || layer.forward(input.clone()) + 1000.0);
    assert_by_chance("mean", mean(&values(found.mean)), 1001.0, 0.5, 20_000);
    assert_by_chance("variance", mean(&values(found.spread.square())), 0.25, 0.4, 20_000);
    assert_refused("no dropout layer", || monte_carlo(2, || input.clone()));
    assert_eq!(values(layer.forward(input.clone())), values(input));
}

#[test]
fn a_probability_out_of_range_is_refused_by_name() {
    for prob in [-0.1, 1.0, f64::NAN] {
        let message = format!("prob must be at least 0 and below 1, but is {prob:?}");
        assert_eq!(AlphaDropoutConfig::new(prob).validate().unwrap_err().to_string(), message);
        assert_refused(&message, || DropoutConfig::new(prob).init());
    }
}

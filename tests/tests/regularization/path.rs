//! The regularization path.

use burn::nn::Linear;
use burn::optim::GradientsParams;
use burn_losses_tests::{assert_close, tensor, values};
use burn_regularization::*;

use crate::models::{Network, linear};

#[test]
fn the_path_starts_where_the_first_weight_is_about_to_leave_zero() {
    // With orthogonal features the lasso is known. They are not centred, so the bias matters.
    let x = tensor(&[2.0, 1.0, 0.0, 1.0, 1.0, 2.0, 1.0, 0.0], [4, 2]);
    let y = tensor(&[8.0, 2.0, 4.0, 6.0], [4, 1]);
    let loss = |model: &Linear| (model.forward(x.clone()) - y.clone()).square().mean();
    let mut starts = Vec::new();
    let fit = |mut model: Linear, regularizer: &Regularizer| {
        starts.push(values(model.weight.val()));
        let mut optimizer = ProximalSgdConfig::new().init(regularizer);
        for _ in 0..150 {
            let gradients = GradientsParams::from_grads(loss(&model).backward(), &model);
            model = optimizer.step(0.25, model, gradients);
        }
        model
    };
    let config = L1PathConfig::new().with_steps(3).with_ratio(0.25);
    let points = config.run(linear(0, 2, 1), loss, fit).unwrap();

    let want = [(3.0, [0.0, 0.0]), (1.5, [1.5, 0.0]), (0.75, [2.25, -0.25])];
    assert_eq!(points.len(), 3);
    for (point, (strength, weights)) in points.iter().zip(want) {
        assert_close("strength", &[point.strength], &[strength], 1e-4);
        assert_close("weights", &values(point.model.weight.val()), &weights, 1e-3);
    }
    assert_eq!(starts[2], values(points[1].model.weight.val()));
}

#[test]
fn a_network_needs_one_layer_chosen() {
    let fit = |model: Network, regularizer: &Regularizer| {
        model.trained(&mut ProximalSgdConfig::new().init(regularizer), 2)
    };
    let config = L1PathConfig::new().with_steps(2);
    let error = config.run(Network::new(), Network::loss, fit).unwrap_err();
    assert!(error.to_string().contains("choose one layer"), "{error}");
    let points = config.with_path("head".into()).run(Network::new(), Network::loss, fit).unwrap();
    assert_eq!(points[0].summary.layers[2].zero_share(), 1.0);
    assert!(points[1].summary.layers[2].zero_share() < 1.0);
}

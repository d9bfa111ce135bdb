//! Distributions over ordered levels, and learned cut points.

use burn::Tensor;
use burn::module::Module;
use burn::optim::{GradientsParams, SgdConfig};
use burn::tensor::Int;
use burn_losses::*;
use burn_losses_tests::{assert_close, assert_refused, device, tensor, uniform, values};

fn all_levels() -> Tensor<1, Int> {
    Tensor::arange(0..5, &device())
}

#[test]
fn a_levels_probability_is_what_its_likelihood_loss_says() {
    let link = CumulativeLinkLossConfig::new(5)
        .with_cut_points(Some(vec![-2.0, -1.9, 0.0, 3.0]))
        .init(&device());
    for score in [-30.0, -1.0, 0.5, 30.0] {
        let scores = tensor(&[score; 5], [5, 1]);
        let want = values((-link.forward_no_reduction(scores.clone(), all_levels())).exp());
        assert_close("link", &values(link.distribution(scores).probabilities())[..5], &want, 1e-4);
        assert_close("link", &[want.iter().sum()], &[1.0], 1e-4);
    }

    let corn = CornLossConfig::new().init();
    let scores = tensor(&uniform(0, 4, -3.0, 3.0).repeat(5), [5, 4]);
    let want = values((-corn.forward_no_reduction(scores.clone(), all_levels())).exp());
    assert_close("CORN", &values(corn.distribution(scores).probabilities())[..5], &want, 1e-4);
    assert_close("CORN", &[want.iter().sum()], &[1.0], 1e-4);
}

#[test]
fn summaries_are_in_the_levels_values_for_any_leading_axes() {
    let rows = [[0.1, 0.4, 0.0, 0.5], [0.0, 0.0, 1.0, 0.0], [0.5, f64::NAN, 0.2, 0.1]];
    let stars = LevelDistribution::new(tensor(&rows.concat(), [1, 3, 4]))
        .with_values(&[0.5, 1.0, 1.5, 5.0]);
    let check = |what, got: Tensor<3>, want: [f64; 2]| {
        assert_eq!(got.dims(), [1, 3, 1]);
        assert_close(what, &values(got), &[want[0], want[1], f64::NAN], 1e-6);
    };
    check("mean", stars.mean(), [2.95, 1.5]);
    check("median", stars.median(), [1.0, 1.5]);
    check("mode", stars.mode(), [5.0, 1.5]);
    check("confidence", stars.confidence(), [0.5, 1.0]);
    check("lower end", stars.interval(0.7).0, [1.0, 1.5]);
    check("upper end", stars.interval(0.7).1, [5.0, 1.5]);
    check("lowest", stars.interval(1.0).0, [0.5, 1.5]);
    check("highest", stars.interval(1.0).1, [5.0, 1.5]);
    assert_refused("4 rising numbers", || stars.clone().with_values(&[1.0, 2.0]));
    assert_refused("coverage", || stars.interval(90.0));
}

#[test]
fn softmax_heads_give_their_own_distributions() {
    let scores = tensor(&[0.0, 3f64.ln(), f64::NEG_INFINITY], [1, 3]);
    let earth_mover = SquaredEarthMoverLossConfig::new().init().distribution(scores.clone());
    assert_close("levels", &values(earth_mover.probabilities()), &[0.25, 0.75, 0.0], 1e-5);
    let histogram = GaussianHistogramLossConfig::new(10.0, 16.0, 3).init().distribution(scores);
    assert_close("centres", &values(histogram.mean()), &[12.5], 1e-5);
}

#[test]
fn cut_points_learn_the_shares_of_the_levels() {
    let mut link = CumulativeLinkLossConfig::new(4).init(&device());
    let labels = Tensor::<1, Int>::from_ints([0, 1, 1, 1, 1, 2, 3, 3], &device());
    let mut optimizer = SgdConfig::new().init();
    for _ in 0..80 {
        let loss = link.forward(tensor(&[0.0; 8], [8, 1]), labels.clone(), Reduction::Mean);
        let gradients = GradientsParams::from_grads(loss.backward(), &link);
        link = optimizer.step(3.0, link, gradients);
    }
    let saved = link.into_record();
    let loaded = CumulativeLinkLossConfig::new(4).init(&device()).load_record(saved);
    let logits = [1.0 / 7.0, 5.0 / 3.0, 3.0].map(f64::ln);
    assert_close("cut points", &values(loaded.cut_points()), &logits, 1e-2);
}

#[test]
fn cut_points_stay_in_order_whatever_the_optimizer_does() {
    let mut link = CumulativeLinkLossConfig::new(5).init(&device());
    link.spacing = link.spacing.map(|_| tensor(&[1.0, -500.0, 40.0, -3.0], [4]));
    assert!(values(link.cut_points()).is_sorted_by(|low, high| low < high));
    let losses = link.forward_no_reduction(tensor(&[0.0; 5], [5, 1]), all_levels());
    assert!(values(losses).iter().all(|loss| loss.is_finite()));
}

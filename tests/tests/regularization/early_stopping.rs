//! Early stopping in a hand-written loop.

use burn::optim::SgdConfig;
use burn_losses_tests::values;
use burn_regularization::EarlyStoppingConfig;

use crate::models::{Network, linear};

/// The epoch that stops the run, if any does, and the best one.
fn run(config: EarlyStoppingConfig, metrics: &[f64]) -> (Option<usize>, Option<usize>) {
    let (mut stopping, model) = (config.init(), linear(0, 1, 1));
    let stop = metrics.iter().position(|&metric| stopping.should_stop(metric, &model));
    (stop.map(|index| index + 1), stopping.best().map(|best| best.epoch))
}

#[test]
fn patience_minimum_improvement_and_warmup() {
    let config = || EarlyStoppingConfig::new().with_patience(2);
    assert_eq!(run(config(), &[3.0, 4.0, 2.0, 2.0, 2.5, 1.0]), (Some(5), Some(3)));
    assert_eq!(run(config(), &[3.0, 1.0, 2.0]), (None, Some(2)));
    assert_eq!(
        run(config().with_higher_is_better(Some(true)), &[1.0, 3.0, 2.0, 1.0]),
        (Some(4), Some(2))
    );
    assert_eq!(run(config().with_min_improvement(0.5), &[3.0, 2.9, 2.8, 1.0]), (Some(3), Some(3)));
    assert_eq!(run(config().with_min_improvement(0.5), &[3.0, 2.7, 2.4, 2.1]), (None, Some(4)));
    assert_eq!(run(config().with_warmup(3), &[1.0, 2.0, 2.0, 2.0, 2.0]), (Some(5), Some(1)));
    assert_eq!(config().with_patience(0).validate().unwrap_err().name, "patience");
}

#[test]
fn a_value_that_is_not_finite_is_never_the_best() {
    let config = || EarlyStoppingConfig::new().with_patience(2);
    assert_eq!(run(config(), &[2.0, f64::NAN, f64::NEG_INFINITY]), (Some(3), Some(1)));
    assert_eq!(run(config(), &[f64::NAN, 2.0]), (None, Some(2)));
    assert_eq!(run(config(), &[f64::NAN, f64::NAN]), (Some(2), None));
}

#[test]
fn the_best_weights_and_running_statistics_do_not_change_as_training_goes_on() {
    let mut optimizer = SgdConfig::new().init();
    let mut stopping = EarlyStoppingConfig::new().init();
    let state =
        |model: &Network| (model.parameters(), values(model.norm.running_mean.value_sync()));
    let model = Network::new().trained(&mut optimizer, 2);
    assert!(!stopping.should_stop(1.0, &model));
    let want = state(&model);
    let model = model.trained(&mut optimizer, 2);
    assert!(!stopping.should_stop(2.0, &model));
    assert_ne!(state(&model).1, want.1);
    assert_eq!(state(&stopping.into_best().unwrap().model), want);
}

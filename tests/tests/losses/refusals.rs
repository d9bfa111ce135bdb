//! Wrong shapes, settings and targets.

use burn::Tensor;
use burn::tensor::Int;
use burn_losses::*;
use burn_losses_tests::catalog::{LOSSES, Targets};
use burn_losses_tests::{assert_refused, device, on_gpu, tensor, values};
use serde_json::{Value, json};

use crate::subject::subjects;

#[test]
fn a_target_out_of_range_is_named_or_on_a_gpu_gives_nan() {
    for mut subject in subjects(6, 5).filter(|s| s.entry.targets != Targets::Numbers) {
        let too_high = subject.entry.targets.classes(subject.width).unwrap_or(7) as f64;
        for bad in [-7.0, too_high] {
            let at = 2 * subject.target_width();
            subject.targets[at] = bad;
            let reduced = || subject.weighted_mean(subject.scores());
            let unreduced = || subject.per_row(subject.terms(subject.scores()));
            if on_gpu() {
                assert!(values(reduced())[0].is_nan(), "{}", subject.name);
                assert!(values(unreduced())[2].is_nan(), "{}", subject.name);
            } else {
                assert_refused(&format!("sample 2 has {bad}"), reduced);
                assert_refused(&format!("sample 2 has {bad}"), unreduced);
            }
        }
    }
}

#[test]
fn nothing_broadcasts() {
    for subject in subjects(6, 5) {
        let one_row = subject.targets().slice_dim(0, 0..1);
        assert_refused(&format!("[6, {}]", subject.width), || {
            subject.loss.terms(subject.scores(), one_row)
        });
        let one_weight = tensor(&[1.0], [1]);
        assert_refused("[6]", || subject.terms(subject.scores()).weighted(one_weight));
        assert_refused("rank 3", || subject.terms(subject.scores()).unreduced::<3>());
    }
}

#[test]
fn a_setting_for_each_column_must_fit_the_scores() {
    let (scores, labels) =
        (Tensor::<2>::zeros([1, 3], &device()), Tensor::<1, Int>::zeros([1], &device()));
    let loss = CrossEntropyLossConfig::new().with_class_weights(Some(vec![1.0])).init();
    assert_refused("class_weights", || {
        loss.forward(scores.clone(), labels.clone(), Reduction::Sum)
    });
    let loss = QuantileLossConfig::new(vec![0.1, 0.9]).init();
    assert_refused("levels", || loss.forward(scores.clone(), scores.clone(), Reduction::Sum));
    let loss = GaussianHistogramLossConfig::new(0.0, 1.0, 4).init();
    assert_refused("bins", || loss.forward(scores.clone(), labels.clone(), Reduction::Sum));
    let loss = CumulativeLinkLossConfig::new(3).init(&device());
    assert_refused("length 1", || loss.forward(scores, labels, Reduction::Sum));
}

#[test]
fn a_negative_setting_is_an_error_that_names_it() {
    let mut tried = 0;
    for entry in LOSSES {
        for (name, value) in (entry.variant)(4).as_object().unwrap() {
            let negative = match value {
                Value::Number(_) => json!(-0.5),
                Value::Array(_) => json!([-0.5, -0.5, -0.5, -0.5]),
                _ => continue,
            };
            let error = (entry.build)(4, &json!({name: negative})).err().expect("an error");
            assert!(error.contains(name) && error.contains("-0.5"), "{error}");
            tried += 1;
        }
    }
    assert!(tried > LOSSES.len());
}

#[test]
fn init_panics_with_the_message_of_validate() {
    let config = FocalLossConfig::new().with_gamma(f64::NAN);
    let message = "gamma must be finite and at least 0, but is NaN";
    assert_eq!(config.validate().unwrap_err().to_string(), message);
    assert_refused(message, || config.init());
}

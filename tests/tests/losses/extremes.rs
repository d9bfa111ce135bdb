//! Huge, infinite, masked, missing and tiny numbers, in every loss that can meet them.

use burn::Tensor;
use burn::tensor::Int;
use burn_formula::with_plain_path;
use burn_losses::*;
use burn_losses_tests::catalog::{Targets, entry};
use burn_losses_tests::{assert_close, backend, device, on_gpu, tensor, values};
use serde_json::{Value, json};

use crate::subject::{Outcome, Subject, subjects};

const INF: f64 = f64::INFINITY;

fn on_both_paths(check: impl Fn()) {
    check();
    if backend() == "flex" {
        with_plain_path(check);
    }
}

/// Narrow and wide rows, which the fast path lays out differently.
fn narrow_and_wide(rows: usize) -> impl Iterator<Item = Subject> {
    let widths: &[_] = if backend() == "flex" { &[5, 43] } else { &[5] };
    widths.iter().flat_map(move |&width| subjects(rows, width))
}

fn one_sample(name: &str, options: Value, scores: &[f64], targets: &[f64]) -> Outcome {
    let loss = (entry(name).unwrap().build)(scores.len(), &options).unwrap();
    let targets = tensor(targets, [1, targets.len()]);
    let scores = tensor(scores, [1, scores.len()]);
    Outcome::of(scores, |scores| loss.terms(scores, targets).reduce(Reduction::Sum))
}

#[test]
fn a_row_of_weight_zero_adds_nothing_whatever_it_holds() {
    on_both_paths(|| {
        for mut subject in narrow_and_wide(6) {
            let want = subject.outcome(|scores| subject.weighted_mean(scores));
            let (width, target_width) = (subject.width, subject.target_width());
            let bad_target = if subject.has_labels() { -9.0 } else { f64::NAN };
            subject.targets[3 * target_width..][..target_width].fill(bad_target);
            for junk in [f64::NAN, INF, -INF] {
                subject.scores[3 * width..][..width].fill(junk);
                let got = subject.outcome(|scores| subject.weighted_mean(scores));
                got.assert_like(&want, &subject.name);
            }
        }
    });
}

#[test]
fn an_ignored_label_is_a_weight_of_zero() {
    for subject in subjects(6, 5).filter(Subject::has_labels) {
        let weights = tensor(&[1.0, 0.0, 1.0, 1.0, 1.0, 1.0], [6]);
        let want = subject.outcome(|x| subject.terms(x).weighted(weights).reduce(Reduction::Mean));
        let mut options = subject.options.clone();
        options["ignore_index"] = json!(255);
        let mut padded = Subject::new(subject.entry, options, 6, subject.width);
        (padded.targets[1], padded.scores[subject.width]) = (255.0, f64::NAN);
        let got = padded.outcome(|scores| padded.terms(scores).reduce(Reduction::Mean));
        got.assert_like(&want, &subject.name);
    }
}

#[test]
fn a_batch_with_nothing_left_has_no_loss_and_no_gradient() {
    for subject in subjects(6, 5) {
        let weights = subject.weights().zeros_like();
        let got = subject.outcome(|x| subject.terms(x).weighted(weights).reduce(Reduction::Mean));
        assert!(got.values.iter().chain(&got.gradient).all(|&x| x == 0.0), "{}", subject.name);
    }
}

#[test]
fn a_nan_in_any_column_reaches_its_own_row_only() {
    on_both_paths(|| {
        for mut subject in narrow_and_wide(6) {
            for row in 0..5 {
                subject.scores[row * subject.width + row * (subject.width - 1) / 4] = f64::NAN;
            }
            let losses = values(subject.per_row(subject.terms(subject.scores())));
            let is_nan: Vec<_> = losses.iter().map(|loss| loss.is_nan()).collect();
            assert_eq!(is_nan, [true, true, true, true, true, false], "{}", subject.name);
        }
    });
}

#[test]
fn huge_scores_give_finite_losses_and_gradients() {
    on_both_paths(|| {
        for subject in narrow_and_wide(6) {
            for size in [40.0, 1e8] {
                let got = Outcome::of(subject.scores() * size, |x| subject.weighted_mean(x));
                let finite = got.values.iter().chain(&got.gradient).all(|x| x.is_finite());
                assert!(finite, "{} times {size}: {got:?}", subject.name);
            }
        }
    });
}

#[test]
fn infinite_scores_give_no_nan() {
    on_both_paths(|| {
        // An infinite squared violation has an infinite gradient, and a sum of those has no value.
        let unbounded = |s: &Subject| s.options["squared"] == true || s.entry.name == "custom";
        for mut subject in narrow_and_wide(6).filter(|subject| !unbounded(subject)) {
            for row in 0..6 {
                let column = row % subject.width;
                subject.scores[row * subject.width + column] = if row < 3 { INF } else { -INF };
            }
            let got = subject.outcome(|scores| subject.per_row(subject.terms(scores)));
            let has_nan = got.values.iter().chain(&got.gradient).any(|x| x.is_nan());
            assert!(!has_nan, "{}: {got:?}", subject.name);
        }
    });
}

#[test]
fn an_infinitely_sure_right_answer_costs_nothing() {
    on_both_paths(|| {
        for subject in subjects(1, 3)
            .filter(|subject| subject.options["smoothing"].as_f64().unwrap_or(0.0) == 0.0)
        {
            let (scores, targets): (&[f64], &[f64]) = match subject.entry.targets {
                Targets::Labels => (&[-INF, INF, 2.0], &[1.0]),
                Targets::Distribution => (&[-INF, INF, 2.0], &[0.0, 1.0, 0.0]),
                Targets::Tags | Targets::TagSet => (&[-INF, INF, -INF], &[0.0, 1.0, 0.0]),
                Targets::Boundaries => (&[INF, -INF, INF], &[1.0]),
                Targets::Levels => (&[INF], &[4.0]),
                Targets::Value | Targets::Numbers => continue,
            };
            let got = one_sample(subject.entry.name, subject.options, scores, targets);
            let nothing = got.values.iter().chain(&got.gradient).all(|&x| x == 0.0);
            assert!(nothing, "{}: {got:?}", subject.name);
        }
    });
}

#[test]
fn a_masked_class_is_as_good_as_absent() {
    on_both_paths(|| {
        for subject in subjects(1, 3).filter(|subject| subject.options == json!({})) {
            let (with, without): (&[f64], &[f64]) = match subject.entry.targets {
                Targets::Labels => (&[0.0], &[0.0]),
                Targets::Distribution => (&[0.25, 0.75, 0.0], &[0.25, 0.75]),
                _ => continue,
            };
            let masked = one_sample(subject.entry.name, json!({}), &[1.0, 1.5, -INF], with);
            let mut want = one_sample(subject.entry.name, json!({}), &[1.0, 1.5], without);
            want.gradient.push(0.0);
            masked.assert_like(&want, &subject.name);
        }
    });
}

#[test]
fn tiny_losses_and_their_gradients_keep_their_digits() {
    let tiny = (-20f64).exp();
    /// The loss, its options, the scores, the target, the value and the first slope.
    type Case<'a> = (&'a str, Value, &'a [f64], f64, f64, f64);
    let cases: [Case; 8] = [
        ("cross_entropy", json!({}), &[20.0, 0.0], 0.0, tiny, -tiny),
        ("focal", json!({"gamma": 1.0}), &[20.0, 0.0], 0.0, tiny * tiny, -2.0 * tiny * tiny),
        ("generalized_cross_entropy", json!({}), &[20.0, 0.0], 0.0, tiny, -tiny),
        ("binary_cross_entropy", json!({}), &[20.0], 1.0, tiny, -tiny),
        ("asymmetric", json!({}), &[20.0], 1.0, tiny * tiny, -2.0 * tiny * tiny),
        ("corn", json!({}), &[20.0], 1.0, tiny, -tiny),
        ("log_cosh", json!({}), &[1e-5], 0.0, 5e-11, 1e-5),
        ("huber", json!({}), &[1e-9], 0.0, 5e-19, 1e-9),
    ];
    on_both_paths(|| {
        for (name, options, scores, target, loss, slope) in cases.clone() {
            let got = one_sample(name, options, scores, &[target]);
            let tolerance = if on_gpu() { 1e-4 } else { 1e-5 };
            assert_close(name, &got.values, &[loss], tolerance);
            assert_close(name, &got.gradient[..1], &[slope], tolerance);
        }
    });
}

#[test]
fn the_gradient_at_a_kink_is_zero() {
    let cases: [(&str, &[f64], f64); 5] = [
        ("multiclass_hinge", &[1.0, 0.0], 0.0),
        ("worst_rival_hinge", &[1.0, 0.0], 0.0),
        ("binary_hinge", &[1.0], 1.0),
        ("absolute_error", &[2.0], 2.0),
        ("quantile", &[2.0], 2.0),
    ];
    on_both_paths(|| {
        for (name, scores, target) in cases {
            let got = one_sample(name, json!({}), scores, &[target]);
            assert_eq!(got.gradient, vec![0.0; scores.len()], "{name}");
        }
    });
}

#[test]
fn a_logit_of_zero_has_its_slope() {
    on_both_paths(|| {
        for subject in subjects(1, 1).filter(|s| {
            matches!(s.entry.targets, Targets::Tags | Targets::TagSet | Targets::Boundaries)
        }) {
            let at =
                |score| one_sample(subject.entry.name, subject.options.clone(), &[score], &[1.0]);
            at(0.0).assert_like(&at(1e-6), &subject.name);
        }
    });
}

#[test]
fn a_one_hot_distribution_gives_what_its_label_gives() {
    let weights = Some(vec![0.5, 0.0, 3.0]);
    let hard =
        CrossEntropyLossConfig::new().with_smoothing(0.2).with_class_weights(weights.clone());
    let soft = SoftCrossEntropyLossConfig::new().with_smoothing(0.2).with_class_weights(weights);
    let scores = || tensor(&[1.0, 2.0, 0.5, -1.0, 0.0, 3.0, 2.0, 2.0, 1.0], [3, 3]);
    let labels = Tensor::<1, Int>::from_ints([0, 1, 2], &device());
    let one_hot = labels.clone().one_hot::<2>(3);
    let want = Outcome::of(scores(), |x| hard.init().forward(x, labels, Reduction::Mean));
    let got = Outcome::of(scores(), |x| soft.init().forward(x, one_hot, Reduction::Mean));
    got.assert_like(&want, "one-hot");
}

#[test]
fn weights_for_each_element_leave_out_missing_targets() {
    let loss = SquaredErrorLossConfig::new().init();
    let targets = tensor(&[1.0, f64::NAN, 2.0, 4.0], [2, 2]);
    let known = targets.clone().is_nan().bool_not();
    let got = Outcome::of(targets.zeros_like(), |scores| {
        loss.terms(scores, targets).weighted(known).reduce(Reduction::Mean)
    });
    assert_close("loss", &got.values, &[7.0], 1e-6);
    assert_close("gradient", &got.gradient, &[-2.0 / 3.0, 0.0, -4.0 / 3.0, -8.0 / 3.0], 1e-6);
}

#[test]
fn elementary_functions_are_accurate_over_their_range() {
    #[derive(Clone, Copy)]
    struct Functions;

    impl burn_formula::Map<1, 6> for Functions {
        #[inline(always)]
        fn outputs<R: Real>(&self, [x]: [R; 1]) -> [R; 6] {
            [x.exp(), x.exp_m1(), x.abs().ln(), x.abs().ln_1p(), x.softplus(), x.sigmoid()]
        }
    }

    let magnitudes = (-600..=87).map(|step| (f64::from(step) / 20.0).exp() as f32);
    let inputs: Vec<_> = magnitudes.flat_map(|x| [x, -x].map(f64::from)).collect();
    let exact: [fn(f64) -> f64; 6] = [
        f64::exp,
        f64::exp_m1,
        |x| x.abs().ln(),
        |x| x.abs().ln_1p(),
        |x| x.exp().ln_1p(),
        |x| 1.0 / (1.0 + (-x).exp()),
    ];
    let outputs = burn_formula::map(Functions, [tensor(&inputs, [1, inputs.len()])]);
    for (index, (got, exact)) in outputs.into_iter().zip(exact).enumerate() {
        let want: Vec<_> = inputs.iter().copied().map(exact).collect();
        let rtol = if on_gpu() { 5e-5 } else { 4e-6 };
        let fault = burn_losses_tests::mismatch(&values(got), &want, rtol, 0.0);
        assert_eq!(fault, None, "function {index}");
    }
}

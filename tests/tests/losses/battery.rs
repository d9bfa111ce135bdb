//! What must hold for every listed loss.

use burn::Tensor;
use burn::tensor::{DType, Device, Int, TensorData, s};
use burn_formula::with_plain_path;
use burn_losses::{Reduction, Total};
use burn_losses_tests::catalog::LOSSES;
use burn_losses_tests::{assert_close, backend, device, mismatch, on_gpu, tensor, uniform, values};

use crate::subject::{Outcome, Subject, subjects};

const REDUCTIONS: [Reduction; 4] =
    [Reduction::Sum, Reduction::Mean, Reduction::Auto, Reduction::BatchMean];

/// Compares `gradient` with central differences of the plain path in f64, along random directions.
fn check_by_differences(what: &str, at: &[f64], gradient: &[f64], loss: impl Fn(&[f64]) -> f64) {
    for seed in 0..3 {
        let direction = uniform(seed + 10, at.len(), -1.0, 1.0);
        let moved =
            |by: f64| at.iter().zip(&direction).map(|(x, d)| x + by * d).collect::<Vec<_>>();
        let measured = (loss(&moved(1e-7)) - loss(&moved(-1e-7))) / 2e-7;
        let parts = gradient.iter().zip(&direction).map(|(g, d)| g * d);
        let tolerance = 1e-4 * parts.clone().map(f64::abs).sum::<f64>() + 1e-7;
        let fault = mismatch(&[parts.sum()], &[measured], 0.0, tolerance);
        assert_eq!(fault, None, "{what}");
    }
}

/// The weighted mean in f64. A GPU may have no f64, so then this is taken on the CPU.
fn precise_mean(subject: &Subject, scores: &[f64], targets: &[f64]) -> f64 {
    let device = if on_gpu() { Device::flex() } else { device() };
    let matrix = |values: &[f64]| {
        let data = TensorData::new(values.to_vec(), [subject.rows, values.len() / subject.rows]);
        Tensor::<2>::from_data(data, (&device, DType::F64))
    };
    let weights = matrix(&values(subject.weights())).flatten::<1>(0, 1);
    let loss = subject.loss.moved_to(&device);
    let terms = loss.terms(matrix(scores), matrix(targets)).weighted(weights);
    let mean = terms.reduce(Reduction::Mean);
    assert_eq!(mean.dtype(), DType::F64);
    mean.into_scalar()
}

#[test]
fn gradients_match_finite_differences() {
    for subject in subjects(6, 5) {
        let gradient = subject.outcome(|scores| subject.weighted_mean(scores)).gradient;
        check_by_differences(&subject.name, &subject.scores, &gradient, |scores| {
            precise_mean(&subject, scores, &subject.targets)
        });
    }
}

#[test]
fn a_target_that_needs_a_gradient_gets_it() {
    for subject in subjects(6, 5).filter(|subject| !subject.has_labels()) {
        let scores = subject.scores().require_grad();
        let targets = subject.targets().require_grad();
        let terms = subject.loss.terms(scores.clone(), targets.clone());
        let gradients = terms.weighted(subject.weights()).reduce(Reduction::Mean).backward();

        let by_targets = values(targets.grad(&gradients).expect("a gradient"));
        check_by_differences(&subject.name, &subject.targets, &by_targets, |targets| {
            precise_mean(&subject, &subject.scores, targets)
        });
        let alone = subject.outcome(|scores| subject.weighted_mean(scores)).gradient;
        let by_scores = values(scores.grad(&gradients).expect("a gradient"));
        assert_close(&subject.name, &by_scores, &alone, 1e-4);
    }
}

/// The back end under test, fast path or not, against the plain path on the default CPU back end.
fn assert_like_plain(
    subject: &Subject,
    what: &str,
    loss: impl Fn(&Subject, Tensor<2>) -> Tensor<1>,
) {
    let got = subject.outcome(|scores| loss(subject, scores));
    let want = with_plain_path(|| {
        burn_losses_tests::on_default_cpu(|| {
            let on_cpu =
                Subject::new(subject.entry, subject.options.clone(), subject.rows, subject.width);
            on_cpu.outcome(|scores| loss(&on_cpu, scores))
        })
    });
    got.assert_like(&want, &format!("{}, {what}", subject.name));
}

#[test]
fn the_fast_path_equals_the_plain_one_whatever_follows_the_loss() {
    for subject in subjects(6, 5) {
        assert_like_plain(&subject, "scaled", |subject, scores| {
            subject.weighted_mean(scores) * -2.5
        });
        assert_like_plain(&subject, "added to others", |subject, scores| {
            let doubled = subject.terms(scores.clone() * 2.0).reduce(Reduction::BatchMean);
            subject.weighted_mean(scores.clone()) + doubled + scores.square().mean()
        });
        assert_like_plain(&subject, "weighted afterwards", |subject, scores| {
            subject.per_row(subject.terms(scores)) * subject.weights()
        });
    }
}

#[test]
fn widths_around_the_vector_length_agree() {
    // Only the fast path has vectors, narrow and wide rows, blocks and tasks.
    let shapes: &[_] = match backend().as_str() {
        "flex" => &[
            (1, 1),
            (19, 2),
            (3, 7),
            (8, 8),
            (9, 9),
            (17, 15),
            (16, 16),
            (15, 17),
            (3, 31),
            (33, 33),
            (65, 1),
            (5, 40),
            (5, 41),
            (3, 47),
            (3, 48),
            (3, 49),
            (3, 1025),
        ],
        _ => &[(1, 1), (3, 17)],
    };
    for subject in shapes.iter().flat_map(|&(rows, width)| subjects(rows, width)) {
        assert_like_plain(&subject, "weighted", |subject, scores| {
            subject.per_row(subject.terms(scores).weighted(subject.weights()))
        });
    }
}

#[test]
fn many_threads_give_the_same_bits_as_one() {
    let on_threads = |threads, rows, width| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build();
        pool.expect("a thread pool").install(|| {
            burn_losses_tests::on_default_cpu(|| {
                let chosen = (LOSSES.iter())
                    .filter(|entry| ["cross_entropy", "quantile"].contains(&entry.name))
                    .map(|entry| Subject::new(entry, (entry.variant)(width), rows, width));
                let outcome = |subject: Subject| {
                    if threads == 1 {
                        assert_like_plain(&subject, "large", Subject::weighted_mean);
                    }
                    subject.outcome(|scores| subject.weighted_mean(scores))
                };
                chosen.map(outcome).collect::<Vec<_>>()
            })
        })
    };
    for (rows, width) in [(14_003, 10), (141, 1001)] {
        assert!(on_threads(1, rows, width) == on_threads(3, rows, width));
    }
}

#[test]
fn a_weight_of_two_equals_a_repeated_row() {
    for subject in subjects(6, 5) {
        for reduction in [Reduction::Sum, Reduction::Mean] {
            let weights = tensor(&[2.0, 1.0, 1.0, 1.0, 1.0, 1.0], [6]);
            let weighted =
                subject.outcome(|x| subject.terms(x).weighted(weights).reduce(reduction.clone()));
            let rows = Tensor::<1, Int>::from_ints([0, 0, 1, 2, 3, 4, 5], &device());
            let targets = subject.targets().select(0, rows.clone());
            let repeated = subject
                .outcome(|x| subject.loss.terms(x.select(0, rows), targets).reduce(reduction));
            weighted.assert_like(&repeated, &subject.name);
        }
    }
}

#[test]
fn micro_batches_accumulate_to_the_whole_batch() {
    for subject in subjects(110, 5) {
        for reduction in [Reduction::Mean, Reduction::BatchMean, Reduction::Sum] {
            let whole = subject.outcome(|scores| {
                subject.terms(scores).weighted(subject.weights()).reduce(reduction.clone())
            });
            let (mut totals, mut gradient) = (Vec::new(), Vec::new());
            for rows in [0..10, 10..110] {
                let scores = subject.scores().slice_dim(0, rows.clone()).require_grad();
                let terms = subject
                    .loss
                    .terms(scores.clone(), subject.targets().slice_dim(0, rows.clone()));
                let total = terms.weighted(subject.weights().slice(rows)).total(reduction.clone());
                gradient.extend(values(scores.grad(&total.sum.backward()).expect("a gradient")));
                totals.push(Total {
                    sum: total.sum.without_autodiff(),
                    divisor: total.divisor.map(Tensor::without_autodiff),
                });
            }
            let total = totals.remove(0) + totals.remove(0);
            let divisor = total.divisor.clone().map_or(1.0, |divisor| values(divisor)[0]);
            let accumulated = Outcome {
                values: values(total.value()),
                gradient: gradient.iter().map(|sum| sum / divisor).collect(),
            };
            accumulated.assert_like(&whole, &subject.name);
        }
    }
}

#[test]
fn views_give_what_their_copies_give() {
    let copied = |view: Tensor<2>| tensor(&values(view.clone()), view.dims());
    let transposed = |matrix: Tensor<2>| copied(matrix.transpose()).transpose();
    let padded = |matrix: Tensor<2>, axis| Tensor::cat(vec![matrix.ones_like(), matrix], axis);
    let sliced = |matrix: Tensor<2>| {
        let [rows, width] = matrix.dims();
        padded(padded(matrix, 0), 1).slice(s![rows.., width..])
    };
    let later_rows = |matrix: Tensor<2>| padded(matrix, 0).slice_dim(0, 6..);
    let expanded = |matrix: Tensor<2>| matrix.clone().slice_dim(0, 0..1).expand(matrix.dims());
    let views: [&dyn Fn(Tensor<2>) -> Tensor<2>; 4] =
        [&transposed, &sliced, &later_rows, &expanded];
    for subject in subjects(6, 5) {
        for view in views {
            let outcome = |scores, targets| {
                Outcome::of(scores, |scores| subject.per_row(subject.loss.terms(scores, targets)))
            };
            let (scores, targets) = (view(subject.scores()), view(subject.targets()));
            let want = outcome(copied(scores.clone()), copied(targets.clone()));
            outcome(scores, targets).assert_like(&want, &subject.name);
        }
    }
}

#[test]
fn leading_axes_are_samples() {
    for subject in subjects(6, 5) {
        let in_time = |scores: Tensor<2>| {
            let targets = subject.targets().reshape([2, 3, subject.target_width()]);
            let terms = subject.loss.terms_in_time(scores.reshape([2, 3, subject.width]), targets);
            terms.weighted(subject.weights().reshape([2, 3]))
        };
        let flat = |scores| subject.terms(scores).weighted(subject.weights());
        let mean = subject.outcome(|scores| in_time(scores).reduce(Reduction::Auto));
        mean.assert_like(&subject.outcome(|scores| subject.weighted_mean(scores)), &subject.name);
        let batch_mean = subject.outcome(|scores| in_time(scores).reduce(Reduction::BatchMean));
        let half_sum = subject.outcome(|scores| flat(scores).reduce(Reduction::Sum) / 2.0);
        batch_mean.assert_like(&half_sum, &subject.name);

        let terms = in_time(subject.scores());
        let per_row = match subject.entry.targets.per_element() {
            true => terms.unreduced::<3>().sum_dim(2).squeeze_dim::<2>(2),
            false => terms.unreduced::<2>(),
        };
        assert_eq!(per_row.dims(), [2, 3]);
        let want = values(subject.per_row(flat(subject.scores())));
        assert_close(&subject.name, &values(per_row), &want, 1e-5);
    }
}

#[test]
fn an_empty_batch_has_a_loss_of_zero() {
    for subject in subjects(0, 5) {
        for reduction in REDUCTIONS {
            let scores = subject.scores().require_grad();
            let loss = subject.terms(scores.clone()).weighted(subject.weights()).reduce(reduction);
            let gradient = scores.grad(&loss.backward()).expect("a gradient");
            assert_eq!(values(loss), [0.0], "{}", subject.name);
            assert_eq!(gradient.dims(), [0, subject.width]);
        }
        let terms = subject.terms(subject.scores());
        match subject.entry.targets.per_element() {
            true => assert_eq!(terms.unreduced::<2>().dims(), [0, subject.width]),
            false => assert_eq!(terms.unreduced::<1>().dims(), [0]),
        }
    }
}

#[test]
fn inputs_are_left_unchanged() {
    for subject in subjects(6, 5) {
        let (scores, targets, weights) =
            (subject.scores().require_grad(), subject.targets(), subject.weights());
        let read = || (values(scores.clone()), values(targets.clone()), values(weights.clone()));
        let before = read();
        let terms = subject.loss.terms(scores.clone(), targets.clone()).weighted(weights.clone());
        let gradients = (terms.reduce(Reduction::Mean) * 3.0).backward();
        assert!(scores.grad(&gradients).is_some());
        assert_eq!(read(), before, "{}", subject.name);
    }
}

#[test]
fn frozen_scores_give_the_value_and_no_gradient() {
    for subject in subjects(6, 5) {
        let want = subject.outcome(|scores| subject.weighted_mean(scores)).values;
        let (frozen, factor) = (subject.scores(), tensor(&[1.0], [1]).require_grad());
        let gradients = (subject.weighted_mean(frozen.clone()) * factor.clone()).backward();
        assert!(frozen.grad(&gradients).is_none());
        let through_factor = values(factor.grad(&gradients).expect("a gradient"));
        assert_close(&subject.name, &through_factor, &want, 1e-5);

        let at_inference = subject.weighted_mean(subject.scores().without_autodiff());
        assert_close(&subject.name, &values(at_inference), &want, 1e-5);
    }
}

#[test]
fn gradient_checkpointing_changes_nothing() {
    let checkpointing = device().gradient_checkpointing();
    for subject in subjects(6, 5) {
        let outcome = |device: &Device| {
            let on_device = |values: Tensor<2>| Tensor::<2>::from_data(values.into_data(), device);
            let loss = subject.loss.moved_to(device);
            Outcome::of(on_device(subject.scores()), |scores| {
                let terms = loss.terms(scores.tanh() * 3.0, on_device(subject.targets()));
                terms.reduce(Reduction::Mean).square()
            })
        };
        outcome(&checkpointing).assert_like(&outcome(&device()), &subject.name);
    }
}

#[test]
fn half_precision_is_summed_in_f32() {
    let supported =
        [DType::F16, DType::BF16].into_iter().filter(|&dtype| device().supports_dtype(dtype));
    for dtype in supported {
        for subject in subjects(6, 5) {
            let half = subject.scores().cast(dtype);
            let want =
                Outcome::of(half.clone().cast(DType::F32), |scores| subject.weighted_mean(scores));
            let got = Outcome::of(half.clone(), |scores| {
                let loss = subject.weighted_mean(scores);
                assert_eq!(loss.dtype(), DType::F32);
                loss
            });
            assert_close(&subject.name, &got.values, &want.values, 1e-5);
            assert_close(&subject.name, &got.gradient, &want.gradient, 1e-2);
            assert_eq!(subject.per_row(subject.terms(half)).dtype(), dtype);
        }

        let scores = Tensor::<2>::zeros([20_000, 30], (&device(), dtype));
        let labels = Tensor::<1, Int>::zeros([20_000], &device());
        let sum = burn_losses::CrossEntropyLossConfig::new().init().forward(
            scores,
            labels,
            Reduction::Sum,
        );
        assert_close("past the largest f16", &values(sum), &[20_000.0 * 30f64.ln()], 1e-4);
    }
}

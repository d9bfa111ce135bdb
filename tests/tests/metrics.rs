//! Our losses and metrics in burn-train's outputs.

use burn::data::dataloader::Progress;
use burn::train::metric::{Adaptor, Metric, MetricMetadata, Numeric};
use burn::train::{ClassificationOutput, RegressionOutput};
use burn_losses::metrics::{CalibrationMetric, MaeMetric, RmseMetric};
use burn_losses::*;
use burn_losses_tests::{assert_close, labels, tensor};

fn over_epoch<M: Metric + Numeric>(mut metric: M, batches: &[impl Adaptor<M::Input>]) -> f64 {
    let metadata =
        MetricMetadata { progress: Progress::new(1, 1, None), iteration: None, lr: None };
    // The epoch before must leave no trace.
    metric.update(&batches[0].adapt(), &metadata).unwrap();
    metric.clear();
    for batch in batches {
        metric.update(&batch.adapt(), &metadata).unwrap();
    }
    metric.final_value().current()
}

#[test]
fn errors_are_exact_over_unequal_batches() {
    let batches = [&[5.0][..], &[-1.0, 1.0, 3.0]].map(|errors| {
        let scores = tensor(errors, [errors.len(), 1]);
        let loss = HuberLossConfig::new().init().forward(
            scores.clone(),
            scores.zeros_like(),
            Reduction::Mean,
        );
        RegressionOutput::new(loss, scores.clone(), scores.zeros_like())
    });
    let got = [over_epoch(MaeMetric::new(), &batches), over_epoch(RmseMetric::new(), &batches)];
    assert_close("MAE and RMSE", &got, &[2.5, 3.0], 1e-6);
}

#[test]
fn calibration_pools_its_bins_over_the_epoch() {
    let batch = |odds: f64, classes: &[i64]| {
        let scores = tensor(&[odds.ln(), 0.0].repeat(classes.len()), [classes.len(), 2]);
        let loss =
            FocalLossConfig::new().init().forward(scores.clone(), labels(classes), Reduction::Mean);
        ClassificationOutput::new(loss, scores, labels(classes))
    };
    // At 75% three of four are right, and at 90% none of one.
    let batches = [batch(3.0, &[0, 0, 0]), batch(3.0, &[1]), batch(9.0, &[1])];
    assert_close("error", &[over_epoch(CalibrationMetric::new(), &batches)], &[0.9 / 5.0], 1e-5);
}

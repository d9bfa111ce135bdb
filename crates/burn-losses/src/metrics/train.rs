//! The metrics for burn-train. Each is exact over the epoch, and not a mean of its batches' values.

use std::sync::Arc;

use burn::Tensor;
use burn::tensor::{Int, TensorReadError};
use burn::train::metric::{Adaptor, Metric, MetricAttributes, MetricMetadata, MetricName};
use burn::train::metric::{Numeric, NumericAttributes, NumericEntry, SerializedEntry};
use burn::train::{ClassificationOutput, RegressionOutput};

use super::Calibration;
use crate::LevelDistribution;

/// Mean absolute error, of a `RegressionOutput`.
pub type MaeMetric = EpochMetric<ErrorSum<1>>;
/// Root mean squared error, of a `RegressionOutput`.
pub type RmseMetric = EpochMetric<ErrorSum<2>>;
/// Expected calibration error, of a `ClassificationOutput` that holds raw scores.
pub type CalibrationMetric = EpochMetric<Calibration>;

/// The input of [`MaeMetric`] and [`RmseMetric`]: predictions less targets.
pub struct Errors(pub Tensor<2>);

impl Adaptor<Errors> for RegressionOutput {
    fn adapt(&self) -> Errors {
        let (outputs, targets) = (self.output.dims(), self.targets.dims());
        assert!(outputs == targets, "targets must have shape {outputs:?}, but have {targets:?}");
        Errors(
            burn_formula::widened(self.output.clone())
                - burn_formula::widened(self.targets.clone()),
        )
    }
}

/// The input of [`CalibrationMetric`].
pub struct Classified {
    /// `[samples, classes]`, before the softmax.
    pub scores: Tensor<2>,
    /// `[samples]`.
    pub labels: Tensor<1, Int>,
}

impl Adaptor<Classified> for ClassificationOutput {
    fn adapt(&self) -> Classified {
        Classified { scores: self.output.clone(), labels: self.targets.clone() }
    }
}

#[doc(hidden)]
pub trait Tally: Clone + Default + Send + Sync {
    type Input;
    const NAME: &str;
    fn take(&mut self, input: &Self::Input) -> Result<(), TensorReadError>;
    fn value(&self) -> f64;
}

#[doc(hidden)]
#[derive(Clone, Default)]
pub struct ErrorSum<const POWER: i32> {
    sum: f64,
    count: usize,
}

impl<const POWER: i32> Tally for ErrorSum<POWER> {
    type Input = Errors;
    const NAME: &str = if POWER == 1 { "MAE" } else { "RMSE" };

    fn take(&mut self, Errors(errors): &Errors) -> Result<(), TensorReadError> {
        self.sum += errors.clone().abs().powi_scalar(POWER).sum().try_into_scalar::<f64>()?;
        self.count += errors.shape().num_elements();
        Ok(())
    }

    fn value(&self) -> f64 {
        (self.sum / self.count.max(1) as f64).powf(1.0 / f64::from(POWER))
    }
}

impl Tally for Calibration {
    type Input = Classified;
    const NAME: &str = "Calibration Error";

    fn take(&mut self, input: &Classified) -> Result<(), TensorReadError> {
        let distribution = LevelDistribution::from_scores(input.scores.clone());
        let chosen = distribution
            .mode()
            .try_into_vec_as::<f64>()?
            .into_iter()
            .zip(input.labels.try_to_vec_as::<f64>()?);
        for (confidence, (chosen, label)) in
            distribution.confidence().try_into_vec_as()?.into_iter().zip(chosen)
        {
            self.add(confidence, chosen == label);
        }
        Ok(())
    }

    fn value(&self) -> f64 {
        self.error()
    }
}

/// A metric that is worked out from running totals. Lower is better.
#[derive(Clone, Default)]
pub struct EpochMetric<T> {
    tally: T,
}

impl<T: Tally> EpochMetric<T> {
    /// Creates the metric.
    pub fn new() -> Self {
        Self::default()
    }

    fn entry(&self, value: NumericEntry) -> SerializedEntry {
        SerializedEntry::new(format!("epoch {:.4}", self.tally.value()), value.serialize())
    }
}

impl<T: Tally> Metric for EpochMetric<T> {
    type Input = T::Input;

    fn name(&self) -> MetricName {
        Arc::new(T::NAME.into())
    }

    fn attributes(&self) -> MetricAttributes {
        NumericAttributes { unit: None, higher_is_better: false }.into()
    }

    fn update(
        &mut self,
        input: &T::Input,
        _: &MetricMetadata,
    ) -> Result<SerializedEntry, TensorReadError> {
        self.tally.take(input)?;
        Ok(self.entry(NumericEntry::Value(self.tally.value())))
    }

    fn compute(&mut self) -> Result<SerializedEntry, TensorReadError> {
        Ok(self.entry(self.final_value()))
    }

    fn clear(&mut self) {
        self.tally = T::default();
    }
}

impl<T: Tally> Numeric for EpochMetric<T> {
    fn value(&self) -> Option<NumericEntry> {
        self.running_value()
    }

    fn running_value(&self) -> Option<NumericEntry> {
        Some(NumericEntry::Value(self.tally.value()))
    }

    fn final_value(&self) -> NumericEntry {
        NumericEntry::Final(self.tally.value())
    }
}

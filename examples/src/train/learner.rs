//! One fit under burn-train.

use std::sync::{Arc, Mutex};

use anyhow::{Result, anyhow, bail};
use burn::Tensor;
use burn::backend::ExecutionError;
use burn::lr_scheduler::cosine::CosineAnnealingLrSchedulerConfig;
use burn::optim::ModuleOptimizer;
use burn::train::logger::InMemoryMetricLogger;
use burn::train::metric::{Adaptor, LossInput, LossMetric};
use burn::train::{InferenceStep, ItemLazy, Learner, LearnerModel, SupervisedTraining, TrainStep};
use burn_regularization::EarlyStoppingConfig;

use super::progress::Renderer;
use super::{Loader, Progress};

/// Each epoch's training and validation loss.
pub type Curve = Vec<[f64; 2]>;

/// Makes a model trainable, given its method `loss(batch) -> BatchLoss`.
macro_rules! trainable {
    ($model:ty, $batch:ty) => {
        impl burn::train::TrainStep for $model {
            type Input = $batch;
            type Output = $crate::train::BatchLoss;

            fn step(&self, batch: $batch) -> burn::train::TrainOutput<Self::Output> {
                let loss = self.loss(batch);
                burn::train::TrainOutput::new(self, loss.mean.backward(), loss)
            }
        }

        impl burn::train::InferenceStep for $model {
            type Input = $batch;
            type Output = $crate::train::BatchLoss;

            fn step(&self, batch: $batch) -> Self::Output {
                self.loss(batch)
            }
        }
    };
}
pub(crate) use trainable;

#[derive(Clone, Copy)]
pub struct Schedule {
    pub epochs: usize,
    /// It falls to 0 along a cosine.
    pub learning_rate: f64,
    /// Whether to stop once validation stops improving, and go back to its best epoch.
    pub early_stopping: bool,
}

pub struct BatchLoss {
    pub mean: Tensor<1>,
    pub rows: usize,
}

impl ItemLazy for BatchLoss {
    fn sync(self) -> Result<Self, ExecutionError> {
        Ok(Self { mean: self.mean.without_autodiff(), ..self })
    }
}

impl Adaptor<LossInput> for BatchLoss {
    fn adapt(&self) -> LossInput {
        // The metric weighs a batch by the tensor's length.
        LossInput::new(self.mean.clone().expand([self.rows]))
    }
}

pub trait Trainable<B>:
    LearnerModel
    + TrainStep<Input = B, Output = BatchLoss>
    + InferenceStep<Input = B, Output = BatchLoss>
{
}

impl<B, M> Trainable<B> for M where
    M: LearnerModel
        + TrainStep<Input = B, Output = BatchLoss>
        + InferenceStep<Input = B, Output = BatchLoss>
{
}

/// Trains `model` on the first loader, validates it on the second, and gives an inference copy.
pub fn fit<B: 'static, M: Trainable<B>>(
    model: M,
    optimizer: ModuleOptimizer,
    loaders: [Loader<B>; 2],
    schedule: Schedule,
    (progress, label): (&Progress, &str),
) -> Result<(M, Curve)> {
    let Schedule { epochs, learning_rate, early_stopping } = schedule;
    let rates = CosineAnnealingLrSchedulerConfig::new(learning_rate, epochs * loaders[0].batches());
    let rates = rates.init().map_err(|error| anyhow!(error))?;
    let curve = Arc::new(Mutex::new(Curve::new()));
    let renderer = progress.renderer(label, Arc::clone(&curve));

    let result = if early_stopping {
        // While the rate is high, the validation loss is mostly noise.
        let stopping =
            EarlyStoppingConfig::new().with_patience(epochs.div_ceil(4)).with_warmup(epochs / 2);
        stopping
            .launch(
                &LossMetric::new(),
                training(loaders, renderer, epochs),
                model,
                optimizer,
                rates,
            )
            .result
    } else {
        training(loaders, renderer, epochs).launch(Learner::new(model, optimizer, rates))
    };
    if let Some(error) = result.error {
        bail!("training {label} failed: {error}");
    }
    let curve = curve.lock().expect("nobody panics with the curve").clone();
    Ok((result.model, curve))
}

/// A run that writes no files.
fn training<B: 'static, M: Trainable<B>>(
    [train, valid]: [Loader<B>; 2],
    renderer: Renderer,
    epochs: usize,
) -> SupervisedTraining<M> {
    SupervisedTraining::new("", Arc::new(train), Arc::new(valid))
        .with_application_logger(None)
        .with_metric_logger(InMemoryMetricLogger::new())
        .metrics((LossMetric::new(),))
        .renderer(Box::new(renderer))
        .num_epochs(epochs)
}

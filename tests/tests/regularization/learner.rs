//! The optimizers and early stopping under burn-train.

use std::path::Path;
use std::sync::Arc;

use burn::data::dataloader::batcher::Batcher;
use burn::data::dataloader::{DataLoader, DataLoaderBuilder};
use burn::data::dataset::InMemDataset;
use burn::lr_scheduler::linear::LinearLrSchedulerConfig;
use burn::module::Param;
use burn::optim::SgdConfig;
use burn::prelude::*;
use burn::train::metric::LossMetric;
use burn::train::*;
use burn_losses::{Reduction, SquaredErrorLossConfig};
use burn_losses_tests::{assert_close, assert_refused, device, tensor, values};
use burn_regularization::*;

/// Predicts its first weight for every target.
#[derive(Module, Debug)]
struct Constant {
    weight: Param<Tensor<2>>,
}

impl Constant {
    fn new() -> Self {
        let weight = Param::from_tensor(tensor(&[0.0, 0.1], [1, 2]));
        Self { weight }
    }
}

impl InferenceStep for Constant {
    type Input = Tensor<2>;
    type Output = RegressionOutput;

    fn step(&self, targets: Tensor<2>) -> RegressionOutput {
        let output = self.weight.val().narrow(1, 0, 1).expand(targets.dims());
        let loss = SquaredErrorLossConfig::new().init();
        RegressionOutput::new(
            loss.forward(output.clone(), targets.clone(), Reduction::Mean),
            output,
            targets,
        )
    }
}

impl TrainStep for Constant {
    type Input = Tensor<2>;
    type Output = RegressionOutput;

    fn step(&self, targets: Tensor<2>) -> TrainOutput<RegressionOutput> {
        let output = InferenceStep::step(self, targets);
        TrainOutput::new(self, output.loss.backward(), output)
    }
}

struct Column;

impl Batcher<f32, Tensor<2>> for Column {
    fn batch(&self, items: Vec<f32>, device: &Device) -> Tensor<2> {
        Tensor::<1>::from_floats(items.as_slice(), device).unsqueeze_dim(1)
    }
}

fn loader(target: f32) -> Arc<dyn DataLoader<Tensor<2>>> {
    DataLoaderBuilder::new(Column)
        .batch_size(1)
        .set_device(device())
        .build(InMemDataset::new(vec![target]))
}

/// One step toward 8 in each epoch, validated against 6.
fn training<M>(folder: &Path, epochs: usize) -> SupervisedTraining<M>
where
    M: LearnerModel
        + TrainStep<Input = Tensor<2>>
        + InferenceStep<Input = Tensor<2>, Output = RegressionOutput>,
{
    let training = SupervisedTraining::new(folder, loader(8.0), loader(6.0));
    training.with_application_logger(None).num_epochs(epochs)
}

/// The best epoch, and the weight that comes back.
fn stopped(epochs: usize, lr: f64) -> (Option<usize>, f64) {
    let folder = tempfile::tempdir().unwrap();
    let training = training(folder.path(), epochs).metric_valid_numeric(LossMetric::new());
    let config = EarlyStoppingConfig::new().with_patience(3);
    let stopped =
        config.launch(&LossMetric::new(), training, Constant::new(), SgdConfig::new().init(), lr);
    assert!(!folder.path().join("valid/epoch-6").exists());
    (stopped.best.map(|best| best.0), values(stopped.result.model.weight.val())[0])
}

#[test]
fn the_best_weights_come_back_however_the_run_ends() {
    // At this rate the weight goes 4, 6, 7, 7.5, …
    assert_eq!(stopped(50, 0.25), (Some(2), 6.0));
    assert_eq!(stopped(3, 0.25), (Some(2), 6.0));
    // At this one the loss is finite once, then infinite, and then NaN.
    let huge = 2f64.powi(56);
    assert_eq!(stopped(50, huge), (Some(1), 16.0 * huge));
    assert_eq!(stopped(50, f64::NAN).0, None);
}

#[test]
fn a_metric_that_is_not_registered_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    assert_refused("numeric validation metric", || {
        let (training, optimizer) = (training(folder.path(), 2), SgdConfig::new().init());
        EarlyStoppingConfig::new().launch(
            &LossMetric::new(),
            training,
            Constant::new(),
            optimizer,
            0.1,
        )
    });
}

#[test]
fn a_proximal_optimizer_follows_a_schedule_and_resumes_from_a_checkpoint() {
    let run = |folder: &Path, epochs, resume_from: Option<usize>| {
        let model = Constant::new();
        let regularizer = RegularizerConfig::new().penalize(Penalty::l1(1.0)).init(&model);
        let optimizer = ProximalAdamConfig::new().init(&regularizer);
        let schedule = LinearLrSchedulerConfig::new(0.5, 0.1, 4).init().unwrap();
        let mut training = training(folder, epochs)
            .metric_valid_numeric(LossMetric::new())
            .with_default_checkpointers();
        if let Some(epoch) = resume_from {
            training = training.checkpoint(epoch);
        }
        values(training.launch(Learner::new(model, optimizer, schedule)).model.weight.val())
    };
    let [whole, halves] = [(); 2].map(|()| tempfile::tempdir().unwrap());
    let want = run(whole.path(), 4, None);
    assert_close("first step", &run(halves.path(), 1, None), &[0.5 * 15.0 / 16.0, 0.0], 1e-4);
    assert_eq!(run(halves.path(), 4, Some(1)), want);
    assert_eq!(want[1], 0.0);
}

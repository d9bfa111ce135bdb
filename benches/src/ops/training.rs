//! Whole steps of a 784-256-256-10 network under Adam, and one of its kind of layers.

use burn::data::dataloader::batcher::Batcher;
use burn::data::dataloader::{DataLoader, DataLoaderBuilder};
use burn::data::dataset::InMemDataset;
use burn::nn::Linear;
use burn::optim::{AdamConfig, GradientsParams, ModuleOptimizer};
use burn::prelude::*;
use burn::tensor::activation::relu;
use burn::train::logger::InMemoryMetricLogger;
use burn::train::metric::LossMetric;
use burn::train::*;
use burn_losses::{CrossEntropyLossConfig, Reduction};
use burn_regularization::*;

use super::Shapes::Own;
use super::{Op, op};
use crate::contest::{Agreement, Contest, Outcome};
use crate::setup::Setup;

const RATE: f64 = 1e-3;
const STRENGTH: f64 = 1e-5;
const DROP: f64 = 0.2;
const EPOCH: usize = 200;
/// One batch would soon be learned by heart, and leave gradients that are all but 0.
const BATCHES: usize = 64;
const SHAPE: super::Shapes = Own(&[[128, 784]]);

pub const OPS: &[Op] = &[
    op("training_step", SHAPE, |setup| {
        let ([ours, burn], data) = (networks(setup, DROP), batches(setup));
        let optimizer = adam(&ours, elastic_net());
        let ours = stepping(ours, optimizer, data.clone(), |model, batch| model.loss(batch).loss);
        Contest::new(ours, stepping(burn, AdamConfig::new().init(), data, burns_loss))
            .agreeing(Agreement::Statistical)
    }),
    op("training_step/unfused", SHAPE, |setup| {
        let [model] = networks(setup, DROP);
        let (optimizer, data) = (adam(&model, elastic_net()), batches(setup));
        let ours = stepping(model, optimizer, data, |model, (images, labels)| {
            cross_entropy(model.unfused_scores(images, |x| model.dropout.forward(x)), labels)
        });
        Contest::alone(ours).agreeing(Agreement::Statistical)
    }),
    op("training_step/unregularized", SHAPE, |setup| alone(setup, 0.0, RegularizerConfig::new())),
    op("training_step/max_norm", SHAPE, |setup| {
        alone(setup, DROP, elastic_net().constrain(Constraint::MaxNorm(0.7)))
    }),
    op("training_step/learner", SHAPE, learner),
    op("fused_linear", Own(&[[32, 64], [128, 256], [77, 1500], [2048, 1024]]), |setup| {
        let [ours, burn] = setup.linears("layer", [setup.shape[1]; 2]);
        let (input, upstream) = (setup.matrix("input"), setup.matrix("upstream"));
        let same = (input.clone(), upstream.clone());
        let contest = Contest::new(
            move || Outcome::through(&input, &upstream, |x| ours.forward_relu(x)),
            move || Outcome::through(&same.0, &same.1, |x| relu(burn.forward(x))),
        );
        // Rounding puts a few scores on the other side of the kink.
        contest.agreeing(Agreement::Coarse)
    }),
];

type Batch = (Tensor<2>, Tensor<1, Int>);

#[derive(Module, Debug)]
struct Network {
    layers: Vec<Linear>,
    dropout: Dropout,
}

impl Network {
    fn unfused_scores(&self, x: Tensor<2>, dropout: impl Fn(Tensor<2>) -> Tensor<2>) -> Tensor<2> {
        let hidden = self.layers[..2].iter().fold(x, |x, layer| dropout(relu(layer.forward(x))));
        self.layers[2].forward(hidden)
    }

    fn loss(&self, (images, labels): Batch) -> ClassificationOutput {
        let through = |x, layer: &Linear| self.dropout.forward(layer.forward_relu(x));
        let scores = self.layers[2].forward_fused(self.layers[..2].iter().fold(images, through));
        ClassificationOutput::new(cross_entropy(scores.clone(), labels.clone()), scores, labels)
    }
}

fn cross_entropy(scores: Tensor<2>, labels: Tensor<1, Int>) -> Tensor<1> {
    CrossEntropyLossConfig::new().init().forward(scores, labels, Reduction::Mean)
}

fn burns_loss(model: &Network, (images, labels): Batch) -> Tensor<1> {
    let scores = model.unfused_scores(images, |x| nn::DropoutConfig::new(DROP).init().forward(x));
    let loss =
        nn::loss::CrossEntropyLossConfig::new().init(&scores.device()).forward(scores, labels);
    let weights = model.layers.iter().map(|layer| layer.weight.val());
    weights.fold(loss, |loss, w| {
        loss + w.clone().abs().sum() * STRENGTH + w.square().sum() * (STRENGTH / 2.0)
    })
}

fn networks<const N: usize>(setup: &mut Setup, drop: f64) -> [Network; N] {
    let mut networks =
        [(); N].map(|()| Network { layers: Vec::new(), dropout: DropoutConfig::new(drop).init() });
    for (index, shape) in [[784, 256], [256, 256], [256, 10]].into_iter().enumerate() {
        let layers = setup.linears::<N>(&format!("layer{index}"), shape);
        networks.iter_mut().zip(layers).for_each(|(network, layer)| network.layers.push(layer));
    }
    networks
}

fn batches(setup: &mut Setup) -> Vec<Batch> {
    let [rows, width] = setup.shape;
    let images = setup.spread("images", [BATCHES * rows, width], 1.0).chunk(BATCHES, 0);
    let labels = setup.input("labels", [BATCHES * rows], |uniform| (uniform * 10.0).floor());
    let own_memory = |images: Tensor<2>| Tensor::from_data(images.into_data(), &setup.device);
    images.into_iter().map(own_memory).zip(labels.int().chunk(BATCHES, 0)).collect()
}

fn elastic_net() -> RegularizerConfig {
    RegularizerConfig::new().penalize(Penalty::elastic_net(STRENGTH, STRENGTH))
}

fn adam(model: &Network, regularizer: RegularizerConfig) -> ModuleOptimizer {
    ProximalAdamConfig::new().init(&regularizer.init(model))
}

/// Each call takes a step on the next of `batches`.
pub fn stepping_at<M: Module, B: Clone>(
    rate: f64,
    model: M,
    mut optimizer: ModuleOptimizer,
    batches: Vec<B>,
    loss: impl Fn(&M, B) -> Tensor<1>,
) -> impl FnMut() -> Outcome {
    let (mut model, mut batches) = (Some(model), batches.into_iter().cycle());
    move || {
        let before = model.take().expect("it is put back");
        let loss = loss(&before, batches.next().expect("they go round"));
        let gradients = GradientsParams::from_grads(loss.backward(), &before);
        model = Some(optimizer.step(rate, before, gradients));
        Outcome::loss(loss)
    }
}

fn stepping(
    model: Network,
    optimizer: ModuleOptimizer,
    batches: Vec<Batch>,
    loss: fn(&Network, Batch) -> Tensor<1>,
) -> impl FnMut() -> Outcome {
    stepping_at(RATE, model, optimizer, batches, loss)
}

fn alone(setup: &mut Setup, drop: f64, regularizer: RegularizerConfig) -> Contest {
    let [model] = networks(setup, drop);
    let optimizer = adam(&model, regularizer);
    let ours = stepping(model, optimizer, batches(setup), |model, batch| model.loss(batch).loss);
    Contest::alone(ours).agreeing(Agreement::Statistical)
}

impl TrainStep for Network {
    type Input = Batch;
    type Output = ClassificationOutput;

    fn step(&self, batch: Batch) -> TrainOutput<ClassificationOutput> {
        let output = self.loss(batch);
        TrainOutput::new(self, output.loss.backward(), output)
    }
}

impl InferenceStep for Network {
    type Input = Batch;
    type Output = ClassificationOutput;

    fn step(&self, batch: Batch) -> ClassificationOutput {
        self.loss(batch)
    }
}

/// Serves the batches of the bare loop, which are made already.
struct Ready(Vec<Batch>);

impl Batcher<usize, Batch> for Ready {
    fn batch(&self, items: Vec<usize>, device: &Device) -> Batch {
        let (images, labels) = self.0[items[0] % BATCHES].clone();
        match device.is_autodiff() {
            true => (images, labels),
            false => (images.without_autodiff(), labels.without_autodiff()),
        }
    }
}

/// An epoch of `training_step` under burn-train, which follows the loss and validates one batch.
fn learner(setup: &mut Setup) -> Contest {
    let ([model], data, device) = (networks(setup, DROP), batches(setup), setup.device.clone());
    let loader = move |batches: usize| -> std::sync::Arc<dyn DataLoader<Batch>> {
        let builder =
            DataLoaderBuilder::new(Ready(data.clone())).batch_size(1).set_device(device.clone());
        builder.build(InMemDataset::new((0..batches).collect()))
    };
    let epoch = move || {
        let training = SupervisedTraining::new("", loader(EPOCH), loader(1))
            .with_application_logger(None)
            .with_metric_logger(InMemoryMetricLogger::new())
            .metrics((LossMetric::new(),))
            .renderer(Box::new(super::silence::Silence));
        let result =
            training.launch(Learner::new(model.clone(), adam(&model, elastic_net()), RATE));
        assert!(result.error.is_none(), "{:?}", result.error);
        Outcome::default()
    };
    Contest { steps: EPOCH, ..Contest::alone(epoch) }
}

//! Several batches, several devices and a remote one, against one batch on one device.

use std::sync::Arc;

use burn::data::dataloader::batcher::Batcher;
use burn::data::dataloader::{DataLoader, DataLoaderBuilder};
use burn::data::dataset::InMemDataset;
use burn::lr_scheduler::module_lr_scheduler::ModuleLearningRate;
use burn::optim::{GradientsParams, ModuleOptimizer, MultiGradientsParams};
use burn::prelude::*;
use burn::train::*;
use burn_losses::{Divisor, Reduction};
use burn_losses_tests::tagger::Tagger;
use burn_losses_tests::{assert_close, assert_refused, device};
use burn_regularization::*;

/// The numbers of a batch's samples, of which every seventh is ignored.
type Samples = Vec<usize>;

#[derive(Module, Debug)]
struct Model {
    tagger: Tagger,
    divisor: Divisor,
    /// The penalties that are terms of the loss.
    #[module(skip)]
    terms: Regularizer,
}

impl TrainStep for Model {
    type Input = Samples;
    type Output = ();

    fn step(&self, samples: Samples) -> TrainOutput<()> {
        let total = self.tagger.terms(&samples).total(Reduction::Mean);
        TrainOutput::new(self, self.divisor.carry(total).backward(), ())
    }

    fn optimize(
        self,
        optim: &mut ModuleOptimizer,
        lr: ModuleLearningRate,
        grads: GradientsParams,
    ) -> Self {
        let grads = self.terms.add_penalty_gradients(&self, self.divisor.divide(&self, grads));
        optim.step(lr, self, grads)
    }

    fn optimize_multi(
        self,
        optim: &mut ModuleOptimizer,
        lr: ModuleLearningRate,
        grads: MultiGradientsParams,
    ) -> Self {
        let mut grads = self.divisor.divide_multi(&self, grads);
        let penalty = self.terms.add_penalty_gradients(&self, GradientsParams::new());
        grads.grads.push((penalty, grads.grads[0].1.clone()));
        optim.step_multi(lr, self, grads)
    }
}

impl InferenceStep for Model {
    type Input = Samples;
    type Output = ();

    fn step(&self, _: Samples) {}
}

struct AsGiven;

impl Batcher<Samples, Samples> for AsGiven {
    fn batch(&self, items: Vec<Samples>, _: &Device) -> Samples {
        items.concat()
    }
}

#[derive(Clone, Copy, Debug)]
enum Penalties {
    AsTerms,
    ProximalOnDense,
    ProximalOnSparse,
}

const ALL: [Penalties; 3] =
    [Penalties::AsTerms, Penalties::ProximalOnDense, Penalties::ProximalOnSparse];
const EPOCHS: usize = 3;
const RATE: f64 = 0.5;

/// Unequal, and one has nothing but an ignored sample.
fn shards() -> Vec<Samples> {
    vec![(0..6).collect(), vec![6], (7..9).collect(), (9..21).collect()]
}

fn start(penalties: Penalties, device: &Device) -> (Model, ModuleOptimizer) {
    let tagger = Tagger::new(matches!(penalties, Penalties::ProximalOnSparse)).fork(device);
    let mut model = Model { tagger, divisor: Divisor::new(device), terms: Regularizer::default() };
    let mut configs = [
        RegularizerConfig::new(),
        RegularizerConfig::new().penalize(Penalty::elastic_net(0.02, 0.1)),
    ];
    if matches!(penalties, Penalties::AsTerms) {
        configs.reverse();
    }
    let [terms, proximal] = configs.map(|config| config.init(&model));
    model.terms = terms;
    (model, ProximalSgdConfig::new().init(&proximal))
}

/// Steps on all the rows at once, with a plain mean.
fn expected(penalties: Penalties) -> Vec<f64> {
    let (mut model, mut optimizer) = start(penalties, &device());
    for _ in 0..EPOCHS {
        let loss = model.tagger.terms(&shards().concat()).reduce(Reduction::Mean)
            + model.terms.penalty(&model);
        let gradients = GradientsParams::from_grads(loss.backward(), &model);
        model = optimizer.step(RATE, model, gradients);
    }
    model.tagger.weights()
}

fn check(
    device: &Device,
    arrange: impl Fn(SupervisedTraining<Model>) -> SupervisedTraining<Model>,
) {
    let loader = || -> Arc<dyn DataLoader<Samples>> {
        let builder = DataLoaderBuilder::new(AsGiven).batch_size(1).set_device(device.clone());
        builder.build(InMemDataset::new(shards()))
    };
    for penalties in ALL {
        let (folder, (model, optimizer)) = (tempfile::tempdir().unwrap(), start(penalties, device));
        let training = SupervisedTraining::new(folder.path(), loader(), loader());
        let training = arrange(training.with_application_logger(None).num_epochs(EPOCHS));
        let result = training.launch(Learner::new(model, optimizer, RATE));
        assert!(result.error.is_none(), "{:?}", result.error);
        assert_close(
            &format!("{penalties:?}"),
            &result.model.tagger.weights(),
            &expected(penalties),
            1e-4,
        );
    }
}

#[test]
fn accumulated_batches_equal_one() {
    check(&device(), |training| training.grads_accumulation(4));
}

#[test]
fn two_devices_equal_one_in_both_optimizer_modes() {
    for mode in [MultiDeviceOptim::OptimMainDevice, MultiDeviceOptim::OptimSharded] {
        let strategy = || ExecutionStrategy::MultiDevice(vec![device(), device()], mode);
        check(&device(), |training| {
            training.with_training_strategy(strategy().into()).grads_accumulation(2)
        });
    }
}

#[test]
fn a_frozen_divisor_is_refused() {
    let (model, _) = start(Penalties::AsTerms, &device());
    let total = model.tagger.terms(&[0]).total(Reduction::Mean);
    assert_refused("must not be frozen", || model.divisor.clone().freeze().carry(total));
}

/// The libraries never name this back end.
#[cfg(feature = "remote")]
#[test]
fn a_remote_server_gives_the_local_result() {
    use burn::remote::RemoteHost;
    use burn::server::{RemoteServer, WebSocketTransport};

    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let host = RemoteHost::websocket(&format!("ws://{}", listener.local_addr().unwrap()));
    let server = RemoteServer::new([Device::flex()]);
    std::thread::spawn(move || server.serve(WebSocketTransport::from_listener(listener)));

    let remote = Device::remote_options(&host).init().unwrap().autodiff();
    assert!(!burn_formula::is_host(&remote));
    check(&remote, |training| training.grads_accumulation(4));
}

//! What users have saved keeps opening. The files in `saved/v1` are never written again.

use std::path::{Path, PathBuf};

use burn::optim::{GradientsParams, ModuleOptimizer};
use burn::prelude::*;
use burn::store::ModuleRecord;
use burn::tensor::Bytes;
use burn_losses::*;
use burn_losses_tests::{assert_close, device, labels, values};
use burn_regularization::*;

#[derive(Config, Debug)]
struct Settings {
    words: EmbeddingTableConfig,
    dropout: DropoutConfig,
    link: CumulativeLinkLossConfig,
    tree: HierarchicalSoftmaxConfig,
    loss: CrossEntropyLossConfig,
    regularizer: RegularizerConfig,
    adam: ProximalAdamConfig,
    sgd: ProximalSgdConfig,
}

#[derive(Module, Debug)]
struct Model {
    words: EmbeddingTable,
    dropout: Dropout,
    layer: nn::Linear,
    link: CumulativeLinkLoss,
    tree: HierarchicalSoftmax,
    loss: CrossEntropyLoss,
    divisor: Divisor,
}

impl Model {
    /// Adam goes with sparse tables, and SGD with momentum with dense ones.
    fn new(settings: &Settings, tree: Tree, optimizer: &str) -> (Self, ModuleOptimizer) {
        let (device, sparse) = (device(), optimizer == "adam");
        let model = Self {
            words: settings.words.clone().with_sparse(sparse).init(&device),
            dropout: settings.dropout.init(),
            layer: nn::LinearConfig::new(3, 5).init(&device),
            link: settings.link.init(&device),
            tree: settings.tree.clone().with_sparse(sparse).init(tree, &device),
            loss: settings.loss.init(),
            divisor: Divisor::new(&device),
        };
        let regularizer = settings.regularizer.init(&model);
        (
            model,
            if sparse { settings.adam.init(&regularizer) } else { settings.sgd.init(&regularizer) },
        )
    }

    /// Each sample's loss under each head.
    fn losses(&self) -> Tensor<1> {
        let classes = Tensor::<1, Int>::from_data(
            labels(&[4, 0, 2]).into_data(),
            &self.layer.weight.device(),
        );
        let hidden = self.dropout.forward(self.words.forward::<1, 2>(classes.clone()));
        let scores = self.layer.forward(hidden.clone());
        let heads = vec![
            self.link.forward_no_reduction(scores.clone().narrow(1, 0, 1), classes.clone()),
            self.tree.forward_no_reduction(hidden, classes.clone()),
            self.loss.forward_no_reduction(scores, classes),
        ];
        Tensor::cat(heads, 0)
    }

    fn stepped(self, optimizer: &mut ModuleOptimizer) -> Self {
        let gradients = GradientsParams::from_grads(self.losses().mean().backward(), &self);
        optimizer.step(0.05, self, gradients)
    }
}

fn file(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("saved/v1").join(name)
}

fn bytes(name: &str) -> Bytes {
    Bytes::from_bytes_vec(std::fs::read(file(name)).unwrap())
}

#[test]
fn version_1_gives_the_same_predictions_and_the_same_next_step() {
    let settings = Settings::load(file("config.json")).unwrap();
    for name in ["adam", "sgd"] {
        let (model, optimizer) = Model::new(&settings, Tree::balanced(5).unwrap(), name);
        let model = model
            .load_record(ModuleRecord::from_bytes(bytes(&format!("{name}_model.bpk"))).unwrap());
        let mut optimizer = optimizer.from_bytes(bytes(&format!("{name}_state.bpk"))).unwrap();
        let [before, after]: [Vec<f64>; 2] =
            serde_json::from_slice(&bytes(&format!("{name}_losses.json"))).unwrap();

        assert_close("predictions", &values(model.valid().losses()), &before, 1e-4);
        assert_close(
            "next step",
            &values(model.stepped(&mut optimizer).valid().losses()),
            &after,
            1e-4,
        );
    }
}

//! Whole steps over many classes, under SGD. A shape is rows by classes.

use burn::module::{Initializer, Param};
use burn::nn::{Embedding, Linear};
use burn::optim::{ModuleOptimizer, SgdConfig};
use burn::prelude::*;
use burn_losses::*;
use burn_regularization::{ProximalSgdConfig, RegularizerConfig};

use super::Shapes::Own;
use super::training::stepping_at;
use super::{Op, op};
use crate::contest::{Agreement, Contest, Outcome, Run};
use crate::setup::Setup;

const WIDTH: usize = 128;
const DEPTH: usize = 256;
const RATE: f64 = 0.5;
/// The same rows at every step would stay in the cache.
const BATCHES: usize = 256;
/// Past this many scores, Burn's flat softmax takes gigabytes.
const MOST_FLAT_SCORES: usize = 40_000_000;
const TREES: super::Shapes = Own(&[[256, 10_000], [256, 100_000], [256, 1_000_000]]);

pub const OPS: &[Op] = &[
    op("hierarchical_softmax", TREES, |setup| {
        hierarchical(setup, Tree::huffman(&zipf_counts(setup.shape[1])), zipf)
    }),
    op("hierarchical_softmax/uniform", TREES, |setup| {
        hierarchical(setup, Tree::balanced(setup.shape[1]), uniform)
    }),
    op("sampled_softmax", Own(&[[256, 100_000]]), |setup| {
        let counts = zipf_counts(setup.shape[1]);
        let output = SampledLossConfig::new(WIDTH, 256)
            .with_sparse(true)
            .init_softmax(&counts, &setup.device);
        output_steps(setup, output, zipf, SampledSoftmaxLoss::forward)
            .agreeing(Agreement::Statistical)
    }),
    op("negative_sampling", Own(&[[256, 100_000]]), |setup| {
        let counts = zipf_counts(setup.shape[1]);
        let output = SampledLossConfig::new(WIDTH, 5)
            .with_sparse(true)
            .init_negative(&counts, &setup.device);
        output_steps(setup, output, zipf, NegativeSamplingLoss::forward)
            .agreeing(Agreement::Statistical)
    }),
    op("embedding_step", Own(&[[5120, 1_000_000]]), embedding),
    op("linear_cross_entropy", Own(&[[1024, 32_000], [8192, 32_000]]), linear),
];

type Labels = Tensor<1, Int>;
/// A label, from a uniform number and the number of classes.
type Draw = fn(f32, f32) -> f32;

fn zipf_counts(classes: usize) -> Vec<u64> {
    (1..=classes as u64).map(|rank| 1_000_000_000 / rank).collect()
}

fn zipf(uniform: f32, classes: f32) -> f32 {
    classes.powf(uniform).floor() - 1.0
}

fn uniform(uniform: f32, classes: f32) -> f32 {
    (uniform * classes).floor()
}

fn label_batches(setup: &mut Setup, draw: Draw) -> Vec<Labels> {
    let [rows, classes] = setup.shape;
    let labels = setup.input("labels", [BATCHES * rows], |uniform| draw(uniform, classes as f32));
    labels.int().chunk(BATCHES, 0)
}

fn sparse_sgd(model: &impl Module) -> ModuleOptimizer {
    ProximalSgdConfig::new().init(&RegularizerConfig::new().init(model))
}

/// Burn's side is a flat softmax, which is another model, so it has no result to compare.
fn output_steps<M: Module + 'static>(
    setup: &mut Setup,
    output: M,
    draw: Draw,
    loss: fn(&M, Tensor<2>, Labels, Reduction) -> Tensor<1>,
) -> Contest {
    let [rows, classes] = setup.shape;
    let (hidden, batches) =
        (setup.spread("hidden", [rows, WIDTH], 1.0), label_batches(setup, draw));
    let burn = (rows * classes <= MOST_FLAT_SCORES).then(|| -> Run {
        let (hidden, layer) =
            (hidden.clone(), nn::LinearConfig::new(WIDTH, classes).init(&setup.device));
        let loss = nn::loss::CrossEntropyLossConfig::new().init(&setup.device);
        let flat = move |layer: &Linear, labels| {
            loss.forward(layer.forward(hidden.clone().require_grad()), labels)
        };
        let mut step = stepping_at(RATE, layer, SgdConfig::new().init(), batches.clone(), flat);
        Box::new(move || Outcome { loss: None, ..step() })
    });
    let optimizer = sparse_sgd(&output);
    let loss = move |output: &M, labels| {
        loss(output, hidden.clone().require_grad(), labels, Reduction::Mean)
    };
    let mut ours = stepping_at(RATE, output, optimizer, batches, loss);
    // The second step's loss shows whether the first one's update agrees.
    ours();
    Contest { burn, ..Contest::alone(ours) }
}

fn hierarchical(setup: &mut Setup, tree: Result<Tree, SettingError>, draw: Draw) -> Contest {
    let tree = tree.expect("there are classes");
    let place = |branch: &Branch| match *branch {
        Branch::Class(class) => class as f32,
        Branch::Node(node) => (tree.classes() + node as usize) as f32,
    };
    let children: Vec<_> = tree.nodes().iter().flatten().map(place).collect();
    setup.dump("children", &[children.len() / 2, 2], &children);
    let output = HierarchicalSoftmaxConfig::new(WIDTH).with_sparse(true).init(tree, &setup.device);
    output_steps(setup, output, draw, HierarchicalSoftmax::forward)
}

fn embedding(setup: &mut Setup) -> Contest {
    let ([rows, words], batches) = (setup.shape, label_batches(setup, uniform));
    let targets = setup.spread("targets", [rows, WIDTH], 1.0);
    let loss = move |vectors: Tensor<2>| {
        SquaredErrorLossConfig::new().init().forward(vectors, targets.clone(), Reduction::Mean)
    };
    let zeros = || -> Param<Tensor<2>> { Initializer::Zeros.init([words, WIDTH], &setup.device) };
    let (ours, same) = (EmbeddingTable { weight: Table::new(zeros(), true) }, loss.clone());
    let burns_loss = move |table: &Embedding, labels: Labels| {
        same(table.forward(labels.unsqueeze()).squeeze_dim(0))
    };
    let optimizer = sparse_sgd(&ours);
    Contest::new(
        stepping_at(RATE, ours, optimizer, batches.clone(), move |table, labels| {
            loss(table.forward(labels))
        }),
        stepping_at(
            RATE,
            Embedding { weight: zeros() },
            SgdConfig::new().init(),
            batches,
            burns_loss,
        ),
    )
}

fn linear(setup: &mut Setup) -> Contest {
    let [rows, classes] = setup.shape;
    let ([layer, same], labels) = (setup.linears("layer", [DEPTH, classes]), setup.labels(classes));
    let (ours, burn) = (
        CrossEntropyLossConfig::new().init(),
        nn::loss::CrossEntropyLossConfig::new().init(&setup.device),
    );
    let same_labels = labels.clone();
    let contest = Contest::of_losses(
        setup.spread("hidden", [rows, DEPTH], 1.0),
        move |hidden| ours.forward_linear(&layer, hidden, labels.clone(), Reduction::Mean),
        move |hidden| burn.forward(same.forward(hidden), same_labels.clone()),
    );
    Contest { burn: contest.burn.filter(|_| rows * classes <= MOST_FLAT_SCORES), ..contest }
}

//! A small model of the next word, given the few before it.

use burn::module::Param;
use burn::nn::{Linear, LinearConfig};
use burn::prelude::*;
use burn::tensor::activation::relu;
use burn_losses::*;
use rand::SeedableRng;
use rand::rngs::StdRng;

use crate::model::uniform;
use crate::train::{BatchLoss, trainable};

/// The length of the vectors that an output layer reads.
pub const WIDTH: usize = 64;
const CONTEXT: usize = 3;
const HIDDEN: usize = 128;

/// What turns a hidden vector into a word.
#[derive(Module, Debug)]
#[allow(clippy::large_enum_variant)]
pub enum OutputLayer {
    /// A score for every word.
    Flat(Linear),
    /// A path down a tree.
    Hierarchical(HierarchicalSoftmax),
    /// The right word against a few drawn at random.
    Sampled(SampledSoftmaxLoss),
}

impl OutputLayer {
    /// A flat layer that starts out predicting the words' frequencies, as the others do.
    pub fn flat(config: LinearConfig, counts: &[u64], device: &Device) -> Self {
        let mut layer = config.with_initializer(burn::module::Initializer::Zeros).init(device);
        let logs: Vec<_> = counts.iter().map(|&count| (count.max(1) as f64).ln()).collect();
        layer.bias = Some(Param::from_data(logs.as_slice(), device));
        Self::Flat(layer)
    }
}

#[derive(Module, Debug)]
pub struct Predictor {
    /// A vector for each word in each place of the context.
    context: EmbeddingTable,
    hidden: Linear,
    output: OutputLayer,
}

pub struct Batch {
    contexts: Bags,
    labels: Tensor<1, Int>,
}

fn context(before: &[u32], vocabulary: usize) -> impl Iterator<Item = (u32, f32)> {
    before
        .iter()
        .rev()
        .zip(0..CONTEXT)
        .map(move |(word, place)| ((place * vocabulary) as u32 + word, 1.0))
}

impl Batch {
    pub fn new(words: &[u32], places: &[usize], vocabulary: usize, device: &Device) -> Self {
        let mut contexts = Bags::new();
        places.iter().for_each(|&at| contexts.push(context(&words[..at], vocabulary)));
        let labels: Vec<_> = places.iter().map(|&at| words[at]).collect();
        Self { contexts, labels: Tensor::from_data(labels.as_slice(), device) }
    }
}

impl Predictor {
    pub fn new(output: OutputLayer, vocabulary: usize, seed: u64, device: &Device) -> Self {
        let rng = &mut StdRng::seed_from_u64(seed);
        Self {
            context: EmbeddingTable {
                weight: Table::new(uniform(rng, [CONTEXT * vocabulary, HIDDEN], 0.1, device), true),
            },
            hidden: Linear {
                weight: uniform(rng, [HIDDEN, WIDTH], 0.15, device),
                bias: Some(Param::from_tensor(Tensor::zeros([WIDTH], device))),
            },
            output,
        }
    }

    fn vectors(&self, contexts: Bags) -> Tensor<2> {
        self.hidden.forward(relu(self.context.forward_bags(contexts)))
    }

    fn loss(&self, Batch { contexts, labels }: Batch) -> BatchLoss {
        let (rows, hidden, exact) =
            (contexts.len(), self.vectors(contexts), CrossEntropyLossConfig::new().init());
        let mean = match &self.output {
            OutputLayer::Flat(layer) => {
                exact.forward_linear(layer, hidden, labels, Reduction::Mean)
            }
            OutputLayer::Hierarchical(tree) => tree.forward(hidden, labels, Reduction::Mean),
            OutputLayer::Sampled(layer) if hidden.is_autodiff() => {
                layer.forward(hidden, labels, Reduction::Mean)
            }
            OutputLayer::Sampled(layer) => {
                exact.forward(layer.scores(hidden), labels, Reduction::Mean)
            }
        };
        BatchLoss { mean, rows }
    }

    /// An inference model's mean `−ln p` of `words`.
    pub fn exact_loss(&self, words: &[u32], vocabulary: usize) -> f64 {
        let (places, device) = ((0..words.len()).collect::<Vec<_>>(), self.hidden.weight.device());
        let sum = |places: &[usize]| {
            let BatchLoss { mean, rows } =
                self.loss(Batch::new(words, places, vocabulary, &device));
            mean.into_scalar::<f64>() * rows as f64
        };
        places.chunks(super::BATCH_SIZE).map(sum).sum::<f64>() / words.len() as f64
    }

    /// The word and its probability.
    pub fn likeliest_after(&self, before: &[u32], vocabulary: usize) -> (usize, f64) {
        let mut contexts = Bags::new();
        contexts.push(context(before, vocabulary));
        let hidden = self.vectors(contexts);
        let distribution = LevelDistribution::from_scores(match &self.output {
            OutputLayer::Flat(layer) => layer.forward(hidden),
            OutputLayer::Hierarchical(tree) => tree.log_probabilities(hidden),
            OutputLayer::Sampled(layer) => layer.scores(hidden),
        });
        (distribution.mode().into_scalar::<f64>() as usize, distribution.confidence().into_scalar())
    }
}

trainable!(Predictor, Batch);

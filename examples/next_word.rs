//! Predicts the next word: a flat softmax against a hierarchical and a sampled one.

use burn::nn::LinearConfig;
use burn_losses::{HierarchicalSoftmaxConfig, SampledLossConfig, Tree};
use burn_losses_examples::words::{Candidate, OutputLayer, WIDTH, compare_outputs};
use burn_losses_examples::{Options, Result};

const OUTPUTS: &[Candidate] = &[
    ("flat", |words, device| {
        Ok(OutputLayer::flat(LinearConfig::new(WIDTH, words.counts.len()), words.counts, device))
    }),
    ("hierarchical", |words, device| {
        let config = HierarchicalSoftmaxConfig::new(WIDTH).with_sparse(true);
        let tree = Tree::clustered(words.counts, &words.contexts())?;
        Ok(OutputLayer::Hierarchical(config.init(tree, device)))
    }),
    ("sampled", |words, device| {
        let config = SampledLossConfig::new(WIDTH, 256).with_sparse(true);
        Ok(OutputLayer::Sampled(config.init_softmax(words.counts, device)))
    }),
];

/// What the command prints.
pub fn run(options: &Options) -> Result<String> {
    compare_outputs(options, OUTPUTS)
}

fn main() -> std::process::ExitCode {
    burn_losses_examples::main(run)
}

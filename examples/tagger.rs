//! Gives each row any number of tags: binary cross-entropy against the hinge and asymmetric losses.

use burn_losses::*;
use burn_losses_examples::{Head, Options, Output, Result, Task, compare, data};

const HEADS: &[Head] = &[
    Head::new("binary_cross_entropy", Output::Tags, |batch| {
        let loss = BinaryCrossEntropyLossConfig::new().init();
        loss.forward(batch.scores, batch.values, Reduction::BatchMean)
    }),
    Head::new("hinge", Output::Tags, |batch| {
        BinaryHingeLossConfig::new().init().forward(
            batch.scores,
            batch.values,
            Reduction::BatchMean,
        )
    }),
    Head::new("asymmetric", Output::Tags, |batch| {
        AsymmetricLossConfig::new().init().forward(batch.scores, batch.values, Reduction::BatchMean)
    }),
];

/// What the command prints.
pub fn run(options: &Options) -> Result<String> {
    compare(options, Task::Tagger, HEADS, data::tagged_sentences)
}

fn main() -> std::process::ExitCode {
    burn_losses_examples::main(run)
}

//! Picks one class for each row: softmax against the hinge losses.

use burn_losses::*;
use burn_losses_examples::{Head, Options, Output, Result, Task, compare, data};

const HEADS: &[Head] = &[
    Head::new("softmax", Output::Softmax, |batch| {
        CrossEntropyLossConfig::new().init().forward(batch.scores, batch.labels, Reduction::Mean)
    }),
    Head::new("hinge", Output::Softmax, |batch| {
        MulticlassHingeLossConfig::new().init().forward(batch.scores, batch.labels, Reduction::Mean)
    }),
    Head::new("squared_hinge", Output::Softmax, |batch| {
        let loss = MulticlassHingeLossConfig::new().with_squared(true).init();
        loss.forward(batch.scores, batch.labels, Reduction::Mean)
    }),
];

/// What the command prints.
pub fn run(options: &Options) -> Result<String> {
    compare(options, Task::Classifier, HEADS, data::digits)
}

fn main() -> std::process::ExitCode {
    burn_losses_examples::main(run)
}

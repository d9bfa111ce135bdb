//! Predicts ratings: regression against classification and the ordinal losses.

use burn_losses::*;
use burn_losses_examples::{Head, Options, Output, Result, Task, compare, data};

const HEADS: &[Head] = &[
    Head::new("regression", Output::Number, |batch| {
        SquaredErrorLossConfig::new().init().forward(batch.scores, batch.values, Reduction::Mean)
    }),
    Head::new("classification", Output::Softmax, |batch| {
        CrossEntropyLossConfig::new().init().forward(batch.scores, batch.labels, Reduction::Mean)
    }),
    Head::new("absolute_error", Output::Number, |batch| {
        AbsoluteErrorLossConfig::new().init().forward(batch.scores, batch.values, Reduction::Mean)
    }),
    Head::new("huber", Output::Number, |batch| {
        HuberLossConfig::new().init().forward(batch.scores, batch.values, Reduction::Mean)
    }),
    Head::new("cumulative_link", Output::CumulativeLink, |batch| {
        let link = batch.link.expect("this output has cut points");
        link.forward(batch.scores, batch.labels, Reduction::Mean)
    }),
    Head::new("corn", Output::Corn, |batch| {
        CornLossConfig::new().init().forward(batch.scores, batch.labels, Reduction::Mean)
    }),
    Head::new("earth_mover", Output::Softmax, |batch| {
        let loss = SquaredEarthMoverLossConfig::new().init();
        loss.forward(batch.scores, batch.labels, Reduction::Mean)
    }),
    Head::new("histogram", Output::Softmax, |batch| {
        let [_, levels] = batch.scores.dims();
        let bins = GaussianHistogramLossConfig::new(-0.5, levels as f64 - 0.5, levels);
        bins.with_sigma(Some(0.4)).init().forward(batch.scores, batch.labels, Reduction::Mean)
    }),
];

/// What the command prints.
pub fn run(options: &Options) -> Result<String> {
    compare(options, Task::Rating, HEADS, data::wines)
}

fn main() -> std::process::ExitCode {
    burn_losses_examples::main(run)
}

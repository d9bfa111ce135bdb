//! What the example trainers share: the readers, the model, the training loop and the report.

mod compare;
pub mod data;
mod evaluate;
mod model;
mod options;
mod predict;
mod regularizers;
mod report;
mod train;
pub mod words;

use std::io::Write;
use std::process::ExitCode;

pub use anyhow::Result;
use clap::Parser;
pub use compare::compare;
pub use data::Task;
pub use model::{Head, Output, Scored};
pub use options::Options;
pub use regularizers::compare_regularizers;
pub use train::{Knob, Regularization};

/// Runs a trainer on the command line's options, and prints its result or one line of error.
pub fn main(run: fn(&Options) -> Result<String>) -> ExitCode {
    let print = |text: String| Ok(std::io::stdout().write_all(text.as_bytes())?);
    match run(&Options::parse()).and_then(print) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {}", format!("{error:#}").replace(char::is_control, " "));
            ExitCode::FAILURE
        }
    }
}

use std::path::PathBuf;

use anyhow::{Result, anyhow, ensure};
use burn::tensor::Device;
use clap::{Parser, ValueEnum};
use serde::{Deserialize, Serialize};

use crate::evaluate::Metric;

/// Trains a model with several losses or regularizers, and says which suits the data.
#[derive(Debug, Parser)]
pub struct Options {
    /// Training data, plain or gzipped. Without it, a small built-in set is used.
    #[arg(long, value_name = "FILE")]
    pub data: Option<PathBuf>,
    /// Validation data. Without it, a part of the training data is used.
    #[arg(long, value_name = "FILE", requires = "data")]
    pub valid: Option<PathBuf>,
    /// Test data. Without it, a part of the training data is used.
    #[arg(long, value_name = "FILE", requires = "data")]
    pub test: Option<PathBuf>,
    /// The files' format.
    #[arg(long, value_enum, default_value = "table", ignore_case = true)]
    pub format: Format,
    /// With IDX images: the labels for --data.
    #[arg(long, value_name = "FILE", requires = "data")]
    pub labels: Option<PathBuf>,
    /// With IDX images: the labels for --valid.
    #[arg(long, value_name = "FILE", requires = "valid")]
    pub valid_labels: Option<PathBuf>,
    /// With IDX images: the labels for --test.
    #[arg(long, value_name = "FILE", requires = "test")]
    pub test_labels: Option<PathBuf>,
    /// The table has no header; its columns are called 1, 2, …
    #[arg(long)]
    pub no_header: bool,
    /// The column to predict. By default, the last one that no other option names.
    #[arg(long, value_name = "COL")]
    pub target: Option<String>,
    /// A column of free text. Can be repeated.
    #[arg(long, value_name = "COL")]
    pub text: Vec<String>,
    /// A column of identifiers to embed, such as users or films. Can be repeated.
    #[arg(long, value_name = "COL")]
    pub id: Vec<String>,
    /// A column to leave out. Can be repeated.
    #[arg(long, value_name = "COL")]
    pub drop: Vec<String>,
    /// The validation metric that chooses strengths, thresholds and the model to keep.
    #[arg(long, value_enum, value_name = "METRIC", ignore_case = true)]
    pub tune_for: Option<Metric>,
    /// Trains only these, by their names in the results.
    #[arg(long, value_name = "NAME,…", value_delimiter = ',')]
    pub only: Vec<String>,
    /// The most epochs for one fit. By default it depends on the amount of data.
    #[arg(long, value_parser = clap::value_parser!(u16).range(1..))]
    pub epochs: Option<u16>,
    /// For `rating`: the share of training ratings that the outlier experiment spoils; 0 skips it.
    #[arg(long, value_name = "SHARE", default_value_t = 0.2)]
    pub corrupt: f64,
    /// For `regularizers`: how many seeds to average over.
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u16).range(1..))]
    pub seeds: u16,
    /// Decides the split, the starting weights and the order of the rows.
    #[arg(long, default_value_t = 0)]
    pub seed: u64,
    /// Writes report.html, report.json and the trained model into this folder.
    #[arg(long, value_name = "DIR")]
    pub out: Option<PathBuf>,
    /// Prints the saved model's predictions for this file as CSV, instead of training.
    #[arg(long, value_name = "FILE", requires = "model", conflicts_with = "data")]
    pub predict: Option<PathBuf>,
    /// The folder that --out wrote.
    #[arg(long, value_name = "DIR", requires = "predict")]
    pub model: Option<PathBuf>,
    /// Prints the report as JSON.
    #[arg(long)]
    pub json: bool,
    /// The back end, if several are compiled in.
    #[arg(long, default_value = burn_formula::backend_name())]
    pub backend: String,
}

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Format {
    /// Delimited text.
    Table,
    /// Lines of text with `__label__` words.
    Fasttext,
    /// Images, as in MNIST.
    Idx,
}

impl Options {
    pub(crate) fn device(&self) -> Result<Device> {
        Ok(burn_formula::named_device(&self.backend).map_err(|error| anyhow!(error))?.autodiff())
    }

    /// Those of `all` that --only asks for.
    pub(crate) fn chosen<'a, T>(&self, all: &'a [T], name: fn(&T) -> &str) -> Result<Vec<&'a T>> {
        let names: Vec<_> = all.iter().map(name).collect();
        for only in &self.only {
            ensure!(names.contains(&only.as_str()), "--only takes some of {names:?}, not {only:?}");
        }
        let is_chosen =
            |item: &&T| self.only.is_empty() || self.only.iter().any(|only| only == name(item));
        Ok(all.iter().filter(is_chosen).collect())
    }

    /// The metric to tune for, out of `metrics`; by default, the first.
    pub(crate) fn tuned_metric(&self, metrics: &[Metric]) -> Result<Metric> {
        let metric = self.tune_for.unwrap_or(metrics[0]);
        let names: Vec<_> = metrics.iter().map(|metric| metric.name()).collect();
        ensure!(
            metrics.contains(&metric),
            "--tune-for takes one of {names:?} here, not {}",
            metric.name()
        );
        Ok(metric)
    }
}

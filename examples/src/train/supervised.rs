//! Trains the network on a data set, with one head and one regularization.

use anyhow::Result;
use burn::module::Param;
use burn::prelude::*;
use burn_losses::CumulativeLinkLossConfig;
use burn_regularization::{ProximalAdamConfig, Regularizer, RegularizerConfig};

use super::{BatchLoss, Curve, Loader, Progress, Schedule, fit, trainable};
use crate::Options;
use crate::data::{Dataset, Part};
use crate::model::{Blueprint, Decoder, Head, Inputs, Network, Output, Scored};

/// Adagrad's learning rate, for sparse tables.
const TABLE_RATE: f64 = 0.3;

/// All that holds one fit back from overfitting.
#[derive(Clone, Debug, Default)]
pub struct Regularization {
    /// Penalties and constraints.
    pub rules: RegularizerConfig,
    /// The probability of dropping a hidden unit or a factor.
    pub dropout: f64,
    /// Whether to go back to the epoch with the best validation loss.
    pub early_stopping: bool,
}

pub struct Batch {
    inputs: Inputs,
    labels: Tensor<1, Int>,
    values: Tensor<2>,
    loss: fn(Scored) -> Tensor<1>,
}

impl Network {
    pub fn loss(&self, batch: Batch) -> BatchLoss {
        let Batch { inputs, labels, values, loss } = batch;
        let rows = labels.dims()[0];
        BatchLoss {
            mean: loss(Scored {
                scores: self.forward(inputs),
                labels,
                values,
                link: self.link.as_ref(),
            }),
            rows,
        }
    }
}

trainable!(Network, Batch);

#[derive(Clone, Copy)]
pub struct Trainer<'a> {
    pub data: &'a Dataset,
    pub head: Head,
    pub options: &'a Options,
    pub device: &'a Device,
    pub progress: &'a Progress,
    /// Whether large tables may be sparse, which rules some penalties out.
    pub sparse: bool,
}

impl Trainer<'_> {
    pub fn train(&self, regularization: &Regularization, seed: u64) -> Result<(Network, Curve)> {
        let network = self.network(regularization.dropout, seed);
        let regularizer = regularization.rules.try_init(&network)?;
        self.train_on(network, &regularizer, self.schedule(regularization.early_stopping), seed)
    }

    /// A network that starts out with the classes' shares, which a penalty would otherwise make the
    /// weights fight over.
    pub fn network(&self, dropout: f64, seed: u64) -> Network {
        let blueprint = Blueprint {
            dropout,
            sparse: self.sparse,
            ..Blueprint::of(self.head.output, &self.data.target)
        };
        let mut network = blueprint.init(self.data.encoder.shape(), seed, self.device);
        if matches!(self.head.output, Output::Softmax | Output::Tags) {
            let odds = self.data.log_odds();
            network.bias = Param::from_data(odds.as_slice(), self.device);
        }
        if let Some(link) = &mut network.link {
            let shares: Vec<_> = self.data.log_odds().into_iter().map(f64::exp).collect();
            let sum = |shares: &[f64]| shares.iter().sum::<f64>();
            // The last part keeps the cut points apart where a level is all but empty.
            let cut = |below: usize| {
                (sum(&shares[..below]) / sum(&shares[below..])).ln() + 1e-3 * below as f64
            };
            let cuts = Some((1..shares.len()).map(cut).collect());
            *link =
                CumulativeLinkLossConfig::new(shares.len()).with_cut_points(cuts).init(self.device);
        }
        network
    }

    pub fn schedule(&self, early_stopping: bool) -> Schedule {
        let shape = self.data.encoder.shape();
        let usual = match (shape.terms > 0, self.data.train.rows()) {
            (true, _) => 8,
            (false, ..10_000) => 30,
            (false, _) => 20,
        };
        // Wide layers need smaller steps than tables and narrow ones do.
        let learning_rate = if shape.numbers > 32 { 3e-3 } else { 1e-2 };
        Schedule {
            epochs: self.options.epochs.map_or(usual, usize::from),
            learning_rate,
            early_stopping,
        }
    }

    pub fn train_on(
        &self,
        network: Network,
        regularizer: &Regularizer,
        schedule: Schedule,
        seed: u64,
    ) -> Result<(Network, Curve)> {
        let config = ProximalAdamConfig::new()
            .with_epsilon(1e-8)
            .with_table_lr_factor(TABLE_RATE / schedule.learning_rate);
        let rows = self.data.train.rows();
        let most = if self.data.encoder.shape().numbers > 32 { 256 } else { 1024 };
        let batch_size = (rows / 8).clamp(8, 128).max((rows / 64).min(most));
        let loaders = [
            self.loader(&self.data.train, batch_size, Some(seed)),
            self.loader(&self.data.valid, 4096, None),
        ];
        fit(
            network,
            config.try_init(regularizer)?,
            loaders,
            schedule,
            (self.progress, self.head.name),
        )
    }

    pub fn loader(&self, part: &Part, batch_size: usize, seed: Option<u64>) -> Loader<Batch> {
        let (part, head, classes) = (part.clone(), self.head, self.data.target.names.len());
        let decoder = Decoder::raw(head.output, self.data);
        let scaled: Vec<_> = self
            .data
            .target
            .values()
            .iter()
            .map(|value| ((value - decoder.offset) / decoder.scale) as f32)
            .collect();
        Loader::new(part.rows(), batch_size, seed, self.device, move |rows, device| {
            let first = |&row: &usize| part.labels[row].first().copied().unwrap_or_default();
            let width = if head.output == Output::Tags { classes } else { 1 };
            let mut values = vec![0.0; rows.len() * width];
            for (values, row) in values.chunks_mut(width).zip(rows) {
                match head.output {
                    Output::Tags => {
                        part.labels[*row].iter().for_each(|&tag| values[tag as usize] = 1.0)
                    }
                    _ => values[0] = scaled[first(row) as usize],
                }
            }
            Batch {
                inputs: Inputs::new(&part.features, rows, device),
                labels: Tensor::from_data(
                    TensorData::new(rows.iter().map(first).collect(), [rows.len()]),
                    device,
                ),
                values: Tensor::from_data(TensorData::new(values, [rows.len(), width]), device),
                loss: head.loss,
            }
        })
    }
}

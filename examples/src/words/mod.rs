//! The `next_word` trainer.

mod corpus;
mod model;
mod usage;

use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use anyhow::Result;
use burn::module::Module;
use burn::tensor::Device;
use burn_regularization::{ProximalAdamConfig, RegularizerConfig};
use corpus::{Corpus, Vocabulary};
use model::{Batch, Predictor};
pub use model::{OutputLayer, WIDTH};
use serde::{Deserialize, Serialize};
pub use usage::Usage;

use crate::Options;
use crate::evaluate::{Figures, Metric};
use crate::model::saved;
use crate::predict::{inert, to_csv};
use crate::report::{Entry, Report, Rows, charts};
use crate::train::{Loader, Progress, Schedule, fit};

const BATCH_SIZE: usize = 512;
const LEARNING_RATE: f64 = 4e-3;
/// Adagrad, which trains the sparse tables, takes shrinking steps and so starts higher than Adam.
const TABLE_RATE_FACTOR: f64 = 25.0;

/// An output layer's name, and how to make it.
pub type Candidate = (&'static str, fn(Usage, &Device) -> Result<OutputLayer>);

#[derive(Serialize, Deserialize)]
struct Description {
    output: String,
    vocabulary: Vocabulary,
}

/// Runs the trainer, and gives what is to be printed. The output layers are trained one after the
/// other, so that their speeds can be compared.
pub fn compare_outputs(options: &Options, candidates: &[Candidate]) -> Result<String> {
    let device = options.device()?;
    if let (Some(file), Some(folder)) = (&options.predict, &options.model) {
        return predict(file, folder, candidates, &device);
    }
    let metric = options.tuned_metric(&[Metric::Perplexity])?;
    let candidates = options.chosen(candidates, |candidate| candidate.0)?;
    let corpus = Corpus::load(options)?;
    options.out.as_deref().map(saved::prepare_folder).transpose()?;
    let (counts, [train, valid, test]) = (&corpus.vocabulary.counts, &corpus.parts);

    let mut report = Report {
        task: "next_word".into(),
        device: options.backend.clone(),
        data: format!("{}: {} distinct words, each row a word", corpus.name, counts.len()),
        rows: Rows { train: train.len(), valid: valid.len(), test: test.len() },
        notes: vec!["Rare words count as one word. Words per second include validation.".into()],
        ..Report::default()
    };
    let perplexity = |nll: f64| Figures::from([(metric, nll.exp())]);
    let by_frequency = |words: &[u32]| {
        let total = counts.iter().map(|&count| count.max(1)).sum::<u64>() as f64;
        let surprise = |&word: &u32| (total / counts[word as usize].max(1) as f64).ln();
        perplexity(words.iter().map(surprise).sum::<f64>() / words.len() as f64)
    };
    report.results.push(Entry::new("baseline", by_frequency(valid), by_frequency(test)));

    let (progress, mut trained) = (Progress::new(candidates.len()), Vec::new());
    for (name, make) in candidates {
        let model = Predictor::new(
            make(Usage { counts, text: train }, &device)?,
            counts.len(),
            options.seed,
            &device,
        );
        let config =
            ProximalAdamConfig::new().with_epsilon(1e-8).with_table_lr_factor(TABLE_RATE_FACTOR);
        let optimizer = config.init(&RegularizerConfig::new().init(&model));
        let loader = |words: &Arc<[u32]>, seed| {
            let (words, vocabulary) = (Arc::clone(words), counts.len());
            Loader::new(words.len(), BATCH_SIZE, seed, &device, move |places, device| {
                Batch::new(&words, places, vocabulary, device)
            })
        };
        let loaders = [loader(train, Some(options.seed)), loader(valid, None)];
        let schedule = Schedule {
            epochs: options.epochs.map_or(2, usize::from),
            learning_rate: LEARNING_RATE,
            early_stopping: true,
        };
        let start = Instant::now();
        let (model, curve) = fit(model, optimizer, loaders, schedule, (&progress, name))?;
        let speed = (curve.len() * train.len()) as f64 / start.elapsed().as_secs_f64();
        let [valid, test] =
            [valid, test].map(|words| perplexity(model.exact_loss(words, counts.len())));
        trained.push((metric.cost(valid[&metric]), name, model, curve));
        report
            .results
            .push(Entry { words_per_second: Some(speed), ..Entry::new(name, valid, test) });
        progress.finish_task(name);
    }
    drop(progress);

    let (_, name, model, _) =
        trained.iter().min_by(|first, second| first.0.total_cmp(&second.0)).expect("there is one");
    report.choose(name, metric);
    if let Some(folder) = &options.out {
        saved::save(
            folder,
            &Description { output: name.to_string(), vocabulary: corpus.vocabulary },
            model,
        )?;
        report.charts = charts::learning_curves(
            &trained.iter().map(|(_, name, _, curve)| (**name, curve)).collect::<Vec<_>>(),
        )?;
    }
    report.publish(options)
}

/// The likeliest word to follow each line.
fn predict(
    file: &Path,
    folder: &Path,
    candidates: &[Candidate],
    device: &Device,
) -> Result<String> {
    let (Description { vocabulary, .. }, model) = saved::load(folder, |saved: &Description| {
        let found = candidates.iter().find(|candidate| candidate.0 == saved.output);
        let (_, make) = found
            .ok_or_else(|| anyhow::anyhow!("its output layer {:?} is unknown", saved.output))?;
        let counts = &saved.vocabulary.counts;
        Ok(Predictor::new(make(Usage { counts, text: &[] }, device)?, counts.len(), 0, device))
    })?;
    let (model, indices) = (model.valid(), vocabulary.indices());
    let mut rows = vec![["row", "prediction", "probability"].map(String::from).to_vec()];
    for line in crate::data::file::read_text(file)?.lines() {
        let (word, probability) =
            model.likeliest_after(&Vocabulary::encode(&indices, line), vocabulary.counts.len());
        rows.push(vec![
            rows.len().to_string(),
            inert(&vocabulary.words[word]),
            format!("{probability:.6}"),
        ]);
    }
    to_csv(rows)
}

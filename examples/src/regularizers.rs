//! Trains one classifier under several regularizers.

use anyhow::Result;
use burn::data::dataloader::DataLoader;
use burn::module::Module;
use burn_losses::{CrossEntropyLossConfig, Reduction};
use burn_regularization::{L1PathConfig, Regularizer, RegularizerConfig};

use crate::Options;
use crate::data::{Dataset, Part, Sheet, Task};
use crate::evaluate::{Contestant, Figures, Metric, Outcomes, verdict};
use crate::model::{Blueprint, Decoder, Head, Network, Output, saved};
use crate::predict::{Description, predict};
use crate::report::{Entry, Report, charts};
use crate::train::{Curve, Knob, Progress, Schedule, Trainer, in_parallel};

const SOFTMAX: Head = Head::new("softmax", Output::Softmax, |batch| {
    CrossEntropyLossConfig::new().init().forward(batch.scores, batch.labels, Reduction::Mean)
});

struct Trained {
    entry: Entry,
    tests: Vec<Outcomes>,
    /// Of the first seed.
    network: Network,
    curve: Curve,
}

/// Runs the `regularizers` trainer, and gives what is to be printed. Each strength is chosen under
/// the first seed. The probabilities are not calibrated, as that would hide the overfitting.
pub fn compare_regularizers(
    options: &Options,
    knobs: &[Knob],
    builtin: fn() -> Sheet,
) -> Result<String> {
    let device = options.device()?;
    if let (Some(file), Some(folder)) = (&options.predict, &options.model) {
        return predict(file, folder, options, &device);
    }
    let metrics = [Metric::Nll, Metric::Accuracy, Metric::Ece];
    let metric = options.tuned_metric(&metrics)?;
    let knobs = options.chosen(knobs, |knob| knob.name)?;
    let data = Dataset::load(options, Task::Classifier, builtin)?;
    options.out.as_deref().map(saved::prepare_folder).transpose()?;

    let progress = Progress::new(knobs.len());
    let trainer = Trainer {
        data: &data,
        head: SOFTMAX,
        options,
        device: &device,
        progress: &progress,
        sparse: false,
    };
    let trained = in_parallel(&knobs, &device, |knob| {
        let trained = train_under(
            Trainer { head: Head { name: knob.name, ..SOFTMAX }, ..trainer },
            knob,
            metric,
        )?;
        progress.finish_task(knob.name);
        Ok(trained)
    })?;

    let mut report = Report::of(Task::Classifier, &data, options);
    report.task = "regularizers".into();
    report.notes.push(format!(
        "Means over {} seeds. The gap is training less test accuracy.",
        options.seeds
    ));
    let contestants: Vec<_> = (trained.iter())
        .map(|Trained { entry, tests, .. }| Contestant {
            name: &entry.name,
            valid: &entry.valid,
            test: tests.iter().collect(),
        })
        .collect();
    report.verdict =
        metrics.iter().filter_map(|&metric| verdict(metric, &contestants, options.seed)).collect();
    let cost = |trained: &&Trained| metric.cost(trained.entry.valid[&metric]);
    let best = trained
        .iter()
        .min_by(|first, second| cost(first).total_cmp(&cost(second)))
        .expect("there is a knob");
    report.choose(&best.entry.name, metric);
    if let Some(folder) = &options.out {
        let description = Description::new(
            &data,
            Blueprint::of(Output::Softmax, &data.target),
            Decoder::raw(Output::Softmax, &data),
        );
        saved::save(folder, &description, &best.network)?;
        let curves: Vec<_> =
            trained.iter().map(|trained| (trained.entry.name.as_str(), &trained.curve)).collect();
        report.charts.extend(charts::learning_curves(&curves)?);
        for Trained { entry, network, .. } in &trained {
            report.charts.push(charts::weight_histogram(&entry.name, network)?);
        }
        report.charts.push(charts::reliability(
            &trained.iter().map(|t| (t.entry.name.as_str(), &t.tests[0])).collect::<Vec<_>>(),
        )?);
        match l1_path(trainer) {
            Ok(points) => report.charts.push(charts::l1_path(&points)?),
            Err(error) => report.notes.push(format!("No L1 path: {error}.")),
        }
    }
    drop(progress);
    report.results = trained.into_iter().map(|trained| trained.entry).collect();
    report.publish(options)
}

fn outcomes(network: &Network, part: &Part, data: &Dataset) -> Outcomes {
    let predictions =
        Decoder::raw(Output::Softmax, data).predict(network, &part.features, &data.target);
    Outcomes::new(predictions, part, &data.target)
}

fn mean(all: impl ExactSizeIterator<Item = Figures>) -> Figures {
    let (count, mut mean) = (all.len() as f64, Figures::new());
    all.flatten().for_each(|(metric, value)| *mean.entry(metric).or_default() += value / count);
    mean
}

fn train_under(trainer: Trainer, knob: &Knob, metric: Metric) -> Result<Trained> {
    let Trainer { data, options, .. } = trainer;
    let (strength, _, (first, curve)) = knob.search(false, |strength| {
        let (network, curve) = trainer.train(&(knob.setting)(strength), options.seed)?;
        Ok((
            metric.cost(outcomes(&network, &data.valid, data).figures()[&metric]),
            (network, curve),
        ))
    })?;
    let mut networks = vec![first];
    for other in 1..u64::from(options.seeds) {
        networks
            .push(trainer.train(&(knob.setting)(strength), options.seed.wrapping_add(other))?.0);
    }
    let figures =
        |part| mean(networks.iter().map(|network| outcomes(network, part, data).figures()));
    let tests: Vec<_> =
        networks.iter().map(|network| outcomes(network, &data.test, data)).collect();
    let (train, test) = (figures(&data.train), mean(tests.iter().map(Outcomes::figures)));
    let zeros = |network| RegularizerConfig::new().init(network).summary(network).zero_share();
    let entry = Entry {
        strength: knob.start.map(|_| strength),
        gap: Some(train[&Metric::Accuracy] - test[&Metric::Accuracy]),
        zero_share: Some(networks.iter().map(zeros).sum::<f64>() / networks.len() as f64),
        train: Some(train),
        ..Entry::new(knob.name, figures(&data.valid), test)
    };
    Ok(Trained { entry, tests, network: networks.swap_remove(0), curve })
}

/// Each strength on the weights that read the inputs, with their share of zeros and the validation
/// accuracy.
fn l1_path(trainer: Trainer) -> Result<Vec<[f64; 3]>> {
    let Trainer { data, options, .. } = trainer;
    let mut network = trainer.network(0.0, options.seed);
    let path = match data.encoder.shape() {
        shape if shape.terms > 0 => "terms",
        shape if shape.numbers > 0 => "layers.0",
        _ => "ids",
    };
    // With no input and no bias a ReLU is shut, and no gradient could open it.
    for layer in &mut network.layers {
        layer.bias =
            layer.bias.take().map(|bias| bias.map(|values| values.full_like(0.5).require_grad()));
    }
    let usual = trainer.schedule(false);
    let schedule = Schedule { epochs: usual.epochs.div_ceil(3), ..usual };
    let everything = trainer.loader(&data.train, data.train.rows(), None);
    let loss = |network: &Network| {
        network.loss(everything.iter().flatten().next().expect("there are rows")).mean
    };
    let mut failure = Ok(());
    let fit = |network: Network, regularizer: &Regularizer| match trainer.train_on(
        network.clone(),
        regularizer,
        schedule,
        options.seed,
    ) {
        Ok((trained, _)) => trained.train(),
        Err(error) => {
            failure = Err(error);
            network
        }
    };
    let points = L1PathConfig::new()
        .with_steps(10)
        .with_ratio(1e-3)
        .with_path(path.into())
        .run(network, loss, fit)?;
    failure?;
    let point = |point: &burn_regularization::PathPoint<Network>| {
        let layer = point
            .summary
            .layers
            .iter()
            .find(|layer| layer.path.starts_with(path))
            .expect("it was chosen");
        [
            point.strength,
            layer.zero_share(),
            outcomes(&point.model, &data.valid, data).figures()[&Metric::Accuracy],
        ]
    };
    Ok(points.iter().map(point).collect())
}

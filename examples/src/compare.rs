//! Trains one network under several losses, each with its own strength of penalty.

use anyhow::{Result, ensure};
use burn_regularization::{Penalty, RegularizerConfig};

use crate::Options;
use crate::data::{Dataset, Sheet, Task, shuffled};
use crate::evaluate::{Contestant, Figures, Metric, Outcomes, verdict};
use crate::model::{Decoder, Head, Network, saved};
use crate::predict::{Description, predict};
use crate::report::{Entry, Report, charts};
use crate::train::{Curve, Knob, Progress, Regularization, Trainer, in_parallel};

/// Up to this many cells and terms, a fit is cheap enough to try half steps of the strength too.
const MOST_TO_REFINE: usize = 5_000_000;

struct Fitted {
    network: Network,
    decoder: Decoder,
    curve: Curve,
    valid: Figures,
}

struct Trained {
    head: Head,
    penalty: (&'static str, f64),
    fitted: Fitted,
    test: Outcomes,
    corrupted: Option<Figures>,
}

/// Runs a trainer: predicts if the options say so, and otherwise compares `heads` on their data or,
/// without any, on `builtin`. Gives what is to be printed.
pub fn compare(
    options: &Options,
    task: Task,
    heads: &[Head],
    builtin: fn() -> Sheet,
) -> Result<String> {
    let device = options.device()?;
    if let (Some(file), Some(folder)) = (&options.predict, &options.model) {
        return predict(file, folder, options, &device);
    }
    let metric = options.tuned_metric(Metric::of(task))?;
    let heads = options.chosen(heads, |head| head.name)?;
    ensure!(
        (0.0..=1.0).contains(&options.corrupt),
        "--corrupt takes a share from 0 to 1, not {}",
        options.corrupt
    );
    let data = Dataset::load(options, task, builtin)?;
    options.out.as_deref().map(saved::prepare_folder).transpose()?;
    let corrupted =
        (task == Task::Rating && options.corrupt > 0.0).then(|| corrupted(&data, options));

    let progress = Progress::new(heads.len());
    let trained = in_parallel(&heads, &device, |&&head| {
        let trainer = Trainer {
            data: &data,
            head,
            options,
            device: &device,
            progress: &progress,
            sparse: true,
        };
        let trained = train_head(trainer, metric, corrupted.as_ref())?;
        progress.finish_task(head.name);
        Ok(trained)
    })?;
    drop(progress);

    let [valid, test] = Decoder::baseline(&data, metric, &device.clone().without_autodiff());
    let baseline_valid = Outcomes::new(valid, &data.valid, &data.target).figures();
    let baseline_test = Outcomes::new(test, &data.test, &data.target);
    let mut report = Report::of(task, &data, options);
    report.results.push(Entry::new("baseline", baseline_valid.clone(), baseline_test.figures()));
    let mut contestants =
        vec![Contestant { name: "baseline", valid: &baseline_valid, test: vec![&baseline_test] }];
    for Trained { head, penalty, fitted, test, corrupted } in &trained {
        let entry = Entry::new(head.name, fitted.valid.clone(), test.figures());
        report.results.push(Entry {
            penalty: Some(penalty.0),
            strength: Some(penalty.1),
            corrupted: corrupted.clone(),
            ..entry
        });
        contestants.push(Contestant { name: head.name, valid: &fitted.valid, test: vec![test] });
    }
    // Ignoring the inputs is a sure way to be calibrated.
    let rivals = |metric| &contestants[usize::from(metric == Metric::Ece)..];
    report.verdict = Metric::of(task)
        .iter()
        .filter_map(|&metric| verdict(metric, rivals(metric), options.seed))
        .collect();
    if corrupted.is_some() {
        let share = 100.0 * options.corrupt;
        report.notes.push(format!("Corrupted: trained again with {share}% of the training ratings set to the lowest or highest level."));
    }

    let cost = |trained: &&Trained| metric.cost(trained.fitted.valid[&metric]);
    let best = trained
        .iter()
        .min_by(|first, second| cost(first).total_cmp(&cost(second)))
        .expect("there is a head");
    report.choose(best.head.name, metric);
    // A softmax's distribution is its own confidence, which a regression's is not.
    let shown =
        trained.iter().find(|trained| trained.head.name == "classification").unwrap_or(best);
    report.show_samples(shown.head.name, &shown.test, &data);
    if let Some(folder) = &options.out {
        let Fitted { network, decoder, .. } = &best.fitted;
        let blueprint = crate::model::Blueprint::of(best.head.output, &data.target);
        saved::save(folder, &Description::new(&data, blueprint, decoder.clone()), network)?;
        let curves: Vec<_> =
            trained.iter().map(|trained| (trained.head.name, &trained.fitted.curve)).collect();
        let tests: Vec<_> =
            trained.iter().map(|trained| (trained.head.name, &trained.test)).collect();
        report.charts.extend(charts::learning_curves(&curves)?);
        report.charts.extend(charts::confusion(best.head.name, &best.test, &data.target)?);
        report.charts.push(charts::reliability(&tests)?);
        report.charts.extend(charts::sample_distributions(&report.samples, &data.target)?);
        report.charts.push(charts::weight_histogram(best.head.name, network)?);
    }
    report.publish(options)
}

/// Strengths are searched as multiples of `1 / rows`, where they are a prior's precision and do not
/// depend on the amount of data. Text has many useless features, so L1 gets its chance there.
fn knobs(data: &Dataset) -> Vec<Knob> {
    fn penalized(penalty: Penalty) -> Regularization {
        Regularization {
            rules: RegularizerConfig::new().penalize(penalty),
            dropout: 0.3,
            early_stopping: true,
        }
    }
    let l2 = |start| Knob::new("l2", start, 3.0, |strength| penalized(Penalty::l2(strength)));
    match data.encoder.shape() {
        shape if shape.terms > 0 => {
            vec![l2(3.0), Knob::new("l1", 0.6, 2.0, |strength| penalized(Penalty::l1(strength)))]
        }
        shape if shape.ids > 0 => vec![l2(9.0)],
        _ => vec![l2(3.0)],
    }
}

fn train_head(trainer: Trainer, metric: Metric, corrupted: Option<&Dataset>) -> Result<Trained> {
    let Trainer { data, head, options, .. } = trainer;
    let rows = data.train.rows() as f64;
    let fit = |trainer: Trainer, regularization: Regularization| -> Result<Fitted> {
        let (network, curve) = trainer.train(&regularization, options.seed)?;
        let scores = network.scores(&data.valid.features);
        let decoder =
            Decoder::raw(head.output, trainer.data).calibrated(scores.clone(), data, metric);
        let predictions = decoder.decode(scores, network.link.as_ref(), &data.target);
        Ok(Fitted {
            valid: Outcomes::new(predictions, &data.valid, &data.target).figures(),
            network,
            decoder,
            curve,
        })
    };
    let test = |fitted: &Fitted| {
        Outcomes::new(
            fitted.decoder.predict(&fitted.network, &data.test.features, &data.target),
            &data.test,
            &data.target,
        )
    };

    let mut candidates = Vec::new();
    for knob in knobs(data) {
        let refine = data.train.features.size() <= MOST_TO_REFINE;
        let (strength, cost, fitted) = knob.search(refine, |strength| {
            let fitted = fit(trainer, (knob.setting)(strength / rows))?;
            Ok((metric.cost(fitted.valid[&metric]), fitted))
        })?;
        candidates.push((cost, knob, strength / rows, fitted));
    }
    let (cost, knob, strength, fitted) = candidates
        .into_iter()
        .min_by(|first, second| first.0.total_cmp(&second.0))
        .expect("there is a knob");
    ensure!(cost.is_finite(), "{} diverged at every strength", head.name);
    let corrupted = corrupted
        .map(|data| fit(Trainer { data, ..trainer }, (knob.setting)(strength)))
        .transpose()?;
    Ok(Trained {
        head,
        penalty: (knob.name, strength),
        test: test(&fitted),
        corrupted: corrupted.map(|fitted| test(&fitted).figures()),
        fitted,
    })
}

/// `data` with a share of its training ratings at one end of the scale or the other.
fn corrupted(data: &Dataset, options: &Options) -> Dataset {
    let mut labels = data.train.labels.to_vec();
    let ends = [0, data.target.names.len() as u32 - 1];
    let count = (options.corrupt * labels.len() as f64).round() as usize;
    for (row, end) in
        shuffled(labels.len(), !options.seed).into_iter().take(count).zip(ends.into_iter().cycle())
    {
        labels[row] = vec![end];
    }
    let mut data = data.clone();
    data.train.labels = labels.into();
    data
}

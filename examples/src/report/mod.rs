//! The report: as text, as JSON and as a page.

pub mod charts;
mod html;
mod table;

use anyhow::Result;
use serde::Serialize;

use crate::Options;
use crate::data::{Dataset, Task};
use crate::evaluate::{Figures, Metric, Outcomes, Verdict};
use crate::model::saved::replace_file;

const SAMPLES: usize = 5;
const MOST_SHARES_SHOWN: usize = 11;

#[derive(Default, Serialize)]
pub struct Report {
    pub task: String,
    pub device: String,
    pub data: String,
    pub rows: Rows,
    pub results: Vec<Entry>,
    /// The result that validation picks for `tuned_for`, whose model is saved.
    pub chosen: String,
    pub tuned_for: Option<Metric>,
    pub verdict: Vec<Verdict>,
    /// Test rows whose inputs are those of a training row.
    pub repeated_test_rows: usize,
    /// For each column of ids, the test rows whose id training has not seen.
    pub unseen: std::collections::BTreeMap<String, usize>,
    pub notes: Vec<String>,
    #[serde(skip)]
    pub samples: Vec<Sample>,
    #[serde(skip)]
    pub samples_by: String,
    #[serde(skip)]
    pub charts: Vec<charts::Chart>,
}

#[derive(Default, Serialize)]
pub struct Rows {
    pub train: usize,
    pub valid: usize,
    pub test: usize,
}

#[derive(Default, Serialize)]
pub struct Entry {
    pub name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub penalty: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub strength: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub train: Option<Figures>,
    pub valid: Figures,
    pub test: Figures,
    /// On the test rows, after training on corrupted ratings.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub corrupted: Option<Figures>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub gap: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub zero_share: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub words_per_second: Option<f64>,
}

impl Entry {
    pub fn new(name: &str, valid: Figures, test: Figures) -> Self {
        Self { name: name.into(), valid, test, ..Self::default() }
    }
}

/// One test row's prediction.
pub struct Sample {
    pub title: String,
    /// Names with their probabilities: all the levels, or the likeliest classes.
    pub shares: Vec<(String, f64)>,
}

pub fn unseen_note(rows: &str, unseen: &[(String, usize)]) -> Option<String> {
    let counts: Vec<_> =
        unseen.iter().map(|(column, count)| format!("{count} in column {column:?}")).collect();
    (!counts.is_empty()).then(|| format!("Values in the {rows} that are unseen in training, and add nothing to a prediction: {}.", counts.join(", ")))
}

impl Report {
    pub fn of(task: Task, data: &Dataset, options: &Options) -> Self {
        let (target, unseen) = (&data.target, &data.test.features.unseen);
        let mut notes = data.notes.clone();
        notes.push(format!(
            "{} test rows repeat the inputs of a training row.",
            data.repeated_test_rows
        ));
        notes.extend(unseen_note("test rows", unseen));
        let (first, last) = (&target.names[0], &target.names[target.names.len() - 1]);
        Self {
            task: format!("{task:?}").to_lowercase(),
            device: options.backend.clone(),
            data: format!(
                "{}, column {:?}: {} values from {first:?} to {last:?}",
                data.name,
                target.column,
                target.names.len()
            ),
            rows: Rows {
                train: data.train.rows(),
                valid: data.valid.rows(),
                test: data.test.rows(),
            },
            repeated_test_rows: data.repeated_test_rows,
            unseen: unseen.iter().cloned().collect(),
            notes,
            ..Self::default()
        }
    }

    pub fn choose(&mut self, name: &str, metric: Metric) {
        (self.chosen, self.tuned_for) = (name.into(), Some(metric));
    }

    pub fn show_samples(&mut self, name: &str, test: &Outcomes, data: &Dataset) {
        let (predictions, names) = (&test.predictions, &data.target.names);
        let list = |labels: &[u32]| {
            format!(
                "{:?}",
                labels.iter().map(|&at| &names[at as usize][..]).collect::<Vec<_>>().join(",")
            )
        };
        let sample = |(row, probabilities): (usize, &[f64])| {
            let mut shares: Vec<_> =
                names.iter().cloned().zip(probabilities.iter().copied()).collect();
            if data.target.task != Task::Rating || shares.len() > MOST_SHARES_SHOWN {
                shares.sort_by(|first, second| second.1.total_cmp(&first.1));
                shares.truncate(4);
            }
            let predicted = predictions
                .expected
                .get(row)
                .map_or_else(|| list(&predictions.chosen[row]), |rating| format!("{rating:.2}"));
            Sample {
                title: format!(
                    "row {}: is {}, predicted {predicted}",
                    data.test.lines[row],
                    list(&test.labels[row])
                ),
                shares,
            }
        };
        self.samples = predictions
            .probabilities
            .chunks(names.len())
            .enumerate()
            .take(SAMPLES)
            .map(sample)
            .collect();
        self.samples_by = name.into();
    }

    fn heading(&self) -> [String; 2] {
        let Rows { train, valid, test } = self.rows;
        [
            format!("{} on {}", self.task, self.device),
            format!("{}. {train} training, {valid} validation and {test} test rows.", self.data),
        ]
    }

    fn choice(&self) -> String {
        format!(
            "Validation picks {} for {}.",
            self.chosen,
            self.tuned_for.map(Metric::name).unwrap_or_default()
        )
    }

    /// Writes the files that the options ask for, and gives what is to be printed.
    pub fn publish(&self, options: &Options) -> Result<String> {
        let json = serde_json::to_string_pretty(self)? + "\n";
        if let Some(folder) = &options.out {
            replace_file(folder, "report.json", json.as_bytes())?;
            replace_file(folder, "report.html", html::page(self).as_bytes())?;
        }
        Ok(if options.json { json } else { table::text(self) })
    }
}

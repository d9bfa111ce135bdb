use std::collections::BTreeMap;
use std::sync::Arc;

use burn_losses::metrics::Calibration;
use clap::ValueEnum;
use serde::Serialize;

use super::Counts;
use crate::data::{Part, Target, Task};
use crate::model::Predictions;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, ValueEnum, Serialize)]
#[serde(rename_all = "snake_case")]
#[value(rename_all = "snake_case")]
pub enum Metric {
    Rmse,
    Mae,
    Accuracy,
    Nll,
    Ece,
    #[value(name = "micro_f1", alias = "micro-f1")]
    MicroF1,
    #[value(name = "macro_f1", alias = "macro-f1")]
    MacroF1,
    Perplexity,
}

pub type Figures = BTreeMap<Metric, f64>;

impl Metric {
    /// The first is the default to tune for.
    pub fn of(task: Task) -> &'static [Self] {
        match task {
            Task::Rating => &[Self::Rmse, Self::Mae, Self::Accuracy, Self::Nll, Self::Ece],
            Task::Classifier => &[Self::Accuracy, Self::Nll, Self::Ece],
            Task::Tagger => &[Self::MicroF1, Self::MacroF1],
        }
    }

    pub fn name(self) -> String {
        self.to_possible_value().expect("none is skipped").get_name().into()
    }

    /// `value`, turned so that lower is better. NaN is worst.
    pub fn cost(self, value: f64) -> f64 {
        match self {
            _ if value.is_nan() => f64::INFINITY,
            Self::Accuracy | Self::MicroF1 | Self::MacroF1 => -value,
            _ => value,
        }
    }
}

/// Predictions beside the truth.
pub struct Outcomes {
    pub predictions: Predictions,
    pub labels: Arc<[Vec<u32>]>,
    values: Vec<f64>,
    task: Task,
}

impl Outcomes {
    pub fn new(predictions: Predictions, part: &Part, target: &Target) -> Self {
        Self {
            predictions,
            labels: Arc::clone(&part.labels),
            values: target.values(),
            task: target.task,
        }
    }

    pub fn figures(&self) -> Figures {
        let rows: Vec<_> = (0..self.labels.len()).collect();
        Metric::of(self.task).iter().map(|&metric| (metric, self.measure(metric, &rows))).collect()
    }

    /// The metric over `rows`, which may repeat.
    pub fn measure(&self, metric: Metric, rows: &[usize]) -> f64 {
        let Predictions { chosen, expected, typical, classes, .. } = &self.predictions;
        let mean = |value: &dyn Fn(usize) -> f64| {
            rows.iter().map(|&row| value(row)).sum::<f64>() / rows.len() as f64
        };
        let rating = |row: usize| self.values[self.labels[row][0] as usize];
        match metric {
            Metric::Rmse => mean(&|row| (expected[row] - rating(row)).powi(2)).sqrt(),
            Metric::Mae => mean(&|row| (typical[row] - rating(row)).abs()),
            Metric::Accuracy => mean(&|row| f64::from(chosen[row] == self.labels[row])),
            Metric::Nll => mean(&|row| {
                -self.probability(row, self.labels[row][0]).clamp(f64::EPSILON, 1.0).ln()
            }),
            Metric::Perplexity => self.measure(Metric::Nll, rows).exp(),
            Metric::Ece => self.calibration(rows).error(),
            Metric::MicroF1 | Metric::MacroF1 => {
                let mut counts = vec![Counts::default(); *classes];
                rows.iter()
                    .for_each(|&row| Counts::add(&mut counts, &chosen[row], &self.labels[row]));
                if metric == Metric::MicroF1 {
                    Counts::micro_f1(&counts)
                } else {
                    Counts::macro_f1(&counts)
                }
            }
        }
    }

    /// Of the chosen class, or of each chosen tag.
    pub fn calibration(&self, rows: &[usize]) -> Calibration {
        let mut calibration = Calibration::default();
        for &row in rows {
            for &class in &self.predictions.chosen[row] {
                calibration.add(self.probability(row, class), self.labels[row].contains(&class));
            }
        }
        calibration
    }

    fn probability(&self, row: usize, class: u32) -> f64 {
        self.predictions.probabilities[row * self.predictions.classes + class as usize]
    }
}

/// The expected figures are scikit-learn's.
#[cfg(test)]
mod tests {
    use super::*;

    fn assert_figures(outcomes: &Outcomes, want: &[(Metric, f64)]) {
        let got = outcomes.figures();
        assert!(want.iter().all(|(metric, want)| (got[metric] - want).abs() < 1e-12), "{got:?}");
    }

    #[test]
    fn rating_metrics() {
        let probabilities =
            [[0.7, 0.2, 0.1], [0.1, 0.3, 0.6], [0.3, 0.4, 0.3], [0.25, 0.7, 0.05], [0.6, 0.1, 0.3]];
        let predictions = Predictions {
            classes: 3,
            probabilities: probabilities.concat(),
            chosen: [0, 2, 1, 1, 0].map(|level| vec![level]).into(),
            expected: vec![1.6, 3.25, 2.5, 2.2, 2.05],
            typical: vec![1.0, 4.0, 2.5, 2.5, 1.0],
        };
        let labels = [0, 2, 0, 1, 2].map(|level| vec![level]).into();
        assert_figures(
            &Outcomes { predictions, labels, values: vec![1.0, 2.5, 4.0], task: Task::Rating },
            &[
                (Metric::Rmse, 1.188_696_765_369_537),
                (Metric::Mae, 0.9),
                (Metric::Accuracy, 0.6),
                (Metric::Nll, 0.726_424_224_059_065_6),
            ],
        );
    }

    #[test]
    fn f1_with_a_tag_that_never_occurs() {
        let predictions = Predictions {
            classes: 4,
            probabilities: Vec::new(),
            chosen: vec![vec![0], vec![1, 2], vec![0], vec![0, 2]],
            expected: Vec::new(),
            typical: Vec::new(),
        };
        let labels = [vec![0, 1], vec![2], vec![], vec![0, 2]].into();
        assert_figures(
            &Outcomes { predictions, labels, values: Vec::new(), task: Task::Tagger },
            &[(Metric::MicroF1, 0.727_272_727_272_727_3), (Metric::MacroF1, 0.45)],
        );
    }
}

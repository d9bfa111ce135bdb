//! From scores to probabilities and predictions, calibrated on validation rows.

use burn::Tensor;
use burn::tensor::TensorData;
use burn_losses::{CornLossConfig, LevelDistribution};
use serde::{Deserialize, Serialize};

use super::thresholds::Thresholds;
use super::{Network, Output};
use crate::data::{Dataset, Features, Target, Task, mean_and_deviation};
use crate::evaluate::Metric;

pub struct Predictions {
    pub classes: usize,
    /// `[rows, classes]`.
    pub probabilities: Vec<f64>,
    /// Each row's likeliest class or level, or its tags.
    pub chosen: Vec<Vec<u32>>,
    /// For ratings: each row's expected rating, and the level that is best for absolute error.
    pub expected: Vec<f64>,
    pub typical: Vec<f64>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Decoder {
    output: Output,
    /// A score is first taken times `scale`, plus `offset`.
    pub scale: f64,
    pub offset: f64,
    /// For a regression, the deviation of its validation errors.
    spread: f64,
    thresholds: Option<Thresholds>,
}

pub fn read<const D: usize>(tensor: Tensor<D>) -> Vec<f64> {
    tensor.into_data().iter().collect()
}

/// The minimum of a function that falls and then rises between the bounds.
fn minimize(mut low: f64, mut high: f64, cost: impl Fn(f64) -> f64) -> f64 {
    while high - low > 0.01 {
        let middle = low.midpoint(high);
        if cost(middle + 0.002) < cost(middle - 0.002) { low = middle } else { high = middle }
    }
    low.midpoint(high)
}

fn sigmoid(score: f64) -> f64 {
    1.0 / (1.0 + (-score).exp())
}

impl Decoder {
    /// Takes the scores as they are. A regression's are in standard deviations of the training
    /// ratings.
    pub fn raw(output: Output, data: &Dataset) -> Self {
        let mut decoder = Self { output, scale: 1.0, offset: 0.0, spread: 1.0, thresholds: None };
        if output == Output::Number {
            let values = data.target.values();
            let ratings = data.train.labels.iter().map(|label| values[label[0] as usize]);
            let (mean, deviation) = mean_and_deviation(ratings);
            (decoder.offset, decoder.scale) = (mean, if deviation > 0.0 { deviation } else { 1.0 });
        }
        decoder
    }

    /// Fitted to the validation rows' `scores`: a regression's spread, a softmax's temperature,
    /// which also gives the hinge losses probabilities, or the tags' odds and thresholds.
    pub fn calibrated(mut self, scores: Tensor<2>, data: &Dataset, metric: Metric) -> Self {
        let (width, labels) = (scores.dims()[1], &data.valid.labels);
        let scores = read(scores);
        let rows = || scores.chunks(width).zip(labels.iter());
        match self.output {
            Output::Number => {
                let values = data.target.values();
                let error = |(score, label): (&[f64], &Vec<u32>)| {
                    self.rating(score[0], &values) - values[label[0] as usize]
                };
                let variance =
                    rows().map(|row| error(row).powi(2)).sum::<f64>() / labels.len() as f64;
                self.spread = variance.sqrt().max(self.scale * 1e-3);
            }
            Output::Softmax => {
                let loss = |scale: f64, (scores, label): (&[f64], &Vec<u32>)| {
                    let top = scores.iter().copied().fold(f64::MIN, f64::max);
                    let total: f64 = scores.iter().map(|score| (scale * (score - top)).exp()).sum();
                    total.ln() - scale * (scores[label[0] as usize] - top)
                };
                self.scale =
                    minimize(-2.0, 2.0, |log| rows().map(|row| loss(log.exp(), row)).sum()).exp();
            }
            Output::Tags => {
                let cells = || {
                    rows().flat_map(|(scores, tags)| {
                        scores
                            .iter()
                            .zip(0..)
                            .map(move |(&score, tag)| (score, tags.contains(&tag)))
                    })
                };
                [self.scale, self.offset] = logistic_fit(cells);
                let probabilities: Vec<_> =
                    scores.iter().map(|score| sigmoid(self.scale * score + self.offset)).collect();
                self.thresholds = Some(Thresholds::tuned(&probabilities, data, metric));
            }
            Output::CumulativeLink | Output::Corn => {}
        }
        self
    }

    pub fn predict(&self, network: &Network, features: &Features, target: &Target) -> Predictions {
        self.decode(network.scores(features), network.link.as_ref(), target)
    }

    pub fn decode(
        &self,
        scores: Tensor<2>,
        link: Option<&burn_losses::CumulativeLinkLoss>,
        target: &Target,
    ) -> Predictions {
        let (classes, values) = (target.names.len(), target.values());
        let distribution = match (self.output, link) {
            (Output::Number, _) => return self.decode_numbers(&read(scores), &values),
            (Output::Tags, _) => {
                let probabilities: Vec<_> = read(scores)
                    .iter()
                    .map(|score| sigmoid(self.scale * score + self.offset))
                    .collect();
                let thresholds = self.thresholds.as_ref().expect("tags are calibrated");
                let chosen =
                    probabilities.chunks(classes).map(|row| thresholds.choose(row)).collect();
                return Predictions {
                    classes,
                    probabilities,
                    chosen,
                    expected: Vec::new(),
                    typical: Vec::new(),
                };
            }
            (Output::CumulativeLink, Some(link)) => link.distribution(scores),
            (Output::Corn, _) => CornLossConfig::new().init().distribution(scores),
            _ => LevelDistribution::from_scores(scores * self.scale),
        };
        let chosen =
            read(distribution.mode()).into_iter().map(|class| vec![class as u32]).collect();
        let (probabilities, mut expected, mut typical) =
            (read(distribution.probabilities()), Vec::new(), Vec::new());
        if target.task == Task::Rating {
            typical = read(distribution.median())
                .into_iter()
                .map(|level| values[level as usize])
                .collect();
            expected = read(distribution.with_values(&values).mean());
        }
        Predictions { classes, probabilities, chosen, expected, typical }
    }

    fn rating(&self, score: f64, values: &[f64]) -> f64 {
        (self.scale * score + self.offset).clamp(values[0], values[values.len() - 1])
    }

    /// Each level gets the mass of a Gaussian that lies nearer to it than to any other.
    fn decode_numbers(&self, scores: &[f64], values: &[f64]) -> Predictions {
        let inner = values.windows(2).map(|pair| pair[0].midpoint(pair[1]));
        let edges: Vec<_> =
            [f64::NEG_INFINITY].into_iter().chain(inner).chain([f64::INFINITY]).collect();
        let expected: Vec<_> = scores.iter().map(|&score| self.rating(score, values)).collect();
        let mass = |centre: f64, edges: &[f64]| {
            let [low, high] =
                [0, 1].map(|at| (edges[at] - centre) / (self.spread * std::f64::consts::SQRT_2));
            // The far tail keeps its digits only on the positive side.
            let [low, high] = if high < 0.0 { [-high, -low] } else { [low, high] };
            (libm::erfc(low) - libm::erfc(high)) / 2.0
        };
        let nearest: Vec<_> = expected
            .iter()
            .map(|&rating| edges[1..].partition_point(|&edge| edge < rating))
            .collect();
        Predictions {
            classes: values.len(),
            probabilities: expected
                .iter()
                .flat_map(|&centre| edges.windows(2).map(move |edges| mass(centre, edges)))
                .collect(),
            chosen: nearest.iter().map(|&level| vec![level as u32]).collect(),
            typical: nearest.iter().map(|&level| values[level]).collect(),
            expected,
        }
    }

    /// The validation and test predictions of a model that ignores its inputs: the mean rating, or
    /// each class's or tag's share of the training rows.
    pub fn baseline(
        data: &Dataset,
        metric: Metric,
        device: &burn::tensor::Device,
    ) -> [Predictions; 2] {
        let (output, row) = match data.target.task {
            Task::Rating => (Output::Number, vec![0.0]),
            Task::Classifier => (Output::Softmax, data.log_odds()),
            Task::Tagger => (Output::Tags, data.log_odds()),
        };
        let scores =
            |rows| Tensor::from_data(TensorData::new(row.repeat(rows), [rows, row.len()]), device);
        let decoder = Self::raw(output, data).calibrated(scores(data.valid.rows()), data, metric);
        [&data.valid, &data.test]
            .map(|part| decoder.decode(scores(part.rows()), None, &data.target))
    }
}

/// The scale and offset that make `σ(scale·score + offset)` likeliest, by Newton's method with
/// bounded steps. A slight pull toward 1 and 0 keeps them finite when the scores make no mistake.
fn logistic_fit<I: Iterator<Item = (f64, bool)>>(cells: impl Fn() -> I) -> [f64; 2] {
    let [mut scale, mut offset] = [1.0, 0.0];
    for _ in 0..20 {
        let (mut gradient, mut curvature) = ([scale - 1.0, offset], [1.0, 0.0, 1.0]);
        for (score, is_set) in cells() {
            let probability = sigmoid(scale * score + offset);
            let (error, bend) =
                (probability - f64::from(is_set), probability * (1.0 - probability));
            gradient = [gradient[0] + error * score, gradient[1] + error];
            curvature = [
                curvature[0] + bend * score * score,
                curvature[1] + bend * score,
                curvature[2] + bend,
            ];
        }
        let determinant = curvature[0] * curvature[2] - curvature[1] * curvature[1];
        let step = [
            curvature[2] * gradient[0] - curvature[1] * gradient[1],
            curvature[0] * gradient[1] - curvature[1] * gradient[0],
        ];
        let length = (step[0].hypot(step[1]) / determinant).max(0.5) * 2.0 * determinant;
        [scale, offset] = [scale - step[0] / length, offset - step[1] / length];
    }
    [scale, offset]
}

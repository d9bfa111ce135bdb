//! A listed loss with a random batch to try it on.

use burn::Tensor;
use burn_losses::{Reduction, Terms};
use burn_losses_tests::catalog::{Entry, LOSSES, Listed, Targets};
use burn_losses_tests::{assert_close, tensor, uniform, values};
use serde_json::{Value, json};

pub struct Subject {
    pub name: String,
    pub entry: &'static Entry,
    pub options: Value,
    pub loss: Box<dyn Listed>,
    pub rows: usize,
    pub width: usize,
    pub scores: Vec<f64>,
    pub targets: Vec<f64>,
}

/// Every loss with its default options, and with its other ones if it has any.
pub fn subjects(rows: usize, width: usize) -> impl Iterator<Item = Subject> {
    LOSSES.iter().flat_map(move |entry| {
        let width = match entry.targets {
            Targets::Levels => 1,
            Targets::Value => width.max(2),
            _ => width,
        };
        let mut options = vec![json!({}), (entry.variant)(width)];
        options.dedup();
        options.into_iter().map(move |options| Subject::new(entry, options, rows, width))
    })
}

/// A loss's values, and the gradient of their sum.
#[derive(Clone, Debug, PartialEq)]
pub struct Outcome {
    pub values: Vec<f64>,
    pub gradient: Vec<f64>,
}

impl Outcome {
    pub fn of<const D: usize>(input: Tensor<D>, loss: impl FnOnce(Tensor<D>) -> Tensor<1>) -> Self {
        let input = input.require_grad();
        let result = loss(input.clone());
        let gradients = result.clone().sum().backward();
        Self {
            values: values(result),
            gradient: values(input.grad(&gradients).expect("a gradient")),
        }
    }

    #[track_caller]
    pub fn assert_like(&self, want: &Self, what: &str) {
        assert_close(&format!("{what}: loss"), &self.values, &want.values, 1e-4);
        assert_close(&format!("{what}: gradient"), &self.gradient, &want.gradient, 1e-4);
    }
}

impl Subject {
    pub fn new(entry: &'static Entry, options: Value, rows: usize, width: usize) -> Self {
        let fractions = uniform(2, rows * width, 0.0, 1.0);
        let targets = match (entry.targets, entry.targets.classes(width)) {
            (_, Some(classes)) => {
                let labels = uniform(2, rows, 0.0, classes as f32);
                labels.into_iter().map(f64::floor).collect()
            }
            (Targets::Value, _) => uniform(2, rows, -3.9, 3.9),
            (Targets::Numbers, _) => uniform(2, rows * width, -3.0, 3.0),
            (Targets::Distribution, _) => (fractions.chunks(width))
                .flat_map(|row| row.iter().map(|mass| mass / row.iter().sum::<f64>()))
                .collect(),
            // Tags are mostly 0 or 1, and sometimes soft.
            _ => fractions.iter().map(|x| (x * 4.0 - 2.0).clamp(0.0, 1.0)).collect(),
        };
        let settings = if options == json!({}) { "default" } else { "other" };
        Self {
            name: format!("{} with {settings} settings at {rows}x{width}", entry.name),
            loss: (entry.build)(width, &options).expect("valid options"),
            scores: uniform(1, rows * width, -3.0, 3.0),
            entry,
            options,
            rows,
            width,
            targets,
        }
    }

    pub fn target_width(&self) -> usize {
        match self.entry.targets {
            Targets::Labels | Targets::Boundaries | Targets::Levels | Targets::Value => 1,
            _ => self.width,
        }
    }

    pub fn has_labels(&self) -> bool {
        self.entry.targets.classes(self.width).is_some()
    }

    pub fn scores(&self) -> Tensor<2> {
        tensor(&self.scores, [self.rows, self.width])
    }

    pub fn targets(&self) -> Tensor<2> {
        tensor(&self.targets, [self.rows, self.target_width()])
    }

    /// Uneven, and 0 for every fourth row.
    pub fn weights(&self) -> Tensor<1> {
        let weights: Vec<_> = (0..self.rows).map(|row| ((row + 1) % 4) as f64 / 2.0).collect();
        tensor(&weights, [self.rows])
    }

    pub fn terms(&self, scores: Tensor<2>) -> Terms<'_> {
        self.loss.terms(scores, self.targets())
    }

    pub fn weighted_mean(&self, scores: Tensor<2>) -> Tensor<1> {
        self.terms(scores).weighted(self.weights()).reduce(Reduction::Mean)
    }

    /// Each row's loss.
    pub fn per_row(&self, terms: Terms) -> Tensor<1> {
        match self.entry.targets.per_element() {
            true => terms.unreduced::<2>().sum_dim(1).flatten(0, 1),
            false => terms.unreduced(),
        }
    }

    pub fn outcome(&self, loss: impl FnOnce(Tensor<2>) -> Tensor<1>) -> Outcome {
        Outcome::of(self.scores(), loss)
    }
}

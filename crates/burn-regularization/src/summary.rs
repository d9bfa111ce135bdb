//! What regularization has done to each layer.

use std::fmt;

use burn::Tensor;
use burn::module::Module;
use burn_formula::widened;

use crate::Regularizer;
use crate::constraint::squared_norms;
use crate::regularizer::{Treatment, VisitTreated};

/// The figures of one weight tensor.
#[derive(Clone, Debug, PartialEq, serde::Serialize)]
pub struct LayerSummary {
    /// Its path in the model.
    pub path: String,
    /// The number of its weights.
    pub weights: usize,
    /// `‖W‖₁`.
    pub l1_norm: f64,
    /// `‖W‖₂`.
    pub l2_norm: f64,
    /// `max|w|`.
    pub largest: f64,
    /// The number of weights that are exactly 0.
    pub zeros: usize,
    /// The number of its units.
    pub units: usize,
    /// The number of units whose incoming weights are all 0.
    pub units_off: usize,
    /// The number of units at their greatest allowed norm, if they have one.
    pub units_at_cap: Option<usize>,
}

impl LayerSummary {
    /// The share of the weights that are exactly 0.
    pub fn zero_share(&self) -> f64 {
        self.zeros as f64 / self.weights.max(1) as f64
    }
}

/// The figures of each weight tensor. It prints as a table.
#[derive(Clone, Debug, Default, PartialEq, serde::Serialize)]
pub struct Summary {
    /// In the model's order.
    pub layers: Vec<LayerSummary>,
}

impl Summary {
    /// The share of all the weights that are exactly 0.
    pub fn zero_share(&self) -> f64 {
        let sum = |count: fn(&LayerSummary) -> usize| self.layers.iter().map(count).sum::<usize>();
        sum(|layer| layer.zeros) as f64 / sum(|layer| layer.weights).max(1) as f64
    }
}

impl Regularizer {
    /// Reads back the figures of `model`'s weights, and of any other parameters that are chosen.
    #[track_caller]
    pub fn summary(&self, model: &impl Module) -> Summary {
        let mut summary = Summary::default();
        self.visit(model, &mut summary);
        summary
    }
}

impl VisitTreated for Summary {
    fn treated<const D: usize>(&mut self, path: &str, value: Tensor<D>, how: &Treatment) {
        // A unit that was scaled to its cap is there only up to rounding.
        let rounding = value.dtype().finfo().map_or(0.0, |info| info.epsilon).max(1e-5);
        let matrix = widened(how.units.matrix(value.without_autodiff()));
        let read = |tensor: Tensor<2>| tensor.into_data().iter::<f64>().collect::<Vec<_>>();
        let norms = read(squared_norms(matrix.clone(), how.units.direction(D)).sqrt());
        let magnitudes = read(matrix.abs());
        let at_least = |least: f64| norms.iter().filter(|&&norm| norm >= least).count();
        self.layers.push(LayerSummary {
            path: path.into(),
            weights: magnitudes.len(),
            l1_norm: magnitudes.iter().sum(),
            l2_norm: magnitudes.iter().map(|w| w * w).sum::<f64>().sqrt(),
            largest: (magnitudes.iter().copied().max_by(f64::total_cmp)).unwrap_or_default(),
            zeros: magnitudes.iter().filter(|&&w| w == 0.0).count(),
            units: norms.len(),
            units_off: norms.iter().filter(|&&norm| norm == 0.0).count(),
            units_at_cap: (how.limits.norm).map(|[_, cap]| at_least(cap * (1.0 - rounding))),
        });
    }
}

impl fmt::Display for Summary {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let width = (self.layers.iter()).fold(5, |width, layer| layer.path.len().max(width));
        let titles = "        L1         L2     max|w|   zeros   units     off  at cap";
        writeln!(out, "{:width$} {titles}", "layer")?;
        for layer in &self.layers {
            writeln!(
                out,
                "{:width$} {:10.4} {:10.4} {:10.4} {:6.1}% {:7} {:7} {:>7}",
                layer.path,
                layer.l1_norm,
                layer.l2_norm,
                layer.largest,
                100.0 * layer.zero_share(),
                layer.units,
                layer.units_off,
                (layer.units_at_cap).map_or("-".into(), |count| count.to_string()),
            )?;
        }
        Ok(())
    }
}

use std::collections::HashMap;

use burn::Tensor;
use burn::config::Config;
use burn::module::{Module, Param};
use burn_formula::setting::{self, Checked, or_panic};
use burn_formula::{Formula, Real, as_matrix, map, reshaped};

use crate::parameters::{Place, Rewrite, Visit, rewrite, visit};

/// Settings of [`WeightAverage`].
#[derive(Config, Debug, PartialEq)]
pub struct WeightAverageConfig {
    /// What each update leaves of the earlier ones' weight.
    #[config(default = 0.999)]
    pub decay: f64,
}

impl WeightAverageConfig {
    /// Checks the settings.
    pub fn validate(&self) -> Checked {
        setting::proper_fraction("decay", self.decay)
    }

    /// Creates an average of no models yet.
    ///
    /// # Panics
    ///
    /// If [`Self::validate`] fails.
    #[track_caller]
    pub fn init(&self) -> WeightAverage {
        or_panic(self.validate());
        WeightAverage { decay: self.decay, updates: 0, averages: HashMap::new() }
    }

    /// Carries on from a saved [`WeightAverage::averaged`] model and its count of updates.
    #[track_caller]
    pub fn resume(&self, averaged: &impl Module, updates: usize) -> WeightAverage {
        let mut average = self.init();
        average.update(averaged);
        WeightAverage { updates, ..average }
    }
}

/// An exponential average of a model's parameters and running statistics over its training.
///
/// The weights of the updates add up to 1 from the first, so the average owes nothing to a starting
/// value. Half precision is averaged in f32.
///
/// ```
/// # use burn::{nn::*, prelude::*};
/// # use burn_regularization::*;
/// # let model = LinearConfig::new(1, 1).init(&Device::flex());
/// let mut average = WeightAverageConfig::new().init();
/// average.update(&model); // After each step.
/// let for_inference = average.averaged(&model);
/// ```
#[derive(Clone, Debug)]
pub struct WeightAverage {
    decay: f64,
    updates: usize,
    averages: HashMap<String, Tensor<2>>,
}

impl WeightAverage {
    /// Takes in the model as it is now.
    pub fn update(&mut self, model: &impl Module) {
        self.updates += 1;
        // `valid` also gathers the running statistics that are pending.
        visit(&model.valid(), self);
    }

    /// How many times the average has been updated.
    pub fn updates(&self) -> usize {
        self.updates
    }

    /// An inference copy of `model`, with the averages in place of its values.
    pub fn averaged<M: Module>(&self, model: &M) -> M {
        rewrite(model.valid(), &mut &*self)
    }
}

impl Visit for WeightAverage {
    fn parameter<const D: usize>(&mut self, place: &Place, param: &Param<Tensor<D>>, _: bool) {
        // A quantized tensor is frozen, and has no arithmetic.
        if !param.dtype().is_float() {
            return;
        }
        let mut value = as_matrix(param.val());
        if let Some(average) = self.averages.remove(&place.path) {
            let share = (1.0 - self.decay) / (1.0 - self.decay.powf(self.updates as f64));
            [value] = map(Toward(share), [average, value]);
        }
        self.averages.insert(place.path.clone(), value);
    }
}

impl Rewrite for &WeightAverage {
    fn concerns<const D: usize>(&self, path: &str, _: &Param<Tensor<D>>) -> bool {
        self.averages.contains_key(path)
    }

    fn rewrite<const D: usize>(&mut self, path: &str, value: Tensor<D>) -> Tensor<D> {
        reshaped(self.averages[path].clone(), value.dims()).cast(value.dtype())
    }
}

/// Moves this share of the way from one value to another.
#[derive(Clone, Copy)]
pub struct Toward(pub f64);

impl Formula<2> for Toward {
    #[inline(always)]
    fn value<R: Real>(&self, [from, to]: [R; 2]) -> R {
        // Equal ends, infinite ones too, stay exactly as they are.
        from + (to - from).unless(from.equals(to) & from.abs().equals(f64::INFINITY), 0.0) * self.0
    }
}

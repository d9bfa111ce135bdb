//! Early stopping that gives back the best weights.

#[cfg(feature = "train")]
mod learner;

use burn::config::Config;
use burn::module::Module;
use burn_formula::setting::{self, Checked, or_panic};
#[cfg(feature = "train")]
pub use learner::{Stopped, Watched};

/// Settings of [`EarlyStopping`]. With the `train` feature, `launch` runs a `Learner` under them.
#[derive(Config, Debug, PartialEq)]
pub struct EarlyStoppingConfig {
    /// Training stops after this many epochs in a row without progress.
    #[config(default = 5)]
    pub patience: usize,
    /// Progress is beating the last epoch that made progress by more than this. The best weights
    /// are those of the best epoch, however small its lead.
    #[config(default = 0.0)]
    pub min_improvement: f64,
    /// This many epochs at the start use up no patience. One of them can still be the best.
    #[config(default = 0)]
    pub warmup: usize,
    /// By default lower is better, or for a burn-train metric, what the metric says.
    pub higher_is_better: Option<bool>,
}

impl EarlyStoppingConfig {
    /// Checks the settings.
    pub fn validate(&self) -> Checked {
        setting::at_least("patience", self.patience, 1)?;
        setting::non_negative("min_improvement", self.min_improvement)
    }

    /// Creates the tracker for a hand-written loop.
    ///
    /// # Panics
    ///
    /// If [`Self::validate`] fails.
    #[track_caller]
    pub fn init<M: Module>(&self) -> EarlyStopping<M> {
        or_panic(self.validate());
        EarlyStopping {
            config: self.clone(),
            epoch: 0,
            stalled: 0,
            to_beat: f64::INFINITY,
            best: None,
        }
    }
}

/// The best epoch so far.
#[derive(Clone, Debug)]
pub struct Best<M> {
    /// An inference copy of the model, running statistics included. Its `train()` trains on.
    pub model: M,
    /// Counted from 1.
    pub epoch: usize,
    /// The validation metric.
    pub value: f64,
}

/// Tells a training loop when to stop, and keeps the best weights.
///
/// ```
/// # use burn::{nn::*, prelude::*};
/// # use burn_regularization::*;
/// # let model = LinearConfig::new(1, 1).init(&Device::flex());
/// let mut stopping = EarlyStoppingConfig::new().with_patience(2).init();
/// for validation_loss in [0.9, 0.5, 0.6, f64::NAN, 0.1] {
///     if stopping.should_stop(validation_loss, &model) {
///         break;
///     }
/// }
/// assert_eq!(stopping.into_best().unwrap().epoch, 2);
/// ```
#[derive(Clone, Debug)]
pub struct EarlyStopping<M> {
    config: EarlyStoppingConfig,
    epoch: usize,
    stalled: usize,
    /// The cost of the last epoch that made progress.
    to_beat: f64,
    best: Option<Best<M>>,
}

impl<M: Module> EarlyStopping<M> {
    /// Records one epoch's validation metric and the model that reached it. A value that is not
    /// finite is no progress.
    #[must_use]
    pub fn should_stop(&mut self, value: f64, model: &M) -> bool {
        self.epoch += 1;
        let sign = if self.config.higher_is_better == Some(true) { -1.0 } else { 1.0 };
        let cost = if value.is_finite() { sign * value } else { f64::INFINITY };
        if cost < (self.best.as_ref()).map_or(f64::INFINITY, |best| sign * best.value) {
            // A clone would share its running statistics with the model that trains on.
            let (model, epoch) = (model.valid(), self.epoch);
            self.best = Some(Best { model, epoch, value });
        }
        if cost < self.to_beat - self.config.min_improvement {
            (self.to_beat, self.stalled) = (cost, 0);
        } else if self.epoch > self.config.warmup {
            self.stalled += 1;
        }
        self.stalled >= self.config.patience
    }

    /// The best epoch, unless none has had a finite value.
    pub fn best(&self) -> Option<&Best<M>> {
        self.best.as_ref()
    }

    /// The same, by value.
    pub fn into_best(self) -> Option<Best<M>> {
        self.best
    }
}

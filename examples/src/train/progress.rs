//! A progress bar on a terminal, and a few plain lines in a pipe. Both go to standard error.

use std::sync::{Arc, Mutex};

use burn::train::logger::{EvaluationProgressLogger, TrainingProgressLogger};
use burn::train::metric::MetricDefinition;
use burn::train::renderer::{EvaluationName, MetricState, MetricsRenderer};
use burn::train::renderer::{MetricsRendererEvaluation, MetricsRendererTraining};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use super::Curve;

#[derive(Clone)]
pub struct Progress(ProgressBar);

impl Progress {
    /// A bar over `tasks` things to train.
    pub fn new(tasks: usize) -> Self {
        let style =
            ProgressStyle::with_template("{spinner} [{bar:30}] {pos}/{len} {elapsed} {wide_msg}");
        let bar = ProgressBar::new(tasks as u64).with_style(style.expect("a valid template"));
        Self(bar.with_finish(ProgressFinish::AndClear))
    }

    pub fn finish_task(&self, name: &str) {
        self.0.inc(1);
        if self.0.is_hidden() {
            eprintln!("trained {name} ({:.1} s)", self.0.elapsed().as_secs_f64());
        }
    }

    pub(super) fn renderer(&self, label: &str, curve: Arc<Mutex<Curve>>) -> Renderer {
        Renderer { bar: self.0.clone(), label: label.into(), curve, epoch: 1, losses: [None; 2] }
    }
}

/// Follows one fit. burn-train's own renderer prints every batch into a pipe.
pub(super) struct Renderer {
    bar: ProgressBar,
    label: String,
    curve: Arc<Mutex<Curve>>,
    epoch: usize,
    /// The running training and validation loss.
    losses: [Option<f64>; 2],
}

fn value(state: MetricState) -> Option<f64> {
    match state {
        MetricState::Numeric(_, value) => value.map(|value| value.current()),
        MetricState::Generic(_) => None,
    }
}

impl MetricsRendererTraining for Renderer {
    fn update_train(&mut self, state: MetricState) {
        self.losses[0] = value(state);
        self.bar.tick();
    }

    fn update_valid(&mut self, state: MetricState) {
        self.losses[1] = value(state);
    }
}

impl TrainingProgressLogger for Renderer {
    fn update_epoch(&mut self, _: usize) {
        if let [Some(train), Some(valid)] = self.losses {
            self.bar.set_message(format!(
                "{}: epoch {}, validation loss {valid:.4}",
                self.label, self.epoch
            ));
            self.curve.lock().expect("nobody panics with the curve").push([train, valid]);
        }
        self.epoch += 1;
    }

    fn start(&mut self, _: usize, _: usize, _: Option<usize>, _: Option<&str>) {}
    fn start_split(&mut self, _: &str, _: usize) {}
    fn update_split(&mut self, _: usize) {}
    fn end_split(&mut self) {}
    fn end(&mut self) {}
    fn log_event_training(&mut self, _: String) {}
}

impl MetricsRenderer for Renderer {
    fn manual_close(&mut self) {}
    fn register_metric(&mut self, _: MetricDefinition) {}
}

impl MetricsRendererEvaluation for Renderer {
    fn update_test(&mut self, _: EvaluationName, _: MetricState) {}
}

impl EvaluationProgressLogger for Renderer {
    fn start_global_progress(&mut self, _: usize) {}
    fn start_test(&mut self, _: &str, _: usize) {}
    fn update_test_progress(&mut self, _: usize) {}
    fn end_test(&mut self) {}
    fn end_global_progress(&mut self) {}
    fn log_event_evaluation(&mut self, _: String) {}
}

//! A renderer that shows nothing. Burn's own prints every batch.

use burn::train::logger::{EvaluationProgressLogger, TrainingProgressLogger};
use burn::train::metric::MetricDefinition;
use burn::train::renderer::*;

pub struct Silence;

/// Implements each trait with methods that do nothing.
macro_rules! idle {
    ($($trait:ident { $($method:ident($($argument:ty),*))* })*) => {$(
        impl $trait for Silence {
            $(fn $method(&mut self $(, _: $argument)*) {})*
        }
    )*};
}

idle! {
    MetricsRenderer { manual_close() register_metric(MetricDefinition) }
    MetricsRendererTraining { update_train(MetricState) update_valid(MetricState) }
    MetricsRendererEvaluation { update_test(EvaluationName, MetricState) }
    TrainingProgressLogger {
        start(usize, usize, Option<usize>, Option<&str>) update_epoch(usize) end()
        start_split(&str, usize) update_split(usize) end_split() log_event_training(String)
    }
    EvaluationProgressLogger {
        start_global_progress(usize) end_global_progress() log_event_evaluation(String)
        start_test(&str, usize) update_test_progress(usize) end_test()
    }
}

//! Early stopping under burn-train, whose strategies see the metrics but never the model.

use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use burn::lr_scheduler::module_lr_scheduler::{ModuleLearningRate, ModuleLrScheduler};
use burn::module::{Devices, Module, ModuleMapper, ModuleVisitor};
use burn::optim::{GradientsParams, ModuleOptimizer, MultiGradientsParams};
use burn::tensor::Device;
use burn::train::metric::store::{Aggregate, EventStoreClient, Split};
use burn::train::metric::{Metric, MetricAttributes, MetricName};
use burn::train::{
    EarlyStoppingStrategy, InferenceStep, Learner, LearnerModel, LearningResult,
    SupervisedTraining, TrainOutput, TrainStep,
};

use super::{EarlyStopping, EarlyStoppingConfig};

/// What [`EarlyStoppingConfig::launch`] gives.
pub struct Stopped<M> {
    /// burn-train's result, with the best epoch's model; or the last one, if there is no best.
    pub result: LearningResult<M>,
    /// The best epoch and its metric, unless none had a finite one.
    pub best: Option<(usize, f64)>,
}

impl EarlyStoppingConfig {
    /// Launches `training`, stops it by `metric`, and gives back the best weights, however the
    /// run ended. `metric` must be registered as a numeric validation metric.
    ///
    /// The weights are kept in memory, so a run that resumes from a checkpoint knows only its own
    /// epochs.
    ///
    /// # Panics
    ///
    /// If [`Self::validate`] fails, or the first epoch has no such validation metric.
    #[track_caller]
    pub fn launch<M: LearnerModel>(
        &self,
        metric: &impl Metric,
        training: SupervisedTraining<Watched<M>>,
        model: M,
        optimizer: ModuleOptimizer,
        scheduler: impl Into<ModuleLrScheduler>,
    ) -> Stopped<M> {
        let mut config = self.clone();
        if let MetricAttributes::Numeric(attributes) = metric.attributes() {
            config.higher_is_better.get_or_insert(attributes.higher_is_better);
        }
        let watch = Watch(Arc::new(Mutex::new(State {
            stopping: config.init(),
            metric: metric.name(),
            validated: None,
        })));
        let watched = Watched { model, watch: watch.clone() };
        let learner = Learner::new(watched, optimizer, scheduler);
        let result = training.early_stopping(watch.clone()).launch(learner);

        let best = watch.lock().stopping.best.take();
        Stopped {
            best: best.as_ref().map(|best| (best.epoch, best.value)),
            result: LearningResult {
                model: best.map_or(result.model.model, |best| best.model),
                renderer: result.renderer,
                interrupted: result.interrupted,
                error: result.error,
            },
        }
    }
}

struct State<M> {
    stopping: EarlyStopping<M>,
    metric: MetricName,
    /// The model that this epoch's validation ran on.
    validated: Option<M>,
}

#[derive(Clone)]
struct Watch<M>(Arc<Mutex<State<M>>>);

impl<M> Watch<M> {
    fn lock(&self) -> MutexGuard<'_, State<M>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl<M: Module> EarlyStoppingStrategy for Watch<M> {
    fn should_stop(&mut self, epoch: usize, store: &EventStoreClient) -> bool {
        let mut state = self.lock();
        let name = state.metric.clone();
        let value = store.find_metric(&name, epoch, Aggregate::Mean, &Split::Valid);
        assert!(
            value.is_some() || state.stopping.epoch > 0,
            "early stopping needs validation batches and {name} as a numeric validation metric"
        );
        // Only the first device's worker validates, but every worker asks.
        let Some(model) = state.validated.take() else {
            return state.stopping.stalled >= state.stopping.config.patience;
        };
        state.stopping.epoch = epoch - 1;
        state.stopping.should_stop(value.unwrap_or(f64::NAN), &model)
    }
}

/// A model that shows itself to early stopping when it is validated. Its paths and records are the
/// model's own.
#[derive(Clone)]
pub struct Watched<M> {
    model: M,
    watch: Watch<M>,
}

impl<M> Watched<M> {
    fn with(self, change: impl FnOnce(M) -> M) -> Self {
        Self { model: change(self.model), watch: self.watch }
    }
}

impl<M: LearnerModel> InferenceStep for Watched<M> {
    type Input = <M as InferenceStep>::Input;
    type Output = <M as InferenceStep>::Output;

    fn step(&self, item: Self::Input) -> Self::Output {
        self.watch.lock().validated = Some(self.model.clone());
        InferenceStep::step(&self.model, item)
    }
}

impl<M: LearnerModel> TrainStep for Watched<M> {
    type Input = <M as TrainStep>::Input;
    type Output = <M as TrainStep>::Output;

    fn step(&self, item: Self::Input) -> TrainOutput<Self::Output> {
        TrainStep::step(&self.model, item)
    }

    fn optimize(
        self,
        optim: &mut ModuleOptimizer,
        lr: ModuleLearningRate,
        grads: GradientsParams,
    ) -> Self {
        self.with(|model| model.optimize(optim, lr, grads))
    }

    fn optimize_multi(
        self,
        optim: &mut ModuleOptimizer,
        lr: ModuleLearningRate,
        grads: MultiGradientsParams,
    ) -> Self {
        self.with(|model| model.optimize_multi(optim, lr, grads))
    }
}

impl<M: Module> Module for Watched<M> {
    fn collect_devices(&self, devices: Devices) -> Devices {
        self.model.collect_devices(devices)
    }

    fn fork(self, device: &Device) -> Self {
        self.with(|model| model.fork(device))
    }

    fn to_device(self, device: &Device) -> Self {
        self.with(|model| model.to_device(device))
    }

    fn train(self) -> Self {
        self.with(M::train)
    }

    fn valid(&self) -> Self {
        self.clone().with(|model| model.valid())
    }

    fn materialize(self) -> Self {
        self.with(M::materialize)
    }

    fn visit<V: ModuleVisitor>(&self, visitor: &mut V) {
        self.model.visit(visitor);
    }

    fn map<T: ModuleMapper>(self, mapper: &mut T) -> Self {
        self.with(|model| model.map(mapper))
    }
}

impl<M: fmt::Debug> fmt::Debug for Watched<M> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.model.fmt(formatter)
    }
}

impl<M: fmt::Display> fmt::Display for Watched<M> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.model.fmt(formatter)
    }
}

use burn::Tensor;
use burn::config::Config;
use burn::grad_clipping::GradientClippingConfig;
use burn::optim::momentum::MomentumConfig;
use burn::optim::{LearningRate, ModuleOptimizer, Optimizer, RecordState, StateSink, StateSource};
use burn::tensor::Device;
use burn_formula::setting::{self, Checked, SettingError, or_panic};
use burn_formula::{Formula, Map, Real};

use super::step::{Step, flushed};
use super::{check_clipping, proximal};
use crate::Regularizer;
use crate::regularizer::Treatment;

/// SGD that applies a [`Regularizer`] in its step, so that L1 and group lasso give exact zeros.
///
/// Without penalties it follows Burn's `Sgd`. With them it settles at the minimum of loss plus
/// penalty, whatever the momentum and dampening. A sparse table gets just what a dense one would.
///
/// ```
/// # use burn::{nn::*, optim::*, prelude::*};
/// # use burn_regularization::*;
/// let device = Device::flex().autodiff();
/// let model = LinearConfig::new(3, 1).init(&device);
/// let regularizer = RegularizerConfig::new().penalize(Penalty::l1(10.0)).init(&model);
/// let mut optimizer = ProximalSgdConfig::new().init(&regularizer);
///
/// let loss = model.forward(Tensor::<2>::ones([1, 3], &device)).sum();
/// let gradients = GradientsParams::from_grads(loss.backward(), &model);
/// let model = optimizer.step(0.1, model, gradients);
/// assert_eq!(regularizer.summary(&model).zero_share(), 1.0);
/// ```
#[derive(Config, Debug)]
pub struct ProximalSgdConfig {
    /// Burn's momentum, whose dampening is 0.1 by default.
    pub momentum: Option<MomentumConfig>,
    /// Decoupled decay: each step multiplies the regularizer's weights by `1 − lr·weight_decay`.
    #[config(default = 0.0)]
    pub weight_decay: f64,
    /// Clips each parameter's gradient. Set it here: the optimizer's own `with_grad_clipping`
    /// reaches only the parameters that the regularizer leaves out.
    pub grad_clipping: Option<GradientClippingConfig>,
}

impl ProximalSgdConfig {
    /// Checks the settings.
    pub fn validate(&self) -> Checked {
        if let Some(momentum) = &self.momentum {
            setting::proper_fraction("momentum", momentum.momentum)?;
            setting::proper_fraction("dampening", momentum.dampening)?;
        }
        setting::non_negative("weight_decay", self.weight_decay)?;
        check_clipping(self.grad_clipping.as_ref())
    }

    /// Creates the optimizer.
    ///
    /// # Panics
    ///
    /// If [`Self::try_init`] fails.
    #[track_caller]
    pub fn init(&self, regularizer: &Regularizer) -> ModuleOptimizer {
        or_panic(self.try_init(regularizer))
    }

    /// Creates the optimizer.
    ///
    /// # Errors
    ///
    /// For a bad setting, a parameter with both a group and an L∞ penalty, or a sparse table with
    /// either or with momentum.
    pub fn try_init(&self, regularizer: &Regularizer) -> Result<ModuleOptimizer, SettingError> {
        self.validate()?;
        let optimizer_for = |treatment| Sgd { config: self.clone(), treatment };
        let has_tables = regularizer.treatments.values().any(|how| how.sparse);
        let expected = "None for a model with a sparse table, as it would move every row";
        setting::require(
            !has_tables || self.momentum.is_none(),
            "momentum",
            &self.momentum,
            expected,
        )?;
        proximal(regularizer, self.grad_clipping.as_ref(), self.weight_decay, None, optimizer_for)
    }
}

#[derive(Clone)]
struct Sgd {
    config: ProximalSgdConfig,
    treatment: Treatment,
}

#[derive(Clone)]
struct SgdState<const D: usize> {
    time: usize,
    velocity: Tensor<D>,
}

impl<const D: usize> RecordState for SgdState<D> {
    fn state_flatten(&self, prefix: &str, out: &mut StateSink) {
        out.push_scalar(prefix, "time", self.time.into());
        out.push_tensor(prefix, "velocity", self.velocity.to_data());
    }

    fn state_unflatten(prefix: &str, source: &mut StateSource, device: &Device) -> Option<Self> {
        Some(Self {
            time: source.take_scalar(prefix, "time")?.try_into().ok()?,
            velocity: super::take_tensor(source, prefix, "velocity", device)?,
        })
    }
}

impl Optimizer for Sgd {
    type State<const D: usize> = SgdState<D>;

    fn step<const D: usize>(
        &self,
        lr: LearningRate,
        weights: Tensor<D>,
        gradient: Tensor<D>,
        state: Option<SgdState<D>>,
    ) -> (Tensor<D>, Option<SgdState<D>>) {
        let dtype = weights.dtype();
        let step = Step::new(&self.treatment, lr, self.config.weight_decay);
        let mut descent = Descent { step, lr, step_size: lr };

        let (weights, state) = match &self.config.momentum {
            None => {
                let [weights] = step.run_evenly(descent, [weights, gradient], lr);
                (weights, None)
            }
            Some(config) => {
                let time = state.as_ref().map_or(1, |state| state.time + 1);
                descent.step_size *= gain(config, time);
                let update = WithMomentum {
                    descent,
                    momentum: config.momentum,
                    intake: if time == 1 { 1.0 } else { 1.0 - config.dampening },
                    nesterov: config.nesterov,
                };
                let velocity = state.map_or_else(|| gradient.zeros_like(), |state| state.velocity);
                let [weights, velocity] =
                    step.run_evenly(update, [weights, velocity, gradient], descent.step_size);
                (weights, Some(SgdState { time, velocity }))
            }
        };
        (weights.cast(dtype), state)
    }

    fn to_device<const D: usize>(state: SgdState<D>, device: &Device) -> SgdState<D> {
        let velocity = state.velocity.to_device(device);
        SgdState { velocity, ..state }
    }
}

/// How many times over a steady gradient moves a weight at step `time`. The penalty has to pull as
/// many times over, or its strength would depend on the momentum.
fn gain(config: &MomentumConfig, time: usize) -> f64 {
    let of_first = config.momentum.powf(time as f64 - 1.0);
    let velocity = of_first + (1.0 - config.dampening) * (1.0 - of_first) / (1.0 - config.momentum);
    match config.nesterov {
        true => 1.0 + config.momentum * velocity,
        false => velocity,
    }
}

#[derive(Clone, Copy)]
struct Descent {
    step: Step,
    lr: f64,
    step_size: f64,
}

impl Formula<2> for Descent {
    #[inline(always)]
    fn value<R: Real>(&self, [weight, direction]: [R; 2]) -> R {
        let step_size = weight.constant(self.step_size);
        self.step.apply(weight, direction * self.lr, step_size).0
    }
}

#[derive(Clone, Copy)]
struct WithMomentum {
    descent: Descent,
    momentum: f64,
    intake: f64,
    nesterov: bool,
}

impl Map<3, 2> for WithMomentum {
    #[inline(always)]
    fn outputs<R: Real>(&self, [weight, velocity, gradient]: [R; 3]) -> [R; 2] {
        let velocity = flushed(gradient * self.intake + velocity * self.momentum);
        let direction = match self.nesterov {
            true => velocity * self.momentum + gradient,
            false => velocity,
        };
        [self.descent.value([weight, direction]), velocity]
    }
}

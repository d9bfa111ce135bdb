use burn::Tensor;
use burn::config::Config;
use burn::grad_clipping::GradientClippingConfig;
use burn::optim::{AdamState, AdaptiveMomentumState, LearningRate, ModuleOptimizer, Optimizer};
use burn::tensor::Device;
use burn_formula::setting::{self, Checked, SettingError, or_panic};
use burn_formula::{Map, Real};

use super::step::{Step, flushed};
use super::table::Adagrad;
use super::{check_clipping, proximal};
use crate::Regularizer;
use crate::regularizer::Treatment;

/// Adam that applies a [`Regularizer`] in its step, so that L1 and group lasso give exact zeros.
///
/// Without penalties it follows Burn's `Adam`, or `AdamW` if it has weight decay. With them it
/// settles at the minimum of loss plus penalty. Like a gradient, a penalty moves a weight by no
/// more than about the learning rate in one step. Its saved state is that of Burn's `Adam`.
///
/// Momentum would move every row of a sparse table, so those get Adagrad, with one step size for
/// each row. A row's penalty starts with its first gradient. The crate's front page has an example.
#[derive(Config, Debug)]
pub struct ProximalAdamConfig {
    /// The decay of the gradient's running mean.
    #[config(default = 0.9)]
    pub beta_1: f64,
    /// The decay of its running mean square.
    #[config(default = 0.999)]
    pub beta_2: f64,
    /// Added to the root mean square.
    #[config(default = 1e-5)]
    pub epsilon: f64,
    /// Multiplies the learning rate for sparse tables. Adagrad's steps shrink as a row is trained,
    /// so they have to start larger than Adam's.
    #[config(default = 100.0)]
    pub table_lr_factor: f64,
    /// Decoupled decay: each step multiplies the regularizer's weights by `1 − lr·weight_decay`.
    #[config(default = 0.0)]
    pub weight_decay: f64,
    /// Clips each parameter's gradient. Set it here: the optimizer's own `with_grad_clipping`
    /// reaches only the parameters that the regularizer leaves out.
    pub grad_clipping: Option<GradientClippingConfig>,
}

impl ProximalAdamConfig {
    /// Checks the settings.
    pub fn validate(&self) -> Checked {
        setting::proper_fraction("beta_1", self.beta_1)?;
        setting::proper_fraction("beta_2", self.beta_2)?;
        setting::positive("table_lr_factor", self.table_lr_factor)?;
        setting::positive("epsilon", self.epsilon)?;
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
    /// either.
    pub fn try_init(&self, regularizer: &Regularizer) -> Result<ModuleOptimizer, SettingError> {
        self.validate()?;
        let optimizer_for = |treatment| Adam { config: self.clone(), treatment };
        let adagrad = Some(Adagrad { lr_factor: self.table_lr_factor, epsilon: self.epsilon });
        proximal(
            regularizer,
            self.grad_clipping.as_ref(),
            self.weight_decay,
            adagrad,
            optimizer_for,
        )
    }
}

#[derive(Clone)]
struct Adam {
    config: ProximalAdamConfig,
    treatment: Treatment,
}

impl Optimizer for Adam {
    type State<const D: usize> = AdamState<D>;

    fn step<const D: usize>(
        &self,
        lr: LearningRate,
        weights: Tensor<D>,
        gradient: Tensor<D>,
        state: Option<AdamState<D>>,
    ) -> (Tensor<D>, Option<AdamState<D>>) {
        let (dims, dtype) = (weights.dims(), weights.dtype());
        let (config, units) = (&self.config, self.treatment.units);
        let (time, mean, mean_square) = match state.map(|state| state.momentum) {
            Some(state) => (state.time + 1, state.moment_1, state.moment_2),
            None => (1, gradient.zeros_like(), gradient.zeros_like()),
        };
        let inputs = [weights, mean, mean_square, gradient];
        let step = Step::new(&self.treatment, lr, config.weight_decay);
        let update = Update {
            step,
            lr,
            beta_1: config.beta_1,
            beta_2: config.beta_2,
            epsilon: config.epsilon,
            mean_correction: 1.0 / (1.0 - config.beta_1.powf(time as f64)),
            root_correction: 1.0 / (1.0 - config.beta_2.powf(time as f64)).sqrt(),
            steady_pull: step.penalty.l1
                + step.penalty.group_lasso / (units.size(&dims) as f64).sqrt()
                + step.penalty.l_infinity / dims.iter().product::<usize>() as f64,
        };
        let [weights, mean, mean_square] = if step.penalty.is_separable() {
            step.run(update, inputs)
        } else {
            let [weights, mean, mean_square, step_sizes] = step.run(update, inputs);
            [step.finish(weights, units.matrix(step_sizes)), mean, mean_square]
        };
        let state = AdamState::new(AdaptiveMomentumState::new(time, mean, mean_square));
        (weights.cast(dtype), Some(state))
    }

    fn to_device<const D: usize>(state: AdamState<D>, device: &Device) -> AdamState<D> {
        AdamState::new(state.momentum.to_device(device))
    }
}

#[derive(Clone, Copy)]
struct Update {
    step: Step,
    lr: f64,
    beta_1: f64,
    beta_2: f64,
    epsilon: f64,
    mean_correction: f64,
    root_correction: f64,
    /// The size of the penalty's gradient for one weight, but for L2.
    steady_pull: f64,
}

/// The first `M` of the weight, the two moments and the step size.
impl<const M: usize> Map<4, M> for Update {
    #[inline(always)]
    fn outputs<R: Real>(&self, [weight, mean, mean_square, gradient]: [R; 4]) -> [R; M] {
        let mean = flushed(mean.mul_add(self.beta_1, gradient * (1.0 - self.beta_1)));
        let mean_square =
            gradient.mul_add(gradient * (1.0 - self.beta_2), mean_square * self.beta_2);
        let mut scale = mean_square.sqrt().mul_add(self.root_correction, self.epsilon);
        // A weight that has had no gradient yet, such as a rare word's, would get the step size
        // `lr / ε`, and the penalty would wipe it out at once. The minimum does not depend on this.
        if self.steady_pull > 0.0 || self.step.penalty.l2 > 0.0 {
            let least = weight.abs().mul_add(self.step.penalty.l2, self.steady_pull + self.epsilon);
            scale = scale.unless(scale.below(least), least);
        }
        let step_size = weight.constant(self.lr) / scale;
        let change = mean * self.mean_correction * step_size;
        let (weight, step_size) = self.step.apply(weight, change, step_size);
        *[weight, mean, flushed(mean_square), step_size].first_chunk().expect("there are four")
    }
}

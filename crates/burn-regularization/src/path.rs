//! The lasso's regularization path.

use burn::Tensor;
use burn::config::Config;
use burn::module::Module;
use burn::tensor::Gradients;
use burn_formula::setting::{self, Checked, SettingError};

use crate::constraint::Limits;
use crate::regularizer::{Treatment, VisitTreated};
use crate::{Constraint, Penalty, Regularizer, RegularizerConfig, Summary};

/// Fits a model at falling L1 strengths, each fit starting from the one before.
///
/// ```
/// # use burn::{nn::*, optim::*, prelude::*};
/// # use burn_regularization::*;
/// # let device = Device::flex().autodiff();
/// # let x = Tensor::<2>::from_floats([[1.0, 0.0], [-1.0, 0.0], [0.0, 1.0], [0.0, -1.0]], &device);
/// # let y = Tensor::<2>::from_floats([[3.0], [-3.0], [1.0], [-1.0]], &device);
/// let loss = |model: &Linear| (model.forward(x.clone()) - y.clone()).square().mean();
/// let fit = |mut model: Linear, regularizer: &Regularizer| {
///     let mut optimizer = ProximalSgdConfig::new().init(regularizer);
///     for _ in 0..30 {
///         let gradients = GradientsParams::from_grads(loss(&model).backward(), &model);
///         model = optimizer.step(0.5, model, gradients);
///     }
///     model
/// };
///
/// let model = LinearConfig::new(2, 1).init(&device);
/// let path = L1PathConfig::new().with_steps(3).with_ratio(0.25).run(model, loss, fit)?;
/// let zeros: Vec<_> = path.iter().map(|point| point.summary.zero_share()).collect();
/// assert_eq!(zeros, [1.0, 0.5, 0.0]);
/// # Ok::<(), SettingError>(())
/// ```
#[derive(Config, Debug, PartialEq)]
pub struct L1PathConfig {
    /// The number of strengths, evenly spaced on a log scale.
    #[config(default = 20)]
    pub steps: usize,
    /// The last strength, as a share of the first.
    #[config(default = 0.01)]
    pub ratio: f64,
    /// The weights to penalize, as a path of [`RegularizerConfig`]; by default, all. In a network,
    /// choose one layer: once several are all 0, none has a gradient to bring it back.
    #[config(default = "String::new()")]
    pub path: String,
}

/// The fit at one strength.
#[derive(Clone, Debug)]
pub struct PathPoint<M> {
    /// The L1 strength.
    pub strength: f64,
    /// An inference copy of the fitted model.
    pub model: M,
    /// Its norms and zeros.
    pub summary: Summary,
}

impl L1PathConfig {
    /// Checks the settings.
    pub fn validate(&self) -> Checked {
        setting::at_least("steps", self.steps, 2)?;
        setting::positive("ratio", self.ratio)?;
        setting::proper_fraction("ratio", self.ratio)
    }

    /// The path, from the smallest strength at which all the chosen weights are 0.
    ///
    /// `loss` is the training loss without a penalty. `fit` trains a model to convergence with a
    /// proximal optimizer for the regularizer that it is given.
    ///
    /// # Errors
    ///
    /// For a bad setting, a path that chooses nothing, or weights that cannot leave 0.
    pub fn run<M: Module>(
        &self,
        model: M,
        loss: impl FnOnce(&M) -> Tensor<1>,
        mut fit: impl FnMut(M, &Regularizer) -> M,
    ) -> Result<Vec<PathPoint<M>>, SettingError> {
        self.validate()?;
        let at_zero = Constraint::Box { min: 0.0, max: 0.0 };
        let held = RegularizerConfig::new().constrain_at(&self.path, at_zero).try_init(&model)?;
        let mut model = held.project(fit(held.project(model), &held));

        // A weight stays at 0 for as long as the strength is at least its gradient.
        let mut steepest = Steepest(loss(&model).backward(), Vec::new());
        held.visit(&model, &mut steepest);
        for (path, gradient) in &steepest.1 {
            let name = format!("the gradient of {path}, with all the chosen weights at 0,");
            let expected = "finite and above 0 (in a network, choose one layer by its path)";
            setting::require(gradient.is_finite() && *gradient > 0.0, &name, gradient, expected)?;
        }
        let first = (steepest.1.iter()).fold(0.0, |first, (_, gradient)| gradient.max(first));

        let mut points = Vec::with_capacity(self.steps);
        for step in 0..self.steps {
            let strength = first * self.ratio.powf(step as f64 / (self.steps - 1) as f64);
            let config = RegularizerConfig::new().penalize_at(&self.path, Penalty::l1(strength));
            let regularizer = config.try_init(&model)?;
            if step > 0 {
                model = fit(model, &regularizer);
            }
            points.push(PathPoint {
                strength,
                summary: regularizer.summary(&model),
                model: model.valid(),
            });
        }
        Ok(points)
    }
}

/// The largest gradient in each tensor that is held at 0.
struct Steepest(Gradients, Vec<(String, f64)>);

impl VisitTreated for Steepest {
    fn treated<const D: usize>(&mut self, path: &str, value: Tensor<D>, how: &Treatment) {
        if how.limits != Limits::default() {
            let largest = (value.grad(&self.0)).map_or(0.0, |grad| grad.max_abs().into_scalar());
            self.1.push((path.into(), largest));
        }
    }
}

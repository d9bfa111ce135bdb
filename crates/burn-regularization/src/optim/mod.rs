//! Optimizers that apply a regularizer inside their step.

mod adam;
mod constrained;
mod sgd;
mod step;

pub use adam::ProximalAdamConfig;
use burn::grad_clipping::GradientClippingConfig;
use burn::module::ParamGroup;
use burn::optim::{ModuleOptimizer, Optimizer};
use burn_formula::setting::{self, Checked};
pub use sgd::ProximalSgdConfig;

use crate::Regularizer;
use crate::regularizer::Treatment;

/// An optimizer for each chosen parameter, and one for all the rest.
///
/// They are routed by path. Loading a checkpoint changes the parameters' ids.
fn routed<O: Optimizer>(
    regularizer: &Regularizer,
    clipping: Option<&GradientClippingConfig>,
    optimizer_for: impl Fn(Treatment) -> O,
) -> ModuleOptimizer {
    let clipping = clipping.map(GradientClippingConfig::init);
    let mut optimizer = ModuleOptimizer::from(optimizer_for(Treatment::none()));
    if let Some(clipping) = &clipping {
        optimizer = optimizer.with_grad_clipping(clipping.clone());
    }
    for (path, treatment) in &regularizer.treatments {
        let group = ParamGroup::from_path(path);
        optimizer = optimizer.with_group(group, optimizer_for(*treatment), clipping.clone());
    }
    optimizer
}

fn check_clipping(clipping: Option<&GradientClippingConfig>) -> Checked {
    match clipping {
        Some(GradientClippingConfig::Norm(limit) | GradientClippingConfig::Value(limit)) => {
            setting::positive("grad_clipping", f64::from(*limit))
        }
        None => Ok(()),
    }
}

/// The steps of group lasso and of L∞ are each exact, but one after the other is not.
fn check_has_proximal_step(regularizer: &Regularizer) -> Checked {
    (regularizer.treatments.iter()).try_for_each(|(path, Treatment { penalty, .. })| {
        setting::require(
            penalty.group_lasso == 0.0 || penalty.l_infinity == 0.0,
            &format!("in a proximal optimizer, the penalty on {path}"),
            penalty,
            "without one of group_lasso and l_infinity",
        )
    })
}

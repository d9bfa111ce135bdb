//! Optimizers that apply a regularizer inside their step.

mod adam;
mod constrained;
mod sgd;
mod step;
mod table;

pub use adam::ProximalAdamConfig;
use burn::Tensor;
use burn::grad_clipping::GradientClippingConfig;
use burn::module::ParamGroup;
use burn::optim::{ModuleOptimizer, Optimizer, StateSource};
use burn::tensor::Device;
use burn_formula::setting::{self, Checked, SettingError};
pub use sgd::ProximalSgdConfig;
use table::{Adagrad, TableOptimizer, check_can_wait};

use crate::Regularizer;
use crate::regularizer::Treatment;

fn take_tensor<const D: usize>(
    source: &mut StateSource,
    prefix: &str,
    name: &str,
    device: &Device,
) -> Option<Tensor<D>> {
    let data = source.take_tensor(prefix, name)?;
    let dtype = data.dtype();
    Some(Tensor::from_data(data, (device, dtype)))
}

/// [`routed`], with a step of their own for the sparse tables.
fn proximal<O: Optimizer>(
    regularizer: &Regularizer,
    clipping: Option<&GradientClippingConfig>,
    weight_decay: f64,
    adagrad: Option<Adagrad>,
    optimizer_for: impl Fn(Treatment) -> O,
) -> Result<ModuleOptimizer, SettingError> {
    check_has_proximal_step(regularizer)?;
    let mut optimizer = routed(regularizer, clipping, optimizer_for);
    for (path, &treatment) in regularizer.treatments.iter().filter(|(_, how)| how.sparse) {
        check_can_wait(path, &treatment, weight_decay)?;
        let clipping = clipping.map(GradientClippingConfig::init);
        let for_table = TableOptimizer { treatment, weight_decay, clipping, adagrad };
        optimizer = optimizer.with_group(ParamGroup::from_path(path), for_table, None);
    }
    Ok(optimizer)
}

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

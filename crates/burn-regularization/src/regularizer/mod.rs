//! Penalties and constraints, resolved on a model.

mod config;
mod inventory;

use std::collections::BTreeMap;

use burn::Tensor;
use burn::module::{Module, Param};
use burn::optim::{GradientsAccumulator, GradientsParams};
pub use config::RegularizerConfig;

use crate::Penalty;
use crate::constraint::Limits;
use crate::parameters::{Place, Rewrite, Visit, is_trainable, rewrite, visit};
use crate::units::Units;

/// What a [`RegularizerConfig`] comes to for each of a model's parameters.
///
/// Apply its penalties in one way only: add [`Self::penalty`] to the loss, or give it to a proximal
/// optimizer. It goes by paths, so it serves any model of the same structure, such as one loaded
/// from a checkpoint.
#[derive(Clone, Debug, Default)]
pub struct Regularizer {
    pub(crate) treatments: BTreeMap<String, Treatment>,
}

/// What is done to one parameter.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Treatment {
    pub penalty: Penalty,
    pub limits: Limits,
    pub units: Units,
    /// Whether decoupled weight decay applies.
    pub decays: bool,
    /// Whether it is a sparse table.
    pub sparse: bool,
}

pub(crate) trait VisitTreated {
    /// Whether it is worth reading a sparse table, which takes a pass over all its rows.
    const READS_SPARSE: bool = true;

    fn treated<const D: usize>(&mut self, path: &str, value: Tensor<D>, treatment: &Treatment);
}

impl Regularizer {
    /// The sum of the penalties, as a differentiable term to add to the loss.
    ///
    /// # Panics
    ///
    /// If a sparse table has a penalty, which as a term would touch all its rows.
    #[track_caller]
    pub fn penalty(&self, model: &impl Module) -> Tensor<1> {
        struct Sum(Option<Tensor<1>>);

        impl VisitTreated for Sum {
            const READS_SPARSE: bool = false;

            fn treated<const D: usize>(&mut self, _: &str, value: Tensor<D>, how: &Treatment) {
                // The first term is always made, which gives a sum of 0 its device.
                if how.penalty != Penalty::default() || self.0.is_none() {
                    let term = how.penalty.term(value, how.units);
                    self.0 = self.0.take().into_iter().chain([term]).reduce(Tensor::add);
                }
            }
        }

        for (path, how) in &self.treatments {
            assert!(
                !how.sparse || how.penalty == Penalty::default(),
                "the sparse table {path} can be penalized only by a proximal optimizer"
            );
        }
        let mut sum = Sum(None);
        self.visit(model, &mut sum);
        let device = || model.devices().pop().unwrap_or_default();
        sum.0.unwrap_or_else(|| Tensor::zeros([1], &device()))
    }

    /// `gradients` plus those of [`Self::penalty`].
    ///
    /// Where a step adds up the gradients of several batches or devices, a term in each one's loss
    /// would count several times. Call this once instead, just before the optimizer's step.
    #[track_caller]
    pub fn add_penalty_gradients<M: Module>(
        &self,
        model: &M,
        gradients: GradientsParams,
    ) -> GradientsParams {
        let (penalty, mut sum) = (self.penalty(model), GradientsAccumulator::new());
        sum.accumulate(model, gradients);
        if penalty.is_tracked() {
            sum.accumulate(model, GradientsParams::from_grads(penalty.backward(), model));
        }
        sum.grads()
    }

    /// `model` with its constraints met. Call it after each step of any optimizer, or see
    /// [`Self::constrained`].
    #[track_caller]
    pub fn project<M: Module>(&self, model: M) -> M {
        struct Project<'a>(&'a Regularizer);

        impl Rewrite for Project<'_> {
            fn concerns<const D: usize>(&self, path: &str, param: &Param<Tensor<D>>) -> bool {
                let treatment = self.0.treatments.get(path);
                treatment.is_some_and(|how| how.limits != Limits::default()) && is_trainable(param)
            }

            fn rewrite<const D: usize>(&mut self, path: &str, value: Tensor<D>) -> Tensor<D> {
                let how = &self.0.treatments[path];
                how.limits.project(value, how.units)
            }
        }

        self.visit(&model, &mut ());
        rewrite(model, &mut Project(self))
    }

    /// Visits each chosen parameter once, unless it has been frozen since.
    ///
    /// # Panics
    ///
    /// If `model` lacks some of them, for then it would go unregularized.
    #[track_caller]
    pub(crate) fn visit(&self, model: &impl Module, visitor: &mut impl VisitTreated) {
        struct Treated<'a, V>(&'a Regularizer, &'a mut V, usize);

        impl<V: VisitTreated> Visit for Treated<'_, V> {
            fn parameter<const D: usize>(
                &mut self,
                place: &Place,
                param: &Param<Tensor<D>>,
                is_first: bool,
            ) {
                if let Some(treatment) = self.0.treatments.get(&place.path) {
                    self.2 += 1;
                    if is_first && (V::READS_SPARSE || !treatment.sparse) && is_trainable(param) {
                        self.1.treated(&place.path, param.val(), treatment);
                    }
                }
            }
        }

        let mut treated = Treated(self, visitor, 0);
        visit(model, &mut treated);
        let (found, paths) = (treated.2, self.treatments.keys());
        assert!(
            found == paths.len(),
            "the regularizer was made for another model: this one has {found} of {paths:?}"
        );
    }
}

impl VisitTreated for () {
    const READS_SPARSE: bool = false;

    fn treated<const D: usize>(&mut self, _: &str, _: Tensor<D>, _: &Treatment) {}
}

//! Walks over a module's trainable parameters, knowing the path of each.

use std::any::Any;
use std::collections::{HashMap, HashSet};

use burn::Tensor;
use burn::module::{Module, ModuleMapper, ModuleVisitor, Param, ParamId};

/// Where a walk has got to.
#[derive(Default)]
pub struct Place {
    /// Field names and indices, joined by dots, as Burn's optimizers have it.
    pub path: String,
    /// The type of the module that has the last field.
    pub layer: String,
}

impl Place {
    fn enter(&mut self, name: &str, container: &str) {
        if !self.path.is_empty() {
            self.path.push('.');
        }
        self.path.push_str(name);
        let layer = container.rsplit(':').next().unwrap_or_default();
        self.layer.replace_range(.., layer);
    }

    fn exit(&mut self, name: &str) {
        self.path.truncate(self.path.len().saturating_sub(name.len() + 1));
    }
}

pub trait Visit {
    /// `is_first` is false when a tied parameter comes up again.
    fn parameter<const D: usize>(
        &mut self,
        place: &Place,
        param: &Param<Tensor<D>>,
        is_first: bool,
    );
}

/// Frozen parameters and running statistics are not. An inference copy of a model has no
/// gradients at all, but remembers what it had.
pub fn is_trainable<const D: usize>(param: &Param<Tensor<D>>) -> bool {
    match param.is_autodiff() {
        true => param.is_require_grad(),
        false => param.clone().train().is_require_grad(),
    }
}

/// Visits every float tensor of `module`.
pub fn visit(module: &impl Module, visit: &mut impl Visit) {
    struct Walk<'a, V>(Place, HashSet<ParamId>, &'a mut V);

    impl<V: Visit> ModuleVisitor for Walk<'_, V> {
        fn enter_module(&mut self, name: &str, container: &str) {
            self.0.enter(name, container);
        }

        fn exit_module(&mut self, name: &str, _: &str) {
            self.0.exit(name);
        }

        fn visit_float<const D: usize>(&mut self, param: &Param<Tensor<D>>) {
            self.2.parameter(&self.0, param, self.1.insert(param.id));
        }
    }

    module.visit(&mut Walk(Place::default(), HashSet::new(), visit));
}

pub trait Rewrite {
    fn concerns<const D: usize>(&self, path: &str, param: &Param<Tensor<D>>) -> bool;

    /// The new value, outside autodiff like the old.
    fn rewrite<const D: usize>(&mut self, path: &str, value: Tensor<D>) -> Tensor<D>;
}

/// `module` with new values, each a leaf of autodiff just as the old one was. Tied parameters
/// stay tied.
pub fn rewrite<M: Module>(module: M, rewrite: &mut impl Rewrite) -> M {
    struct Walk<'a, R>(Place, HashMap<ParamId, Box<dyn Any>>, &'a mut R);

    impl<R: Rewrite> ModuleMapper for Walk<'_, R> {
        fn enter_module(&mut self, name: &str, container: &str) {
            self.0.enter(name, container);
        }

        fn exit_module(&mut self, name: &str, _: &str) {
            self.0.exit(name);
        }

        fn map_float<const D: usize>(&mut self, param: Param<Tensor<D>>) -> Param<Tensor<D>> {
            let Self(place, done, rewrite) = self;
            if !rewrite.concerns(&place.path, &param) {
                return param;
            }
            let id = param.id;
            param.map(|old| {
                let new = done.entry(id).or_insert_with(|| {
                    Box::new(as_leaf(id, old, |value| rewrite.rewrite(&place.path, value)))
                });
                let new = new.downcast_ref::<Tensor<D>>();
                new.expect("tied parameters have one rank").clone()
            })
        }
    }

    module.map(&mut Walk(Place::default(), HashMap::new(), rewrite))
}

fn as_leaf<const D: usize>(
    id: ParamId,
    old: Tensor<D>,
    change: impl FnOnce(Tensor<D>) -> Tensor<D>,
) -> Tensor<D> {
    let Some(strategy) = old.gradient_checkpointing_strategy() else {
        return change(old);
    };
    let (trainable, distributed) = (old.is_require_grad(), old.is_distributed());
    let new = (change(old.without_autodiff()).autodiff())
        .with_gradient_checkpointing_strategy(strategy)
        .set_require_grad(trainable);
    if distributed { new.set_distributed(id) } else { new }
}

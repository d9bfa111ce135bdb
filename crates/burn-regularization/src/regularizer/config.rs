//! Rules that choose parameters by path, and how they resolve on a model.

use burn::config::Config;
use burn::module::Module;
use burn_formula::setting::{self, Checked, SettingError, or_panic};
use serde::{Deserialize, Serialize};

use super::inventory::{Parameter, inventory};
use super::{Regularizer, Treatment};
use crate::constraint::Limits;
use crate::units::Units;
use crate::{Constraint, Penalty};

/// Says which penalties and constraints apply to which of a model's parameters.
///
/// By default they cover *weights*: trainable parameters of rank 2 or more, or called `weight` or
/// `weights`. Biases, the parameters of layers whose type ends in `Norm`, running statistics and
/// frozen parameters are left out. A tied weight counts once.
///
/// A path is field names and indices joined by dots, where `*` stands for any one of them. It
/// chooses the weights below it or, if it names a parameter in full, that parameter, even a bias.
/// Where several paths choose a parameter, the most specific wins; penalties with equally specific
/// paths add up.
///
/// ```
/// # use burn::{nn::*, prelude::*};
/// # use burn_regularization::*;
/// #[derive(Module, Debug)]
/// struct Model {
///     layers: Vec<Linear>,
///     head: Linear,
/// }
/// # let layer = || LinearConfig::new(2, 2).init(&Device::flex());
/// # let model = Model { layers: vec![layer(), layer()], head: layer() };
///
/// let config = RegularizerConfig::new()
///     .penalize(Penalty::l2(1e-4))
///     .penalize_at("layers.0", Penalty::l1(1e-3))
///     .constrain_at("layers.*.bias", Constraint::NonNegative)
///     .exclude("head");
/// assert!(config.try_init(&model).is_ok());
/// assert!(config.exclude("tail").try_init(&model).is_err());
/// ```
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[must_use]
pub struct RegularizerConfig {
    rules: Vec<Rule>,
}

impl Config for RegularizerConfig {}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Rule {
    path: String,
    action: Action,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Action {
    Penalize(Penalty),
    Constrain(Constraint),
    UnitAxis(usize),
    Exclude,
}

impl RegularizerConfig {
    /// No penalties and no constraints.
    pub fn new() -> Self {
        Self::default()
    }

    /// Penalizes all the weights.
    pub fn penalize(self, penalty: Penalty) -> Self {
        self.penalize_at("", penalty)
    }

    /// Penalizes what `path` chooses.
    pub fn penalize_at(self, path: &str, penalty: Penalty) -> Self {
        self.with_rule(path, Action::Penalize(penalty))
    }

    /// Constrains all the weights.
    pub fn constrain(self, constraint: Constraint) -> Self {
        self.constrain_at("", constraint)
    }

    /// Constrains what `path` chooses. A parameter can have one constraint on each weight and one
    /// on each unit's norm, which are applied in that order.
    pub fn constrain_at(self, path: &str, constraint: Constraint) -> Self {
        self.with_rule(path, Action::Constrain(constraint))
    }

    /// Leaves what `path` chooses out of all penalties, constraints and weight decay.
    pub fn exclude(self, path: &str) -> Self {
        self.with_rule(path, Action::Exclude)
    }

    /// Says which axis has an index for each unit, for max-norm, unit norm and group lasso.
    ///
    /// Burn's linear, convolution and embedding layers are known. Other matrices are taken to have
    /// a unit in each column, and tensors of higher rank one at each index of the first axis. On a
    /// linear layer, axis 0 groups the weights by input feature.
    pub fn unit_axis_at(self, path: &str, axis: usize) -> Self {
        self.with_rule(path, Action::UnitAxis(axis))
    }

    fn with_rule(mut self, path: &str, action: Action) -> Self {
        let path = path.into();
        self.rules.push(Rule { path, action });
        self
    }

    /// Checks the strengths and bounds.
    pub fn validate(&self) -> Checked {
        self.rules.iter().try_for_each(|rule| match rule.action {
            Action::Penalize(penalty) => penalty.validate(),
            Action::Constrain(constraint) => constraint.validate(),
            Action::UnitAxis(_) | Action::Exclude => Ok(()),
        })
    }

    /// Resolves the rules on `model`.
    ///
    /// # Panics
    ///
    /// If [`Self::try_init`] fails.
    #[track_caller]
    pub fn init(&self, model: &impl Module) -> Regularizer {
        or_panic(self.try_init(model))
    }

    /// Resolves the rules on `model`.
    ///
    /// # Errors
    ///
    /// For a bad setting, a path that chooses nothing, or constraints that undo each other.
    pub fn try_init(&self, model: &impl Module) -> Result<Regularizer, SettingError> {
        self.validate()?;
        let parameters = inventory(model);
        if let Some(rule) = (self.rules.iter()).find(|r| !parameters.iter().any(|p| r.chooses(p))) {
            let paths: Vec<_> = parameters.iter().map(|p| &p.paths[0]).take(12).collect();
            let expected = format!("one that chooses a trainable weight or one of {paths:?}");
            setting::require(false, "a path", &rule.path, &expected)?;
        }
        let mut regularizer = Regularizer::default();
        for parameter in &parameters {
            if let Some(treatment) = self.treatment(parameter)? {
                let entries = parameter.paths.iter().map(|path| (path.clone(), treatment));
                regularizer.treatments.extend(entries);
            }
        }
        Ok(regularizer)
    }

    fn treatment(&self, parameter: &Parameter) -> Result<Option<Treatment>, SettingError> {
        let mut rules: Vec<_> = self.rules.iter().filter(|r| r.chooses(parameter)).collect();
        if rules.is_empty() && !parameter.is_weight
            || rules.iter().any(|r| r.action == Action::Exclude)
        {
            // A sparse table needs its own optimizer all the same.
            return Ok(parameter.sparse.then(|| Treatment { sparse: true, ..Treatment::none() }));
        }
        rules.sort_by_key(|rule| rule.specificity());
        let path = &parameter.paths[0];
        let (mut penalty, mut limits) = (Penalty::default(), Limits::default());
        let (mut units, mut penalty_specificity) = (parameter.units, None);
        for rule in rules {
            match rule.action {
                Action::Exclude => {}
                Action::Constrain(constraint) => limits.set(constraint),
                Action::Penalize(more) => {
                    let specificity = Some(rule.specificity());
                    let adds = specificity == penalty_specificity;
                    penalty = if adds { penalty + more } else { more };
                    penalty_specificity = specificity;
                }
                Action::UnitAxis(axis) => {
                    let (name, rank) = (format!("the unit axis of {path}"), parameter.rank);
                    setting::require(axis < rank, &name, axis, &format!("below {rank}"))?;
                    units = Units::along(axis);
                }
            }
        }
        setting::require(
            limits.are_compatible(),
            &format!("the box on {path}"),
            limits.weight.unwrap_or_default(),
            "one that its norm constraint cannot scale a weight out of",
        )?;
        Ok(Some(Treatment {
            penalty,
            limits,
            units,
            decays: parameter.is_weight,
            sparse: parameter.sparse,
        }))
    }
}

impl Rule {
    fn segments(&self) -> impl Iterator<Item = &str> {
        self.path.split_terminator('.')
    }

    fn specificity(&self) -> [usize; 2] {
        let named = self.segments().filter(|&segment| segment != "*");
        [named.count(), self.segments().count()]
    }

    fn chooses(&self, parameter: &Parameter) -> bool {
        parameter.paths.iter().any(|path| {
            let mut names = path.split_terminator('.');
            let is_prefix = (self.segments())
                .all(|segment| names.next().is_some_and(|name| segment == "*" || segment == name));
            let is_named = names.next().is_none() && !self.path.ends_with('*');
            is_prefix && (parameter.is_weight || is_named)
        })
    }
}

//! What a loss has to supply, and the ways in which it can run its formula on a batch.

use burn::Tensor;
use burn::tensor::{IntDType, TensorData};
use burn_formula::setting::{self, Checked};
use burn_formula::{Axis, Formula, Layer, Product, RowFormula, RowInputs, Weighting};
use burn_formula::{elementwise, is_host, repeated, rowwise, rowwise_of_layer, sums, widened};

use crate::guard::{Allowed, Guarded};

pub trait Loss {
    fn evaluate(&self, batch: Batch) -> Tensor<1>;

    fn ignore_index(&self) -> Option<i64> {
        None
    }

    fn class_weights(&self) -> Option<&[f64]> {
        None
    }

    /// Whether the targets are distributions over the classes, and not labels.
    fn has_distributions(&self) -> bool {
        false
    }
}

/// Implements [`Loss`] for a module that has a config, with the optional parts in brackets.
macro_rules! implement_loss {
    ($name:ident [$($setting:ident),*], |$config:ident, $batch:ident| $evaluate:expr) => {
        impl $crate::batch::Loss for $name {
            fn evaluate(&self, $batch: $crate::batch::Batch) -> burn::Tensor<1> {
                let $config = &self.config;
                $evaluate
            }

            $($crate::batch::implement_loss!($setting);)*
        }
    };
    (ignore_index) => {
        fn ignore_index(&self) -> Option<i64> {
            self.config.ignore_index
        }
    };
    (distributions) => {
        fn has_distributions(&self) -> bool {
            true
        }
    };
    (class_weights) => {
        fn class_weights(&self) -> Option<&[f64]> {
            self.config.class_weights.as_deref()
        }
    };
}
pub(crate) use implement_loss;

pub fn check_class_weights(weights: &Option<Vec<f64>>) -> Checked {
    let weights = weights.as_deref().unwrap_or_default();
    setting::each("class_weights", weights, setting::non_negative)
}

/// Scores `[rows, width]`, with targets of that shape or `[rows, 1]`.
#[derive(Clone)]
pub struct Batch<'a> {
    pub loss: &'a dyn Loss,
    pub scores: Tensor<2>,
    /// If there is one, `scores` are its inputs.
    pub layer: Option<Layer>,
    pub targets: Tensor<2>,
    pub known_labels: Option<&'a [i64]>,
    pub weighting: Weighting,
}

impl Batch<'_> {
    pub fn width(&self) -> usize {
        self.layer.as_ref().map_or(&self.scores, |layer| &layer.weights).dims()[1]
    }

    pub fn require_width(&self, width: usize, why: &str) {
        let given = self.width();
        assert!(
            given == width,
            "the scores' last axis must have length {width} ({why}), but has {given}"
        );
    }

    /// The setting called `name` as `[1, width]`.
    pub fn per_column(&self, name: &str, values: &[f64]) -> Tensor<2> {
        self.require_width(values.len(), &format!("the length of {name}"));
        let data = TensorData::new(values.to_vec(), [1, values.len()]);
        Tensor::from_data(data, (&self.scores.device(), self.targets.dtype()))
    }

    /// The same, where one value stands for all the columns.
    pub fn per_column_or_all(&self, name: &str, values: &[f64]) -> Tensor<2> {
        match values {
            [all] => Tensor::full([1, 1], *all, (&self.scores.device(), self.targets.dtype())),
            _ => self.per_column(name, values),
        }
    }

    fn class_weights(&self) -> Option<Tensor<2>> {
        Some(self.per_column("class_weights", self.loss.class_weights()?))
    }

    /// What each sample's class weighs in a mean, `[rows, 1]`, if classes have weights.
    pub fn class_weight_of_samples(&self) -> Option<Tensor<2>> {
        let weights = self.class_weights()?;
        let [rows, _] = self.scores.dims();
        if self.loss.has_distributions() {
            let [by_sample] = sums(Product, [self.targets.clone(), weights], Axis::EachRow);
            return Some(by_sample);
        }
        let labels = self.targets.clone().clamp(0.0, (self.width() - 1) as f64);
        let labels = labels.cast(IntDType::I32).reshape([rows]);
        Some(weights.reshape([self.width(), 1]).select(0, labels))
    }

    /// The labels on the host, with `None` for a sample that is known not to count.
    pub fn read_labels(&self, classes: usize) -> Vec<Option<u32>> {
        let labels: Vec<f32> = match self.known_labels.filter(|_| !is_host(&self.scores.device())) {
            Some(labels) => {
                let ignored = self.loss.ignore_index();
                labels
                    .iter()
                    .map(|&label| if Some(label) == ignored { f32::NAN } else { label as f32 })
                    .collect()
            }
            None => self.counting_targets().into_data().iter().collect(),
        };
        let checked = |(sample, label): (usize, f32)| {
            if label < 0.0 || label >= classes as f32 {
                Allowed::labels(classes).refuse(sample, label);
            }
            (!label.is_nan()).then_some(label as u32)
        };
        labels.into_iter().enumerate().map(checked).collect()
    }

    /// The scores, with 0 in the rows of weight 0. Those may hold NaN, which products would spread.
    pub fn counting_scores(&self) -> Tensor<2> {
        self.filled_where_absent(widened(self.scores.clone()), 0.0)
    }

    /// The targets, with NaN for those of weight 0.
    pub fn counting_targets(&self) -> Tensor<2> {
        self.filled_where_absent(self.targets.clone().without_autodiff(), f64::NAN)
    }

    pub fn filled_where_absent(&self, values: Tensor<2>, fill: f64) -> Tensor<2> {
        let Some(weights) = self.weighting.weights.clone() else { return values };
        let absent = repeated(weights.without_autodiff().equal_scalar(0.0), values.dims());
        values.mask_fill(absent, fill)
    }

    /// Runs a formula of score and target, where any target will do.
    pub fn on_values(self, formula: impl Formula<2>) -> Tensor<1> {
        elementwise(formula, [self.scores, self.targets], self.weighting)
    }

    /// Runs a formula of score and target, where targets are from 0 to 1.
    pub fn on_tags(self, formula: impl Formula<2>) -> Tensor<1> {
        let inputs = [self.scores.clone(), self.targets.clone()];
        self.guarding(formula, inputs, Allowed::FRACTION)
    }

    /// Runs a formula whose second input is the target.
    pub fn guarding<const N: usize>(
        self,
        formula: impl Formula<N>,
        inputs: [Tensor<2>; N],
        allowed: Allowed,
    ) -> Tensor<1> {
        let guarded = Guarded { formula, allowed };
        let result = elementwise(guarded, inputs, self.weighting.clone());
        allowed.enforce(&self, result)
    }

    /// Runs a row formula, where targets are labels with a class for each score.
    pub fn on_labels<const K: usize>(self, formula: impl RowFormula<K> + 'static) -> Tensor<1> {
        let allowed = Allowed::labels(self.width());
        self.on_rows(formula, allowed)
    }

    pub fn on_rows<const K: usize>(
        self,
        formula: impl RowFormula<K> + 'static,
        allowed: Allowed,
    ) -> Tensor<1> {
        let inputs = RowInputs {
            scores: self.scores.clone(),
            targets: self.targets.clone(),
            settings: self.class_weights(),
        };
        let guarded = Guarded { formula, allowed };
        let result = match self.layer.clone() {
            Some(layer) => rowwise_of_layer(guarded, inputs, layer, self.weighting.clone()),
            None => rowwise(guarded, inputs, self.weighting.clone()),
        };
        allowed.enforce(&self, result)
    }
}

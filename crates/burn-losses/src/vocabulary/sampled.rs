//! Losses that set the right class against a few drawn at random.

use std::fmt;
use std::sync::{Arc, Mutex, PoisonError};

use burn::Tensor;
use burn::config::Config;
use burn::module::Module;
use burn::tensor::{Device, Int, TensorData};
use burn_formula::setting::{self, Checked, or_panic};
use burn_formula::{Bags, Formula, Real, RowInputs, Weighting};
use burn_formula::{as_matrix, dense, elementwise, reshaped, rowwise, widened};
use rand::SeedableRng;
use rand::rngs::StdRng;
use rand_distr::Distribution;
use rand_distr::weighted::WeightedAliasIndex;

use super::hierarchical::sum_of_log_losses;
use super::on_device::{DeviceLabels, DeviceTable};
use super::{Table, check_classes, zero_table};
use crate::batch::{Batch, Loss};
use crate::module::loss_methods;

/// Settings of [`SampledSoftmaxLoss`] and [`NegativeSamplingLoss`].
#[derive(Config, Debug, PartialEq)]
pub struct SampledLossConfig {
    /// The length of the hidden vectors.
    pub width: usize,
    /// How many classes are drawn: for the batch in sampled softmax, and for each sample in
    /// negative sampling.
    pub samples: usize,
    /// Classes are drawn in proportion to `max(count, 1)` to this power. At 0, all alike.
    #[config(default = 0.75)]
    pub power: f64,
    /// Decides the draws. Clones of the module draw from one sequence.
    #[config(default = 0)]
    pub seed: u64,
    /// Whether a step touches only the classes that it drew or was given. See [`Table`].
    #[config(default = false)]
    pub sparse: bool,
    /// A label whose samples add nothing, such as the one for padding.
    pub ignore_index: Option<i64>,
}

impl SampledLossConfig {
    /// Checks the settings.
    pub fn validate(&self) -> Checked {
        setting::at_least("width", self.width, 1)?;
        setting::at_least("samples", self.samples, 1)?;
        setting::fraction("power", self.power)
    }

    /// Creates sampled softmax for classes that occur `counts` times. It starts out predicting
    /// their frequencies.
    ///
    /// # Panics
    ///
    /// If [`Self::validate`] fails, or unless there are 1 to 2²⁴ counts.
    #[track_caller]
    pub fn init_softmax(&self, counts: &[u64], device: &Device) -> SampledSoftmaxLoss {
        let sampler = Sampler::new(self, counts);
        let total: f64 = counts.iter().map(|&count| count.max(1) as f64).sum();
        let log_shares = counts.iter().map(|&count| (count.max(1) as f64 / total).ln()).collect();
        let bias =
            burn::module::Param::from_data(TensorData::new(log_shares, [counts.len(), 1]), device);
        SampledSoftmaxLoss {
            weight: zero_table([counts.len(), self.width], self.sparse, device),
            bias: Table::new(bias, self.sparse),
            sampler,
        }
    }

    /// Creates negative sampling for classes that occur `counts` times.
    ///
    /// # Panics
    ///
    /// If [`Self::validate`] fails, or unless there are 1 to 2²⁴ counts.
    #[track_caller]
    pub fn init_negative(&self, counts: &[u64], device: &Device) -> NegativeSamplingLoss {
        let sampler = Sampler::new(self, counts);
        NegativeSamplingLoss {
            weight: zero_table([counts.len(), self.width], self.sparse, device),
            sampler,
        }
    }
}

#[derive(Clone)]
struct Sampler {
    config: SampledLossConfig,
    probabilities: Arc<[f64]>,
    source: Arc<(WeightedAliasIndex<f64>, Mutex<StdRng>)>,
}

impl Sampler {
    #[track_caller]
    fn new(config: &SampledLossConfig, counts: &[u64]) -> Self {
        or_panic(config.validate().and(check_classes("the number of counts", counts.len())));
        // A class that is never drawn would never be pushed down.
        let weights: Vec<_> =
            counts.iter().map(|&count| (count.max(1) as f64).powf(config.power)).collect();
        let total: f64 = weights.iter().sum();
        let rng = Mutex::new(StdRng::seed_from_u64(config.seed));
        Self {
            config: config.clone(),
            probabilities: weights.iter().map(|weight| weight / total).collect(),
            source: Arc::new((WeightedAliasIndex::new(weights).expect("they are positive"), rng)),
        }
    }

    fn draw(&self) -> Vec<u32> {
        let mut rng = self.source.1.lock().unwrap_or_else(PoisonError::into_inner);
        (0..self.config.samples).map(|_| self.source.0.sample(&mut rng) as u32).collect()
    }

    /// The number of classes, once the batch is known to fit.
    fn classes_for(&self, batch: &Batch) -> usize {
        batch.require_width(self.config.width, "the hidden vectors' width");
        self.probabilities.len()
    }
}

impl fmt::Debug for Sampler {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.config.fmt(formatter)
    }
}

/// Sampled softmax: an output layer `f = W·h + b` with an estimate of its cross-entropy.
///
/// The other classes' part of the softmax's sum is estimated from `S` draws `s ≠ y` of probability
/// `q_s`, as `Σ exp(f_s − ln(S·q_s))`. Its "scores" are the hidden vectors, `[.., width]`. The loss
/// is always the estimate, which is too low on average; evaluate with [`Self::scores`].
///
/// Source: Jean et al. (2015).
///
/// ```
/// # use burn::prelude::*;
/// # use burn_losses::*;
/// # let device = Device::flex();
/// let output = SampledLossConfig::new(8, 2000).init_softmax(&[25, 25, 50], &device);
/// let (hidden, labels) = (Tensor::<2>::ones([1, 8], &device), Tensor::<1, Int>::from_ints([0], &device));
/// let estimate: f32 = output.forward(hidden, labels, Reduction::Mean).into_scalar();
/// assert!((estimate - 4f32.ln()).abs() < 0.05);
/// ```
#[derive(Module, Debug)]
pub struct SampledSoftmaxLoss {
    /// `[classes, width]`.
    pub weight: Table,
    /// `[classes, 1]`.
    pub bias: Table,
    #[module(skip)]
    sampler: Sampler,
}

impl SampledSoftmaxLoss {
    loss_methods!(per_looked_up_label);

    /// Every class's score, `[.., classes]`, for [`CrossEntropyLoss`](crate::CrossEntropyLoss).
    pub fn scores<const D: usize>(&self, hidden: Tensor<D>) -> Tensor<D> {
        let mut dims = hidden.dims();
        dims[D - 1] = self.weight.dims()[0];
        reshaped(affine(as_matrix(hidden), self.weight.all(), self.bias.all()), dims)
    }

    fn scores_of_labels(&self, batch: &Batch, hidden: Tensor<2>, class_count: usize) -> Tensor<2> {
        let dtype = hidden.dtype();
        let on_device = |table| DeviceTable::for_batch(table, batch);
        if let Some((weight, bias)) = on_device(&self.weight).zip(on_device(&self.bias)) {
            let DeviceLabels { classes, fault } = DeviceLabels::of(batch, class_count);
            return weight.dots(hidden, classes.clone()) + bias.rows(classes).cast(dtype) + fault;
        }
        let labels = batch.read_labels(class_count).into_iter().map(|label| label.unwrap_or(0));
        let labels = Bags::singles(labels.collect());
        self.weight.dots(hidden, labels.clone()) + self.bias.weighted_sums(labels).cast(dtype)
    }
}

fn affine(hidden: Tensor<2>, weights: Tensor<2>, bias: Tensor<2>) -> Tensor<2> {
    let hidden = widened(hidden);
    let dtype = hidden.dtype();
    let [classes, _] = weights.dims();
    dense(hidden, weights.cast(dtype).transpose(), Some(bias.cast(dtype).reshape([classes])), false)
}

impl Loss for SampledSoftmaxLoss {
    fn evaluate(&self, batch: Batch) -> Tensor<1> {
        let class_count = self.sampler.classes_for(&batch);
        if batch.scores.dims()[0] == 0 {
            return elementwise(crate::terms::Itself, [batch.scores], batch.weighting);
        }
        let (drawn, options) =
            (self.sampler.draw(), (&batch.scores.device(), batch.targets.dtype()));
        let row_of =
            |values: Vec<f64>| Tensor::<1>::from_data(values.as_slice(), options).unsqueeze::<2>();
        let expected =
            |&class: &u32| (drawn.len() as f64 * self.sampler.probabilities[class as usize]).ln();
        let corrections = row_of(drawn.iter().map(expected).collect());

        let hidden = batch.counting_scores();
        let of_right = self.scores_of_labels(&batch, hidden.clone(), class_count);
        let rows = |table: &Table| table.weighted_sums(Bags::singles(drawn.clone()));
        let of_drawn = affine(
            hidden,
            rows(&self.weight),
            rows(&self.bias).cast(options.1) - corrections.transpose(),
        );

        let shape = of_drawn.dims();
        let classes = row_of(drawn.iter().map(|&class| f64::from(class)).collect());
        let inputs = [of_drawn, batch.targets.clone(), classes];
        let of_others = reshaped(elementwise(UnlessRight, inputs, Weighting::each()), shape);
        let scores = Tensor::cat(vec![of_right, of_others], 1);
        let inputs = RowInputs { scores, targets: batch.targets.zeros_like(), settings: None };
        rowwise(crate::classification::CrossEntropy, inputs, batch.weighting)
    }

    fn ignore_index(&self) -> Option<i64> {
        self.sampler.config.ignore_index
    }
}

/// A drawn class's score, masked where it is the label.
#[derive(Clone, Copy)]
struct UnlessRight;

impl Formula<3> for UnlessRight {
    #[inline(always)]
    fn value<R: Real>(&self, [score, label, class]: [R; 3]) -> R {
        score.unless(label.equals(class), f64::NEG_INFINITY)
    }
}

/// Negative sampling: `−ln σ(v_y·h) − Σ ln σ(−v_s·h)` over classes `s ≠ y` drawn for each sample.
///
/// It learns good vectors, but no probabilities. Its "scores" are the hidden vectors,
/// `[.., width]`.
///
/// Source: Mikolov et al. (2013).
///
/// ```
/// # use burn::prelude::*;
/// # use burn_losses::*;
/// # let device = Device::flex();
/// let output = SampledLossConfig::new(8, 5).init_negative(&vec![1; 10_000], &device);
/// let (hidden, labels) = (Tensor::<2>::ones([1, 8], &device), Tensor::<1, Int>::from_ints([0], &device));
/// let loss: f32 = output.forward(hidden, labels, Reduction::Mean).into_scalar();
/// assert!((loss - 6.0 * 2f32.ln()).abs() < 1e-5);
/// ```
#[derive(Module, Debug)]
pub struct NegativeSamplingLoss {
    /// `[classes, width]`.
    pub weight: Table,
    #[module(skip)]
    sampler: Sampler,
}

impl NegativeSamplingLoss {
    loss_methods!(per_looked_up_label);
}

impl Loss for NegativeSamplingLoss {
    fn evaluate(&self, batch: Batch) -> Tensor<1> {
        let class_count = self.sampler.classes_for(&batch);
        if let Some(table) = DeviceTable::for_batch(&self.weight, &batch) {
            let DeviceLabels { classes, fault } = DeviceLabels::of(&batch, class_count);
            let shape = [classes.dims()[0], self.sampler.config.samples];
            let drawn = (0..shape[0]).flat_map(|_| self.sampler.draw()).map(i64::from).collect();
            let drawn = Tensor::<2, Int>::from_data(TensorData::new(drawn, shape), &fault.device());
            let is_wrong = drawn.clone().not_equal(classes.clone().expand(shape));
            let signs = vec![-is_wrong.float().cast(fault.dtype()), fault + 1.0];
            let indices = Tensor::cat(vec![drawn, classes], 1);
            return table.sum_of_log_losses(batch, indices, Tensor::cat(signs, 1));
        }
        let mut bags = Bags::new();
        for label in batch.read_labels(class_count) {
            bags.push(label.into_iter().flat_map(|right| {
                let wrong = self.sampler.draw().into_iter().filter(move |&class| class != right);
                wrong.map(|class| (class, -1.0)).chain([(right, 1.0)])
            }));
        }
        sum_of_log_losses(&self.weight, batch, bags)
    }

    fn ignore_index(&self) -> Option<i64> {
        self.sampler.config.ignore_index
    }
}

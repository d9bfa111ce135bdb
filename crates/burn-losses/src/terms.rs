//! Shapes, weights and reductions, which all losses treat alike.

use burn::Tensor;
use burn::nn::loss::Reduction;
use burn::tensor::kind::Basic;
use burn::tensor::{Bool, DType, Float, FloatDType, Int};
use burn_formula::{Formula, Layer, Real, Weighting};
use burn_formula::{as_matrix, elementwise, is_host, reshaped, widened, working_dtype};

use crate::Total;
use crate::batch::{Batch, Loss};

/// Labels are compared as f32, which holds whole numbers up to this.
pub const MAX_CLASSES: usize = 1 << f32::MANTISSA_DIGITS;

/// The kinds of tensor that can hold targets: floats, integers and booleans.
pub trait TargetKind: Basic {
    #[doc(hidden)]
    fn to_float<const D: usize>(targets: Tensor<D, Self>, dtype: FloatDType) -> Tensor<D>;
}

macro_rules! target_kinds {
    ($($kind:ty),*) => {$(
        impl TargetKind for $kind {
            fn to_float<const D: usize>(targets: Tensor<D, Self>, dtype: FloatDType) -> Tensor<D> {
                targets.cast(dtype)
            }
        }
    )*};
}
target_kinds!(Int, Bool);

impl TargetKind for Float {
    fn to_float<const D: usize>(targets: Tensor<D>, dtype: FloatDType) -> Tensor<D> {
        widened(targets).cast(dtype)
    }
}

/// The terms of a loss on one batch. Nothing is computed until they are reduced.
///
/// ```
/// # use burn::prelude::*;
/// # use burn_losses::*;
/// # let device = Device::flex();
/// let loss = SquaredErrorLossConfig::new().init();
/// let scores = Tensor::<2>::from_floats([[1.0], [3.0]], &device);
/// let weights = Tensor::<1>::from_floats([3.0, 1.0], &device);
///
/// let terms = loss.terms(scores.clone(), scores.zeros_like()).weighted(weights);
/// assert_eq!(terms.reduce(Reduction::Mean).into_scalar::<f32>(), (3.0 + 9.0) / 4.0);
/// ```
#[derive(Clone)]
#[must_use = "terms do nothing until they are reduced"]
pub struct Terms<'a> {
    loss: &'a dyn Loss,
    scores: Tensor<2>,
    targets: Tensor<2>,
    weights: Option<Tensor<2>>,
    /// What turns `scores`, which are then hidden vectors, into the real ones.
    layer: Option<Layer>,
    /// The targets again, if the host has them.
    known_labels: Option<&'a [i64]>,
    /// The scores' own shape.
    dims: Vec<usize>,
    per_element: bool,
}

impl<'a> Terms<'a> {
    #[track_caller]
    pub(crate) fn per_element<const D: usize, K: TargetKind>(
        loss: &'a dyn Loss,
        scores: Tensor<D>,
        targets: Tensor<D, K>,
    ) -> Self {
        let (dims, given) = (scores.dims(), targets.dims());
        assert!(dims == given, "targets must have the scores' shape {dims:?}, but have {given:?}");
        let targets = K::to_float(targets, working_dtype(scores.dtype()).into());
        Self {
            loss,
            scores: as_matrix(scores),
            targets: as_matrix(targets),
            weights: None,
            layer: None,
            known_labels: None,
            dims: dims.into(),
            per_element: true,
        }
    }

    #[track_caller]
    pub(crate) fn per_sample<const D: usize, K: TargetKind>(
        loss: &'a dyn Loss,
        scores: Tensor<D>,
        targets: Tensor<D, K>,
    ) -> Self {
        require_samples(&scores.dims());
        Self { per_element: false, ..Self::per_element(loss, scores, targets) }
    }

    #[track_caller]
    pub(crate) fn per_target<const D: usize, const S: usize, K: TargetKind>(
        loss: &'a dyn Loss,
        scores: Tensor<D>,
        targets: Tensor<S, K>,
    ) -> Self {
        let (dims, given) = (scores.dims(), targets.dims());
        require_samples(&dims);
        let samples = &dims[..D - 1];
        assert!(
            samples == given,
            "targets for scores of shape {dims:?} must have shape {samples:?}, but have {given:?}"
        );
        // Integers are outside the graph, and so are cheaper to reshape.
        let targets = reshaped(targets, [samples.iter().product(), 1]);
        Self {
            loss,
            targets: K::to_float(targets, working_dtype(scores.dtype()).into()),
            scores: as_matrix(scores),
            weights: None,
            layer: None,
            known_labels: None,
            dims: dims.into(),
            per_element: false,
        }
    }

    #[track_caller]
    pub(crate) fn per_known_label(
        loss: &'a dyn Loss,
        scores: Tensor<2>,
        labels: &'a [i64],
    ) -> Self {
        let targets = Tensor::<1, Int>::from_data(labels, &scores.device());
        Self { known_labels: Some(labels), ..Self::per_target(loss, scores, targets) }
    }

    #[track_caller]
    pub(crate) fn through(mut self, layer: Layer) -> Self {
        let ([inputs, classes], dims) = (layer.weights.dims(), &self.dims);
        assert!(
            dims.ends_with(&[inputs]),
            "hidden vectors must be [.., {inputs}], but are {dims:?}"
        );
        require_samples(&[self.scores.dims()[0], classes]);
        self.layer = Some(layer);
        self
    }

    /// Weights the terms, on top of any earlier weights. A sample of weight 2 counts as two, and
    /// one of weight 0 adds nothing whatever it holds.
    ///
    /// `weights` has the scores' shape without the last axis. Where each element is a term it may
    /// have their full shape instead, for instance to leave out targets that are missing.
    #[track_caller]
    pub fn weighted<const W: usize, K: TargetKind>(mut self, weights: Tensor<W, K>) -> Self {
        let [rows, width] = self.scores.dims();
        let (given, samples) = (weights.dims(), &self.dims[..self.dims.len() - 1]);
        let shape = if given == samples {
            [rows, 1]
        } else if self.per_element && given[..] == self.dims {
            [rows, width]
        } else if self.per_element {
            let dims = &self.dims;
            panic!("weights must have shape {samples:?} or {dims:?}, but have {given:?}")
        } else {
            panic!("weights must have shape {samples:?}, but have {given:?}")
        };
        let weights = reshaped(K::to_float(weights, self.dtype().into()), shape);
        self.weights = Some(match self.weights {
            Some(earlier) => earlier * weights,
            None => weights,
        });
        self
    }

    /// The loss as one number, in f32 unless the scores are f64.
    pub fn reduce(self, reduction: Reduction) -> Tensor<1> {
        let terms = self.without_ignored();
        let divisor = match terms.divisor(&reduction) {
            Count::Known(divisor) => divisor,
            Count::Computed(divisor) if can_read(&divisor) => divisor.into_scalar(),
            Count::Computed(divisor) => {
                let sum = terms.evaluate(1.0, true);
                return Total { sum, divisor: Some(divisor) }.value();
            }
        };
        terms.evaluate(if divisor == 0.0 { 0.0 } else { 1.0 / divisor }, true)
    }

    /// The weighted sum, and what `reduction` would divide it by.
    pub fn total(self, reduction: Reduction) -> Total {
        let terms = self.without_ignored();
        let divisor = match terms.divisor(&reduction) {
            _ if matches!(reduction, Reduction::Sum) => None,
            Count::Known(value) => Some(Tensor::full([1], value, (&terms.device(), terms.dtype()))),
            Count::Computed(divisor) => Some(divisor),
        };
        let sum = terms.evaluate(1.0, true);
        Total { sum, divisor }
    }

    /// Each weighted term, in the scores' float type.
    ///
    /// # Panics
    ///
    /// If `R` is not the terms' rank.
    #[track_caller]
    pub fn unreduced<const R: usize>(self) -> Tensor<R> {
        let dims = &self.dims[..self.dims.len() - usize::from(!self.per_element)];
        let Ok(dims) = <[usize; R]>::try_from(dims) else {
            panic!("the terms have shape {dims:?}, which is not of rank {R}")
        };
        let dtype = self.scores.dtype();
        reshaped(self.without_ignored().evaluate(1.0, false), dims).cast(dtype)
    }

    fn dtype(&self) -> DType {
        working_dtype(self.scores.dtype())
    }

    fn device(&self) -> burn::tensor::Device {
        self.scores.device()
    }

    fn without_ignored(mut self) -> Self {
        if let Some(label) = self.loss.ignore_index() {
            let weights = self.weights.unwrap_or_else(|| self.targets.ones_like());
            let inputs = [weights, self.targets.clone()];
            let [weights] = burn_formula::map(UnlessIgnored(label as f64), inputs);
            self.weights = Some(weights);
        }
        self
    }

    fn divisor(&self, reduction: &Reduction) -> Count {
        let [rows, width] = self.scores.dims();
        let count = if self.per_element { rows * width } else { rows };
        match reduction {
            Reduction::Sum => Count::Known(1.0),
            Reduction::BatchMean => Count::Known(self.dims[0] as f64),
            _ if count == 0 => Count::Known(0.0),
            Reduction::Mean | Reduction::Auto => {
                let (values, weights) = match self.batch(1.0, true).class_weight_of_samples() {
                    Some(by_class) => (Some(by_class), self.weights.clone()),
                    None => (self.weights.clone(), None),
                };
                values.map_or(Count::Known(count as f64), |values| {
                    let terms_each = count / values.shape().num_elements();
                    let weighting = Weighting { weights, ..Weighting::sum(terms_each as f64) };
                    Count::Computed(elementwise(Itself, [values], weighting))
                })
            }
        }
    }

    fn batch(&self, scale: f64, summed: bool) -> Batch<'a> {
        let weights = self.weights.clone();
        Batch {
            loss: self.loss,
            layer: self.layer.clone(),
            known_labels: self.known_labels,
            scores: self.scores.clone(),
            targets: self.targets.clone(),
            weighting: Weighting { weights, scale, summed },
        }
    }

    fn evaluate(self, scale: f64, summed: bool) -> Tensor<1> {
        self.loss.evaluate(self.batch(scale, summed))
    }
}

/// Whether reading `tensor` makes nobody wait and cuts no gradient.
fn can_read(tensor: &Tensor<1>) -> bool {
    is_host(&tensor.device()) && !burn_formula::is_tracked(tensor)
}

#[allow(clippy::large_enum_variant)]
enum Count {
    Known(f64),
    Computed(Tensor<1>),
}

#[track_caller]
fn require_samples(dims: &[usize]) {
    assert!(
        dims.len() >= 2 && (1..=MAX_CLASSES).contains(&dims[dims.len() - 1]),
        "scores must be [samples, .., classes] with 1 to {MAX_CLASSES} classes, but are {dims:?}"
    );
}

#[derive(Clone, Copy)]
pub struct Itself;

impl Formula<1> for Itself {
    #[inline(always)]
    fn value<R: Real>(&self, [value]: [R; 1]) -> R {
        value
    }
}

#[derive(Clone, Copy)]
struct UnlessIgnored(f64);

impl Formula<2> for UnlessIgnored {
    #[inline(always)]
    fn value<R: Real>(&self, [weight, label]: [R; 2]) -> R {
        weight.unless(label.equals(self.0), 0.0)
    }
}

use burn::Tensor;
use burn::tensor::{Int, TensorData};
use burn_formula::setting::{self, or_panic};
use burn_formula::{
    Map, Real, as_matrix, column_indices, log_softmax, repeated, reshaped, widened,
};

/// A running sum of probabilities that should reach a quantile exactly may fall this far short.
const ROUNDING: f64 = 1e-6;

/// For each sample, a distribution over ordered levels.
///
/// Which summary is best depends on the metric: the mean for squared error, the median for
/// absolute error, and the mode for accuracy. Summaries are `[.., 1]`, in the levels' values,
/// which are `0, 1, …` unless [`Self::with_values`] says otherwise.
///
/// ```
/// # use burn::prelude::*;
/// # use burn_losses::*;
/// # let device = Device::flex();
/// let probabilities = Tensor::<2>::from_floats([[0.4, 0.0, 0.2, 0.1, 0.3]], &device);
/// let stars = LevelDistribution::new(probabilities).with_values(&[1.0, 2.0, 3.0, 4.0, 5.0]);
///
/// assert!((stars.mean().into_scalar::<f32>() - 2.9).abs() < 1e-6);
/// assert_eq!(stars.median().into_scalar::<f32>(), 3.0);
/// assert_eq!(stars.mode().into_scalar::<f32>(), 1.0);
/// assert_eq!(stars.confidence().into_scalar::<f32>(), 0.4);
/// ```
#[derive(Clone, Debug)]
pub struct LevelDistribution<const D: usize> {
    /// `[samples, levels]`.
    probabilities: Tensor<2>,
    /// `[1, levels]`.
    values: Tensor<2>,
    dims: [usize; D],
}

impl<const D: usize> LevelDistribution<D> {
    /// From `[.., levels]` probabilities.
    pub fn new(probabilities: Tensor<D>) -> Self {
        let dims = probabilities.dims();
        Self::from_matrix(widened(as_matrix(probabilities)), dims)
    }

    /// From the `[.., levels]` scores of a softmax classifier.
    pub fn from_scores(scores: Tensor<D>) -> Self {
        let dims = scores.dims();
        Self::from_matrix(log_softmax(as_matrix(scores)).exp(), dims)
    }

    /// From the costs, `−ln p`, of stopping below each boundary and of getting past it.
    pub(super) fn from_boundaries(stops: Tensor<2>, passes: Tensor<2>, dims: [usize; D]) -> Self {
        let free = Tensor::zeros([stops.dims()[0], 1], (&stops.device(), stops.dtype()));
        let costs = Tensor::cat(vec![stops, free.clone()], 1) + Tensor::cat(vec![free, passes], 1);
        Self::from_matrix(costs.neg().exp(), dims)
    }

    fn from_matrix(probabilities: Tensor<2>, mut dims: [usize; D]) -> Self {
        let levels = probabilities.dims()[1];
        dims[D - 1] = levels;
        let values = column_indices(levels, &probabilities.device(), probabilities.dtype());
        Self { values, probabilities, dims }
    }

    /// Gives the levels their values, such as 1 to 5 stars.
    ///
    /// # Panics
    ///
    /// Unless there is one value for each level, and they rise.
    #[track_caller]
    pub fn with_values(mut self, values: &[f64]) -> Self {
        let levels = self.dims[D - 1];
        let valid = values.len() == levels && values.is_sorted_by(|low, high| low < high);
        let expected = format!("{levels} rising numbers, one for each level");
        or_panic(setting::require(valid, "values", values, &expected));
        let data = TensorData::new(values.to_vec(), [1, levels]);
        self.values = Tensor::from_data(data, (&self.values.device(), self.values.dtype()));
        self
    }

    /// `[.., levels]`.
    pub fn probabilities(&self) -> Tensor<D> {
        reshaped(self.probabilities.clone(), self.dims)
    }

    /// The expected value.
    pub fn mean(&self) -> Tensor<D> {
        self.per_sample((self.probabilities.clone() * self.values.clone()).sum_dim(1))
    }

    /// The lowest value that has half the probability at or below it.
    pub fn median(&self) -> Tensor<D> {
        self.quantile(0.5)
    }

    /// The likeliest value.
    pub fn mode(&self) -> Tensor<D> {
        self.value_at(self.probabilities.clone().argmax(1))
    }

    /// The probability of the [`Self::mode`].
    pub fn confidence(&self) -> Tensor<D> {
        self.per_sample(self.probabilities.clone().max_dim(1) + self.nan_where_unknown())
    }

    /// The lowest possible value that has `share` of the probability at or below it.
    ///
    /// # Panics
    ///
    /// Unless `share` is from 0 to 1.
    #[track_caller]
    pub fn quantile(&self, share: f64) -> Tensor<D> {
        or_panic(setting::fraction("share", share));
        let short =
            (self.probabilities.clone().cumsum(1)).lower_equal_scalar((share - ROUNDING).max(0.0));
        self.value_at(short.int().sum_dim(1))
    }

    /// The ends of the central interval that holds at least `coverage` of the probability.
    ///
    /// # Panics
    ///
    /// Unless `coverage` is from 0 to 1.
    #[track_caller]
    pub fn interval(&self, coverage: f64) -> (Tensor<D>, Tensor<D>) {
        or_panic(setting::fraction("coverage", coverage));
        let tail = (1.0 - coverage) / 2.0;
        (self.quantile(tail), self.quantile(1.0 - tail))
    }

    fn value_at(&self, levels: Tensor<2, Int>) -> Tensor<D> {
        let levels = levels.clamp(0, self.dims[D - 1] as i64 - 1);
        let values = repeated(self.values.clone(), self.probabilities.dims());
        self.per_sample(values.gather(1, levels) + self.nan_where_unknown())
    }

    /// 0, or NaN for a sample whose probabilities hold one: picking a level would hide it.
    fn nan_where_unknown(&self) -> Tensor<2> {
        self.probabilities.clone().sum_dim(1) * 0.0
    }

    fn per_sample(&self, values: Tensor<2>) -> Tensor<D> {
        let mut dims = self.dims;
        dims[D - 1] = 1;
        reshaped(values, dims)
    }
}

/// `−ln σ(−logit)` and `−ln σ(logit)`, for the logits of getting past each boundary.
pub(crate) fn stop_and_pass_costs(logits: Tensor<2>) -> [Tensor<2>; 2] {
    #[derive(Clone, Copy)]
    struct Costs;

    impl Map<1, 2> for Costs {
        #[inline(always)]
        fn outputs<R: Real>(&self, [logit]: [R; 1]) -> [R; 2] {
            logit.softpluses().into()
        }
    }

    burn_formula::map(Costs, [logits])
}

//! The entry points, each of which picks the fast path or the plain one.

use burn::Tensor;
use burn::tensor::activation::relu;
use burn::tensor::module::linear;

#[cfg(feature = "flex")]
use crate::fast;
use crate::matrix::{alike, as_matrix, common_shape, matrix_shape, reshaped, widened};
use crate::{Formula, Layer, Map, Product, RowFormula, RowInputs, plain};

/// What becomes of a formula's values.
#[derive(Clone, Debug)]
pub struct Weighting {
    /// A weight for each row, `[rows, 1]`, or for each value. A value of weight 0 is 0 and has
    /// gradient 0, whatever its inputs hold.
    pub weights: Option<Tensor<2>>,
    /// A factor for all values.
    pub scale: f64,
    /// Whether the values are added up to one.
    pub summed: bool,
}

impl Weighting {
    /// The values' sum, times `scale`.
    pub fn sum(scale: f64) -> Self {
        Self { weights: None, scale, summed: true }
    }

    /// The values as they are.
    pub fn each() -> Self {
        Self { summed: false, ..Self::sum(1.0) }
    }

    fn like<const D: usize>(mut self, scores: &Tensor<D>) -> Self {
        self.weights = self.weights.map(|weights| weights.cast(scores.dtype()));
        self
    }
}

/// What [`sums`] gives one sum for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Axis {
    /// The whole matrix: `[1, 1]`.
    Whole,
    /// Each row: `[rows, 1]`.
    EachRow,
    /// Each column: `[1, columns]`.
    EachColumn,
}

/// The differentiable values of `formula`, in row-major order, or their sum.
///
/// Inputs count [as matrices](as_matrix), and the first has the full shape. The fast path applies
/// when it alone needs a gradient.
pub fn elementwise<F: Formula<N>, const N: usize, const D: usize>(
    formula: F,
    inputs: [Tensor<D>; N],
    weighting: Weighting,
) -> Tensor<1> {
    let inputs = alike(inputs);
    let weighting = weighting.like(&inputs[0]);
    let shapes = inputs.each_ref().map(|input| matrix_shape(&input.dims()));
    let weights_shape = weighting.weights.as_ref().map(Tensor::dims);
    assert_eq!(common_shape(shapes.into_iter().chain(weights_shape)), shapes[0]);
    #[cfg(feature = "flex")]
    if fast::applies(&inputs[..1], &inputs[1..]) && fast::applies([], &weighting.weights) {
        return fast::elementwise(formula, inputs, weighting);
    }
    plain::elementwise(formula, inputs.map(as_matrix), weighting)
}

/// [`elementwise`] on a score, a level below `level_count`, and then an entry of each of `tables`:
/// the one at the level plus the table's offset, or the nearest. Tables have gradients too.
pub fn elementwise_by_level<F: Formula<N>, const N: usize, const T: usize>(
    formula: F,
    inputs: [Tensor<2>; 2],
    level_count: usize,
    tables: [(Tensor<1>, i32); T],
    weighting: Weighting,
) -> Tensor<1> {
    const { assert!(N == T + 2) };
    let [scores, levels] = alike(inputs);
    let (levels, weighting) = (levels.without_autodiff(), weighting.like(&scores));
    let tables = tables.map(|(table, offset)| (table.cast(scores.dtype()), offset));
    assert!(level_count > 0 && tables.iter().all(|(table, _)| table.dims()[0] > 0));
    let shape = scores.dims();
    assert!(levels.dims() == shape && weighting.weights.iter().all(|all| all.dims() == shape));
    #[cfg(feature = "flex")]
    if fast::applies([&scores], weighting.weights.iter().chain([&levels]))
        && fast::applies(tables.iter().map(|(table, _)| table), [])
    {
        return fast::by_level(formula, [scores, levels], level_count, tables, weighting);
    }
    let entries = tables.map(|(table, offset)| plain::look_up(table, levels.clone(), offset));
    let mut inputs = [scores, levels].into_iter().chain(entries);
    let inputs = std::array::from_fn(|_| inputs.next().expect("there are N"));
    plain::elementwise(formula, inputs, weighting)
}

/// The differentiable value of `formula` for each row, or their sum.
///
/// The fast path applies when the scores alone need a gradient.
pub fn rowwise<F: RowFormula<K>, const K: usize>(
    formula: F,
    inputs: RowInputs,
    weighting: Weighting,
) -> Tensor<1> {
    let width = inputs.scores.dims()[1];
    let (inputs, weighting) = checked(inputs, weighting, width, F::TARGET_PER_CELL);
    #[cfg(feature = "flex")]
    if fast::applies([&inputs.scores], constants(&inputs, &weighting)) {
        return fast::rowwise(formula, inputs, weighting);
    }
    plain::rowwise(formula, inputs, weighting)
}

/// [`rowwise`] on the scores that `layer` gives for `inputs.scores`, which are never all held at
/// once. The formula has one target for each row, and sees log-probabilities.
///
/// On the plain path, autodiff does hold them if the values are not summed.
pub fn rowwise_of_layer<F: RowFormula<K> + 'static, const K: usize>(
    formula: F,
    inputs: RowInputs,
    layer: Layer,
    weighting: Weighting,
) -> Tensor<1> {
    assert!(!F::TARGET_PER_CELL && F::VIEW == crate::View::LogProbabilities);
    let [depth, width] = layer.weights.dims();
    let (inputs, weighting) = checked(inputs, weighting, width, false);
    assert_eq!(inputs.scores.dims()[1], depth);
    assert!(layer.bias.iter().all(|bias| bias.dims() == [1, width]));
    let alike = |tensor: Tensor<2>| tensor.cast(inputs.scores.dtype());
    let layer = Layer { weights: alike(layer.weights), bias: layer.bias.map(alike) };
    #[cfg(feature = "flex")]
    {
        let variables = [&inputs.scores, &layer.weights].into_iter().chain(&layer.bias);
        if fast::applies(variables, constants(&inputs, &weighting)) {
            return fast::of_layer(formula, inputs, layer, weighting);
        }
    }
    plain::of_layer(formula, inputs, layer, weighting)
}

/// The inputs in one float type, once their shapes are known to fit rows of `width` scores.
fn checked(
    inputs: RowInputs,
    weighting: Weighting,
    width: usize,
    target_per_cell: bool,
) -> (RowInputs, Weighting) {
    let scores = widened(inputs.scores);
    let rows = scores.dims()[0];
    assert!(width > 0, "a row needs at least one score");
    assert_eq!(inputs.targets.dims(), [rows, if target_per_cell { width } else { 1 }]);
    assert!(inputs.settings.iter().all(|settings| settings.dims() == [1, width]));
    assert!(weighting.weights.iter().all(|weights| weights.dims() == [rows, 1]));
    let weighting = weighting.like(&scores);
    let targets = inputs.targets.cast(scores.dtype());
    let settings = inputs.settings.map(|settings| settings.cast(scores.dtype()));
    (RowInputs { scores, targets, settings }, weighting)
}

#[cfg(feature = "flex")]
fn constants<'a>(
    inputs: &'a RowInputs,
    weighting: &'a Weighting,
) -> impl Iterator<Item = &'a Tensor<2>> {
    inputs.settings.iter().chain(&weighting.weights).chain([&inputs.targets])
}

/// `input · weights + bias`, through a ReLU if it is `rectified`. The fast path applies to f32.
pub fn dense<const D: usize>(
    input: Tensor<D>,
    weights: Tensor<2>,
    bias: Option<Tensor<1>>,
    rectified: bool,
) -> Tensor<D> {
    let [depth, width] = weights.dims();
    assert!(input.dims()[D - 1] == depth && bias.iter().all(|bias| bias.dims() == [width]));
    #[cfg(feature = "flex")]
    if fast::applies([&input], []) && fast::applies([&weights], []) && fast::applies(&bias, []) {
        return fast::dense(input, weights, bias, rectified);
    }
    let scores = linear(input, weights, bias);
    if rectified { relu(scores) } else { scores }
}

/// 0, whose gradient by `input` is `gradient`.
pub fn with_gradient(input: Tensor<2>, gradient: Tensor<2>) -> Tensor<1> {
    assert_eq!(input.dims(), gradient.dims());
    #[cfg(feature = "flex")]
    if fast::applies([&input], [&gradient]) {
        return fast::with_gradient(input, gradient);
    }
    plain::with_gradient(input, gradient)
}

/// The outputs of `formula` for each element. Inputs that are not matrices have one shape.
///
/// The fast path applies when no input needs a gradient. It writes over inputs that nobody else
/// holds.
pub fn map<F: Map<N, M>, const N: usize, const M: usize, const D: usize>(
    formula: F,
    inputs: [Tensor<D>; N],
) -> [Tensor<D>; M] {
    assert!(D == 2 || inputs[1..].iter().all(|input| input.dims() == inputs[0].dims()));
    let inputs = alike(inputs);
    #[cfg(feature = "flex")]
    if fast::applies([], &inputs) {
        return fast::map(formula, inputs);
    }
    let dims = inputs[0].dims();
    plain::map(formula, inputs.map(as_matrix)).map(|output| match D {
        2 => Tensor::from_bridge(output.into_bridge()),
        _ => reshaped(output, dims),
    })
}

/// `weights`, with each row or column multiplied by `factor` of the sum of its squares.
pub fn rescaled(weights: Tensor<2>, units: Axis, factor: impl Formula<1>) -> Tensor<2> {
    assert!(units != Axis::Whole);
    let weights = widened(weights);
    #[cfg(feature = "flex")]
    if fast::applies([], [&weights]) {
        return fast::rescaled(weights, units, factor);
    }
    let [squares] = sums(Product, [weights.clone(), weights.clone()], units);
    let [factors] = map(factor, [squares]);
    let [weights] = map(Product, [weights, factors]);
    weights
}

/// [`map`], with the first output [`rescaled`]. Its squares are summed in the same pass.
pub fn map_rescaled<F: Map<N, M>, const N: usize, const M: usize>(
    formula: F,
    inputs: [Tensor<2>; N],
    units: Axis,
    factor: impl Formula<1>,
) -> [Tensor<2>; M] {
    assert!(units != Axis::Whole);
    let inputs = alike(inputs);
    #[cfg(feature = "flex")]
    if fast::applies([], &inputs) {
        return fast::map_rescaled(formula, inputs, units, factor);
    }
    let mut outputs = plain::map(formula, inputs);
    outputs[0] = rescaled(outputs[0].clone(), units, factor);
    outputs
}

/// The largest magnitude in a matrix that is not empty, and how many elements have it. Both are
/// `[1, 1]` constants, and mean nothing if an element is NaN.
pub fn largest_magnitude(matrix: Tensor<2>) -> [Tensor<2>; 2] {
    let matrix = widened(matrix.without_autodiff());
    #[cfg(feature = "flex")]
    if fast::applies([], [&matrix]) {
        return fast::largest_magnitude(matrix);
    }
    plain::largest_magnitude(matrix)
}

/// The outputs of `formula`, summed. The fast path applies when no input needs a gradient.
pub fn sums<F: Map<N, M>, const N: usize, const M: usize>(
    formula: F,
    inputs: [Tensor<2>; N],
    axis: Axis,
) -> [Tensor<2>; M] {
    let inputs = alike(inputs);
    #[cfg(feature = "flex")]
    if fast::applies([], &inputs) {
        return fast::sums(formula, inputs, axis);
    }
    plain::map(formula, inputs).map(|values| match axis {
        Axis::Whole => values.sum().reshape([1, 1]),
        Axis::EachRow => values.sum_dim(1),
        Axis::EachColumn => values.sum_dim(0),
    })
}

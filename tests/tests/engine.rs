//! The fast path against the plain one, at sizes that span blocks, tasks and reused buffers.

use burn::prelude::*;
use burn::tensor::DType;
use burn_formula::{
    Axis, Product, Weighting, elementwise, look_up, map, sums, widened, with_plain_path,
};
use burn_losses_tests::{assert_close, on_default_cpu, random, values};

const SHAPES: [[usize; 2]; 8] =
    [[1, 1], [3, 5], [9000, 1], [2500, 7], [700, 33], [17, 1025], [70, 1000], [2, 20_001]];

fn paths_agree(what: &str, work: impl Fn([usize; 2]) -> Vec<Tensor<2>>) {
    on_default_cpu(|| {
        for shape in SHAPES {
            for (fast, plain) in work(shape).into_iter().zip(with_plain_path(|| work(shape))) {
                assert_eq!((fast.dims(), fast.dtype()), (plain.dims(), plain.dtype()));
                assert_close(&format!("{what} at {shape:?}"), &values(fast), &values(plain), 1e-3);
            }
        }
    });
}

/// The gradient of `output`'s sum, with a weight for each element.
fn gradient<const D: usize>(input: &Tensor<D>, output: Tensor<2>) -> Tensor<D> {
    let weights = random(9, output.dims()) + 2.0;
    input.grad(&(output * weights).sum().backward()).unwrap()
}

#[test]
fn rows_and_columns_are_repeated_and_summed() {
    paths_agree("a product", |[rows, width]| {
        let matrix = random(0, [rows, width]) + 2.0;
        let mut results = Vec::new();
        for shape in [[rows, 1], [1, width], [1, 1]] {
            let inputs = [matrix.clone(), random(1, shape) + 2.0];
            results.extend(map(Product, inputs.clone()));
            for axis in [Axis::Whole, Axis::EachRow, Axis::EachColumn] {
                results.extend(sums(Product, inputs.clone(), axis));
            }
        }
        results
    });
}

#[test]
fn a_transposed_view_is_read_in_order() {
    paths_agree("a transposed view", |[rows, width]| {
        let inputs = [random(0, [width, rows]).transpose(), random(1, [rows, width])];
        vec![elementwise(Product, inputs, Weighting::each()).unsqueeze()]
    });
}

#[test]
fn half_precision_gets_its_gradient_in_its_own_type() {
    for dtype in [DType::F16, DType::BF16] {
        paths_agree("widening", |shape| {
            let input = random(0, shape).cast(dtype).require_grad();
            let gradient = gradient(&input, widened(input.clone()));
            vec![widened(input), gradient.clone() + gradient.clone(), gradient]
        });
    }
}

#[test]
fn a_look_up_takes_the_nearest_entry() {
    paths_agree("a look-up", |shape| {
        let (table, places) = (random(0, [6]).require_grad(), (random(1, shape) * 9.0).round());
        let found = look_up(table.clone(), places, -1);
        vec![gradient(&table, found.clone()).unsqueeze(), found]
    });
}

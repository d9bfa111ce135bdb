//! The fast path against the plain one, at sizes that span blocks, tasks and reused buffers.

use burn::prelude::*;
use burn::tensor::DType;
use burn_formula::{Axis, Formula, Product, Real, Weighting, widened, with_plain_path};
use burn_formula::{elementwise, elementwise_by_level, map, map_rescaled, rescaled, sums};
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
fn a_level_takes_each_tables_nearest_entry() {
    #[derive(Clone, Copy)]
    struct Line;

    impl Formula<4> for Line {
        fn value<R: Real>(&self, [score, _, slope, height]: [R; 4]) -> R {
            score.mul_add(slope, height.square())
        }
    }

    paths_agree("look-ups", |shape| {
        let tables = [1, 2].map(|seed| (random(seed, [6]) + 2.0).require_grad());
        let scores = (random(0, shape) + 2.0).require_grad();
        let inputs = [scores.clone(), (random(3, shape) * 3.0 + 3.0).round()];
        let with_offsets = [(tables[0].clone(), -1), (tables[1].clone(), 0)];
        let each = elementwise_by_level(Line, inputs, 7, with_offsets, Weighting::each());
        let gradients = (each.clone() * (random(9, each.dims()) + 2.0)).sum().backward();
        let mut results = vec![each.unsqueeze(), scores.grad(&gradients).unwrap()];
        results.extend(tables.map(|table| table.grad(&gradients).unwrap().unsqueeze()));
        results
    });
}

#[test]
fn units_are_rescaled_in_place_or_into_a_copy() {
    #[derive(Clone, Copy)]
    struct Root;

    impl Formula<1> for Root {
        fn value<R: Real>(&self, [square]: [R; 1]) -> R {
            square.sqrt()
        }
    }

    for units in [Axis::EachRow, Axis::EachColumn] {
        paths_agree("rescaling", |shape| {
            let (held, fresh) = (random(0, shape), || random(1, shape));
            let [updated] = map_rescaled(Product, [fresh(), held.clone()], units, Root);
            let copy = rescaled(held.clone(), units, Root);
            vec![updated, copy, rescaled(fresh(), units, Root), held]
        });
    }
}

#[test]
fn ties_for_the_largest_magnitude_are_counted_across_tasks() {
    paths_agree("the largest magnitude", |shape| {
        let matrices = [random(0, shape) - 0.5, (random(1, shape) * 300.0).round()];
        matrices.into_iter().flat_map(burn_formula::largest_magnitude).collect()
    });
}

#[test]
fn results_do_not_depend_on_the_threads() {
    let work = || {
        on_default_cpu(|| {
            let (input, weights) = (random(0, [130, 300]), random(1, [300, 270]).require_grad());
            let output = burn_formula::dense(input, weights.clone(), None, true);
            let gradient = gradient(&weights, output.clone());
            let output = output.without_autodiff();
            let [squares] = sums(Product, [output.clone(), output], Axis::Whole);
            [values(gradient), values(squares)]
        })
    };
    let expected = work();
    for threads in [1, 3, 7] {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        // With each of the pool's threads a caller, a helper may start on top of any of them.
        for results in pool.broadcast(|_| work()).into_iter().chain([pool.install(work)]) {
            assert!(results == expected, "on {threads} threads");
        }
    }
}

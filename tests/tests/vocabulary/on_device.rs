//! Labels that stay on the device, against labels that the host has.

use burn::module::Param;
use burn::prelude::*;
use burn_losses::*;
use burn_losses_tests::{
    assert_close, assert_refused, device, labels, on_gpu, random, tensor, values,
};

const COUNTS: [u64; 6] = [90, 0, 40, 3, 10, 1];

fn table(shape: [usize; 2]) -> Table {
    Table::new(Param::from_tensor(random(0, shape)), false)
}

/// Each use gets a new loss, so that it makes the same draws.
macro_rules! check {
    ($new:expr) => {{
        let outcome = |known: bool| {
            let (loss, hidden, classes) = ($new, random(1, [4, 4]).require_grad(), [5, 0, 3, -1]);
            let terms = match known {
                true => loss.terms_of_known(hidden.clone(), &classes),
                false => loss.terms(hidden.clone(), labels(&classes)),
            };
            let each: Tensor<1> = terms.weighted(tensor(&[2.0, 1.0, 0.0, 1.0], [4])).unreduced();
            let gradients = each.clone().sum().backward();
            let by = |input: Tensor<2>| values(input.grad(&gradients).unwrap());
            [values(each), by(hidden), by(loss.weight.all())].concat()
        };
        assert_close("terms and gradients", &outcome(false), &outcome(true), 1e-4);

        let bad = || $new.forward_no_reduction(random(1, [3, 4]), labels(&[6, 1, -2]));
        match on_gpu() {
            true => assert!(values(bad()).iter().map(|term| term.is_nan()).eq([true, false, true])),
            false => assert_refused("sample 0 has 6", bad),
        }
    }};
}

#[test]
fn each_loss_gives_the_same_and_a_gpu_gives_nan_for_a_bad_label() {
    let config = SampledLossConfig::new(4, 8).with_ignore_index(Some(-1));
    check!({
        let config = HierarchicalSoftmaxConfig::new(4).with_ignore_index(Some(-1));
        let mut loss = config.init(Tree::huffman(&COUNTS).unwrap(), &device());
        loss.weight = table([5, 4]);
        loss
    });
    check!({
        let mut loss = config.init_softmax(&COUNTS, &device());
        (loss.weight, loss.bias) = (table([6, 4]), table([6, 1]));
        loss
    });
    check!({
        let mut loss = config.init_negative(&COUNTS, &device());
        loss.weight = table([6, 4]);
        loss
    });
}

#[test]
fn an_index_outside_an_embedding_is_never_a_plausible_vector() {
    let embedding = EmbeddingTable { weight: table([6, 1]) };
    let bad = || -> Tensor<2> { embedding.forward(labels(&[-1, 5, 6])) };
    match on_gpu() {
        true => assert!(values(bad()).iter().map(|value| value.is_nan()).eq([true, false, true])),
        false => assert_refused("from 0 to 5, but is -1", bad),
    }
}

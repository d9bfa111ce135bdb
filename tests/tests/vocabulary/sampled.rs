//! The sampled losses against what they estimate.

use burn::module::Param;
use burn::prelude::*;
use burn_losses::*;
use burn_losses_tests::{assert_close, device, labels, random, values};

const COUNTS: [u64; 6] = [90, 0, 40, 3, 10, 1];

fn random_table() -> Table {
    Table::new(Param::from_tensor(random(0, [6, 4])), false)
}

#[test]
fn with_many_draws_sampled_softmax_is_cross_entropy() {
    for power in [0.0, 0.5] {
        let config =
            SampledLossConfig::new(4, 20_000).with_power(power).with_ignore_index(Some(-1));
        let mut output = config.init_softmax(&COUNTS, &device());
        output.weight = random_table();
        let exact = CrossEntropyLossConfig::new().with_ignore_index(Some(-1)).init();
        let outcome = |loss: Tensor<1>| {
            let gradients = loss.backward();
            let [by_weight, by_bias] = [&output.weight, &output.bias]
                .map(|table| values(table.all().grad(&gradients).unwrap()));
            [values(loss), by_weight, by_bias].concat()
        };
        let (hidden, targets) = (random(1, [4, 4]), labels(&[0, 3, -1, 5]));
        let want =
            outcome(exact.forward(output.scores(hidden.clone()), targets.clone(), Reduction::Mean));
        let got = outcome(output.forward(
            hidden.slice_fill(s![2..3, ..], f32::NAN),
            targets,
            Reduction::Mean,
        ));
        assert_close("loss and gradients", &got, &want, 0.03);
    }
}

#[test]
fn negative_sampling_draws_by_the_power_of_the_counts() {
    let mut output = SampledLossConfig::new(4, 5000).init_negative(&COUNTS, &device());
    output.weight = random_table();
    let hidden = random(1, [1, 4]);
    let logits = values(hidden.clone().matmul(output.weight.all().transpose()));
    let weights = COUNTS.map(|count| (count.max(1) as f64).powf(0.75));
    let cost = |class: usize| match class {
        2 => (-logits[2]).exp().ln_1p(),
        _ => 5000.0 * weights[class] / weights.iter().sum::<f64>() * logits[class].exp().ln_1p(),
    };
    let draw = || values(output.clone().forward(hidden.clone(), labels(&[2]), Reduction::Sum));
    assert_close("expected loss", &draw(), &[(0..6).map(cost).sum()], 0.03);
    assert_ne!(draw(), draw());
}

//! Hierarchical softmax against its definition.

use burn::module::{ModuleMapper, Param};
use burn::prelude::*;
use burn::store::ModuleRecord;
use burn_losses::*;
use burn_losses_tests::{
    assert_close, assert_refused, device, labels, random, tensor, uniform, values,
};

const WIDTH: usize = 5;

fn trees() -> Vec<Tree> {
    let random_counts = |seed, count| {
        uniform(seed, count, 0.0, 5.0).iter().map(|x| x.exp() as u64 - 1).collect::<Vec<_>>()
    };
    let chain: Vec<_> = (0..40).map(|power| 1 << power).collect();
    let counts =
        [vec![3], vec![0, 7], vec![0; 5], chain, random_counts(0, 9), random_counts(1, 70)];
    let huffman = counts.map(|counts| Tree::huffman(&counts).unwrap());
    huffman.into_iter().chain([Tree::balanced(11).unwrap()]).collect()
}

fn with_random_weights(tree: Tree, config: HierarchicalSoftmaxConfig) -> HierarchicalSoftmax {
    let mut softmax = config.init(tree, &device());
    softmax.weight =
        Table::new(Param::from_tensor(random(0, softmax.weight.dims())), config.sparse);
    softmax
}

fn modules() -> impl Iterator<Item = HierarchicalSoftmax> {
    let config = |index: usize| HierarchicalSoftmaxConfig::new(WIDTH).with_sparse(index % 2 == 1);
    (trees().into_iter().enumerate())
        .map(move |(index, tree)| with_random_weights(tree, config(index)))
}

/// Each class's probability, by walking down from the root.
fn by_definition(softmax: &HierarchicalSoftmax, hidden: &[f64]) -> Vec<f64> {
    let (tree, weights) = (softmax.tree().unwrap(), values(softmax.valid().weight.all()));
    let mut probabilities = vec![1.0; tree.classes()];
    let mut open = Vec::from_iter((tree.classes() > 1).then_some((Branch::Node(0), 1.0)));
    while let Some((branch, probability)) = open.pop() {
        match branch {
            Branch::Class(class) => probabilities[class as usize] = probability,
            Branch::Node(node) => {
                let logit: f64 =
                    weights[node as usize * WIDTH..].iter().zip(hidden).map(|(v, h)| v * h).sum();
                let turns = [logit, -logit].map(|against| probability / (1.0 + against.exp()));
                open.extend(tree.nodes()[node as usize].into_iter().zip(turns));
            }
        }
    }
    probabilities
}

#[test]
fn the_distribution_is_the_definitions_and_sums_to_one() {
    for softmax in modules() {
        let (hidden, classes) = (random(1, [2, 2, WIDTH]), softmax.tree().unwrap().classes());
        let want: Vec<_> =
            values(hidden.clone()).chunks(WIDTH).flat_map(|h| by_definition(&softmax, h)).collect();
        let logs = softmax.log_probabilities(hidden.clone());
        assert_eq!(logs.dims(), [2, 2, classes]);
        assert_close(
            "logs",
            &values(logs.clone()),
            &want.iter().map(|p| p.ln()).collect::<Vec<_>>(),
            1e-4,
        );
        assert_close("sums", &values(logs.clone().exp().sum_dim(2)), &[1.0; 4], 1e-4);

        let chosen = labels(&[0, classes as i64 - 1, classes as i64 / 2, 0]).reshape([2, 2]);
        let picked = logs.gather(2, chosen.clone().unsqueeze_dim(2));
        assert_close(
            "labels",
            &values(softmax.log_probability(hidden, chosen)),
            &values(picked),
            1e-4,
        );
    }
}

#[test]
fn the_loss_is_cross_entropy_of_the_distribution_with_all_the_usual_options() {
    let config = HierarchicalSoftmaxConfig::new(WIDTH).with_ignore_index(Some(-1));
    let flat = CrossEntropyLossConfig::new().with_ignore_index(Some(-1)).init();
    for tree in trees().into_iter().skip(1) {
        let targets = labels(&[1, -1, 0, 1, tree.classes() as i64 - 1, 99]);
        let weights = tensor(&[1.0, 5.0, 0.5, 2.0, 1.0, 0.0], [6]);
        let softmax = with_random_weights(tree, config.clone());
        let outcome = |hidden: Tensor<2>, loss: &dyn Fn(Tensor<2>) -> Tensor<1>| {
            let hidden = hidden.require_grad();
            let value = loss(hidden.clone());
            let gradients = value.backward();
            let by_table = softmax.weight.all().grad(&gradients).unwrap();
            [values(value), values(hidden.grad(&gradients).unwrap()), values(by_table)]
        };
        let hidden = random(1, [6, WIDTH]);
        let with_junk = hidden
            .clone()
            .slice_fill(s![1..2, ..], f32::NAN)
            .slice_fill(s![5..6, ..], f32::INFINITY);
        let got = outcome(with_junk, &|h| {
            softmax.terms(h, targets.clone()).weighted(weights.clone()).reduce(Reduction::Mean)
        });
        let want = outcome(hidden, &|h| {
            flat.terms(softmax.log_probabilities(h), targets.clone())
                .weighted(weights.clone())
                .reduce(Reduction::Mean)
        });
        got.iter().zip(&want).for_each(|(got, want)| assert_close("outcome", got, want, 1e-3));
    }
}

#[test]
fn top_k_equals_sorting_the_distribution() {
    for softmax in modules() {
        let (hidden, classes) = (random(2, [3, WIDTH]) * 2.0, softmax.tree().unwrap().classes());
        for k in [1, classes.min(4), classes] {
            let (mut want, mut logs) = (Vec::new(), Vec::new());
            for hidden in values(hidden.clone()).chunks(WIDTH) {
                let mut ranked: Vec<_> =
                    by_definition(&softmax, hidden).into_iter().zip(0..).collect();
                ranked.sort_by(|first, second| second.0.total_cmp(&first.0));
                want.extend(ranked[..k].iter().map(|&(_, class)| f64::from(class)));
                logs.extend(ranked[..k].iter().map(|(probability, _)| probability.ln()));
            }
            let top = softmax.top_k(hidden.clone(), k);
            assert_eq!(values(top.classes.float()), want);
            assert_close("logs", &values(top.log_probabilities), &logs, 1e-4);
        }
        assert_refused("k must be", || softmax.top_k(hidden, classes + 1));
    }
}

#[test]
fn samples_follow_the_distribution() {
    let softmax = with_random_weights(
        Tree::huffman(&[1, 2, 3, 4, 9]).unwrap(),
        HierarchicalSoftmaxConfig::new(WIDTH),
    );
    let hidden = random(3, [2, WIDTH]);
    let drawn = values(softmax.sample(hidden.clone(), 4000, 7).float());
    assert_eq!(drawn, values(softmax.sample(hidden.clone(), 4000, 7).float()));
    for (drawn, hidden) in drawn.chunks(4000).zip(values(hidden).chunks(WIDTH)) {
        for (class, probability) in by_definition(&softmax, hidden).into_iter().enumerate() {
            let share = drawn.iter().filter(|&&got| got == class as f64).count() as f64 / 4000.0;
            assert!((share - probability).abs() < 5.0 * (probability / 4000.0).sqrt());
        }
    }
}

#[test]
fn the_tree_comes_back_with_the_weights() {
    for softmax in modules() {
        let (tree, hidden) = (softmax.tree().unwrap().clone(), random(1, [2, WIDTH]));
        let want = values(softmax.log_probabilities(hidden.clone()));
        let record = ModuleRecord::from_bytes(softmax.into_record().into_bytes().unwrap()).unwrap();
        let blank = HierarchicalSoftmaxConfig::new(WIDTH)
            .init(Tree::balanced(tree.classes()).unwrap(), &device());
        let loaded = blank.load_record(record);
        assert_eq!(loaded.tree().unwrap(), &tree);
        assert_close("distribution", &values(loaded.log_probabilities(hidden)), &want, 1e-6);
    }
}

#[test]
fn a_damaged_tree_is_refused() {
    struct Damage;
    impl ModuleMapper for Damage {
        fn map_int<const D: usize>(
            &mut self,
            param: Param<Tensor<D, Int>>,
        ) -> Param<Tensor<D, Int>> {
            param.map(|codes| codes.abs())
        }
    }

    let softmax = HierarchicalSoftmaxConfig::new(WIDTH).init(Tree::balanced(6).unwrap(), &device());
    let damaged = softmax.map(&mut Damage);
    assert!(damaged.tree().is_err());
    assert_refused("tree", || damaged.forward(random(0, [1, WIDTH]), labels(&[0]), Reduction::Sum));
}

#[test]
fn a_batch_with_nothing_to_learn_has_no_loss() {
    for softmax in modules() {
        let hidden = random(0, [2, WIDTH]).require_grad();
        let terms = softmax.terms(hidden, labels(&[0, 0])).weighted(tensor(&[0.0, 0.0], [2]));
        let loss = terms.reduce(Reduction::Mean);
        drop(loss.backward());
        assert_eq!(values(loss), [0.0]);
    }
}

#[test]
fn labels_from_the_host_give_what_a_tensor_of_them_gives() {
    let config = HierarchicalSoftmaxConfig::new(WIDTH).with_ignore_index(Some(-1));
    let softmax = with_random_weights(Tree::balanced(6).unwrap(), config);
    let mut hidden = uniform(1, 4 * WIDTH, -1.0, 1.0);
    (hidden[WIDTH], hidden[3 * WIDTH]) = (f64::NAN, f64::NAN);
    let (hidden, known) = (tensor(&hidden, [4, WIDTH]), [5, -1, 2, 0]);
    let [got, want] = [
        softmax.terms_of_known(hidden.clone(), &known),
        softmax.terms(hidden.clone(), labels(&known)),
    ]
    .map(|terms| {
        let loss = terms.weighted(tensor(&[1.0, 1.0, 2.0, 0.0], [4])).reduce(Reduction::Mean);
        [values(softmax.weight.all().grad(&loss.backward()).unwrap()), values(loss)].concat()
    });
    assert!(want.iter().all(|value| value.is_finite()));
    assert_close("gradient and loss", &got, &want, 1e-6);
    assert_refused("has 6", || {
        softmax.terms_of_known(hidden, &[0, 1, 2, 6]).reduce(Reduction::Sum)
    });
}

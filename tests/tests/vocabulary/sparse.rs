//! Sparse tables against dense ones.

use burn::grad_clipping::GradientClippingConfig;
use burn::module::Param;
use burn::nn::EmbeddingConfig;
use burn::optim::momentum::MomentumConfig;
use burn::optim::{AdamConfig, GradientsAccumulator, GradientsParams, ModuleOptimizer};
use burn::prelude::*;
use burn_losses::*;
use burn_losses_tests::tagger::{Tagger, WORDS};
use burn_losses_tests::{assert_close, assert_refused, device, labels, random, tensor, values};
use burn_regularization::*;

fn penalized() -> RegularizerConfig {
    RegularizerConfig::new().penalize(Penalty::elastic_net(0.08, 0.2))
}

fn sgd(config: &RegularizerConfig, model: &Tagger) -> ModuleOptimizer {
    ProximalSgdConfig::new().init(&config.init(model))
}

/// Steps at a changing rate, each on `parts` batches.
fn trained(
    mut model: Tagger,
    optimizer: &mut ModuleOptimizer,
    steps: std::ops::Range<usize>,
    parts: usize,
) -> Tagger {
    for step in steps {
        let mut accumulator = GradientsAccumulator::new();
        for part in 0..parts {
            let loss = model.terms(&[step * parts + part, 3 * step + 1]).reduce(Reduction::Mean);
            accumulator.accumulate(&model, GradientsParams::from_grads(loss.backward(), &model));
        }
        // As in `Learner`, a clone is alive during the step.
        model = optimizer.step(0.3 + 0.1 * (step % 3) as f64, model.clone(), accumulator.grads());
    }
    model
}

#[test]
fn an_embedding_is_burns_and_a_bag_is_its_weighted_sum() {
    let burns = EmbeddingConfig::new(7, 3).init(&device());
    let indices = labels(&[6, 0, 6, 2]).reshape([2, 2]);
    let want = values(burns.forward(indices.clone()));
    for sparse in [false, true] {
        let ours = EmbeddingTableConfig::new(7, 3)
            .with_sparse(sparse)
            .init(&device())
            .load_record(burns.clone().into_record());
        assert_eq!(values(ours.forward::<2, 3>(indices.clone())), want);
        let mut bags = Bags::new();
        bags.push([(6, 2.0), (0, -1.0), (6, 0.5)]);
        bags.push_mean(&[]);
        let sums: Vec<_> = (0..3).map(|at| 2.5 * want[at] - want[3 + at]).chain([0.0; 3]).collect();
        assert_close("bags", &values(ours.forward_bags(bags)), &sums, 1e-5);
        if sparse || !burn_losses_tests::on_gpu() {
            assert_refused("is 7", || ours.forward::<1, 2>(labels(&[7])));
            assert_refused("is -1", || ours.forward::<1, 2>(labels(&[-1])));
        }
    }
}

#[test]
fn sparse_sgd_equals_dense_sgd() {
    let clipped = |clipping| ProximalSgdConfig::new().with_grad_clipping(Some(clipping));
    let settings = [
        (RegularizerConfig::new(), ProximalSgdConfig::new(), 1),
        (
            RegularizerConfig::new().penalize(Penalty::l1(0.1)).exclude("output"),
            ProximalSgdConfig::new(),
            1,
        ),
        (penalized(), ProximalSgdConfig::new().with_weight_decay(0.1), 3),
        (penalized(), clipped(GradientClippingConfig::Norm(0.1)), 2),
        (
            penalized().constrain(Constraint::MaxNorm(0.7)),
            clipped(GradientClippingConfig::Value(0.05)),
            2,
        ),
    ];
    for (regularizer, optimizer, parts) in settings {
        let [dense, sparse] = [false, true].map(|sparse| {
            let model = Tagger::new(sparse);
            let mut optimizer = optimizer.init(&regularizer.init(&model));
            trained(model, &mut optimizer, 0..7, parts).weights()
        });
        assert_close(&format!("{regularizer:?}"), &sparse, &dense, 1e-4);
        assert!(sparse.iter().zip(&dense).all(|(a, b)| (*a == 0.0) == (*b == 0.0)));
    }
}

#[test]
fn a_run_resumes_from_its_checkpoint() {
    let optimizers: [fn(&Tagger) -> ModuleOptimizer; 2] = [
        |model| sgd(&penalized(), model),
        |model| ProximalAdamConfig::new().with_table_lr_factor(0.5).init(&penalized().init(model)),
    ];
    for make in optimizers {
        let mut optimizer = make(&Tagger::new(true));
        let model = trained(Tagger::new(true), &mut optimizer, 0..3, 1);
        let (record, state) = (model.clone().into_record(), optimizer.into_bytes().unwrap());
        let want = trained(model, &mut optimizer, 3..6, 1).weights();
        let loaded = Tagger::new(true).load_record(record);
        let mut resumed = make(&loaded).from_bytes(state).unwrap();
        assert_close("resumed", &trained(loaded, &mut resumed, 3..6, 1).weights(), &want, 1e-4);
    }
}

#[test]
fn snapshots_have_their_penalties_and_do_not_change() {
    let want =
        trained(Tagger::new(false), &mut sgd(&penalized(), &Tagger::new(false)), 0..4, 1).weights();
    let mut optimizer = sgd(&penalized(), &Tagger::new(true));
    let model = trained(Tagger::new(true), &mut optimizer, 0..4, 1);

    let (clone, record) = (model.clone(), model.clone().into_record());
    let (mut stopping, mut average) =
        (EarlyStoppingConfig::new().init(), WeightAverageConfig::new().init());
    assert!(!stopping.should_stop(1.0, &model));
    average.update(&model);
    let model = trained(model, &mut optimizer, 4..8, 1);

    let snapshots = [
        clone,
        stopping.into_best().unwrap().model,
        average.averaged(&model),
        Tagger::new(false).load_record(record),
    ];
    for snapshot in snapshots {
        assert_close("snapshot", &snapshot.weights(), &want, 1e-4);
    }
    assert_ne!(model.weights(), want);
}

#[test]
fn clones_train_apart() {
    let original = Tagger::new(true);
    let run = |model: Tagger, steps| {
        trained(model, &mut sgd(&penalized(), &original), steps, 1).weights()
    };
    assert_eq!(run(original.clone(), 0..1), run(Tagger::new(true), 0..1));
    assert_eq!(run(original.clone(), 5..8), run(Tagger::new(true), 5..8));
    assert_eq!(original.weights(), Tagger::new(true).weights());
}

#[test]
fn gradients_that_are_thrown_away_play_no_part() {
    let model = Tagger::new(true);
    drop(model.terms(&[8, 9]).reduce(Reduction::Mean));
    drop(GradientsParams::from_grads(
        model.terms(&[10, 11]).reduce(Reduction::Mean).backward(),
        &model,
    ));
    let run =
        |model: Tagger| trained(model.clone(), &mut sgd(&penalized(), &model), 0..2, 1).weights();
    assert_eq!(run(model), run(Tagger::new(true)));
}

#[test]
fn a_sparse_table_never_goes_silently_untrained() {
    let dense = trained(Tagger::new(false), &mut AdamConfig::new().init(), 0..1, 1);
    assert_ne!(dense.weights(), Tagger::new(false).weights());

    let sparse = || Tagger::new(true);
    assert_refused("cannot be trained by this optimizer", || {
        trained(sparse(), &mut AdamConfig::new().init(), 0..1, 1)
    });
    assert_refused("cannot be trained", || {
        trained(sparse(), &mut sgd(&penalized(), &dense), 0..1, 1)
    });
    assert_refused("only by a proximal optimizer", || Penalty::l2(1.0).of_module(&sparse()));
    let with_momentum = ProximalSgdConfig::new().with_momentum(Some(MomentumConfig::new()));
    assert!(with_momentum.try_init(&penalized().init(&sparse())).is_err());
    let grouped = RegularizerConfig::new().penalize(Penalty::group_lasso(1.0)).init(&sparse());
    assert!(ProximalAdamConfig::new().try_init(&grouped).is_err());

    let mut optimizer = sgd(&penalized(), &sparse());
    let model = sparse();
    let stale =
        GradientsParams::from_grads(model.terms(&[0]).reduce(Reduction::Mean).backward(), &model);
    let model = trained(model, &mut optimizer, 0..1, 1);
    assert_refused("from the model that is stepped", || optimizer.step(0.1, model, stale));
}

#[test]
fn a_frozen_table_stays_as_it_is_until_it_is_unfrozen() {
    let mut model = Tagger::new(true);
    let mut optimizer = sgd(&penalized(), &model);
    let words = |model: &Tagger| model.weights()[..WORDS].to_vec();
    let before = words(&model);
    model.words = model.words.freeze().valid().train();
    let mut model = trained(model, &mut optimizer, 0..2, 1);
    assert_eq!(words(&model), before);
    model.words = model.words.unfreeze().valid().train();
    assert_ne!(words(&trained(model, &mut optimizer, 0..1, 1)), before);
}

#[test]
fn adagrad_has_a_step_size_for_each_row_and_settles_at_the_penalized_minimum() {
    let table = |values| EmbeddingTable { weight: Table::new(Param::from_tensor(values), true) };
    let step = |model: EmbeddingTable,
                optimizer: &mut ModuleOptimizer,
                row,
                loss: &dyn Fn(Tensor<2>) -> Tensor<2>| {
        let gradients = loss(model.forward(labels(&[row]))).sum().backward();
        let gradients = GradientsParams::from_grads(gradients, &model);
        optimizer.step(0.01, model, gradients)
    };

    let mut model = table(tensor(&[0.0; 4], [2, 2]));
    let mut optimizer = ProximalAdamConfig::new().init(&RegularizerConfig::new().init(&model));
    for _ in 0..2 {
        model = step(model, &mut optimizer, 1, &|row| row * tensor(&[1.0, -7.0], [1, 2]));
    }
    let distance = (1.0 + 0.5f64.sqrt()) / 5.0;
    assert_close(
        "two steps",
        &values(model.valid().weight.all()),
        &[0.0, 0.0, -distance, 7.0 * distance],
        1e-4,
    );

    // Each row is used every other step, and its penalty acts in all of them.
    let mut model = table(random(0, [2, 2]));
    let regularizer =
        RegularizerConfig::new().penalize(Penalty::elastic_net(0.5, 0.5)).init(&model);
    let mut optimizer = ProximalAdamConfig::new().init(&regularizer);
    for row in (0..300).map(|step| step % 2) {
        model =
            step(model, &mut optimizer, row, &|row| (row - tensor(&[3.5, 0.2], [1, 2])).square());
    }
    // So they swing about the minimum, in turn.
    assert_close("minimum", &values(model.valid().weight.all().mean_dim(0)), &[2.0, 0.0], 0.02);
}

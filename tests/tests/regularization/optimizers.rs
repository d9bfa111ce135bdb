//! The proximal optimizers as ordinary Burn optimizers.

use burn::grad_clipping::GradientClippingConfig;
use burn::module::{Module, Param};
use burn::optim::momentum::MomentumConfig;
use burn::optim::{AdamConfig, AdamWConfig, GradientsParams, ModuleOptimizer, SgdConfig};
use burn::store::ModuleRecord;
use burn::tensor::DType;
use burn_losses_tests::{assert_close, device, tensor, values};
use burn_regularization::*;

use crate::models::{Network, linear, random};

fn momenta() -> [Option<MomentumConfig>; 3] {
    let nesterov = MomentumConfig::new().with_dampening(0.0).with_nesterov(true);
    [None, Some(MomentumConfig::new()), Some(nesterov)]
}

fn all_optimizers(regularizer: &Regularizer) -> Vec<ModuleOptimizer> {
    let sgd = momenta()
        .map(|momentum| ProximalSgdConfig::new().with_momentum(momentum).init(regularizer));
    sgd.into_iter().chain([ProximalAdamConfig::new().init(regularizer)]).collect()
}

fn assert_same_steps(mut ours: ModuleOptimizer, mut burns: ModuleOptimizer) {
    let (mut model, mut twin) = (Network::new(), Network::new());
    for step in 0..6 {
        (model, twin) = (model.trained(&mut ours, 1), twin.trained(&mut burns, 1));
        assert_close(&format!("step {step}"), &model.parameters(), &twin.parameters(), 2e-4);
    }
}

#[test]
fn without_a_penalty_each_follows_burns_own() {
    let none = RegularizerConfig::new().init(&Network::new());
    for clipping in
        [None, Some(GradientClippingConfig::Norm(0.05)), Some(GradientClippingConfig::Value(0.02))]
    {
        for momentum in momenta() {
            assert_same_steps(
                ProximalSgdConfig::new()
                    .with_momentum(momentum.clone())
                    .with_grad_clipping(clipping.clone())
                    .init(&none),
                SgdConfig::new()
                    .with_momentum(momentum)
                    .with_gradient_clipping(clipping.clone())
                    .init(),
            );
        }
        assert_same_steps(
            ProximalAdamConfig::new().with_grad_clipping(clipping.clone()).init(&none),
            AdamConfig::new().with_grad_clipping(clipping).init(),
        );
    }
}

#[test]
fn weight_decay_is_adamws_and_spares_biases() {
    let none = RegularizerConfig::new().init(&Network::new());
    let weights = burn::module::ParamGroup::from_predicate("weight");
    let on_weights = AdamWConfig::new().with_weight_decay(0.5).build();
    assert_same_steps(
        ProximalAdamConfig::new().with_weight_decay(0.5).init(&none),
        AdamConfig::new().init().with_group(weights, on_weights, None),
    );
}

#[test]
fn a_run_resumes_from_its_checkpoint_exactly() {
    let config = RegularizerConfig::new()
        .penalize(Penalty::elastic_net(0.05, 0.1))
        .penalize_at("head", Penalty::group_lasso(0.05))
        .constrain(Constraint::MaxNorm(0.8));
    let optimizers = || all_optimizers(&config.init(&Network::new()));
    for (mut optimizer, fresh) in optimizers().into_iter().zip(optimizers()) {
        let model = Network::new().trained(&mut optimizer, 3);
        let record = model.clone().into_record().into_bytes().unwrap();
        let state = optimizer.into_bytes().unwrap();
        let want = model.trained(&mut optimizer, 3).parameters();
        let mut resumed = fresh.from_bytes(state).unwrap();
        let loaded = Network::new().load_record(ModuleRecord::from_bytes(record).unwrap());
        let got = loaded.trained(&mut resumed, 3).parameters();
        assert_eq!(got, want);
    }
}

#[test]
fn momentum_does_not_change_where_a_penalty_settles() {
    // The minimum of |w − target|² / 2 plus each penalty.
    let target = [3.0, -4.0];
    let minima = [
        (Penalty::elastic_net(3.5, 1.0), [0.0, -0.25]),
        (Penalty::group_lasso(2.5), [1.5, -2.0]),
        (Penalty::l_infinity(2.0), [2.5, -2.5]),
    ];
    for (penalty, want) in minima {
        let regularizer = RegularizerConfig::new().penalize(penalty).init(&linear(0, 2, 1));
        for mut optimizer in all_optimizers(&regularizer) {
            let mut layer = linear(0, 2, 1);
            for _ in 0..150 {
                let mut gradients = GradientsParams::new();
                let error = layer.weight.val() - tensor(&target, [2, 1]);
                gradients.register(layer.weight.id, error.without_autodiff());
                layer = optimizer.step(0.2, layer, gradients);
            }
            assert_close(&format!("{penalty:?}"), &values(layer.weight.val()), &want, 5e-3);
        }
    }
}

#[test]
fn under_adam_a_weight_without_gradient_shrinks_by_the_learning_rate_at_most() {
    let layer = linear(0, 4, 4);
    let before = values(layer.weight.val());
    let regularizer =
        RegularizerConfig::new().penalize(Penalty::elastic_net(0.01, 0.01)).init(&layer);
    let mut gradients = GradientsParams::new();
    gradients.register(layer.weight.id, layer.weight.val().without_autodiff().zeros_like());
    let after = ProximalAdamConfig::new().init(&regularizer).step(1e-3, layer, gradients);
    for (before, after) in before.into_iter().zip(values(after.weight.val())) {
        assert!((0.9e-3..1.01e-3).contains(&(before.abs() - after.abs())));
    }
}

#[test]
fn a_step_leaves_other_holders_of_the_weights_alone_and_at_rate_zero_does_nothing() {
    let config = RegularizerConfig::new().penalize(Penalty::l1(0.1) + Penalty::group_lasso(0.1));
    for mut optimizer in all_optimizers(&config.init(&Network::new())) {
        let snapshot = Network::new();
        let gradients = GradientsParams::from_grads(snapshot.loss().backward(), &snapshot);
        let model = optimizer.step(0.0, snapshot.clone(), gradients);
        assert_eq!(model.parameters(), Network::new().parameters());
        assert_ne!(model.trained(&mut optimizer, 2).parameters(), snapshot.parameters());
        assert_eq!(snapshot.parameters(), Network::new().parameters());
    }
}

#[test]
fn half_precision_weights_keep_their_type() {
    if !device().supports_dtype(DType::F16) {
        return;
    }
    let mut layer = linear(0, 4, 4);
    layer.weight = Param::from_tensor(random(0, [4, 4]).cast(DType::F16));
    let regularizer = RegularizerConfig::new().penalize(Penalty::l1(1e-9)).init(&layer);
    // The square of this gradient is 0 in f16.
    let mut gradients = GradientsParams::new();
    gradients.register(layer.weight.id, layer.weight.val().without_autodiff().full_like(1e-4));
    let mut optimizer = ProximalAdamConfig::new().with_epsilon(1e-8).init(&regularizer);
    let want = values(layer.weight.val() - 0.25);
    let weights = optimizer.step(0.25, layer, gradients).weight.val();
    assert_eq!(weights.dtype(), DType::F16);
    assert_close("step", &values(weights), &want, 5e-3);
}

#[test]
fn bad_settings_are_refused_by_name() {
    let name = |checked: Result<(), SettingError>| checked.unwrap_err().name;
    assert_eq!(name(ProximalAdamConfig::new().with_beta_2(1.0).validate()), "beta_2");
    assert_eq!(name(ProximalAdamConfig::new().with_weight_decay(-1.0).validate()), "weight_decay");
    let momentum = Some(MomentumConfig::new().with_momentum(f64::NAN));
    assert_eq!(name(ProximalSgdConfig::new().with_momentum(momentum).validate()), "momentum");
    let both =
        RegularizerConfig::new().penalize(Penalty::group_lasso(1.0) + Penalty::l_infinity(1.0));
    assert!(ProximalSgdConfig::new().try_init(&both.init(&Network::new())).is_err());
}

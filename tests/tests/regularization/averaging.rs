//! The average of weights, and mixup.

use burn::module::Param;
use burn::optim::SgdConfig;
use burn::prelude::*;
use burn::tensor::DType;
use burn_losses_tests::{assert_close, assert_refused, device, tensor, values};
use burn_regularization::{MixupConfig, WeightAverageConfig};

use crate::models::Network;

#[test]
fn the_average_weighs_each_update_by_its_age_and_can_resume() {
    let state = |model: &Network| {
        [model.parameters(), values(model.norm.running_var.value_sync())].concat()
    };
    let config = WeightAverageConfig::new().with_decay(0.5);
    let (mut model, mut average, mut optimizer) =
        (Network::new(), config.init(), SgdConfig::new().init());
    let mut want = vec![0.0; state(&model).len()];
    for share in [1.0 / 7.0, 2.0 / 7.0, 4.0 / 7.0] {
        if average.updates() == 2 {
            average = config.resume(&average.averaged(&model), 2);
        }
        model = model.trained(&mut optimizer, 1);
        average.update(&model);
        want.iter_mut().zip(state(&model)).for_each(|(sum, value)| *sum += share * value);
    }
    let (before, averaged) = (state(&model), average.averaged(&model));
    assert_eq!(state(&model), before);
    average.update(&model.trained(&mut optimizer, 1));
    assert_close("average", &state(&averaged), &want, 1e-5);
}

#[test]
fn a_slow_average_of_half_precision_still_moves() {
    if !device().supports_dtype(DType::F16) {
        return;
    }
    let weight = |value| Param::from_tensor(tensor(&[value], [1]).cast(DType::F16));
    let mut average = WeightAverageConfig::new().resume(&weight(1.0), 1_000_000);
    (0..100).for_each(|_| average.update(&weight(1.25)));
    let want = 1.25 - 0.25 * 0.999f64.powi(100);
    assert_close("average", &values(average.averaged(&weight(0.0)).val()), &[want], 1e-3);
}

#[test]
fn mixup_blends_inputs_and_targets_alike() {
    let mix = MixupConfig::new().with_alpha(4.0).init().draw(6);
    let labels = Tensor::<1, Int>::arange(0..6, &device());
    let mut partners = values(mix.partners(labels.clone()).float());
    let share = mix.own_share();
    let want: Vec<_> =
        (0..6).map(|own| share * own as f64 + (1.0 - share) * partners[own]).collect();
    assert_close("inputs", &values(mix.blend(labels.clone().float())), &want, 1e-5);
    let distributions = mix.blend(labels.clone().one_hot::<2>(6).float());
    assert_close(
        "targets",
        &values((distributions * labels.float().unsqueeze()).sum_dim(1)),
        &want,
        1e-5,
    );

    assert!(!partners.is_sorted());
    partners.sort_by(f64::total_cmp);
    assert_eq!(partners, [0.0, 1.0, 2.0, 3.0, 4.0, 5.0]);
    assert_refused("6 samples", || mix.blend(tensor(&[1.0], [1])));
}

#[test]
fn mixup_draws_its_shares_from_the_beta_distribution() {
    let mixup = MixupConfig::new().with_alpha(0.5).init();
    let squares = (0..20_000).map(|_| (mixup.clone().draw(1).own_share() - 0.5).powi(2));
    assert_close("variance", &[squares.sum::<f64>() / 20_000.0], &[0.125], 0.03);
    assert_eq!(MixupConfig::new().with_alpha(0.0).validate().unwrap_err().name, "alpha");
}

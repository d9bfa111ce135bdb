//! Projections, and the axis that they take units along.

use burn::module::Param;
use burn::nn::conv::{Conv2dConfig, ConvTranspose1dConfig};
use burn::nn::{EmbeddingConfig, LinearConfig, LinearLayout};
use burn::optim::{AdaGradConfig, AdamConfig};
use burn::prelude::*;
use burn_losses_tests::{assert_close, device, tensor, values};
use burn_regularization::{Constraint, Penalty, RegularizerConfig};

use crate::models::{Network, linear, norm, random};

fn with_unit_norms<M: Module>(layer: M) -> M {
    RegularizerConfig::new().constrain(Constraint::UnitNorm).init(&layer).project(layer)
}

/// `p` is the nearest point of a set to `w` if it is in the set and no other member is nearer.
#[test]
fn each_projection_is_the_nearest_point_of_its_set() {
    type Contains = fn(&[f64]) -> bool;
    let sets: [(Constraint, Contains); 4] = [
        (Constraint::MaxNorm(1.0), |unit| norm(unit.to_vec()) < 1.0 + 1e-5),
        (Constraint::UnitNorm, |unit| (norm(unit.to_vec()) - 1.0).abs() < 1e-5),
        (Constraint::Box { min: -0.25, max: 0.5 }, |unit| {
            unit.iter().all(|w| (-0.25..=0.5).contains(w))
        }),
        (Constraint::NonNegative, |unit| unit.iter().all(|&w| w >= 0.0)),
    ];
    let units =
        |weights: Tensor<3>| values(weights).chunks(3).map(<[f64]>::to_vec).collect::<Vec<_>>();
    let distance = |a: &[f64], b: &[f64]| norm(a.iter().zip(b).map(|(a, b)| a - b));
    for (constraint, contains) in sets {
        let weights = random(0, [300, 3, 1]);
        let projections = units(constraint.project(weights.clone()));
        for (unit, projection) in units(weights).iter().zip(&projections) {
            assert!(contains(projection), "{constraint:?}: {projection:?}");
            assert!(!contains(unit) || distance(unit, projection) < 1e-4);
            let nearest = distance(unit, projection) - 1e-6;
            assert!(
                projections.iter().all(|other| distance(unit, other) >= nearest),
                "{constraint:?}"
            );
        }
    }
}

#[test]
fn a_unit_of_zeros_stays_as_it_is() {
    for constraint in [Constraint::UnitNorm, Constraint::MaxNorm(1.0)] {
        let projected = constraint.project(tensor(&[0.0, 2.0, 0.0, 0.0], [2, 2]));
        assert_eq!(values(projected), [0.0, 1.0, 0.0, 0.0]);
    }
}

#[test]
fn units_lie_along_the_right_axis_of_each_layer() {
    let ones =
        |what, squares: Vec<f64>, count| assert_close(what, &squares, &vec![1.0; count], 1e-5);
    for layout in [LinearLayout::Row, LinearLayout::Col] {
        let layer = with_unit_norms(LinearConfig::new(5, 3).with_layout(layout).init(&device()));
        ones("linear", values(layer.weight.val().square().sum_dim(0)), 3);
    }
    let layer = with_unit_norms(EmbeddingConfig::new(5, 3).init(&device()));
    ones("embedding", values(layer.weight.val().square().sum_dim(1)), 5);
    let layer = with_unit_norms(Conv2dConfig::new([5, 3], [2, 2]).init(&device()));
    ones("convolution", values(layer.weight.val().square().sum_dims(&[1, 2, 3])), 3);
    for groups in [1, 2] {
        let config = ConvTranspose1dConfig::new([4, 6], 3).with_groups(groups);
        let squares = with_unit_norms(config.init(&device())).weight.val().square();
        let by_group = squares.reshape([groups, 4 / groups, 6 / groups, 3]);
        ones("transposed convolution", values(by_group.sum_dims(&[1, 3])), 6);
    }
}

#[test]
fn the_unit_axis_can_be_chosen() {
    let mut layer = linear(0, 2, 2);
    layer.weight = Param::from_tensor(tensor(&[3.0, 4.0, 0.0, 0.0], [2, 2]));
    let config = RegularizerConfig::new().penalize(Penalty::group_lasso(1.0));
    assert_close("outputs", &values(config.init(&layer).penalty(&layer)), &[7.0], 1e-6);
    let by_input = config.clone().unit_axis_at("weight", 0).init(&layer);
    assert_close("inputs", &values(by_input.penalty(&layer)), &[5.0], 1e-6);
    assert!(config.unit_axis_at("weight", 2).try_init(&layer).is_err());
}

#[test]
fn constraints_hold_around_any_optimizer_and_training_goes_on() {
    let config = RegularizerConfig::new()
        .constrain(Constraint::NonNegative)
        .constrain(Constraint::MaxNorm(0.5));
    let regularizer = config.init(&Network::new());
    let optimizers = [
        (regularizer.constrained(AdamConfig::new().build(), None), AdamConfig::new().init()),
        (regularizer.constrained(AdaGradConfig::new().build(), None), AdaGradConfig::new().init()),
    ];
    for (mut wrapped, mut bare) in optimizers {
        let inside = Network::new().trained(&mut wrapped, 4);
        let after = (0..4)
            .fold(Network::new(), |model, _| regularizer.project(model.trained(&mut bare, 1)));
        assert_close("both ways", &inside.parameters(), &after.parameters(), 1e-3);
        assert!(inside.weights().concat().iter().all(|&w| w >= 0.0));
        let norms = values(inside.head.weight.val().square().sum_dim(0).sqrt());
        assert!(norms.iter().all(|&norm| norm < 0.500_01));
    }
}

#[test]
fn constraints_that_undo_each_other_are_refused() {
    let config = RegularizerConfig::new().constrain(Constraint::Box { min: 0.5, max: 1.0 });
    let error = config.constrain(Constraint::MaxNorm(0.1)).try_init(&Network::new()).unwrap_err();
    assert_eq!(error.name, "the box on layers.0.weight");
}

#[test]
fn the_summary_counts_zeros_and_units_at_their_cap() {
    let mut layer = linear(0, 2, 3);
    layer.weight = Param::from_tensor(tensor(&[3.0, 0.0, 0.0, -4.0, 0.0, 1.0], [2, 3]));
    let regularizer = RegularizerConfig::new().constrain(Constraint::MaxNorm(2.5)).init(&layer);
    let summary = regularizer.summary(&regularizer.project(layer));
    let [layer] = &summary.layers[..] else { panic!("{summary}") };
    assert_eq!((layer.zeros, layer.units, layer.units_off, layer.units_at_cap), (3, 3, 1, Some(1)));
    let norms = [layer.l1_norm, layer.l2_norm, layer.largest];
    assert_close("norms", &norms, &[4.5, 7.25f64.sqrt(), 2.0], 1e-5);
    assert!(summary.to_string().contains("50.0%"), "{summary}");
}

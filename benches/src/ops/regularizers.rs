//! Penalties as terms, dropout and constraints.

use burn::prelude::*;
use burn::tensor::Distribution;
use burn_regularization::*;

use super::Shapes::Any;
use super::{Op, op};
use crate::contest::{Agreement, Contest, Outcome};
use crate::setup::Setup;

const DROP: f64 = 0.2;

pub fn norms(weights: Tensor<2>) -> Tensor<2> {
    weights.square().sum_dim(0).sqrt()
}

fn penalty(setup: &mut Setup, ours: Penalty, burn: fn(Tensor<2>) -> Tensor<1>) -> Contest {
    Contest::of_losses(setup.matrix("weights"), move |weights| ours.of(weights), burn)
        .moving(1, 1, 0)
}

fn noise(
    setup: &mut Setup,
    ours: impl Fn(Tensor<2>) -> Tensor<2> + 'static,
    burn: impl Fn(Tensor<2>) -> Tensor<2> + 'static,
) -> Contest {
    let (input, upstream) = (setup.matrix("input"), setup.matrix("upstream"));
    let same = (input.clone(), upstream.clone());
    let contest = Contest::new(
        move || Outcome::through(&input, &upstream, &ours),
        move || Outcome::through(&same.0, &same.1, &burn),
    );
    contest.agreeing(Agreement::Statistical).moving(2, 2, 0)
}

fn burns_dropout<const D: usize>(input: Tensor<D>) -> Tensor<D> {
    nn::DropoutConfig::new(DROP).init().forward(input)
}

fn burns_row_dropout(input: Tensor<2>) -> Tensor<2> {
    burns_dropout(Tensor::ones([input.dims()[0], 1], &input.device())) * input
}

fn constraint(setup: &mut Setup, ours: Constraint, burn: fn(Tensor<2>) -> Tensor<2>) -> Contest {
    let weights = setup.matrix("weights").without_autodiff();
    let same = weights.clone();
    let ours = move || Outcome::weights(ours.project(weights.clone()));
    Contest::new(ours, move || Outcome::weights(burn(same.clone()))).moving(1, 1, 0)
}

pub const OPS: &[Op] = &[
    op("l1", Any, |setup| penalty(setup, Penalty::l1(0.01), |w| w.abs().sum() * 0.01)),
    op("l2", Any, |setup| penalty(setup, Penalty::l2(0.01), |w| w.square().sum() * 0.005)),
    op("elastic_net", Any, |setup| {
        penalty(setup, Penalty::elastic_net(0.01, 0.01), |w| {
            w.clone().abs().sum() * 0.01 + w.square().sum() * 0.005
        })
    }),
    op("l_infinity", Any, |setup| {
        // Burn gives a tie's whole gradient to one weight, so there must be none.
        let place = setup.shape[0] * setup.shape[1] / 3;
        let at = std::cell::Cell::new(0);
        let weights = setup.input("weights", setup.shape, |uniform| {
            if at.replace(at.get() + 1) == place { -2.0 } else { uniform }
        });
        Contest::of_losses(weights, |w| Penalty::l_infinity(0.01).of(w), |w| w.abs().max() * 0.01)
            .moving(1, 1, 0)
    }),
    op("group_lasso", Any, |setup| {
        penalty(setup, Penalty::group_lasso(0.01), |w| norms(w).sum() * 0.01)
    }),
    op("dropout", Any, |setup| {
        let ours = DropoutConfig::new(DROP).init();
        noise(setup, move |x| ours.forward(x), burns_dropout)
    }),
    op("channel_dropout", Any, |setup| {
        let (ours, [channels, length]) = (ChannelDropoutConfig::new(DROP).init(), setup.shape);
        let (with_batch, flat) = ([1, channels, length], setup.shape);
        let burn = move |x: Tensor<2>| {
            let mask = burns_dropout(Tensor::ones([1, channels, 1], &x.device()));
            (mask * x.reshape(with_batch)).reshape(flat)
        };
        noise(setup, move |x| ours.forward(x.reshape(with_batch)).reshape(flat), burn)
    }),
    op("drop_path", Any, |setup| {
        let ours = DropPathConfig::new(DROP).init();
        noise(setup, move |x| ours.forward(x), burns_row_dropout)
    }),
    op("gaussian_dropout", Any, |setup| {
        let ours = GaussianDropoutConfig::new(DROP).init();
        noise(
            setup,
            move |x| ours.forward(x),
            |x| x.random_like(Distribution::Normal(1.0, 0.5)) * x,
        )
    }),
    op("alpha_dropout", Any, |setup| {
        let ours = AlphaDropoutConfig::new(DROP).init();
        noise(
            setup,
            move |x| ours.forward(x),
            |x| {
                let dropped = x.random_like(Distribution::Default).lower_scalar(DROP);
                x.mask_fill(dropped, -1.7581) * 0.8789 + 0.309
            },
        )
    }),
    op("drop_connect", Any, |setup| {
        let ours = DropConnectConfig::new(DROP).init();
        noise(setup, move |x| ours.drop_weights(x), burns_dropout)
    }),
    op("max_norm", Any, |setup| {
        constraint(setup, Constraint::MaxNorm(3.0), |w| {
            (norms(w.clone()).recip() * 3.0).clamp_max(1.0) * w
        })
    }),
    op("unit_norm", Any, |setup| constraint(setup, Constraint::UnitNorm, |w| w.clone() / norms(w))),
    op("box", Any, |setup| {
        constraint(setup, Constraint::Box { min: -1.0, max: 1.0 }, |w| w.clamp(-1.0, 1.0))
    }),
    op("non_negative", Any, |setup| {
        constraint(setup, Constraint::NonNegative, |w| w.clamp_min(0.0))
    }),
];

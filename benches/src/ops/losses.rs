//! Each loss with its default settings, as a mean.

use burn::nn::loss as own;
use burn::prelude::*;
use burn::tensor::IndexingUpdateOp;
use burn::tensor::activation::{log_sigmoid, log_softmax, relu, sigmoid, softmax};
use burn_losses::*;

use super::Shapes::{Any, Classes};
use super::{Op, op};
use crate::contest::Contest;
use crate::setup::Setup;

/// Our `$loss` against Burn's side, on scores of the cell's shape unless others are given.
macro_rules! versus {
    ($setup:ident, $loss:expr, $targets:expr, $burn:expr) => {{
        let (scores, targets) = ($setup.matrix("scores"), $targets);
        let reads = 1 + usize::from(targets.dims().len() == 2);
        versus!(scores; $loss, targets, $burn).moving(reads, 1, 0)
    }};
    ($scores:expr; $loss:expr, $targets:expr, $burn:expr) => {{
        let (loss, targets, same, burn) = ($loss, $targets.clone(), $targets, $burn);
        Contest::of_losses(
            $scores,
            move |scores| loss.forward(scores, targets.clone(), Reduction::Mean),
            move |scores| burn(scores, same.clone()),
        )
    }};
}

type Labels = Tensor<1, Int>;

fn classes(setup: &mut Setup) -> Labels {
    setup.labels(setup.shape[1])
}

pub fn at_label(values: Tensor<2>, labels: Labels) -> Tensor<2> {
    values.gather(1, labels.unsqueeze_dim(1))
}

/// For each score, its column less its row's label.
fn past_label(scores: &Tensor<2>, labels: Labels) -> Tensor<2> {
    let columns = Tensor::arange(0..scores.dims()[1] as i64, &scores.device());
    columns.float().unsqueeze_dim::<2>(0) - labels.float().unsqueeze_dim(1)
}

pub fn log_loss(scores: Tensor<2>, tags: Tensor<2>) -> Tensor<2> {
    (1.0 - tags) * scores.clone() - log_sigmoid(scores)
}

fn soft_cross_entropy(scores: Tensor<2>, targets: Tensor<2>) -> Tensor<1> {
    -(log_softmax(scores, 1) * targets).sum_dim(1).mean()
}

pub const OPS: &[Op] = &[
    op("cross_entropy", Classes, |setup| {
        let burn = own::CrossEntropyLossConfig::new().init(&setup.device);
        versus!(setup, CrossEntropyLossConfig::new().init(), classes(setup), move |x, y| burn
            .forward(x, y))
    }),
    op("soft_cross_entropy", Classes, |setup| {
        let share = 2.0 / setup.shape[1] as f32;
        let targets = setup.input("targets", setup.shape, |uniform| uniform * share);
        versus!(setup, SoftCrossEntropyLossConfig::new().init(), targets, soft_cross_entropy)
    }),
    op("multiclass_hinge", Classes, |setup| {
        let (burn, width) = (own::MultiMarginLossConfig::new().init(), setup.shape[1] as f64);
        let burn = move |x, y| burn.forward(x, y, Reduction::Mean) * width;
        versus!(setup, MulticlassHingeLossConfig::new().init(), classes(setup), burn)
    }),
    op("worst_rival_hinge", Classes, |setup| {
        versus!(
            setup,
            WorstRivalHingeLossConfig::new().init(),
            classes(setup),
            |x: Tensor<2>, y: Labels| {
                let masks = Tensor::full([x.dims()[0], 1], -1e9, &x.device());
                let rivals =
                    x.clone().scatter(1, y.clone().unsqueeze_dim(1), masks, IndexingUpdateOp::Add);
                relu(rivals.max_dim(1) - at_label(x, y) + 1.0).mean()
            }
        )
    }),
    op("focal", Classes, |setup| {
        versus!(setup, FocalLossConfig::new().init(), classes(setup), |x, y| {
            let log = at_label(log_softmax(x, 1), y);
            -((log.clone().exp() - 1.0).square() * log).mean()
        })
    }),
    op("generalized_cross_entropy", Classes, |setup| {
        versus!(setup, GeneralizedCrossEntropyLossConfig::new().init(), classes(setup), |x, y| {
            ((at_label(log_softmax(x, 1), y) * 0.7).exp() - 1.0).mean() / -0.7
        })
    }),
    op("binary_cross_entropy", Any, |setup| {
        let burn = own::BinaryCrossEntropyLossConfig::new().with_logits(true).init(&setup.device);
        let tags = setup.tags();
        let whole = tags.clone().int();
        versus!(setup, BinaryCrossEntropyLossConfig::new().init(), tags, move |x, _| burn
            .forward(x, whole.clone()))
    }),
    op("binary_hinge", Any, |setup| {
        versus!(
            setup,
            BinaryHingeLossConfig::new().init(),
            setup.tags(),
            |x: Tensor<2>, y: Tensor<2>| { relu((y * -2.0 + 1.0) * x + 1.0).mean() }
        )
    }),
    op("binary_focal", Any, |setup| {
        versus!(
            setup,
            BinaryFocalLossConfig::new().init(),
            setup.tags(),
            |x: Tensor<2>, y: Tensor<2>| {
                let miss = (sigmoid(x.clone()) - y.clone()).square();
                ((y.clone() * -0.5 + 0.75) * miss * log_loss(x, y)).mean()
            }
        )
    }),
    op("asymmetric", Any, |setup| {
        versus!(
            setup,
            AsymmetricLossConfig::new().init(),
            setup.tags(),
            |x: Tensor<2>, y: Tensor<2>| {
                let p = sigmoid(x);
                let q = relu(p.clone() - 0.05);
                let positive = (p.clone() - 1.0) * p.log();
                let negative = q.clone().square().square() * (-q).log1p();
                (y.clone() * positive + (y - 1.0) * negative).mean()
            }
        )
    }),
    op("tversky", Any, |setup| {
        versus!(
            setup,
            TverskyLossConfig::new().init(),
            setup.tags(),
            |x: Tensor<2>, y: Tensor<2>| {
                let p = sigmoid(x);
                let hits = (p.clone() * y.clone()).sum_dim(1) + 1.0;
                -(hits / ((p.sum_dim(1) + y.sum_dim(1)) * 0.5 + 1.0) - 1.0).mean()
            }
        )
    }),
    op("squared_error", Any, |setup| {
        let burn = |x: Tensor<2>, y| own::MseLoss::new().forward(x, y, Reduction::Mean);
        versus!(setup, SquaredErrorLossConfig::new().init(), setup.matrix("targets"), burn)
    }),
    op("absolute_error", Any, |setup| {
        let burn = |x: Tensor<2>, y| own::LpLossConfig::l1().forward(x, y, Reduction::Mean);
        versus!(setup, AbsoluteErrorLossConfig::new().init(), setup.matrix("targets"), burn)
    }),
    op("huber", Any, |setup| {
        let burn =
            |x: Tensor<2>, y| own::HuberLossConfig::new(1.0).init().forward(x, y, Reduction::Mean);
        versus!(setup, HuberLossConfig::new().init(), setup.matrix("targets"), burn)
    }),
    op("log_cosh", Any, |setup| {
        let burn = |x: Tensor<2>, y: Tensor<2>| (x - y).cosh().log().mean();
        versus!(setup, LogCoshLossConfig::new().init(), setup.matrix("targets"), burn)
    }),
    op("quantile", Any, |setup| {
        let burn = |x: Tensor<2>, y: Tensor<2>| {
            let error = x - y;
            (relu(error.clone()) - error * 0.75).mean()
        };
        versus!(setup, QuantileLossConfig::new(vec![0.75]).init(), setup.matrix("targets"), burn)
    }),
    // A row has one score. Its columns are the levels, up to a hundred.
    op("cumulative_link", Any, |setup| {
        let levels = setup.shape[1].clamp(2, 100);
        let loss = CumulativeLinkLossConfig::new(levels).init(&setup.device);
        let cuts = loss.cut_points().detach();
        setup.dump("cuts", &[levels - 1], &cuts.to_data().iter().collect::<Vec<_>>());
        let far = cuts.clone().narrow(0, 0, 1).full_like(1e4);
        let burn = move |x: Tensor<2>, y: Labels| {
            let edges =
                Tensor::cat(vec![-far.clone(), cuts.clone().require_grad(), far.clone()], 0);
            let at_most =
                |edge| sigmoid(edges.clone().select(0, edge).unsqueeze_dim(1) - x.clone());
            -(at_most(y.clone() + 1) - at_most(y)).log().mean()
        };
        let (scores, labels) =
            (setup.spread("scores", [setup.shape[0], 1], 3.0), setup.labels(levels));
        versus!(scores; loss, labels, burn)
    }),
    op("corn", Any, |setup| {
        versus!(
            setup,
            CornLossConfig::new().init(),
            setup.labels(setup.shape[1] + 1),
            |x: Tensor<2>, y| {
                let past = past_label(&x, y);
                let terms = log_loss(x, past.clone().lower_scalar(0.0).float());
                terms.mask_fill(past.greater_scalar(0.0), 0.0).sum_dim(1).mean()
            }
        )
    }),
    op("squared_earth_mover", Classes, |setup| {
        versus!(
            setup,
            SquaredEarthMoverLossConfig::new().init(),
            classes(setup),
            |x: Tensor<2>, y| {
                let reached = past_label(&x, y).greater_equal_scalar(0.0).float();
                (softmax(x, 1).cumsum(1) - reached).square().sum_dim(1).mean()
            }
        )
    }),
    op("gaussian_histogram", Classes, |setup| {
        let [rows, bins] = setup.shape;
        let targets = setup.input("targets", [rows], |uniform| uniform * bins as f32);
        let loss = GaussianHistogramLossConfig::new(0.0, bins as f64, bins).init();
        versus!(setup, loss, targets, move |x: Tensor<2>, y: Tensor<1>| {
            let edges =
                Tensor::arange(0..bins as i64 + 1, &x.device()).float().unsqueeze_dim::<2>(0);
            let below = ((edges - y.unsqueeze_dim(1)) / (0.75 * 2f64.sqrt())).erf();
            let mass = below.clone().narrow(1, 1, bins) - below.narrow(1, 0, bins);
            soft_cross_entropy(x, mass.clone() / mass.sum_dim(1))
        })
    }),
    op("custom", Any, |setup| {
        let burn = |x: Tensor<2>, y: Tensor<2>| (x - y).square().log1p().mean();
        versus!(setup, CustomLoss::new(Cauchy), setup.matrix("targets"), burn)
    }),
];

#[derive(Clone, Copy, Debug)]
struct Cauchy;

impl Formula<2> for Cauchy {
    #[inline(always)]
    fn value<R: Real>(&self, [score, target]: [R; 2]) -> R {
        (score - target).square().ln_1p()
    }
}

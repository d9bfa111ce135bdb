//! The other ways to call a loss, on one with a term for each row and one with a term for each
//! element.

use burn::nn::loss as own;
use burn::prelude::*;
use burn::tensor::DType;
use burn::tensor::activation::log_softmax;
use burn_formula::as_matrix;
use burn_losses::*;

use super::Shapes::{Any, Classes};
use super::losses::{at_label, log_loss};
use super::{Op, op};
use crate::contest::{Agreement, Contest, Outcome};
use crate::setup::Setup;

pub const OPS: &[Op] = &[
    op("cross_entropy/weights", Classes, weights::<Labelled>),
    op("cross_entropy/ignored", Classes, ignored),
    op("cross_entropy/unreduced", Classes, unreduced::<Labelled>),
    op("cross_entropy/no_gradient", Classes, no_gradient::<Labelled>),
    op("cross_entropy/three_axes", Classes, three_axes::<Labelled>),
    op("cross_entropy/transposed", Classes, transposed::<Labelled>),
    op("cross_entropy/half", Classes, half::<Labelled>),
    op("binary_cross_entropy/weights", Any, weights::<Tagged>),
    op("binary_cross_entropy/unreduced", Any, unreduced::<Tagged>),
    op("binary_cross_entropy/no_gradient", Any, no_gradient::<Tagged>),
    op("binary_cross_entropy/three_axes", Any, three_axes::<Tagged>),
    op("binary_cross_entropy/transposed", Any, transposed::<Tagged>),
    op("binary_cross_entropy/half", Any, half::<Tagged>),
];

/// A loss with its targets.
trait Subject: Clone + 'static {
    const PER_ELEMENT: bool;
    fn new(setup: &mut Setup, dtype: DType) -> Self;
    fn terms(&self, scores: Tensor<2>) -> Terms<'_>;
    fn terms_in_time(&self, scores: Tensor<3>) -> Terms<'_>;
    fn burns_terms(&self, scores: Tensor<2>) -> Tensor<2>;
}

#[derive(Clone)]
struct Labelled(CrossEntropyLoss, Tensor<1, Int>);

impl Subject for Labelled {
    const PER_ELEMENT: bool = false;

    fn new(setup: &mut Setup, _: DType) -> Self {
        Self(CrossEntropyLossConfig::new().init(), setup.labels(setup.shape[1]))
    }

    fn terms(&self, scores: Tensor<2>) -> Terms<'_> {
        self.0.terms(scores, self.1.clone())
    }

    fn terms_in_time(&self, scores: Tensor<3>) -> Terms<'_> {
        let [batch, time, _] = scores.dims();
        self.0.terms(scores, self.1.clone().reshape([batch, time]))
    }

    fn burns_terms(&self, scores: Tensor<2>) -> Tensor<2> {
        -at_label(log_softmax(scores, 1), self.1.clone())
    }
}

#[derive(Clone)]
struct Tagged(BinaryCrossEntropyLoss, Tensor<2>);

impl Subject for Tagged {
    const PER_ELEMENT: bool = true;

    fn new(setup: &mut Setup, dtype: DType) -> Self {
        Self(BinaryCrossEntropyLossConfig::new().init(), setup.tags().cast(dtype))
    }

    fn terms(&self, scores: Tensor<2>) -> Terms<'_> {
        self.0.terms(scores, self.1.clone())
    }

    fn terms_in_time(&self, scores: Tensor<3>) -> Terms<'_> {
        let tags = self.1.clone().reshape(scores.dims());
        self.0.terms(scores, tags)
    }

    fn burns_terms(&self, scores: Tensor<2>) -> Tensor<2> {
        log_loss(scores, self.1.clone())
    }
}

fn both<S: Subject>(setup: &mut Setup, dtype: DType) -> [S; 2] {
    let subject = S::new(setup, dtype);
    [subject.clone(), subject]
}

fn means<S: Subject>(setup: &mut Setup, scores: Tensor<2>) -> Contest {
    let [ours, burn] = both::<S>(setup, scores.dtype());
    Contest::of_losses(
        scores,
        move |x| ours.terms(x).reduce(Reduction::Mean),
        move |x| burn.burns_terms(x).mean(),
    )
}

fn weights<S: Subject>(setup: &mut Setup) -> Contest {
    let weights = setup.input("weights", [setup.shape[0]], |uniform| uniform + 0.5);
    let (column, [ours, burn]) =
        (weights.clone().unsqueeze_dim::<2>(1), both::<S>(setup, DType::F32));
    Contest::of_losses(
        setup.matrix("scores"),
        move |x| ours.terms(x).weighted(weights.clone()).reduce(Reduction::Mean),
        move |x| (burn.burns_terms(x) * column.clone()).mean() / column.clone().mean(),
    )
}

/// About a quarter of the rows have the ignored label, 0.
fn ignored(setup: &mut Setup) -> Contest {
    let [rows, classes] = setup.shape;
    let label = |uniform: f32| ((uniform - 0.25).max(0.0) / 0.75 * (classes - 1) as f32).ceil();
    let labels = setup.input("labels", [rows], label).int();
    let ours = CrossEntropyLossConfig::new().with_ignore_index(Some(0)).init();
    let burn =
        own::CrossEntropyLossConfig::new().with_pad_tokens(Some(vec![0])).init(&setup.device);
    let same = labels.clone();
    Contest::of_losses(
        setup.matrix("scores"),
        move |x| ours.forward(x, labels.clone(), Reduction::Mean),
        move |x| burn.forward(x, same.clone()),
    )
}

fn unreduced<S: Subject>(setup: &mut Setup) -> Contest {
    let shape = [setup.shape[0], if S::PER_ELEMENT { setup.shape[1] } else { 1 }];
    let (scores, [ours, burn]) = (setup.matrix("scores"), both::<S>(setup, DType::F32));
    let upstream = setup.spread("upstream", shape, 1.0);
    let same = (scores.clone(), upstream.clone());
    let terms = move |x| match S::PER_ELEMENT {
        true => ours.terms(x).unreduced(),
        false => ours.terms(x).unreduced::<1>().unsqueeze_dim(1),
    };
    Contest::new(
        move || Outcome::through(&scores, &upstream, &terms),
        move || Outcome::through(&same.0, &same.1, |x| burn.burns_terms(x)),
    )
}

fn no_gradient<S: Subject>(setup: &mut Setup) -> Contest {
    setup.device = setup.device.clone().without_autodiff();
    let (scores, [ours, burn]) = (setup.matrix("scores"), both::<S>(setup, DType::F32));
    let same = scores.clone();
    Contest::new(
        move || Outcome::loss(ours.terms(scores.clone()).reduce(Reduction::Mean)),
        move || Outcome::loss(burn.burns_terms(same.clone()).mean()),
    )
}

fn three_axes<S: Subject>(setup: &mut Setup) -> Contest {
    let [rows, width] = setup.shape;
    let time = (1..=16).rfind(|time| rows % time == 0).unwrap_or(1);
    let [ours, burn] = both::<S>(setup, DType::F32);
    Contest::of_losses(
        setup.spread("scores", [rows / time, time, width], 3.0),
        move |x| ours.terms_in_time(x).reduce(Reduction::Mean),
        move |x| burn.burns_terms(as_matrix(x)).mean(),
    )
}

fn transposed<S: Subject>(setup: &mut Setup) -> Contest {
    let scores = setup.spread("scores", [setup.shape[1], setup.shape[0]], 3.0);
    means::<S>(setup, scores.transpose())
}

fn half<S: Subject>(setup: &mut Setup) -> Contest {
    let dtype = [DType::BF16, DType::F16, DType::F32]
        .into_iter()
        .find(|&dtype| setup.device.supports_dtype(dtype));
    let scores = setup.matrix("scores").cast(dtype.expect("every device has f32"));
    means::<S>(setup, scores).agreeing(Agreement::Coarse)
}

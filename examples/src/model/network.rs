//! The network: a part for numbers, one for ids and one for text, whose scores add up.

use burn::module::Param;
use burn::nn::Linear;
use burn::prelude::*;
use burn_losses::{Bags, CumulativeLinkLoss, CumulativeLinkLossConfig, Table};
use burn_regularization::{Dropout, DropoutConfig, FusedLinear};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use serde::{Deserialize, Serialize};

use super::Output;
use crate::data::{Features, Shape, Target, Task};

const FACTORS: usize = 48;
/// Up to this size, updating a whole table costs less than finding its rows.
const MOST_DENSE_WEIGHTS: usize = 500_000;

/// All that decides a network's layout, besides the shape of its inputs.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Blueprint {
    pub output: Output,
    pub classes: usize,
    pub is_ordered: bool,
    pub dropout: f64,
    /// Whether large tables are trained sparsely.
    pub sparse: bool,
}

#[derive(Module, Debug)]
pub struct Network {
    /// Two hidden layers and an output layer, if there are numbers.
    pub layers: Vec<Linear>,
    /// Each id's factors, whose products stand for how well two ids go together.
    pub factors: Option<Table>,
    /// Turns those products into scores for unordered classes. For ordered ones they just add up.
    pub pairs: Option<Linear>,
    /// Each id's own scores.
    pub ids: Option<Table>,
    /// Each term's scores.
    pub terms: Option<Table>,
    /// Two layers that correct the tags' scores for text, since one tag can rule out another.
    pub review: Vec<Linear>,
    pub bias: Param<Tensor<1>>,
    pub link: Option<CumulativeLinkLoss>,
    dropout: Dropout,
    /// For ordered levels, how one score for "higher" spreads over the outputs. Without it, each
    /// level would have to learn the same trend by itself.
    #[module(skip)]
    trend: Option<Vec<f32>>,
}

pub struct Inputs {
    rows: usize,
    numbers: Option<Tensor<2>>,
    /// A row's first id, its second, and so on.
    ids: Vec<Bags>,
    terms: Bags,
}

impl Inputs {
    pub fn new(features: &Features, rows: &[usize], device: &Device) -> Self {
        let Shape { numbers: width, id_columns, .. } = features.shape;
        let numbers = (width > 0).then(|| {
            let values: Vec<_> =
                rows.iter().map(|row| &features.numbers[row * width..][..width]).collect();
            Tensor::from_data(TensorData::new(values.concat(), [rows.len(), width]), device)
        });
        let (mut ids, mut terms) = (vec![Bags::new(); id_columns], Bags::new());
        for &row in rows {
            let mut own = features.ids.entries(row);
            ids.iter_mut().for_each(|bags| bags.push(own.next()));
            terms.push(features.terms.entries(row));
        }
        Self { rows: rows.len(), numbers, ids, terms }
    }
}

/// Drawn on the host, so that every back end starts from the same weights.
pub fn uniform(
    rng: &mut StdRng,
    shape: [usize; 2],
    bound: f32,
    device: &Device,
) -> Param<Tensor<2>> {
    let values = (0..shape[0] * shape[1]).map(|_| bound * rng.random_range(-1.0..1.0));
    Param::from_data(TensorData::new(values.collect::<Vec<f32>>(), shape), device)
}

impl Blueprint {
    /// With no dropout and dense tables, which is all that inference needs.
    pub fn of(output: Output, target: &Target) -> Self {
        Self {
            output,
            classes: target.names.len(),
            is_ordered: target.task == Task::Rating,
            dropout: 0.0,
            sparse: false,
        }
    }

    pub fn init(&self, shape: Shape, seed: u64, device: &Device) -> Network {
        let rng = &mut StdRng::seed_from_u64(seed);
        let outputs = self.output.width(self.classes);
        let middle = (outputs - 1) as f32 / 2.0;
        let trend = (self.is_ordered && outputs > 1).then(|| match self.output {
            Output::Corn => vec![1.5; outputs],
            _ => (0..outputs).map(|level| 2.0 * (level as f32 - middle) / middle).collect(),
        });
        let width = outputs + usize::from(trend.is_some());

        let hidden = (4 * shape.numbers).next_power_of_two().clamp(32, 256);
        let sizes = [[shape.numbers, hidden], [hidden, hidden], [hidden, width]];
        let mut layer = |&[inputs, outputs]: &[usize; 2]| Linear {
            weight: uniform(rng, [inputs, outputs], (3.0 / inputs as f32).sqrt(), device),
            bias: Some(Param::from_tensor(Tensor::zeros([outputs], device))),
        };
        let layers = sizes.iter().filter(|_| shape.numbers > 0).map(&mut layer).collect();
        let pairs = (shape.id_columns > 1 && !self.is_ordered).then(|| layer(&[FACTORS, width]));
        let reviews = shape.terms > 0 && self.output == Output::Tags;
        let review =
            [[width, 64], [64, width]].iter().filter(|_| reviews).map(&mut layer).collect();
        let mut table = |rows, width, bound, always_sparse| {
            let sparse = self.sparse && (always_sparse || rows * width > MOST_DENSE_WEIGHTS);
            (rows > 0).then(|| Table::new(uniform(rng, [rows, width], bound, device), sparse))
        };
        Network {
            layers,
            pairs,
            review,
            factors: table(if shape.id_columns > 1 { shape.ids } else { 0 }, FACTORS, 0.1, false),
            ids: table(shape.ids, width, 0.0, false),
            terms: table(shape.terms, width, 0.0, true),
            bias: Param::from_tensor(Tensor::zeros([outputs], device)),
            link: (self.output == Output::CumulativeLink)
                .then(|| CumulativeLinkLossConfig::new(self.classes).init(device)),
            dropout: DropoutConfig::new(self.dropout).with_seed(Some(seed)).init(),
            trend,
        }
    }
}

impl Network {
    /// `[rows, outputs]`.
    pub fn forward(&self, inputs: Inputs) -> Tensor<2> {
        let bias = self.bias.val().unsqueeze::<2>();
        let [_, outputs] = bias.dims();
        let mut parts = Vec::new();
        if let (Some(numbers), [hidden @ .., last]) = (inputs.numbers, &self.layers[..]) {
            let through = |x, layer: &Linear| self.dropout.forward(layer.forward_relu(x));
            parts.push(last.forward_fused(hidden.iter().fold(numbers, through)));
        }
        if let Some(table) = &self.terms {
            let scores = table.weighted_sums(inputs.terms);
            if let [first, second] = &self.review[..] {
                let hidden = self.dropout.forward(first.forward(scores.clone()).tanh());
                // A correction counts for less, so that a penalty holds it back more.
                parts.push(second.forward(hidden) * 0.3);
            }
            parts.push(scores);
        }
        if let Some(table) = &self.ids {
            parts.extend(inputs.ids.iter().map(|bags| table.weighted_sums(bags.clone())));
        }
        let sum = parts.into_iter().reduce(Tensor::add);
        let pairs = self.factors.as_ref().map(|table| {
            let products = self.pair_products(table, inputs.ids);
            self.pairs.as_ref().map_or_else(
                || products.clone().sum_dim(1),
                |layer| layer.forward(products.clone()),
            )
        });

        let mut scores = bias.expand([inputs.rows, outputs]);
        match (&self.trend, sum) {
            (Some(trend), Some(sum)) => {
                let higher = pairs.into_iter().fold(sum.clone().narrow(1, outputs, 1), Tensor::add);
                let trend =
                    Tensor::<1>::from_floats(trend.as_slice(), &higher.device()).unsqueeze();
                // Departures from the trend count for less, so that a penalty holds them back more.
                scores = scores + higher.matmul(trend) + sum.narrow(1, 0, outputs) * 0.7;
            }
            (_, sum) => scores = sum.into_iter().chain(pairs).fold(scores, Tensor::add),
        }
        scores
    }

    /// The sum, over all pairs of a row's ids, of their factors' products.
    fn pair_products(&self, table: &Table, ids: Vec<Bags>) -> Tensor<2> {
        let mut vectors = ids.into_iter().map(|bags| table.weighted_sums(bags));
        let mut earlier = vectors.next().expect("there are two columns of ids");
        let mut products = Vec::new();
        for vector in vectors {
            products.push(earlier.clone() * vector.clone());
            earlier = earlier + vector;
        }
        self.dropout.forward(products.into_iter().reduce(Tensor::add).expect("there is a pair"))
    }

    /// The scores of all the rows, at inference.
    pub fn scores(&self, features: &Features) -> Tensor<2> {
        let model = self.valid();
        let rows: Vec<_> = (0..features.ids.len()).collect();
        let scores = rows
            .chunks(4096)
            .map(|rows| model.forward(Inputs::new(features, rows, &model.bias.device())));
        Tensor::cat(scores.collect(), 0)
    }
}

//! A small model of two tables, dense or sparse, on fixed samples.

use burn::module::Param;
use burn::prelude::*;
use burn_losses::*;

use crate::{device, random, values};

/// The number of words.
pub const WORDS: usize = 23;
const CLASSES: usize = 13;
const IGNORED: i64 = -1;

/// A bag of words under a hierarchical softmax.
#[derive(Module, Debug)]
pub struct Tagger {
    /// The words' vectors.
    pub words: EmbeddingTable,
    /// The classes.
    pub output: HierarchicalSoftmax,
}

impl Tagger {
    /// Always with the same weights.
    pub fn new(sparse: bool) -> Self {
        let table = |seed, rows| Table::new(Param::from_tensor(random(seed, [rows, 3])), sparse);
        let config = HierarchicalSoftmaxConfig::new(3).with_ignore_index(Some(IGNORED));
        let mut output =
            config.init(Tree::balanced(CLASSES).expect("there are classes"), &device());
        output.weight = table(1, CLASSES - 1);
        Self { words: EmbeddingTable { weight: table(0, WORDS) }, output }
    }

    /// The loss on the samples with these numbers. Words repeat, and every seventh is ignored.
    pub fn terms(&self, samples: &[usize]) -> Terms<'_> {
        let device = self.words.weight.device();
        let word = |sample: usize, factor| (sample * factor % WORDS) as u32;
        let mut bags = Bags::new();
        samples.iter().for_each(|&sample| {
            bags.push_mean(&[word(sample, 2), word(sample, 5), word(sample, 2)])
        });
        let firsts: Vec<_> = samples.iter().map(|&sample| i64::from(word(sample, 5))).collect();
        let again: Tensor<2> =
            self.words.forward(Tensor::<1, Int>::from_ints(firsts.as_slice(), &device));
        let label =
            |&sample: &usize| if sample % 7 == 6 { IGNORED } else { (sample * 3 % CLASSES) as i64 };
        let labels: Vec<_> = samples.iter().map(label).collect();
        self.output.terms(
            self.words.forward_bags(bags) + again,
            Tensor::<1, Int>::from_ints(labels.as_slice(), &device),
        )
    }

    /// Both tables' values.
    pub fn weights(&self) -> Vec<f64> {
        [&self.words.weight, &self.output.weight].map(|table| values(table.valid().all())).concat()
    }
}

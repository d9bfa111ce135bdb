//! Ways down a hierarchical softmax's tree that look at few of its nodes.

use std::cmp::Ordering;
use std::collections::BinaryHeap;

use burn::Tensor;
use burn::module::Module;
use burn::tensor::{DType, Int, TensorData};
use burn_formula::Bags;
use burn_formula::setting::{self, or_panic};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::{Branch, HierarchicalSoftmax};

/// The likeliest classes of each sample, best first.
#[derive(Clone, Debug)]
pub struct TopClasses<const D: usize> {
    /// `[.., k]`.
    pub classes: Tensor<D, Int>,
    /// `[.., k]`, without gradients.
    pub log_probabilities: Tensor<D>,
}

/// A class or subtree, and `−ln` of its probability.
#[derive(Clone, Copy)]
struct Reached {
    cost: f64,
    branch: Branch,
}

/// The cheapest is the greatest. In a tie nodes come first, and then the lower class.
impl Ord for Reached {
    fn cmp(&self, other: &Self) -> Ordering {
        let rank = |reached: &Self| match reached.branch {
            Branch::Node(_) => None,
            Branch::Class(class) => Some(class),
        };
        other.cost.total_cmp(&self.cost).then(rank(other).cmp(&rank(self)))
    }
}

impl PartialOrd for Reached {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Reached {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Reached {}

impl HierarchicalSoftmax {
    /// The `k` likeliest classes, exactly, by best-first search.
    ///
    /// # Panics
    ///
    /// Unless `k` is from 1 to the number of classes.
    #[track_caller]
    pub fn top_k<const D: usize>(&self, hidden: Tensor<D>, k: usize) -> TopClasses<D> {
        let tree = or_panic(self.tree());
        let expected = format!("from 1 to the number of classes, {}", tree.classes());
        or_panic(setting::require((1..=tree.classes()).contains(&k), "k", k, &expected));
        let (mut dims, device) = (hidden.dims(), hidden.device());
        let hidden = self.checked_hidden(hidden);
        let samples = hidden.dims()[0];
        let start = BinaryHeap::from([Reached { cost: 0.0, branch: tree.root() }]);
        let (mut frontiers, mut found) = (vec![start; samples], vec![Vec::new(); samples]);

        // A subtree is never likelier than its parent, so a class at the front beats all the rest.
        // Opening ever more nodes in a round keeps the rounds few where the distribution is flat.
        let mut breadth = 1.0;
        while found.iter().any(|found| found.len() < k) {
            let mut opened = vec![Vec::new(); samples];
            for ((frontier, found), opened) in frontiers.iter_mut().zip(&mut found).zip(&mut opened)
            {
                while found.len() < k && (opened.len() as f64) < breadth {
                    let Some(&best) = frontier.peek() else { break };
                    match best.branch {
                        Branch::Node(node) => opened.push((node, best.cost)),
                        Branch::Class(class) if opened.is_empty() => {
                            found.push((class, -best.cost))
                        }
                        Branch::Class(_) => break,
                    }
                    frontier.pop();
                }
            }
            let nodes = opened.iter().map(|opened| opened.iter().map(|&(node, _)| node));
            let mut turns = self.turn_costs(&hidden, nodes).into_iter();
            for (frontier, opened) in frontiers.iter_mut().zip(opened) {
                for ((node, cost), turns) in opened.into_iter().zip(&mut turns) {
                    let children = tree.nodes()[node as usize].into_iter().zip(turns);
                    frontier.extend(
                        children.map(|(branch, turn)| Reached { cost: cost + turn, branch }),
                    );
                }
            }
            breadth *= 1.1;
        }
        dims[D - 1] = k;
        let (classes, logs): (Vec<u32>, Vec<f64>) = found.into_iter().flatten().unzip();
        TopClasses {
            classes: Tensor::from_data(TensorData::new(classes, dims), &device),
            log_probabilities: Tensor::from_data(
                TensorData::new(logs, dims),
                (&device, hidden.dtype()),
            ),
        }
    }

    /// Draws `count` classes for each sample, with replacement: `[.., count]`.
    ///
    /// # Panics
    ///
    /// If a probability on the way is NaN.
    #[track_caller]
    pub fn sample<const D: usize>(
        &self,
        hidden: Tensor<D>,
        count: usize,
        seed: u64,
    ) -> Tensor<D, Int> {
        let tree = or_panic(self.tree());
        let (mut dims, device) = (hidden.dims(), hidden.device());
        let hidden = self.checked_hidden(hidden);
        let mut rng = StdRng::seed_from_u64(seed);
        let mut walkers = vec![vec![tree.root(); count]; hidden.dims()[0]];
        let node_of = |branch: &Branch| match *branch {
            Branch::Node(node) => Some(node),
            Branch::Class(_) => None,
        };
        while walkers.iter().flatten().any(|branch| node_of(branch).is_some()) {
            let turns =
                self.turn_costs(&hidden, walkers.iter().map(|row| row.iter().filter_map(node_of)));
            let on_the_way = walkers.iter_mut().flatten().filter_map(|at| Some((node_of(at)?, at)));
            for ((node, walker), [_, right]) in on_the_way.zip(turns) {
                assert!(!right.is_nan(), "no class can be drawn where the probabilities are NaN");
                *walker = tree.nodes()[node as usize][usize::from(rng.random_bool((-right).exp()))];
            }
        }
        let classes =
            walkers.into_iter().flatten().map(|(Branch::Class(at) | Branch::Node(at))| at);
        dims[D - 1] = count;
        Tensor::from_data(TensorData::new(classes.collect(), dims), &device)
    }

    /// `−ln p` of turning left and right, at each sample's nodes.
    fn turn_costs(
        &self,
        hidden: &Tensor<2>,
        nodes: impl Iterator<Item = impl Iterator<Item = u32>>,
    ) -> Vec<[f64; 2]> {
        let mut bags = Bags::new();
        nodes.for_each(|nodes| bags.push(nodes.map(|node| (node, 1.0))));
        let logits = self.weight.valid().dots(hidden.clone().without_autodiff(), bags);
        if logits.dims()[0] == 0 {
            return Vec::new();
        }
        let costs = crate::ordinal::stop_and_pass_costs(logits)
            .map(|costs| costs.into_data_dtype(DType::F64));
        costs[0].iter().zip(costs[1].iter()).map(<[f64; 2]>::from).collect()
    }
}

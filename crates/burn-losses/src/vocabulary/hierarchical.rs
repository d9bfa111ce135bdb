use std::sync::Arc;

use burn::Tensor;
use burn::config::Config;
use burn::module::Module;
use burn::tensor::{Device, Int};
use burn_formula::setting::{self, Checked, SettingError, or_panic};
use burn_formula::{Bags, Formula, Real, Weighting, as_matrix, elementwise, read_rows, reshaped};
use burn_formula::{weighted_sums, widened};

use super::on_device::{DeviceLabels, DeviceTable};
use super::stored_tree::StoredTree;
use super::{Table, Tree, zero_table};
use crate::batch::{Batch, Loss};
use crate::module::loss_methods;

/// On a GPU every path is as long as the longest. For a higher tree, reading the labels is cheaper.
const MOST_STEPS_ON_DEVICE: usize = 64;

/// Settings of [`HierarchicalSoftmax`].
#[derive(Config, Debug, PartialEq)]
pub struct HierarchicalSoftmaxConfig {
    /// The length of the hidden vectors.
    pub width: usize,
    /// Whether a step touches only the nodes on its batch's paths. See [`Table`].
    #[config(default = false)]
    pub sparse: bool,
    /// A label whose samples add nothing, such as the one for padding.
    pub ignore_index: Option<i64>,
}

impl HierarchicalSoftmaxConfig {
    /// Checks the settings.
    pub fn validate(&self) -> Checked {
        setting::at_least("width", self.width, 1)
    }

    /// Creates the module, with even odds at every node. To load a record, start from any tree of
    /// as many classes: the saved one replaces it.
    ///
    /// # Panics
    ///
    /// If [`Self::validate`] fails.
    #[track_caller]
    pub fn init(&self, tree: Tree, device: &Device) -> HierarchicalSoftmax {
        or_panic(self.validate());
        HierarchicalSoftmax {
            weight: zero_table([tree.nodes().len().max(1), self.width], self.sparse, device),
            tree: StoredTree::new(tree, device),
            config: self.clone(),
        }
    }
}

/// Hierarchical softmax: `p(w | h) = Π σ(±v_n·h)` over the inner nodes `n` on the path to class
/// `w`, with `+` where the path turns right.
///
/// It is an output layer and its loss, `−ln p`, in one: its "scores" are the hidden vectors,
/// `[.., width]`. A sample costs as much as its path is long.
///
/// Sources: Morin and Bengio (2005); Mikolov et al. (2013).
///
/// ```
/// # use burn::prelude::*;
/// # use burn_losses::*;
/// # let device = Device::flex();
/// let tree = Tree::huffman(&[70, 20, 5, 5])?;
/// let output = HierarchicalSoftmaxConfig::new(8).with_sparse(true).init(tree, &device);
///
/// let hidden = Tensor::<2>::ones([1, 8], &device);
/// let labels = Tensor::<1, Int>::from_ints([1], &device);
/// let loss: f32 = output.forward(hidden.clone(), labels, Reduction::Mean).into_scalar();
/// assert!((loss - 4f32.ln()).abs() < 1e-6);
/// assert_eq!(output.top_k(hidden, 1).classes.into_scalar::<i64>(), 0);
/// # Ok::<(), SettingError>(())
/// ```
#[derive(Module, Debug)]
pub struct HierarchicalSoftmax {
    /// The vector of each inner node.
    pub weight: Table,
    tree: StoredTree,
    #[module(skip)]
    config: HierarchicalSoftmaxConfig,
}

impl HierarchicalSoftmax {
    loss_methods!(per_looked_up_label);

    /// The tree.
    ///
    /// # Errors
    ///
    /// If it came from a damaged record. All the other methods then panic.
    pub fn tree(&self) -> Result<&Tree, SettingError> {
        self.tree.tree.as_deref().map_err(Clone::clone)
    }

    /// `ln p` of each label, `[..]`; 0 for the ignored one.
    #[track_caller]
    pub fn log_probability<const D: usize, const S: usize>(
        &self,
        hidden: Tensor<D>,
        labels: Tensor<S, Int>,
    ) -> Tensor<S> {
        -self.forward_no_reduction(hidden, labels)
    }

    /// `ln p` of every class: `[.., classes]`.
    #[track_caller]
    pub fn log_probabilities<const D: usize>(&self, hidden: Tensor<D>) -> Tensor<D> {
        let tree = or_panic(self.tree());
        let mut dims = hidden.dims();
        let hidden = self.checked_hidden(hidden);
        let (classes, nodes) = (tree.classes(), self.weight.dims()[0]);
        dims[D - 1] = classes;
        if hidden.dims()[0] == 0 {
            return Tensor::zeros(dims, (&hidden.device(), hidden.dtype()));
        }

        // Each class and node starts with its last turn, and each round doubles the turns it has.
        let logits = self.weight.all().cast(hidden.dtype()).matmul(hidden.transpose());
        let turns = Tensor::cat(crate::ordinal::stop_and_pass_costs(logits).into(), 0);
        let places = 0..classes + tree.nodes().len();
        let mut last_turns = Bags::new();
        for parent in places.clone().map(|place| tree.parent(place)) {
            last_turns
                .push(parent.map(|(node, right)| (node + u32::from(right) * nodes as u32, 1.0)));
        }
        let mut costs = weighted_sums(turns, Arc::new(last_turns));
        let root = (classes as u32).min(places.end as u32 - 1);
        let parent = |place| tree.parent(place).map_or(root, |(node, _)| classes as u32 + node);
        let mut ancestors: Vec<_> = places.map(parent).collect();
        while ancestors.iter().any(|&ancestor| ancestor != root) {
            costs = read_rows(costs.clone(), &ancestors) + costs;
            ancestors = ancestors.iter().map(|&ancestor| ancestors[ancestor as usize]).collect();
        }
        reshaped(-costs.narrow(0, 0, classes).transpose(), dims)
    }

    #[track_caller]
    pub(super) fn checked_hidden<const D: usize>(&self, hidden: Tensor<D>) -> Tensor<2> {
        let (dims, width) = (hidden.dims(), self.config.width);
        assert!(dims[D - 1] == width, "hidden vectors must be [.., {width}], but are {dims:?}");
        widened(as_matrix(hidden))
    }
}

impl Loss for HierarchicalSoftmax {
    fn evaluate(&self, batch: Batch) -> Tensor<1> {
        batch.require_width(self.config.width, "the hidden vectors' width");
        let tree = or_panic(self.tree());
        let on_device = DeviceTable::for_batch(&self.weight, &batch);
        if let Some(table) = on_device.filter(|_| tree.height() <= MOST_STEPS_ON_DEVICE) {
            let DeviceLabels { classes, fault } = DeviceLabels::of(&batch, tree.classes());
            let [nodes, turns] = tree.paths(classes);
            return table.sum_of_log_losses(
                batch,
                nodes,
                turns.float().cast(fault.dtype()) + fault,
            );
        }
        let mut paths = Bags::new();
        for label in batch.read_labels(tree.classes()) {
            paths.push(label.into_iter().flat_map(|class| tree.path(class)));
        }
        sum_of_log_losses(&self.weight, batch, paths)
    }

    fn ignore_index(&self) -> Option<i64> {
        self.config.ignore_index
    }
}

/// `−ln σ(logit)`.
#[derive(Clone, Copy)]
pub(super) struct LogLoss;

impl Formula<1> for LogLoss {
    #[inline(always)]
    fn value<R: Real>(&self, [logit]: [R; 1]) -> R {
        (-logit).softplus()
    }
}

/// For each sample, `Σ −ln σ(weight · row·hidden)` over the entries of its bag.
pub(super) fn sum_of_log_losses(table: &Table, batch: Batch, bags: Bags) -> Tensor<1> {
    // wgpu cannot work on a matrix with no rows. These zeros are tied to the same inputs.
    if (0..bags.len()).all(|bag| bags.entries(bag).next().is_none()) {
        let hidden = batch.counting_scores();
        let zeros = (table.weighted_sums(bags).cast(hidden.dtype()) * hidden).sum_dim(1);
        return elementwise(crate::terms::Itself, [zeros], batch.weighting);
    }
    let totals = Arc::new(bags.totals());
    let logits = table.dots(batch.counting_scores(), bags);
    let shape = logits.dims();
    let costs = reshaped(elementwise(LogLoss, [logits], Weighting::each()), shape);
    elementwise(crate::terms::Itself, [weighted_sums(costs, totals)], batch.weighting)
}

//! Binary trees with a class at each leaf.

use std::collections::VecDeque;

use burn::Tensor;
use burn::tensor::Int;
use burn_formula::setting::{self, SettingError};
use serde::{Deserialize, Serialize};

use super::check_classes;

/// What hangs on one side of an inner node.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Branch {
    /// A leaf.
    Class(u32),
    /// Another inner node, by its place in the list.
    Node(u32),
}

/// A binary tree over classes. It has one inner node fewer than classes, and node 0 is the root.
///
/// ```
/// # use burn_losses::{Branch::*, Tree};
/// let own = Tree::from_nodes(vec![[Class(2), Node(1)], [Class(0), Class(1)]])?;
/// assert_eq!((own.depth(2), own.depth(0)), (1, 2));
/// assert_eq!(Tree::huffman(&[1, 1, 50])?.depth(2), 1);
/// # Ok::<(), burn_losses::SettingError>(())
/// ```
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "Vec<[Branch; 2]>", into = "Vec<[Branch; 2]>")]
pub struct Tree {
    nodes: Vec<[Branch; 2]>,
    /// For each class and then each inner node: twice its parent, plus 1 on the right side.
    links: Vec<u32>,
    /// The depth of the deepest class.
    height: usize,
}

const NO_LINK: u32 = u32::MAX;

impl Tree {
    /// A tree whose leaves' depths differ by at most 1, with the classes in order.
    ///
    /// # Errors
    ///
    /// Unless there are 1 to 2²⁴ classes.
    pub fn balanced(classes: usize) -> Result<Self, SettingError> {
        check_classes("the number of classes", classes)?;
        let (mut spans, mut nodes) =
            (VecDeque::from_iter((classes > 1).then_some(0..classes as u32)), Vec::new());
        let mut next_node = 0;
        while let Some(span) = spans.pop_front() {
            let middle = span.start.midpoint(span.end);
            nodes.push([span.start..middle, middle..span.end].map(|half| {
                if half.len() == 1 {
                    return Branch::Class(half.start);
                }
                spans.push_back(half);
                next_node += 1;
                Branch::Node(next_node)
            }));
        }
        Self::from_nodes(nodes)
    }

    /// The tree with the shortest mean path for classes that occur `counts` times (Huffman, 1952).
    /// Classes that never occur share a balanced subtree.
    ///
    /// # Errors
    ///
    /// Unless there are 1 to 2²⁴ counts.
    pub fn huffman(counts: &[u64]) -> Result<Self, SettingError> {
        check_classes("the number of counts", counts.len())?;
        let mut leaves: Vec<_> = (counts.iter().zip(0..))
            .map(|(&n, class)| (u128::from(n), Branch::Class(class)))
            .collect();
        leaves.sort_by_key(|&(count, _)| count);
        let (mut leaves, mut joined) = (VecDeque::from(leaves), VecDeque::<(u128, Branch)>::new());
        let mut nodes = vec![[Branch::Class(0); 2]; counts.len() - 1];
        // Joined subtrees come out in rising order, so the two lightest are at the queues' fronts.
        for node in (0..nodes.len()).rev() {
            let [left, right] = [(); 2].map(|()| {
                let leaf_is_lighter = leaves
                    .front()
                    .is_some_and(|leaf| joined.front().is_none_or(|other| leaf.0 <= other.0));
                let lighter = if leaf_is_lighter { &mut leaves } else { &mut joined };
                lighter.pop_front().expect("two subtrees are left")
            });
            nodes[node] = [left.1, right.1];
            joined.push_back((left.0 + right.0, Branch::Node(node as u32)));
        }
        Self::from_nodes(nodes)
    }

    /// Your own tree, as the left and right branch of each inner node. No nodes means one class.
    ///
    /// # Errors
    ///
    /// Unless the root reaches each class and each other node exactly once.
    pub fn from_nodes(nodes: Vec<[Branch; 2]>) -> Result<Self, SettingError> {
        let classes = nodes.len() + 1;
        check_classes("the number of classes", classes)?;
        let mut links = vec![NO_LINK; classes + nodes.len()];
        let mut to_visit = Vec::from_iter((classes > 1).then_some((0, 1)));
        let (mut reached, mut height) = (0, 0);
        while let Some((node, depth)) = to_visit.pop() {
            (reached, height) = (reached + 1, height.max(depth));
            for (side, branch) in (0..).zip(nodes[node as usize]) {
                let place = match branch {
                    Branch::Class(class) if (class as usize) < classes => Some(class as usize),
                    Branch::Node(child) if (1..nodes.len()).contains(&(child as usize)) => {
                        to_visit.push((child, depth + 1));
                        Some(classes + child as usize)
                    }
                    _ => None,
                };
                let Some(place) = place.filter(|&place| links[place] == NO_LINK) else {
                    return Err(SettingError {
                        name: format!("a branch of the tree's node {node}"),
                        expected: format!(
                            "a class below {classes} or a node from 1 below {}, used once",
                            nodes.len()
                        ),
                        value: format!("{branch:?}"),
                    });
                };
                links[place] = 2 * node + side;
            }
        }
        let name = "the number of nodes that the tree's root reaches";
        setting::require(reached == nodes.len(), name, reached, &nodes.len().to_string())?;
        Ok(Self { nodes, links, height })
    }

    /// The number of classes.
    pub fn classes(&self) -> usize {
        self.nodes.len() + 1
    }

    /// The left and right branch of each inner node.
    pub fn nodes(&self) -> &[[Branch; 2]] {
        &self.nodes
    }

    /// The number of inner nodes on the way to `class`.
    pub fn depth(&self, class: usize) -> usize {
        assert!(class < self.classes(), "a class must be below {}, but is {class}", self.classes());
        self.path(class as u32).count()
    }

    pub(super) fn root(&self) -> Branch {
        if self.nodes.is_empty() { Branch::Class(0) } else { Branch::Node(0) }
    }

    /// The parent of a class or, counting on, of an inner node; and whether it hangs on the right.
    pub(super) fn parent(&self, place: usize) -> Option<(u32, bool)> {
        let link = self.links[place];
        (link != NO_LINK).then_some((link / 2, link % 2 == 1))
    }

    /// The inner nodes from `class` up to the root, each with −1 for a left turn and 1 for a right.
    pub(super) fn path(&self, class: u32) -> impl Iterator<Item = (u32, f32)> {
        let parents = std::iter::successors(self.parent(class as usize), |&(node, _)| {
            self.parent(self.classes() + node as usize)
        });
        parents.map(|(node, right)| (node, f32::from(right) * 2.0 - 1.0))
    }

    pub(super) fn height(&self) -> usize {
        self.height
    }

    /// [`Self::path`] for `[samples, 1]` classes on their device. All paths get one length, with a
    /// turn of 0 past their end.
    pub(super) fn paths(&self, classes: Tensor<2, Int>) -> [Tensor<2, Int>; 2] {
        let links: Vec<_> = self.links.iter().map(|link| link.cast_signed()).collect();
        let links = Tensor::<1, Int>::from_data(links.as_slice(), &classes.device());
        let node_of = |link: Tensor<2, Int>| link.clamp_min(0) / 2;
        let link_of = |place: Tensor<2, Int>| {
            links.clone().select(0, place.flatten(0, 1)).unsqueeze_dim::<2>(1)
        };
        let mut steps = vec![link_of(classes)];
        for step in 1..self.height {
            steps.push(link_of(node_of(steps[step - 1].clone()) + self.classes() as i64));
        }
        let steps = Tensor::cat(steps, 1);
        let nodes = node_of(steps.clone());
        let turns = (steps.clone() - nodes.clone() * 2) * 2 - 1;
        [nodes, turns.mask_fill(steps.lower_scalar(0), 0)]
    }
}

impl TryFrom<Vec<[Branch; 2]>> for Tree {
    type Error = SettingError;

    fn try_from(nodes: Vec<[Branch; 2]>) -> Result<Self, SettingError> {
        Self::from_nodes(nodes)
    }
}

impl From<Tree> for Vec<[Branch; 2]> {
    fn from(tree: Tree) -> Self {
        tree.nodes
    }
}

impl std::fmt::Debug for Tree {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(formatter, "Tree of {} classes", self.classes())
    }
}

//! Trees that keep similar classes together.

use std::collections::VecDeque;

use burn_formula::setting::{self, SettingError};

use super::{Branch, Tree, check_classes};

const ROUNDS: usize = 8;
/// Beside a larger count, a count of 1 would be lost in rounding.
const MOST_COUNT: u64 = 1 << 48;
/// Each side of a cut gets this share of the counts, where it can. That keeps paths short.
const LEAST_SHARE: f64 = 0.2;

impl Tree {
    /// A tree in which classes with close vectors share most of their paths. It fits better than
    /// [`Self::huffman`], whose nodes have to tell arbitrary sets of classes apart.
    ///
    /// `vectors` holds a row for each class, such as its mean hidden vector or its usual contexts.
    /// Each node splits its classes by 2-means, weighted by their `counts`.
    ///
    /// ```
    /// # use burn_losses::{Branch::*, Tree};
    /// let tree = Tree::clustered(&[5, 5, 5, 5], &[0.0, 9.0, 1.0, 8.0])?;
    /// assert!(tree.nodes().iter().any(|pair| pair.contains(&Class(0)) && pair.contains(&Class(2))));
    /// # Ok::<(), burn_losses::SettingError>(())
    /// ```
    ///
    /// # Errors
    ///
    /// Unless there are 1 to 2²⁴ counts, and as many rows of finite numbers.
    pub fn clustered(counts: &[u64], vectors: &[f32]) -> Result<Self, SettingError> {
        check_classes("the number of counts", counts.len())?;
        let fits = !vectors.is_empty() && vectors.len().is_multiple_of(counts.len());
        let expected = format!("a row for each of the {} classes", counts.len());
        setting::require(fits, "the length of vectors", vectors.len(), &expected)?;
        vectors.iter().try_for_each(|&value| setting::finite("each of vectors", value.into()))?;

        let rows = vectors.chunks(vectors.len() / counts.len());
        let mut points: Vec<_> = (rows.zip(counts).zip(0..))
            .map(|((vector, &count), class)| Point {
                class,
                vector,
                weight: count.clamp(1, MOST_COUNT) as f64,
                place: 0.0,
            })
            .collect();
        let mut groups = VecDeque::from_iter((points.len() > 1).then_some(&mut points[..]));
        let mut nodes = Vec::new();
        while let Some(group) = groups.pop_front() {
            let cut = split(group);
            let sides: [_; 2] = group.split_at_mut(cut).into();
            let branches = sides.map(|side| match side {
                [only] => Branch::Class(only.class),
                _ => {
                    groups.push_back(side);
                    Branch::Node((nodes.len() + groups.len()) as u32)
                }
            });
            nodes.push(branches);
        }
        Self::from_nodes(nodes)
    }
}

struct Point<'a> {
    class: u32,
    vector: &'a [f32],
    weight: f64,
    /// Along the line between the two means.
    place: f64,
}

/// Sorts two or more `points` along the line that parts them, and gives the size of the first part.
fn split(points: &mut [Point]) -> usize {
    let heaviest = points.iter().max_by(|first, second| first.weight.total_cmp(&second.weight));
    let mut means = [mean(points), mean(std::slice::from_ref(heaviest.expect("there are two")))];
    let mut cut = 0;
    for _ in 0..ROUNDS {
        let line: Vec<_> = means[1].iter().zip(&means[0]).map(|(to, from)| to - from).collect();
        for point in &mut *points {
            point.place =
                point.vector.iter().zip(&line).map(|(&x, along)| f64::from(x) * along).sum();
        }
        points.sort_by(|first, second| first.place.total_cmp(&second.place));
        cut = best_cut(points);
        let moved = [mean(&points[..cut]), mean(&points[cut..])];
        if std::mem::replace(&mut means, moved) == means {
            break;
        }
    }
    cut
}

/// The cut with the most variance between its sides, among those that are even enough; or else, and
/// in a tie, the most even one.
fn best_cut(points: &[Point]) -> usize {
    let totals = |(weight, moment), point: &Point| {
        (weight + point.weight, moment + point.weight * point.place)
    };
    let (weight, moment) = points.iter().fold((0.0, 0.0), totals);
    let mut left = (0.0, 0.0);
    let merits = (1..points.len()).map(|cut| {
        left = totals(left, &points[cut - 1]);
        let lesser = f64::min(left.0, weight - left.0) / weight;
        let between = (left.1 - moment * left.0 / weight).powi(2) / (lesser * (1.0 - lesser));
        (if lesser < LEAST_SHARE { 0.0 } else { between }, lesser, cut)
    });
    let best = merits
        .max_by(|first, second| first.0.total_cmp(&second.0).then(first.1.total_cmp(&second.1)));
    best.expect("there are two points").2
}

fn mean(points: &[Point]) -> Vec<f64> {
    let total: f64 = points.iter().map(|point| point.weight).sum();
    let mut mean = vec![0.0; points[0].vector.len()];
    for point in points {
        let share = point.weight / total;
        mean.iter_mut().zip(point.vector).for_each(|(mean, &x)| *mean += share * f64::from(x));
    }
    mean
}

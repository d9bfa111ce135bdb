//! The probability from which a tag is given.

use serde::{Deserialize, Serialize};

use crate::data::Dataset;
use crate::evaluate::{Counts, Metric};

/// A tag with fewer validation rows keeps the common threshold.
const LEAST_SUPPORT: usize = 5;

#[derive(Clone, Serialize, Deserialize)]
pub struct Thresholds {
    per_tag: Vec<f64>,
    /// Whether a row that reaches no threshold gets its likeliest tag, as every training row has
    /// one.
    at_least_one: bool,
}

fn candidates() -> Vec<f64> {
    (1..=45).map(|step| f64::from(step) / 50.0).collect()
}

/// The candidate whose neighbourhood scores best, which is steadier than the best by itself.
fn best(scores: &[f64]) -> f64 {
    let around = |at: usize| {
        (0..5).map(|step| scores[(at + step).saturating_sub(2).min(scores.len() - 1)]).sum::<f64>()
    };
    let most = (0..scores.len()).map(around).fold(0.0, f64::max);
    // The middle of a tie leaves the most room on both sides.
    let tied: Vec<_> = (0..scores.len()).filter(|&at| around(at) == most).collect();
    candidates()[tied[tied.len() / 2]]
}

impl Thresholds {
    /// One threshold for micro-F1, or one for each tag for macro-F1.
    pub fn tuned(probabilities: &[f64], data: &Dataset, metric: Metric) -> Self {
        let tags = data.target.names.len();
        let at_least_one = data.train.labels.iter().all(|tags| !tags.is_empty());
        let common = |threshold| Self { per_tag: vec![threshold; tags], at_least_one };
        let counts_at = |threshold| {
            let (thresholds, mut counts) = (common(threshold), vec![Counts::default(); tags]);
            for (row, truth) in probabilities.chunks(tags).zip(data.valid.labels.iter()) {
                Counts::add(&mut counts, &thresholds.choose(row), truth);
            }
            counts
        };
        let counts: Vec<_> = candidates().into_iter().map(counts_at).collect();
        let overall = if metric == Metric::MacroF1 { Counts::macro_f1 } else { Counts::micro_f1 };
        let mut thresholds =
            common(best(&counts.iter().map(|counts| overall(counts)).collect::<Vec<_>>()));
        for tag in (0..tags)
            .filter(|&tag| metric == Metric::MacroF1 && counts[0][tag].support() >= LEAST_SUPPORT)
        {
            let own = best(&counts.iter().map(|counts| counts[tag].f1()).collect::<Vec<_>>());
            thresholds.per_tag[tag] = own;
        }
        thresholds
    }

    pub fn choose(&self, probabilities: &[f64]) -> Vec<u32> {
        let tags = || probabilities.iter().zip(&self.per_tag).zip(0..);
        let chosen: Vec<_> =
            tags().filter(|((p, threshold), _)| p >= threshold).map(|(_, tag)| tag).collect();
        if !chosen.is_empty() || !self.at_least_one {
            return chosen;
        }
        tags()
            .max_by(|first, second| first.0.0.total_cmp(second.0.0))
            .map(|(_, tag)| tag)
            .into_iter()
            .collect()
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn equally_good_thresholds_give_their_middle() {
        let score = |threshold: &f64| f64::from((0.19..0.61).contains(threshold));
        assert_eq!(super::best(&super::candidates().iter().map(score).collect::<Vec<_>>()), 0.4);
    }
}

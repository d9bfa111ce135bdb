//! Names a metric's winner, and tests its lead by a paired bootstrap.

use std::fmt;

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use serde::Serialize;

use super::{Figures, Metric, Outcomes};

const RESAMPLES: usize = 400;

pub struct Contestant<'a> {
    pub name: &'a str,
    pub valid: &'a Figures,
    /// One for each seed.
    pub test: Vec<&'a Outcomes>,
}

/// Validation rows choose the two, so that the test rows stay a fair judge.
#[derive(Serialize)]
pub struct Verdict {
    pub metric: Metric,
    pub winner: String,
    pub runner_up: String,
    /// By how much the winner is better on the test rows.
    pub lead: f64,
    /// Holds the lead 95 times in 100.
    pub interval: [f64; 2],
    pub is_noise: bool,
}

/// `None` with fewer than two contestants.
pub fn verdict(metric: Metric, contestants: &[Contestant], seed: u64) -> Option<Verdict> {
    let mut ranked: Vec<_> = contestants.iter().collect();
    ranked.sort_by(|first, second| {
        metric.cost(first.valid[&metric]).total_cmp(&metric.cost(second.valid[&metric]))
    });
    let [winner, runner_up, ..] = ranked[..] else { return None };

    let cost = |contestant: &Contestant, rows: &[usize]| {
        let costs =
            contestant.test.iter().map(|outcomes| metric.cost(outcomes.measure(metric, rows)));
        costs.sum::<f64>() / contestant.test.len() as f64
    };
    let lead = |rows: Vec<usize>| cost(runner_up, &rows) - cost(winner, &rows);
    let (count, mut rng) = (winner.test[0].labels.len(), StdRng::seed_from_u64(seed));
    let mut leads: Vec<_> = (0..RESAMPLES)
        .map(|_| lead((0..count).map(|_| rng.random_range(0..count)).collect()))
        .collect();
    leads.sort_by(f64::total_cmp);
    let interval = [leads[RESAMPLES / 40], leads[RESAMPLES - 1 - RESAMPLES / 40]];
    Some(Verdict {
        metric,
        winner: winner.name.into(),
        runner_up: runner_up.name.into(),
        lead: lead((0..count).collect()),
        is_noise: interval[0] <= 0.0 && 0.0 <= interval[1],
        interval,
    })
}

impl fmt::Display for Verdict {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let Self { winner, runner_up, lead, interval: [low, high], .. } = self;
        let judgement = match (self.is_noise, *lead > 0.0) {
            (true, _) => "the difference is noise",
            (false, true) => "a real lead",
            (false, false) => "the test rows overturn it",
        };
        let metric = self.metric.name();
        write!(
            out,
            "{metric}: {winner}, over {runner_up} by {lead:+.3} ({low:+.3} to {high:+.3}): {judgement}."
        )
    }
}

//! Chooses a strength on the validation rows.

use anyhow::{Context, Result};
use burn::tensor::Device;

use super::Regularization;

/// How far the search moves past its first three strengths.
const MOST_WIDENINGS: usize = 6;

/// A regularizer with one strength to choose.
#[derive(Clone, Copy)]
pub struct Knob {
    pub(crate) name: &'static str,
    pub(crate) start: Option<f64>,
    factor: f64,
    pub(crate) setting: fn(f64) -> Regularization,
}

impl Knob {
    /// The search tries `start` and its neighbours, `factor` times stronger and weaker.
    pub const fn new(
        name: &'static str,
        start: f64,
        factor: f64,
        setting: fn(f64) -> Regularization,
    ) -> Self {
        Self { name, start: Some(start), factor, setting }
    }

    /// A regularizer that has no strength.
    pub const fn fixed(name: &'static str, setting: fn(f64) -> Regularization) -> Self {
        Self { name, start: None, factor: 1.0, setting }
    }

    /// The strength whose `attempt` costs least, with that cost and what else it gave. The search
    /// goes on for as long as the best is at its edge and then, to `refine` it, tries half a step.
    pub(crate) fn search<T>(
        &self,
        refine: bool,
        mut attempt: impl FnMut(f64) -> Result<(f64, T)>,
    ) -> Result<(f64, f64, T)> {
        let start = self.start.unwrap_or_default();
        let mut best = attempt(start).map(|(cost, result)| (start, cost, result))?;
        if self.start.is_none() {
            return Ok(best);
        }
        // The costs one step above and below the best.
        let mut beside = [f64::INFINITY; 2];
        for (side, factor) in [self.factor, 1.0 / self.factor].into_iter().enumerate() {
            for _ in 0..=MOST_WIDENINGS {
                let strength = best.0 * factor;
                let (cost, result) = attempt(strength)?;
                beside[side] = cost;
                if cost >= best.1 {
                    break;
                }
                beside[1 - side] = best.1;
                best = (strength, cost, result);
            }
            if best.0 != start {
                break;
            }
        }
        if refine {
            let strength =
                best.0 * self.factor.powf(if beside[0] < beside[1] { 0.5 } else { -0.5 });
            let (cost, result) = attempt(strength)?;
            if cost < best.1 {
                best = (strength, cost, result);
            }
        }
        Ok(best)
    }
}

/// `work` on each of `items`. Small fits cannot fill the CPU's cores, so several run at once, each
/// with its own share of them.
pub fn in_parallel<T: Sync, R: Send>(
    items: &[T],
    device: &Device,
    work: impl Fn(&T) -> Result<R> + Sync,
) -> Result<Vec<R>> {
    if !burn_formula::is_host(device) {
        return items.iter().map(work).collect();
    }
    let threads = (rayon::current_num_threads() / items.len().max(1)).max(1);
    std::thread::scope(|scope| {
        let run = |item| {
            rayon::ThreadPoolBuilder::new().num_threads(threads).build()?.install(|| work(item))
        };
        let jobs: Vec<_> = items.iter().map(|item| scope.spawn(move || run(item))).collect();
        jobs.into_iter().map(|job| job.join().ok().context("training panicked")?).collect()
    })
}

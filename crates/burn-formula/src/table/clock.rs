//! Penalties that are applied to a row only when it is next read.
//!
//! While a row has no gradient, a step takes each magnitude `m` to `max(0, keep·m − cut)`. Any run
//! of such steps has the same form, and two readings of a clock give its `keep` and `cut`.

use crate::{Map, Real};

/// What one step does to a row that has no gradient.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Shrinkage {
    /// The share of a magnitude that is kept, at a row's rate of 1.
    pub keep: f64,
    /// What is then taken off it, likewise.
    pub cut: f64,
    /// A further share that is kept, whatever the row's rate.
    pub decay: f64,
}

/// All the steps so far, as one.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Clock {
    log_keep: f64,
    cut: f64,
    log_decay: f64,
}

impl Clock {
    pub fn after(self, step: Shrinkage) -> Self {
        let log = |share: f64| share.max(f64::MIN_POSITIVE).ln();
        Self {
            log_keep: self.log_keep + log(step.keep),
            cut: self.cut * step.keep + step.cut,
            log_decay: self.log_decay + log(step.decay),
        }
    }

    /// The first three inputs of [`Arrears`], for the steps since `earlier`.
    pub fn since(self, earlier: Self) -> [f64; 3] {
        let log_keep = self.log_keep - earlier.log_keep;
        let cut = (self.cut - earlier.cut * log_keep.exp()).max(0.0);
        [log_keep, cut, self.log_decay - earlier.log_decay]
    }
}

/// A row's `keep` and `cut`. At a rate of `r` it is as if each step had been taken `r` times.
#[derive(Clone, Copy)]
pub struct Arrears;

impl Map<4, 2> for Arrears {
    #[inline(always)]
    fn outputs<R: Real>(&self, [log_keep, cut, log_decay, rate]: [R; 4]) -> [R; 2] {
        let undamped = log_keep.above(-1e-30);
        let damping = log_keep.unless(undamped, -1.0);
        let repeats = rate.when(undamped, (damping * rate).exp_m1() / damping.exp_m1());
        [(log_keep * rate + log_decay).exp(), cut * repeats]
    }
}

#[derive(Clone, Copy)]
pub struct CaughtUp;

impl crate::Formula<3> for CaughtUp {
    #[inline(always)]
    fn value<R: Real>(&self, [weight, keep, cut]: [R; 3]) -> R {
        let kept = weight * keep;
        kept - kept.clamp(-cut, cut)
    }
}

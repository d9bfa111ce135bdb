//! Refuses targets that are out of range, at no cost to good ones.
//!
//! The formula turns such a target into NaN, which is all that a GPU can do without waiting. On the
//! CPU a NaN result then leads to a search for the target, and a panic that names it.

use burn::Tensor;
use burn_formula::{Cell, Formula, Real, Row, RowFormula, View, is_host};

use crate::batch::Batch;

#[derive(Clone, Copy)]
pub struct Allowed {
    noun: &'static str,
    low: f64,
    high: f64,
    /// Room for the rounding in targets that were computed, as by mixup.
    slack: f64,
}

impl Allowed {
    pub const FRACTION: Self = Self::between(0.0, 1.0);

    pub const fn between(low: f64, high: f64) -> Self {
        Self { noun: "target", low, high, slack: (high - low) * 1e-5 }
    }

    pub fn labels(classes: usize) -> Self {
        Self { noun: "label", low: 0.0, high: (classes - 1) as f64, slack: 0.0 }
    }

    #[inline(always)]
    fn excludes<R: Real>(&self, target: R) -> R::Mask {
        target.below(self.low - self.slack) | target.above(self.high + self.slack)
    }

    /// `result`, unless the CPU can tell that a target which counts is out of range.
    pub fn enforce(&self, batch: &Batch, result: Tensor<1>) -> Tensor<1> {
        if !is_host(&result.device()) {
            return result;
        }
        let values = result.clone().without_autodiff();
        let total: f64 = if batch.weighting.summed { values } else { values.sum() }.into_scalar();
        if !total.is_nan() {
            return result;
        }
        let targets = batch.counting_targets();
        let width = targets.dims()[1];
        let [refused] = burn_formula::map(*self, [targets.clone()]);
        let values = |tensor: Tensor<2>| tensor.into_data().iter::<f32>().collect::<Vec<_>>();
        if let Some(at) = values(refused).iter().position(|&refused| refused == 1.0) {
            self.refuse(at / width, values(targets)[at]);
        }
        result
    }

    pub fn refuse(&self, sample: usize, target: f32) -> ! {
        let Self { noun, low, high, .. } = self;
        panic!("a {noun} must be from {low} to {high}, but sample {sample} has {target}")
    }
}

/// 1 for a target that is out of range, and 0 for any other.
impl Formula<1> for Allowed {
    #[inline(always)]
    fn value<R: Real>(&self, [target]: [R; 1]) -> R {
        target.constant(0.0).unless(self.excludes(target), 1.0)
    }
}

#[derive(Clone, Copy)]
pub struct Guarded<F> {
    pub formula: F,
    pub allowed: Allowed,
}

impl<F> Guarded<F> {
    #[inline(always)]
    fn checked<R: Real>(&self, target: R) -> R {
        target.unless(self.allowed.excludes(target), f64::NAN)
    }
}

/// The target is the second input.
impl<F: Formula<N>, const N: usize> Formula<N> for Guarded<F> {
    #[inline(always)]
    fn value<R: Real>(&self, mut inputs: [R; N]) -> R {
        inputs[1] = self.checked(inputs[1]);
        self.formula.value(inputs)
    }
}

impl<F: RowFormula<K>, const K: usize> RowFormula<K> for Guarded<F> {
    const VIEW: View = F::VIEW;
    const TARGET_PER_CELL: bool = F::TARGET_PER_CELL;

    #[inline(always)]
    fn terms<R: Real>(&self, mut cell: Cell<R>) -> [R; K] {
        if F::TARGET_PER_CELL {
            cell.target = self.checked(cell.target);
        }
        self.formula.terms(cell)
    }

    #[inline(always)]
    fn value<R: Real>(&self, row: Row<R, K>) -> R {
        let value = self.formula.value(row);
        if F::TARGET_PER_CELL {
            return value;
        }
        // A label only picks a column, so a NaN in it would go unseen.
        value * (row.target.constant(1.0)).unless(self.allowed.excludes(row.target), f64::NAN)
    }
}

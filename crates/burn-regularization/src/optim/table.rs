//! The proximal optimizers' step for a sparse table, which touches only the rows in the batch.

use burn::Tensor;
use burn::grad_clipping::GradientClipping;
use burn::optim::{LearningRate, Optimizer, RecordState, StateSink, StateSource};
use burn::tensor::Device;
use burn_formula::setting::{self, Checked};
use burn_formula::table::{Shrinkage, TableStep, on_table_step};
use burn_formula::{Axis, Formula, Real, map, read_rows, write_rows};

use super::step::Step;
use crate::Penalty;
use crate::constraint::{Limits, squared_norms};
use crate::regularizer::Treatment;
use crate::units::Units;

#[derive(Clone)]
pub struct TableOptimizer {
    pub treatment: Treatment,
    pub weight_decay: f64,
    /// Burn would clip each look-up by itself, and not their sum.
    pub clipping: Option<GradientClipping>,
    /// Without it, plain SGD.
    pub adagrad: Option<Adagrad>,
}

/// Adagrad with one step size for each row. A row's state does not change while the row has no
/// gradient, which is what lets penalties wait.
#[derive(Clone, Copy)]
pub struct Adagrad {
    pub lr_factor: f64,
    pub epsilon: f64,
}

/// A row that is not touched must stay within its constraints as it shrinks.
pub fn check_can_wait(path: &str, how: &Treatment, weight_decay: f64) -> Checked {
    let name = |what| format!("the {what} of the sparse table {path}");
    setting::require(how.penalty.is_separable(), &name("penalty"), how.penalty, "L1 or L2")?;
    let by_rows = how.limits.norm.is_none() || how.units == Units::along(0);
    setting::require(by_rows, &name("unit axis"), how.units.axis, "0")?;
    let holds_zero = [how.limits.weight, how.limits.norm]
        .into_iter()
        .flatten()
        .all(|[low, high]| low <= 0.0 && high >= 0.0);
    let valid = holds_zero || (how.penalty == Penalty::default() && weight_decay == 0.0);
    setting::require(
        valid,
        &name("constraints"),
        how.limits,
        "ones that allow 0, as its rows shrink",
    )
}

/// Each row's sum of mean squared gradients: `[rows, 1]`, or one unused 0 under SGD.
#[derive(Clone)]
pub struct Squares(Tensor<2>);

impl RecordState for Squares {
    fn state_flatten(&self, prefix: &str, out: &mut StateSink) {
        out.push_tensor(prefix, "squares", self.0.to_data());
    }

    fn state_unflatten(prefix: &str, source: &mut StateSource, device: &Device) -> Option<Self> {
        super::take_tensor(source, prefix, "squares", device).map(Self)
    }
}

impl Optimizer for TableOptimizer {
    type State<const D: usize> = Squares;

    fn step<const D: usize>(
        &self,
        lr: LearningRate,
        stand_in: Tensor<D>,
        gradient: Tensor<D>,
        state: Option<Squares>,
    ) -> (Tensor<D>, Option<Squares>) {
        (stand_in, on_table_step(gradient, |table| self.step_table(lr, table, state)))
    }

    fn to_device<const D: usize>(state: Squares, _: &Device) -> Squares {
        // It stays with the table, wherever the gradient came from.
        state
    }
}

impl TableOptimizer {
    fn step_table(&self, lr: f64, mut table: TableStep, state: Option<Squares>) -> Squares {
        // Rows may start outside their constraints.
        if state.is_none() && self.treatment.limits != Limits::default() {
            table.touch_all_rows();
        }
        let clipped = |gradient| {
            self.clipping.iter().fold(gradient, |gradient, by| by.clip_gradient(gradient))
        };
        let (device, dtype) = (table.device(), table.gradient().dtype());
        let rows_with_state = if self.adagrad.is_some() { table.dims()[0] } else { 1 };
        let zeros = || Tensor::zeros([rows_with_state, 1], (&device, dtype));
        let mut squares = state.map_or_else(zeros, |state| state.0.to_device(&device));

        let step = Step::new(&self.treatment, lr, self.weight_decay);
        let lr = lr * self.adagrad.map_or(1.0, |adagrad| adagrad.lr_factor);
        let Penalty { l1, l2, .. } = step.penalty;
        let shrinkage = match self.adagrad {
            // As in a dense step, decay comes before the cut.
            None => {
                let damping = 1.0 / (1.0 + lr * l2);
                Shrinkage { keep: damping * step.retained, cut: lr * l1 * damping, decay: 1.0 }
            }
            // A row's rate is a fraction of a step, which only a continuous flow has.
            Some(_) => {
                let time = if l2 == 0.0 { lr } else { -(-lr * l2).exp_m1() / l2 };
                Shrinkage { keep: (-lr * l2).exp(), cut: time * l1, decay: step.retained }
            }
        };

        let rates = self.adagrad.map(|Adagrad { epsilon, .. }| {
            let penalty = self.treatment.penalty;
            let rate = |squares| {
                map(Rate { least_scale: penalty.l1 + penalty.l2, epsilon }, [squares])[0].clone()
            };
            if !table.has_rates() {
                table.set_rates(Some(rate(squares.clone())));
            }
            let new =
                squared_norms(clipped(table.gradient()), Axis::EachRow) / table.dims()[1] as f64;
            let touched = read_rows(squares.clone(), table.rows()) + new;
            squares.inplace(|squares| write_rows(squares, table.rows(), touched.clone()));
            rate(touched)
        });
        if rates.is_none() && table.has_rates() {
            table.set_rates(None);
        }

        let row_rates = rates.clone().unwrap_or_else(|| Tensor::ones([1, 1], (&device, dtype)));
        table.commit(shrinkage, rates, |rows, gradient| {
            let [rows] = step.run(Descent { step, lr }, [rows, clipped(gradient), row_rates]);
            rows
        });
        Squares(squares)
    }
}

/// A row's step size, as a multiple of the learning rate. It is 0 until the row's first gradient.
#[derive(Clone, Copy)]
struct Rate {
    /// Keeps the penalty from wiping out a row whose gradients have been tiny.
    least_scale: f64,
    epsilon: f64,
}

impl Formula<1> for Rate {
    #[inline(always)]
    fn value<R: Real>(&self, [squares]: [R; 1]) -> R {
        let scale = squares.sqrt().clamp(self.least_scale, f64::INFINITY) + self.epsilon;
        (squares.constant(1.0) / scale).unless(squares.equals(0.0), 0.0)
    }
}

#[derive(Clone, Copy)]
struct Descent {
    step: Step,
    lr: f64,
}

impl Formula<3> for Descent {
    #[inline(always)]
    fn value<R: Real>(&self, [weight, gradient, rate]: [R; 3]) -> R {
        let step_size = rate * self.lr;
        self.step.apply(weight, gradient * step_size, step_size).0
    }
}

//! Two ways to do one job, and the check that they do the same.

use anyhow::{Result, ensure};
use burn::Tensor;
use serde::Serialize;

/// What one run gives.
#[derive(Default)]
pub struct Outcome {
    pub loss: Option<Tensor<1>>,
    /// The gradient, or the new weights.
    pub matrix: Option<Tensor<2>>,
}

impl Outcome {
    /// A loss of `input`, with its gradient.
    pub fn of<const D: usize>(
        input: &Tensor<D>,
        loss: impl FnOnce(Tensor<D>) -> Tensor<1>,
    ) -> Self {
        let leaf = input.clone().require_grad();
        let loss = loss(leaf.clone());
        let matrix = leaf.grad_remove(&mut loss.backward()).map(burn_formula::as_matrix);
        Self { loss: Some(loss.without_autodiff()), matrix }
    }

    /// The gradient through `output`, when `upstream` flows into that.
    pub fn through(
        input: &Tensor<2>,
        upstream: &Tensor<2>,
        output: impl FnOnce(Tensor<2>) -> Tensor<2>,
    ) -> Self {
        let loss = |input| burn_formula::with_gradient(output(input), upstream.clone());
        Self { loss: None, ..Self::of(input, loss) }
    }

    pub fn loss(loss: Tensor<1>) -> Self {
        Self { loss: Some(loss.without_autodiff()), matrix: None }
    }

    pub fn weights(weights: Tensor<2>) -> Self {
        Self { loss: None, matrix: Some(weights) }
    }

    /// Each part that there is, with its name.
    pub fn parts(&self) -> impl Iterator<Item = (&'static str, Vec<f32>)> {
        let parts = [
            self.loss.as_ref().map(|loss| ("our_loss", loss.to_data())),
            self.matrix.as_ref().map(|matrix| ("our_matrix", matrix.to_data())),
        ];
        parts.into_iter().flatten().map(|(name, data)| (name, data.iter().collect()))
    }
}

pub type Run = Box<dyn FnMut() -> Outcome>;

/// How many buffers of the input's size a job has to read, to write, and to change in place.
#[derive(Clone, Copy)]
pub struct Traffic {
    pub reads: usize,
    pub writes: usize,
    pub updates: usize,
}

pub struct Contest {
    pub ours: Run,
    /// Absent where it would take gigabytes, or has no counterpart.
    pub burn: Option<Run>,
    pub agreement: Agreement,
    pub traffic: Option<Traffic>,
    /// The steps in one run, which its time is divided by.
    pub steps: usize,
}

impl Contest {
    pub fn alone(ours: impl FnMut() -> Outcome + 'static) -> Self {
        let agreement = Agreement::default();
        Self { ours: Box::new(ours), burn: None, agreement, traffic: None, steps: 1 }
    }

    pub fn new(
        ours: impl FnMut() -> Outcome + 'static,
        burn: impl FnMut() -> Outcome + 'static,
    ) -> Self {
        Self { burn: Some(Box::new(burn)), ..Self::alone(ours) }
    }

    /// Both sides are losses of `input`.
    pub fn of_losses<const D: usize>(
        input: Tensor<D>,
        ours: impl Fn(Tensor<D>) -> Tensor<1> + 'static,
        burn: impl Fn(Tensor<D>) -> Tensor<1> + 'static,
    ) -> Self {
        let same = input.clone();
        Self::new(move || Outcome::of(&input, &ours), move || Outcome::of(&same, &burn))
    }

    pub fn moving(self, reads: usize, writes: usize, updates: usize) -> Self {
        Self { traffic: Some(Traffic { reads, writes, updates }), ..self }
    }

    pub fn agreeing(self, agreement: Agreement) -> Self {
        Self { agreement, ..self }
    }
}

#[derive(Clone, Copy, Default, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Agreement {
    /// Value by value.
    #[default]
    Close,
    /// The same, to about the digits of half precision.
    Coarse,
    /// In root mean square, since each side draws its own random numbers.
    Statistical,
}

impl Agreement {
    pub fn check(self, ours: &Outcome, burn: &Outcome, rows: usize) -> Result<()> {
        for ((name, ours), (_, burn)) in ours.parts().zip(burn.parts()) {
            let norm = |values: &mut dyn Iterator<Item = f32>| {
                values.map(|value| f64::from(value).powi(2)).sum::<f64>().sqrt()
            };
            let distance = || norm(&mut ours.iter().zip(&burn).map(|(ours, burn)| ours - burn));
            let size = norm(&mut ours.iter().copied());
            let (error, tolerance) = match self {
                Self::Close => (distance(), 2e-3),
                Self::Coarse => (distance(), 5e-2),
                Self::Statistical => (
                    (size - norm(&mut burn.iter().copied())).abs(),
                    0.02 + 2.0 / (rows as f64).sqrt(),
                ),
            };
            ensure!(
                ours.len() == burn.len() && error <= tolerance * size,
                "{name} has norm {size:e}, and differs from Burn's by {error:e}"
            );
        }
        Ok(())
    }
}

use std::cell::Cell;

use burn::Tensor;
use burn_formula::setting::{self, or_panic};
use burn_formula::widened;

thread_local! {
    /// While [`monte_carlo`] runs: whether a layer has asked.
    static SAMPLING: Cell<Option<bool>> = const { Cell::new(None) };
}

pub(super) fn is_sampling() -> bool {
    let sampling = SAMPLING.get().is_some();
    if sampling {
        SAMPLING.set(Some(true));
    }
    sampling
}

/// What [`monte_carlo`] finds, in f32 unless the predictions are f64.
#[derive(Clone, Debug)]
pub struct MonteCarlo<const D: usize> {
    /// The mean prediction.
    pub mean: Tensor<D>,
    /// The predictions' sample standard deviation.
    pub spread: Tensor<D>,
}

/// Monte Carlo dropout (Gal and Ghahramani, 2016): calls `predict` `samples` times, with this
/// crate's dropout layers acting on this thread.
///
/// Use a `valid()` model, so that batch norm and all else stay as they are at inference.
///
/// # Panics
///
/// With fewer than 2 samples, or if `predict` runs none of this crate's dropout layers.
///
/// ```
/// # use burn::prelude::*;
/// # use burn_regularization::*;
/// let dropout = DropoutConfig::new(0.5).with_seed(Some(1)).init().valid();
/// let input = Tensor::<1>::ones([1], &Device::flex());
///
/// let found = monte_carlo(400, || dropout.forward(input.clone()));
/// assert!((found.spread.into_scalar::<f32>() - 1.0).abs() < 0.05);
/// ```
#[track_caller]
pub fn monte_carlo<const D: usize>(
    samples: usize,
    mut predict: impl FnMut() -> Tensor<D>,
) -> MonteCarlo<D> {
    struct Restore(Option<bool>);
    impl Drop for Restore {
        fn drop(&mut self) {
            SAMPLING.set(self.0);
        }
    }

    or_panic(setting::at_least("samples", samples, 2));
    let _restore = Restore(SAMPLING.replace(Some(false)));
    let mut draw = || widened(predict().without_autodiff());
    let mut mean = draw();
    assert!(
        SAMPLING.get() == Some(true),
        "the model ran no dropout layer of burn-regularization; Burn's own cannot be switched on"
    );
    // Welford's method, which keeps a small spread around a large mean.
    let mut squares = mean.zeros_like();
    for count in 2..=samples {
        let (surprise, count) = (draw() - mean.clone(), count as f64);
        squares = squares + surprise.clone().square() * (1.0 - 1.0 / count);
        mean = mean + surprise / count;
    }
    let spread = (squares / (samples - 1) as f64).sqrt();
    MonteCarlo { mean, spread }
}

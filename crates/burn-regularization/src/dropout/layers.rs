//! The dropout modules. On the CPU none keeps a mask: the backward pass draws it again.

use burn::Tensor;
use burn::config::Config;
use burn::module::{Flag, Module, Param};
use burn::nn::Linear;
use burn_formula::setting::{self, Checked, or_panic};
use burn_formula::{NoiseScope, perturb};

use super::formulas::{Alpha, Gaussian, Inverted};
use super::monte_carlo::is_sampling;
use super::randomness::Randomness;
use crate::fused::with_weights;

/// Declares a layer and its config. Its noise is shared by the elements that agree on the first
/// `$shared_axes` axes, or by none.
macro_rules! dropout_layer {
    ($(#[$docs:meta])* $name:ident($config:ident): $formula:ident, $shared_axes:expr) => {
        #[doc = concat!("Settings of [`", stringify!($name), "`].")]
        #[derive(Config, Debug, PartialEq)]
        pub struct $config {
            /// The probability `p` of dropping: at least 0, and below 1.
            pub prob: f64,
            /// Gives the layer its own masks, the same on every back end and thread count. Layers
            /// need different seeds. Without one, the masks follow `Device::seed`.
            pub seed: Option<u64>,
        }

        impl $config {
            /// Checks the settings.
            pub fn validate(&self) -> Checked {
                setting::proper_fraction("prob", self.prob)
            }

            /// Creates the layer.
            ///
            /// # Panics
            ///
            /// If [`Self::validate`] fails.
            #[track_caller]
            pub fn init(&self) -> $name {
                or_panic(self.validate());
                $name {
                    prob: self.prob,
                    training: Param::from_bool(true),
                    randomness: Randomness::new(self.seed),
                }
            }
        }

        $(#[$docs])*
        ///
        /// Like Burn's dropout, it acts on an autodiff device unless it is frozen or in a `valid()`
        /// model. It also acts under [`monte_carlo`](crate::monte_carlo).
        #[derive(Module, Debug)]
        pub struct $name {
            prob: f64,
            training: Param<Flag>,
            #[module(skip)]
            randomness: Randomness,
        }

        impl $name {
            #[track_caller]
            fn perturb<const D: usize>(&self, input: Tensor<D>) -> Tensor<D> {
                let (dims, dtype) = (input.dims(), input.dtype());
                let (shape, scope) = arrangement(&dims, $shared_axes);
                let active = is_sampling() || (self.training.is_enabled() && input.is_autodiff());
                if !active || self.prob == 0.0 || dims.contains(&0) {
                    return input;
                }
                let noise = self.randomness.next();
                perturb($formula(self.prob), input, shape, noise, scope).cast(dtype)
            }
        }
    };
    ($(#[$docs:meta])* $name:ident($config:ident): $formula:ident, $shared_axes:expr, forward) => {
        dropout_layer!($(#[$docs])* $name($config): $formula, $shared_axes);

        impl $name {
            /// `input` with noise in training, and as it is at inference.
            #[track_caller]
            pub fn forward<const D: usize>(&self, input: Tensor<D>) -> Tensor<D> {
                self.perturb(input)
            }
        }
    };
}

#[track_caller]
fn arrangement(dims: &[usize], shared_axes: Option<usize>) -> ([usize; 2], NoiseScope) {
    let (row_axes, scope) = match shared_axes {
        Some(axes) => (axes, NoiseScope::Row),
        None => (dims.len() - 1, NoiseScope::Element),
    };
    let Some((rows, columns)) = dims.split_at_checked(row_axes) else {
        panic!("the input needs at least {row_axes} axes, but has shape {dims:?}")
    };
    ([rows, columns].map(|dims| dims.iter().product()), scope)
}

dropout_layer! {
    /// Zeroes each element with probability `p`, and divides the rest by `1 − p`
    /// (Srivastava et al., 2014).
    ///
    /// ```
    /// # use burn::prelude::*;
    /// # use burn_regularization::DropoutConfig;
    /// let dropout = DropoutConfig::new(0.5).with_seed(Some(7)).init();
    /// let output = dropout.forward(Tensor::<1>::ones([100], &Device::flex().autodiff()));
    /// assert!(output.into_data().iter::<f32>().all(|value| value == 0.0 || value == 2.0));
    /// ```
    Dropout(DropoutConfig): Inverted, None, forward
}

dropout_layer! {
    /// Drops whole channels of a `[batch, channels, ..]` input, for each sample anew
    /// (Tompson et al., 2015).
    ChannelDropout(ChannelDropoutConfig): Inverted, Some(2), forward
}

dropout_layer! {
    /// Drops whole samples of a `[batch, ..]` input. On a residual branch this is stochastic depth
    /// (Huang et al., 2016).
    DropPath(DropPathConfig): Inverted, Some(1), forward
}

dropout_layer! {
    /// Multiplies each element by `N(1, p / (1 − p))`, which has the mean and variance of
    /// dropout's mask (Srivastava et al., 2014).
    GaussianDropout(GaussianDropoutConfig): Gaussian, None, forward
}

dropout_layer! {
    /// Dropout for SELU networks, which keeps a mean of 0 and a variance of 1
    /// (Klambauer et al., 2017).
    AlphaDropout(AlphaDropoutConfig): Alpha, None, forward
}

dropout_layer! {
    /// Drops weights instead of activations, with one mask for the batch (Wan et al., 2013).
    DropConnect(DropConnectConfig): Inverted, None
}

impl DropConnect {
    /// `layer.forward(input)`, with some of the layer's weights dropped in training.
    #[track_caller]
    pub fn forward<const D: usize>(&self, layer: &Linear, input: Tensor<D>) -> Tensor<D> {
        with_weights(layer, self.drop_weights(layer.weight.val()), input, false)
    }

    /// The weights of any other kind of layer, with some dropped in training.
    pub fn drop_weights<const D: usize>(&self, weights: Tensor<D>) -> Tensor<D> {
        self.perturb(weights)
    }
}

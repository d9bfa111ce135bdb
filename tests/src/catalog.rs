//! Every loss, by name. A loss that is listed here gets the whole battery of tests.

use burn::Tensor;
use burn::config::Config;
use burn::module::{Module, ModuleMapper, Param};
use burn::tensor::Device;
use burn_losses::*;
use serde_json::{Value, json};

/// What a loss takes as targets.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Targets {
    /// A class for each score.
    Labels,
    /// One more level than there are scores.
    Boundaries,
    /// [`LEVELS`] levels, for one score.
    Levels,
    /// A number from −4 to 4 for each sample.
    Value,
    /// A distribution for each sample.
    Distribution,
    /// A number from 0 to 1 for each score, and a term for each sample.
    TagSet,
    /// A number from 0 to 1, and a term, for each score.
    Tags,
    /// Any number, and a term, for each score.
    Numbers,
}

/// How many levels [`Targets::Levels`] has.
pub const LEVELS: usize = 5;

/// A loss behind one interface. A target for each sample comes as floats, `[.., 1]`.
pub trait Listed {
    /// The terms for `[rows, width]` scores.
    fn terms(&self, scores: Tensor<2>, targets: Tensor<2>) -> Terms<'_>;
    /// The terms for `[batch, time, width]` scores.
    fn terms_in_time(&self, scores: Tensor<3>, targets: Tensor<3>) -> Terms<'_>;
    /// A copy whose parameters, if it has any, are made anew on `device`.
    fn moved_to(&self, device: &Device) -> Box<dyn Listed>;
}

/// One loss.
pub struct Entry {
    /// Its name in the reference cases.
    pub name: &'static str,
    /// What it takes.
    pub targets: Targets,
    /// Builds it for scores of a width, from options that replace its config's defaults.
    pub build: fn(usize, &Value) -> Built,
    /// Options other than the defaults, for scores of a width.
    pub variant: fn(usize) -> Value,
}

/// A loss, or why the options will not do.
pub type Built = Result<Box<dyn Listed>, String>;

/// `config` with `options`, by way of JSON, which it must survive.
fn with_options<C: Config + PartialEq>(config: C, options: &Value) -> Result<C, String> {
    let mut fields = json!(config);
    for (name, value) in options.as_object().expect("options are an object") {
        *fields.get_mut(name).ok_or(format!("unknown option {name}"))? = value.clone();
    }
    let config: C = serde_json::from_value(fields).map_err(|error| error.to_string())?;
    let saved = burn::config::config_to_json(&config);
    assert_eq!(C::load_binary(saved.as_bytes()).expect("a saved config"), config);
    Ok(config)
}

macro_rules! listed {
    ($loss:ty, |$targets:ident, $rank:ident| $converted:expr) => {
        impl Listed for $loss {
            fn moved_to(&self, device: &Device) -> Box<dyn Listed> {
                Box::new(self.clone().map(&mut Remake(device)))
            }

            fn terms(&self, scores: Tensor<2>, $targets: Tensor<2>) -> Terms<'_> {
                const $rank: usize = 1;
                <$loss>::terms(self, scores, $converted)
            }

            fn terms_in_time(&self, scores: Tensor<3>, $targets: Tensor<3>) -> Terms<'_> {
                const $rank: usize = 2;
                <$loss>::terms(self, scores, $converted)
            }
        }
    };
    ($loss:ty: Labels) => { listed!($loss, |targets, S| per_sample::<S, _>(targets).int()); };
    ($loss:ty: Boundaries) => { listed!($loss: Labels); };
    ($loss:ty: Levels) => { listed!($loss: Labels); };
    ($loss:ty: Value) => { listed!($loss, |targets, S| per_sample::<S, _>(targets)); };
    ($loss:ty: $other:ident) => { listed!($loss, |targets, _S| targets); };
}

struct Remake<'a>(&'a Device);

impl ModuleMapper for Remake<'_> {
    fn map_float<const D: usize>(&mut self, param: Param<Tensor<D>>) -> Param<Tensor<D>> {
        Param::from_data(param.val().into_data(), self.0)
    }
}

fn per_sample<const S: usize, const D: usize>(targets: Tensor<D>) -> Tensor<S> {
    let dims = targets.dims();
    burn_formula::reshaped(targets, std::array::from_fn(|axis| dims[axis]))
}

macro_rules! catalog {
    ($(
        $name:literal $loss:ty: $targets:ident, |$width:pat_param| $config:expr,
        init($($device:expr)?), $variant:tt;
    )*) => {
        $(listed!($loss: $targets);)*

        /// All the losses.
        pub const LOSSES: &[Entry] = &[$(Entry {
            name: $name,
            targets: Targets::$targets,
            build: |#[allow(unused)] $width, options| {
                let config = with_options($config, options)?;
                config.validate().map_err(|error| error.to_string())?;
                Ok(Box::new(config.init($($device)?)))
            },
            variant: |#[allow(unused)] $width| json!($variant),
        }),*];
    };
}

fn ramp(width: usize) -> Vec<f64> {
    (0..width).map(|column| (1 + column % 7) as f64 / 8.0).collect()
}

catalog! {
    "cross_entropy" CrossEntropyLoss: Labels, |width| CrossEntropyLossConfig::new(), init(),
        {"smoothing": 0.125, "class_weights": ramp(width)};
    "soft_cross_entropy" SoftCrossEntropyLoss: Distribution,
        |width| SoftCrossEntropyLossConfig::new(), init(),
        {"smoothing": 0.125, "class_weights": ramp(width)};
    "multiclass_hinge" MulticlassHingeLoss: Labels, |width| MulticlassHingeLossConfig::new(), init(),
        {"margin": 0.5, "squared": true, "class_weights": ramp(width)};
    "worst_rival_hinge" WorstRivalHingeLoss: Labels, |width| WorstRivalHingeLossConfig::new(),
        init(), {"margin": 2.0, "squared": true, "class_weights": ramp(width)};
    "focal" FocalLoss: Labels, |width| FocalLossConfig::new(), init(),
        {"gamma": 0.5, "class_weights": ramp(width)};
    "generalized_cross_entropy" GeneralizedCrossEntropyLoss: Labels,
        |width| GeneralizedCrossEntropyLossConfig::new(), init(),
        {"q": 0.25, "class_weights": ramp(width)};
    "binary_cross_entropy" BinaryCrossEntropyLoss: Tags, |width| BinaryCrossEntropyLossConfig::new(),
        init(), {"smoothing": 0.25, "positive_weights": ramp(width)};
    "binary_hinge" BinaryHingeLoss: Tags, |_| BinaryHingeLossConfig::new(), init(),
        {"squared": true};
    "binary_focal" BinaryFocalLoss: Tags, |_| BinaryFocalLossConfig::new(), init(),
        {"gamma": 0.5, "alpha": null};
    "asymmetric" AsymmetricLoss: Tags, |_| AsymmetricLossConfig::new(), init(),
        {"gamma_positive": 0.0, "gamma_negative": 2.5, "margin": 0.0};
    "tversky" TverskyLoss: TagSet, |_| TverskyLossConfig::new(), init(),
        {"alpha": 0.25, "beta": 0.75, "smoothing": 0.0};
    "squared_error" SquaredErrorLoss: Numbers, |_| SquaredErrorLossConfig::new(), init(), {};
    "absolute_error" AbsoluteErrorLoss: Numbers, |_| AbsoluteErrorLossConfig::new(), init(), {};
    "huber" HuberLoss: Numbers, |_| HuberLossConfig::new(), init(), {"delta": 2.5};
    "log_cosh" LogCoshLoss: Numbers, |_| LogCoshLossConfig::new(), init(), {};
    "quantile" QuantileLoss: Numbers, |width| QuantileLossConfig::new(vec![0.75]), init(),
        {"levels": ramp(width)};
    "cumulative_link" CumulativeLinkLoss: Levels, |_| CumulativeLinkLossConfig::new(LEVELS),
        init(&crate::device()), {"cut_points": [-3.0, -2.875, 0.5, 4.0]};
    "corn" CornLoss: Boundaries, |_| CornLossConfig::new(), init(), {};
    "squared_earth_mover" SquaredEarthMoverLoss: Labels, |_| SquaredEarthMoverLossConfig::new(),
        init(), {};
    "gaussian_histogram" GaussianHistogramLoss: Value,
        |width| GaussianHistogramLossConfig::new(-4.0, 4.0, width), init(), {"sigma": 2.0};
    "custom" CustomLoss<Cauchy>: Numbers, |_| Cauchy::new(1.0), init(), {"scale": 0.5};
}

/// A loss as a user would write it in their own crate.
#[derive(Config, Copy, Debug, PartialEq)]
pub struct Cauchy {
    scale: f64,
}

impl Formula<2> for Cauchy {
    #[inline(always)]
    fn value<R: Real>(&self, [score, target]: [R; 2]) -> R {
        ((score - target) / self.scale).square().ln_1p()
    }
}

impl Cauchy {
    fn validate(&self) -> Result<(), SettingError> {
        burn_formula::setting::positive("scale", self.scale)
    }

    fn init(&self) -> CustomLoss<Self> {
        CustomLoss::new(*self)
    }
}

/// The loss called `name`.
pub fn entry(name: &str) -> Result<&'static Entry, String> {
    let found = LOSSES.iter().find(|entry| entry.name == name);
    found.ok_or(format!("unknown op {name}"))
}

impl Targets {
    /// Whether each score has a term of its own.
    pub fn per_element(self) -> bool {
        matches!(self, Self::Tags | Self::Numbers)
    }

    /// How many classes there are, if the targets are labels.
    pub fn classes(self, width: usize) -> Option<usize> {
        match self {
            Self::Labels => Some(width),
            Self::Boundaries => Some(width + 1),
            Self::Levels => Some(LEVELS),
            _ => None,
        }
    }
}

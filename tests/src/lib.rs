//! What the tests share.

pub mod catalog;
pub mod tagger;

use std::cell::Cell;
use std::io::Write;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;

use burn::Tensor;
use burn::tensor::{Device, Int, TensorData};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

thread_local! {
    static ON_DEFAULT_CPU: Cell<bool> = const { Cell::new(false) };
}

/// Runs `work` with the default CPU back end as the one under test.
pub fn on_default_cpu<T>(work: impl FnOnce() -> T) -> T {
    let before = ON_DEFAULT_CPU.replace(true);
    let result = work();
    ON_DEFAULT_CPU.set(before);
    result
}

/// The back end that `TEST_BACKEND` names, or else the one that the features choose.
pub fn backend() -> String {
    if ON_DEFAULT_CPU.get() {
        return "flex".into();
    }
    std::env::var("TEST_BACKEND").unwrap_or_else(|_| burn_formula::backend_name().into())
}

/// That back end's device, with autodiff.
pub fn device() -> Device {
    let device = burn_formula::named_device(&backend()).unwrap_or_else(|error| panic!("{error}"));
    let description = format!("{device:?}").to_lowercase();
    assert!(description.contains(&backend()), "got {description}");
    device.autodiff()
}

/// Whether the device is a GPU, which gives NaN where the CPU refuses a target.
pub fn on_gpu() -> bool {
    !burn_formula::is_host(&device())
}

/// An f32 tensor on [`device`].
pub fn tensor<const D: usize>(values: &[f64], dims: [usize; D]) -> Tensor<D> {
    Tensor::from_data(TensorData::new(values.to_vec(), dims), &device())
}

/// A seeded tensor of numbers from −1 to 1.
pub fn random<const D: usize>(seed: u64, dims: [usize; D]) -> Tensor<D> {
    tensor(&uniform(seed, dims.iter().product(), -1.0, 1.0), dims)
}

/// An integer tensor on [`device`].
pub fn labels(labels: &[i64]) -> Tensor<1, Int> {
    Tensor::from_ints(labels, &device())
}

/// A tensor's values, in row-major order.
pub fn values<const D: usize>(tensor: Tensor<D>) -> Vec<f64> {
    tensor.into_data().iter().collect()
}

/// Seeded numbers from `low` to `high`, which f32 holds exactly.
pub fn uniform(seed: u64, count: usize, low: f32, high: f32) -> Vec<f64> {
    let mut rng = StdRng::seed_from_u64(seed);
    (0..count).map(|_| rng.random_range(low..high).into()).collect()
}

/// The first place where `got` is not within `atol + rtol·|want|` of `want`.
pub fn mismatch(got: &[f64], want: &[f64], rtol: f64, atol: f64) -> Option<String> {
    if got.len() != want.len() {
        return Some(format!("{} values, not {}", got.len(), want.len()));
    }
    let close = |got: f64, want: f64| match want.is_finite() {
        true => (got - want).abs() <= atol + rtol * want.abs(),
        false => got == want || (got.is_nan() && want.is_nan()),
    };
    let at = (0..got.len()).find(|&at| !close(got[at], want[at]))?;
    Some(format!("value {at} is {:e}, not {:e}", got[at], want[at]))
}

/// Requires agreement to `tolerance`, relative to each value or, for small ones, to a tenth of the
/// largest.
#[track_caller]
pub fn assert_close(what: &str, got: &[f64], want: &[f64], tolerance: f64) {
    let finite = want.iter().filter(|value| value.is_finite());
    let largest = finite.fold(0.0, |largest, value| value.abs().max(largest));
    if let Some(mismatch) = mismatch(got, want, tolerance, tolerance * largest / 10.0) {
        panic!("{what}: {mismatch}");
    }
}

/// What `work` gives, or the message that it panics with.
pub fn attempt<T>(work: impl FnOnce() -> T) -> Result<T, String> {
    catch_unwind(AssertUnwindSafe(work)).map_err(|panic| match panic.downcast::<String>() {
        Ok(message) => *message,
        Err(panic) => panic.downcast_ref::<&str>().unwrap_or(&"").to_string(),
    })
}

/// Requires that `work` panics with a message that holds `text`.
#[track_caller]
pub fn assert_refused<T>(text: &str, work: impl FnOnce() -> T) {
    let message = attempt(work).err().expect("a refusal");
    assert!(message.contains(text), "{message:?} lacks {text:?}");
}

/// The JSON file that `variable` names, from the workspace's root, or else the committed one.
pub fn reference_file<T: serde::de::DeserializeOwned>(variable: &str, committed: &str) -> T {
    let name = std::env::var(variable).unwrap_or_else(|_| format!("tests/reference/{committed}"));
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(&name);
    let text = std::fs::read_to_string(path).unwrap_or_else(|error| panic!("{name}: {error}"));
    serde_json::from_str(&text).unwrap_or_else(|error| panic!("{name}: {error}"))
}

/// Prints past the test runner's capture.
pub fn announce(line: &str) {
    writeln!(std::io::stdout(), "{line}").expect("standard output is open");
}

/// Runs the snippets in the manual's pages.
macro_rules! pages {
    ($($name:ident: $path:literal),*) => {$(
        #[cfg(doctest)]
        #[doc = include_str!(concat!("../../", $path))]
        mod $name {}
    )*};
}
pages!(
    readme: "README.md",
    losses: "docs/losses.md",
    ratings: "docs/ratings.md",
    regularization: "docs/regularization.md",
    scaling: "docs/scaling.md",
    vocabularies: "docs/vocabularies.md"
);

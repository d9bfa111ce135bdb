//! Checks of settings, shared by the losses and the regularizers. All of them refuse NaN.

use std::fmt::Debug;

/// A setting that cannot be used.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{name} must be {expected}, but is {value}")]
pub struct SettingError {
    /// The setting's name.
    pub name: String,
    /// What it may be.
    pub expected: String,
    /// What it is.
    pub value: String,
}

/// The outcome of a check.
pub type Checked = Result<(), SettingError>;

/// Refuses `value` unless `valid`.
pub fn require(valid: bool, name: &str, value: impl Debug, expected: &str) -> Checked {
    if valid {
        return Ok(());
    }
    Err(SettingError { name: name.into(), expected: expected.into(), value: format!("{value:?}") })
}

/// Formulas run in f32, where a larger setting would be infinite.
fn fits(value: f64) -> bool {
    (value as f32).is_finite()
}

/// Requires a finite value.
pub fn finite(name: &str, value: f64) -> Checked {
    require(fits(value), name, value, "finite")
}

/// Requires a finite value of 0 or more.
pub fn non_negative(name: &str, value: f64) -> Checked {
    let valid = fits(value) && value >= 0.0;
    require(valid, name, value, "finite and at least 0")
}

/// Requires a finite value above 0.
pub fn positive(name: &str, value: f64) -> Checked {
    let valid = fits(value) && value > 0.0;
    require(valid, name, value, "finite and above 0")
}

/// Requires a value in `[0, 1]`.
pub fn fraction(name: &str, value: f64) -> Checked {
    require((0.0..=1.0).contains(&value), name, value, "from 0 to 1")
}

/// Requires a value in `[0, 1)`.
pub fn proper_fraction(name: &str, value: f64) -> Checked {
    let valid = (0.0..1.0).contains(&value);
    require(valid, name, value, "at least 0 and below 1")
}

/// Requires a count of at least `least`.
pub fn at_least(name: &str, value: usize, least: usize) -> Checked {
    require(value >= least, name, value, &format!("at least {least}"))
}

/// Requires that each of `values` passes `check`, and names the one that does not.
pub fn each(name: &str, values: &[f64], check: fn(&str, f64) -> Checked) -> Checked {
    values.iter().enumerate().try_for_each(|(index, &value)| {
        check(name, value)
            .map_err(|error| SettingError { name: format!("{name}[{index}]"), ..error })
    })
}

/// The value of `checked`, or a panic with its message, as Burn's `init` methods give.
#[track_caller]
pub fn or_panic<T>(checked: Result<T, SettingError>) -> T {
    match checked {
        Ok(value) => value,
        Err(error) => panic!("{error}"),
    }
}

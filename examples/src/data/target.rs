//! The classes, levels or tags to predict.

use std::collections::{BTreeSet, HashMap};

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use super::numbers::is_missing;
use super::sheet::{Column, Sheet, excerpt};

const MOST_CLASSES: usize = 10_000;
const MOST_LEVELS: usize = 1_000;
/// With more distinct numbers than this, fractions among them show a measurement.
const MOST_FRACTIONAL_CLASSES: usize = 50;

/// What a trainer predicts.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Task {
    /// One of some ordered numbers.
    Rating,
    /// One of some classes.
    Classifier,
    /// Any number of tags.
    Tagger,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Target {
    pub task: Task,
    pub column: String,
    /// In the order of their numbers, if they all are numbers.
    pub names: Vec<String>,
    /// Whether tags are parted by spaces, as in fastText's format.
    parted_by_spaces: bool,
}

impl Target {
    /// The label space is that of all the files, so that a class which training lacks is scored as
    /// the miss that it is.
    pub fn learn(
        task: Task,
        column: &str,
        sheets: &[&Sheet],
        parted_by_spaces: bool,
    ) -> Result<Self> {
        let mut target = Self { task, column: column.into(), names: Vec::new(), parted_by_spaces };
        let (mut names, mut rows) = (BTreeSet::new(), 0);
        let (most, noun) = match task {
            Task::Rating => (MOST_LEVELS, "ratings"),
            Task::Classifier => (MOST_CLASSES, "classes"),
            Task::Tagger => (MOST_CLASSES, "tags"),
        };
        let place = format!("{}, column {}", sheets[0].name, excerpt(column));
        let advice = "if it is a measurement, round it to a few levels and use the rating trainer";
        for sheet in sheets {
            let column = sheet.column(column)?;
            for row in 0..sheet.rows() {
                names.extend(target.names_in(sheet, column, row)?);
                ensure!(
                    names.len() <= most,
                    "{place}: more than the limit of {most} distinct {noun}; {advice}"
                );
            }
            rows += sheet.rows();
        }
        let count = names.len();
        ensure!(
            count >= 2 || (task == Task::Tagger && count == 1),
            "{place}: needs at least two distinct {noun}"
        );

        target.names = names.into_iter().collect();
        let values =
            target.names.iter().map(|name| name.parse::<f64>().ok()).collect::<Option<Vec<_>>>();
        let has_fractions = values.iter().flatten().any(|value| value.fract() != 0.0);
        let is_measurement =
            task == Task::Classifier && has_fractions && count > MOST_FRACTIONAL_CLASSES;
        let hardly_repeat = task != Task::Tagger && count > 20 && 2 * count > rows;
        ensure!(
            !is_measurement && !hardly_repeat,
            "{place}: {count} distinct values in {rows} rows are no {noun}; {advice}"
        );
        if let Some(values) = values {
            let mut pairs: Vec<_> = values.into_iter().zip(target.names).collect();
            pairs.sort_by(|first, second| first.0.total_cmp(&second.0));
            target.names = pairs.into_iter().map(|(_, name)| name).collect();
        }
        Ok(target)
    }

    /// The levels' numbers.
    pub fn values(&self) -> Vec<f64> {
        self.names.iter().map(|name| name.parse().unwrap_or(f64::NAN)).collect()
    }

    /// Each row's indices into [`Self::names`]: exactly one, unless they are tags.
    pub fn encode(&self, sheet: &Sheet, rows: &[usize]) -> Result<Vec<Vec<u32>>> {
        let indices: HashMap<_, _> = self.names.iter().zip(0..).collect();
        let column = sheet.column(&self.column)?;
        let labels = |&row: &usize| {
            Ok(self.names_in(sheet, column, row)?.iter().map(|name| indices[name]).collect())
        };
        rows.iter().map(labels).collect()
    }

    fn names_in(&self, sheet: &Sheet, column: &Column, row: usize) -> Result<BTreeSet<String>> {
        let cell = column.text(row);
        let fault = |cause| sheet.fault(column, row, cause);
        if self.task == Task::Tagger {
            let list = cell.trim_start_matches('[').trim_end_matches(']');
            let is_separator = |c| if self.parted_by_spaces { c == ' ' } else { ",;|".contains(c) };
            let tags = list.split(is_separator).map(|tag| tag.trim().trim_matches(['\'', '"']));
            return Ok(tags
                .filter(|tag| !tag.is_empty() && !is_missing(&cell))
                .map(String::from)
                .collect());
        }
        if self.parted_by_spaces && cell.contains(' ') {
            return Err(fault("is more than one label; use the tagger"));
        }
        // 3, 3.0 and 3,0 are one label.
        let name = match (sheet.notation.parse(&cell), self.task) {
            (Ok(number), Task::Rating) => (number + 0.0).to_string(),
            (Err(_), Task::Rating) => return Err(fault("is no rating, which must be a number")),
            // A lone dash can be a class, beside a plus.
            _ if is_missing(&cell) && cell != "-" => return Err(fault("is no label")),
            (Ok(number), _)
                if cell.contains(['.', ','])
                    && cell.starts_with(|c: char| c.is_ascii_digit() || c == '-') =>
            {
                number.to_string()
            }
            _ => cell.into(),
        };
        Ok([name].into())
    }
}

//! From the options to training, validation and test rows.

use std::collections::HashSet;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use rand::SeedableRng;
use rand::rngs::StdRng;
use rand::seq::SliceRandom;
use serde::{Deserialize, Serialize};

use super::encoder::{Encoder, Features, Role};
use super::sheet::{Cells, Sheet, excerpt};
use super::{Target, Task, delimited, fasttext, idx};
use crate::options::{Format, Options};

/// Bounds a text column's vocabulary times the number of outputs.
const MOST_TEXT_WEIGHTS: usize = 50_000_000;
const LEAST_ROWS: usize = 10;

/// How the training file was read, to read files for prediction alike.
#[derive(Clone, Serialize, Deserialize)]
pub struct Layout {
    pub format: Format,
    pub has_header: bool,
    pub delimiter: Option<u8>,
    pub columns: usize,
    pub target: usize,
}

impl Layout {
    pub fn read(&self, path: &Path, labels: Option<&Path>, needs_labels: bool) -> Result<Sheet> {
        match self.format {
            Format::Table => delimited::read(path, self.has_header, self.delimiter),
            Format::Fasttext => fasttext::read(path, needs_labels),
            Format::Idx => {
                let advice = "name its labels with --labels, --valid-labels or --test-labels";
                ensure!(labels.is_some() || !needs_labels, "{}: {advice}", path.display());
                idx::read(path, labels)
            }
        }
    }
}

#[derive(Clone)]
pub struct Part {
    pub features: Arc<Features>,
    /// Each row's indices into the target's names.
    pub labels: Arc<[Vec<u32>]>,
    /// Each row's line in its file.
    pub lines: Arc<[u64]>,
}

impl Part {
    pub fn rows(&self) -> usize {
        self.labels.len()
    }
}

#[derive(Clone)]
pub struct Dataset {
    pub name: String,
    pub layout: Layout,
    pub encoder: Arc<Encoder>,
    pub target: Target,
    pub train: Part,
    pub valid: Part,
    pub test: Part,
    pub notes: Vec<String>,
    pub repeated_test_rows: usize,
}

pub fn shuffled(count: usize, seed: u64) -> Vec<usize> {
    let mut rows: Vec<_> = (0..count).collect();
    rows.shuffle(&mut StdRng::seed_from_u64(seed));
    rows
}

impl Dataset {
    /// The scores that predict each class's or tag's share of the training rows.
    pub fn log_odds(&self) -> Vec<f64> {
        let mut counts = vec![0.5; self.target.names.len()];
        self.train.labels.iter().flatten().for_each(|&label| counts[label as usize] += 1.0);
        let rows = self.train.rows() as f64 + 1.0;
        let against = |count| if self.target.task == Task::Tagger { rows - count } else { rows };
        counts.into_iter().map(|count: f64| (count / against(count)).ln()).collect()
    }

    pub fn load(options: &Options, task: Task, builtin: fn() -> Sheet) -> Result<Self> {
        let format = options.format;
        ensure!(
            options.labels.is_none() || format == Format::Idx,
            "--labels goes with --format idx"
        );
        let mut layout = Layout {
            format,
            has_header: !options.no_header,
            delimiter: None,
            columns: 0,
            target: 0,
        };
        let read = |path: &Option<std::path::PathBuf>, labels: &Option<std::path::PathBuf>| {
            path.as_ref().map(|path| layout.read(path, labels.as_deref(), true)).transpose()
        };
        let data = read(&options.data, &options.labels)?.unwrap_or_else(builtin);
        let (valid, test) = (
            read(&options.valid, &options.valid_labels)?,
            read(&options.test, &options.test_labels)?,
        );
        let sheets: Vec<_> = [&data].into_iter().chain(&valid).chain(&test).collect();
        for other in sheets.iter().filter(|_| options.no_header || format == Format::Idx) {
            let (has, needs) = (other.columns.len(), data.columns.len());
            ensure!(
                has == needs,
                "{}: has {has} columns, and the training data {needs}",
                other.name
            );
        }

        let (target_column, roles) = roles(options, &data)?;
        (layout.delimiter, layout.columns, layout.target) =
            (data.delimiter, data.columns.len(), target_column);
        let target = Target::learn(
            task,
            &data.columns[target_column].name,
            &sheets,
            format == Format::Fasttext,
        )?;

        ensure!(
            data.rows() >= LEAST_ROWS,
            "{}: {} rows are too few; it takes {LEAST_ROWS}",
            data.name,
            data.rows()
        );
        let mut rest = shuffled(data.rows(), options.seed);
        let mut take = |own: Option<_>, share: usize| match own {
            Some(sheet) => (sheet, (0..Sheet::rows(sheet)).collect()),
            None => (&data, rest.split_off(rest.len() - rest.len().div_ceil(share))),
        };
        let test = take(test.as_ref(), 5);
        // Small data needs a larger share to choose anything by.
        let valid = take(valid.as_ref(), if data.rows() < 10_000 { 6 } else { 10 });
        rest.sort_unstable();

        let encoder = Encoder::learn(&data, &rest, &roles, MOST_TEXT_WEIGHTS / target.names.len())?;
        let shape = encoder.shape();
        ensure!(
            shape.numbers + shape.terms > 0,
            "{}: no word is in more than one training row, so there is nothing to learn from",
            data.name
        );
        let part = |sheet: &Sheet, rows: &[usize]| -> Result<Part> {
            Ok(Part {
                features: Arc::new(encoder.encode(sheet, rows)?),
                labels: target.encode(sheet, rows)?.into(),
                lines: rows.iter().map(|&row| sheet.lines[row]).collect(),
            })
        };
        let names: Vec<_> = roles.iter().map(|&(at, _)| data.columns[at].name.as_str()).collect();
        let seen: HashSet<_> = fingerprints(&data, &rest, &names)?.into_iter().collect();
        let repeats =
            fingerprints(test.0, &test.1, &names)?.into_iter().filter(|row| seen.contains(row));
        Ok(Self {
            train: part(&data, &rest)?,
            valid: part(valid.0, &valid.1)?,
            test: part(test.0, &test.1)?,
            repeated_test_rows: repeats.count(),
            notes: sheets.iter().flat_map(|sheet| sheet.notes.clone()).collect(),
            name: data.name.clone(),
            encoder: Arc::new(encoder),
            layout,
            target,
        })
    }
}

/// The target's column, and the role of each column that the model reads.
fn roles(options: &Options, sheet: &Sheet) -> Result<(usize, Vec<(usize, Role)>)> {
    let mut roles: Vec<_> = (0..sheet.columns.len()).map(|at| Some((at, Role::Feature))).collect();
    let mut named = HashSet::new();
    let mut name = |column: &str| -> Result<usize> {
        let at = sheet.find(column)?;
        ensure!(
            named.insert(at),
            "{}: the options name column {} twice",
            sheet.name,
            excerpt(column)
        );
        Ok(at)
    };
    for (columns, role) in
        [(&options.text, Some(Role::Text)), (&options.id, Some(Role::Id)), (&options.drop, None)]
    {
        for column in columns {
            let at = name(column)?;
            roles[at] = role.map(|role| (at, role));
        }
    }
    let target = match &options.target {
        Some(column) => name(column)?,
        None => (0..roles.len())
            .rfind(|at| !named.contains(at))
            .context("no column is left to predict")?,
    };
    roles[target] = None;
    // Formats without columns of their own know which one is text.
    if (options.format == Format::Fasttext || options.data.is_none())
        && sheet.columns[0].name == fasttext::TEXT
    {
        roles[0] = roles[0].map(|_| (0, Role::Text));
    }
    let roles: Vec<_> = roles.into_iter().flatten().collect();
    ensure!(!roles.is_empty(), "{}: no column is left to predict from", sheet.name);
    Ok((target, roles))
}

/// A hash of each row's cells in the named columns.
fn fingerprints(sheet: &Sheet, rows: &[usize], names: &[&str]) -> Result<Vec<u64>> {
    let mut hashers = vec![DefaultHasher::new(); rows.len()];
    for name in names {
        let column = sheet.column(name)?;
        for (hasher, &row) in hashers.iter_mut().zip(rows) {
            match &column.cells {
                Cells::Numbers(numbers) => numbers[row].to_bits().hash(hasher),
                Cells::Text(..) => match sheet.notation.parse(&column.text(row)) {
                    Ok(number) => number.to_bits().hash(hasher),
                    Err(_) => column.text(row).to_lowercase().hash(hasher),
                },
            }
        }
    }
    Ok(hashers.iter().map(Hasher::finish).collect())
}

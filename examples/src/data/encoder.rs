//! Turns columns into features, with what it has learned from the training rows alone.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use anyhow::{Result, bail};
use burn_losses::Bags;
use serde::{Deserialize, Serialize};

use super::numbers::{NOT_A_NUMBER, is_missing};
use super::sheet::{Cells, Column, Sheet, excerpt};
use super::text::Vocabulary;

/// A column with more categories is embedded, like an identifier.
const MOST_ONE_HOT: usize = 64;
/// Scaled numbers are cut off here, so that one wild cell cannot swamp a row.
const MOST_DEVIATIONS: f64 = 6.0;

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Feature,
    Id,
    Text,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Kind {
    /// A missing cell counts as the mean, and sets a flag if training had any.
    Number {
        mean: f64,
        scale: f64,
        flags_missing: bool,
    },
    /// Sorted, as are ids.
    Category(Vec<String>),
    /// Each id also brings a number: how common it is. That says much about a rare or unseen one.
    Id {
        keys: Vec<String>,
        commonness: Vec<f32>,
        of_unseen: f32,
    },
    Text(Vocabulary),
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Encoder(Vec<(String, Kind)>);

/// The sizes of a model's inputs.
#[derive(Clone, Copy, Default)]
pub struct Shape {
    pub numbers: usize,
    pub id_columns: usize,
    pub ids: usize,
    pub terms: usize,
}

#[derive(Default)]
pub struct Features {
    pub shape: Shape,
    /// `[rows, shape.numbers]`.
    pub numbers: Vec<f32>,
    /// A bag for each row, of its ids that training has seen.
    pub ids: Bags,
    /// A bag for each row.
    pub terms: Bags,
    /// For each column of ids or categories, how many cells training has not seen.
    pub unseen: Vec<(String, usize)>,
}

impl Features {
    /// The number of values in all.
    pub fn size(&self) -> usize {
        let entries =
            |bags: &Bags| (0..bags.len()).map(|row| bags.entries(row).count()).sum::<usize>();
        self.numbers.len() + entries(&self.ids) + entries(&self.terms)
    }
}

/// A data frame turns 7 into 7.0 once its column has a gap.
fn key(cell: &str, role: Role) -> String {
    let cell = cell
        .strip_suffix(".0")
        .filter(|whole| whole.bytes().all(|c| c.is_ascii_digit()))
        .unwrap_or(cell);
    match role {
        _ if is_missing(cell) => String::new(),
        Role::Id => cell.into(),
        _ => cell.to_lowercase(),
    }
}

impl Encoder {
    /// `most_terms` bounds each text column's vocabulary.
    pub fn learn(
        sheet: &Sheet,
        rows: &[usize],
        roles: &[(usize, Role)],
        most_terms: usize,
    ) -> Result<Self> {
        let (mut kinds, mut ranges) = (Vec::new(), Vec::new());
        for &(at, role) in roles {
            let column = &sheet.columns[at];
            // Refuses a name that could not be found again.
            sheet.find(&column.name)?;
            let kind = if role == Role::Text {
                Kind::Text(Vocabulary::learn(rows.iter().map(|&row| column.text(row)), most_terms))
            } else if role == Role::Feature && is_numeric(sheet, column, rows) {
                let (kind, range) = learn_number(sheet, column, rows)?;
                ranges.push((kinds.len(), range));
                kind
            } else {
                learn_keys(sheet, column, rows, role)?
            };
            kinds.push((column.name.clone(), kind));
        }
        share_scale(&mut kinds, &ranges);
        Ok(Self(kinds))
    }

    pub fn columns(&self) -> usize {
        self.0.len()
    }

    pub fn shape(&self) -> Shape {
        let mut shape = Shape::default();
        self.0.iter().for_each(|(_, kind)| kind.add_to(&mut shape));
        shape
    }

    pub fn encode(&self, sheet: &Sheet, rows: &[usize]) -> Result<Features> {
        let shape = self.shape();
        let mut features = Features {
            shape,
            numbers: vec![0.0; rows.len() * shape.numbers],
            ..Features::default()
        };
        let (mut before, mut columns) = (Shape::default(), Vec::new());
        for (name, kind) in &self.0 {
            columns.push((sheet.column(name)?, kind, before));
            kind.add_to(&mut before);
        }
        let mut unseen = vec![0; columns.len()];
        for (at, &row) in rows.iter().enumerate() {
            let numbers = &mut features.numbers[at * shape.numbers..][..shape.numbers];
            let (mut ids, mut terms) = (Vec::new(), Vec::new());
            for (&(column, kind, before), unseen) in columns.iter().zip(&mut unseen) {
                match kind {
                    &Kind::Number { mean, scale, flags_missing } => {
                        match sheet.number(column, row)? {
                            Some(value) => {
                                numbers[before.numbers] = ((value - mean) / scale)
                                    .clamp(-MOST_DEVIATIONS, MOST_DEVIATIONS)
                                    as f32
                            }
                            None if flags_missing => numbers[before.numbers + 1] = 1.0,
                            None => {}
                        }
                    }
                    Kind::Category(keys) => {
                        match keys.binary_search(&key(&column.text(row), Role::Feature)) {
                            Ok(index) => numbers[before.numbers + index] = 1.0,
                            Err(_) => *unseen += 1,
                        }
                    }
                    Kind::Id { keys, commonness, of_unseen } => {
                        let index = keys.binary_search(&key(&column.text(row), Role::Id)).ok();
                        numbers[before.numbers] =
                            index.map_or(*of_unseen, |index| commonness[index]);
                        ids.extend(index.map(|index| ((before.ids + index) as u32, 1.0)));
                        *unseen += usize::from(index.is_none());
                    }
                    Kind::Text(vocabulary) => {
                        let text = column.text(row);
                        terms.extend(
                            vocabulary
                                .weigh(&text)
                                .map(|(term, weight)| (before.terms as u32 + term, weight)),
                        );
                    }
                }
            }
            features.ids.push(ids);
            features.terms.push(terms);
        }
        let has_keys = |(entry, count): (&(String, Kind), usize)| {
            (matches!(entry.1, Kind::Id { .. }) || count > 0).then(|| (entry.0.clone(), count))
        };
        features.unseen = self.0.iter().zip(unseen).filter_map(has_keys).collect();
        Ok(features)
    }
}

impl Kind {
    fn add_to(&self, shape: &mut Shape) {
        match self {
            Self::Number { flags_missing, .. } => shape.numbers += 1 + usize::from(*flags_missing),
            Self::Category(keys) => shape.numbers += keys.len(),
            Self::Id { keys, .. } => {
                shape.numbers += 1;
                shape.id_columns += 1;
                shape.ids += keys.len();
            }
            Self::Text(vocabulary) => shape.terms += vocabulary.len(),
        }
    }
}

/// A column that is mostly numbers is numeric, and its other cells are mistakes to be named.
fn is_numeric(sheet: &Sheet, column: &Column, rows: &[usize]) -> bool {
    if matches!(column.cells, Cells::Numbers(_)) {
        return true;
    }
    let cells =
        rows.iter().map(|&row| column.text(row)).filter(|cell| !is_missing(cell)).take(1000);
    let (words, numbers): (Vec<_>, Vec<_>) =
        cells.partition(|cell| sheet.notation.parse(cell) == Err(NOT_A_NUMBER));
    numbers.len() >= 4 * words.len()
}

fn learn_number(sheet: &Sheet, column: &Column, rows: &[usize]) -> Result<(Kind, [f64; 2])> {
    let cells = rows.iter().filter_map(|&row| sheet.number(column, row).transpose());
    let values = cells.collect::<Result<Vec<_>>>()?;
    let (mean, deviation) = mean_and_deviation(values.iter().copied());
    let range = values
        .iter()
        .fold([f64::MAX, f64::MIN], |[low, high], &value| [low.min(value), high.max(value)]);
    let scale = if range[0] < range[1] { deviation } else { f64::MAX };
    Ok((Kind::Number { mean, scale, flags_missing: values.len() < rows.len() }, range))
}

fn learn_keys(sheet: &Sheet, column: &Column, rows: &[usize], role: Role) -> Result<Kind> {
    let keys = Vec::from_iter(
        rows.iter().map(|&row| key(&column.text(row), role)).collect::<BTreeSet<_>>(),
    );
    Ok(match role {
        Role::Feature if keys.len() > 20 && 2 * keys.len() > rows.len() => bail!(
            "{}, column {}: most rows differ, as in {}, and are not numbers; name it with --text, --id or --drop",
            sheet.name,
            excerpt(&column.name),
            excerpt(&column.text(rows[0]))
        ),
        Role::Feature if keys.len() <= MOST_ONE_HOT => Kind::Category(keys),
        _ => learn_ids(column, rows),
    })
}

fn learn_ids(column: &Column, rows: &[usize]) -> Kind {
    let mut counts = BTreeMap::new();
    rows.iter().for_each(|&row| *counts.entry(key(&column.text(row), Role::Id)).or_insert(0) += 1);
    let log = |count: usize| (count as f64).ln();
    let (mean, deviation) = mean_and_deviation(
        counts.values().flat_map(|&count| std::iter::repeat_n(log(count), count)),
    );
    // Among a few ids the count would only name each, and make an unseen one pass for the rarest.
    let scale = if counts.len() > MOST_ONE_HOT { 1.0 / deviation.max(0.5) } else { 0.0 };
    let scaled = |count| ((log(count) - mean) * scale) as f32;
    let (keys, commonness): (_, Vec<_>) =
        counts.into_iter().map(|(key, count)| (key, scaled(count))).unzip();
    // An unseen id is taken for one of the rarest, as the network has met nothing rarer.
    Kind::Id { of_unseen: commonness.iter().copied().fold(0.0, f32::min), keys, commonness }
}

pub fn mean_and_deviation(values: impl Iterator<Item = f64> + Clone) -> (f64, f64) {
    let count = values.clone().count().max(1) as f64;
    let mean = values.clone().sum::<f64>() / count;
    (mean, (values.map(|value| (value - mean).powi(2)).sum::<f64>() / count).sqrt())
}

/// Where most columns span the very same range they are in one unit, as pixels are. Scaling each by
/// itself would blow up the noise in those that hardly vary.
fn share_scale(kinds: &mut [(String, Kind)], ranges: &[(usize, [f64; 2])]) {
    let mut counts = HashMap::new();
    for (_, range) in ranges.iter().filter(|(_, [low, high])| low < high) {
        *counts.entry(range.map(f64::to_bits)).or_insert(0) += 1;
    }
    let usual = counts.into_iter().find(|&(_, count)| count >= 8 && 2 * count > ranges.len());
    let Some([low, high]) = usual.map(|(range, _)| range.map(f64::from_bits)) else { return };
    for (at, _) in ranges.iter().filter(|(_, range)| low <= range[0] && range[1] <= high) {
        if let Kind::Number { scale, .. } = &mut kinds[*at].1 {
            *scale = (high - low) / 3.0;
        }
    }
}

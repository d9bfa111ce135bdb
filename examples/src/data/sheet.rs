//! Raw rows, whatever format they came in.

use anyhow::{Error, Result, anyhow, bail};

use super::numbers::{Notation, is_missing};

/// A file's rows, by column.
#[derive(Default)]
pub struct Sheet {
    /// The file, for messages.
    pub(crate) name: String,
    /// Each row's line in the file.
    pub(crate) lines: Vec<u64>,
    pub(crate) columns: Vec<Column>,
    pub(crate) notation: Notation,
    pub(crate) delimiter: Option<u8>,
    /// Anything that was left out.
    pub(crate) notes: Vec<String>,
}

pub struct Column {
    pub name: String,
    pub cells: Cells,
}

pub enum Cells {
    /// All the cells' text, and where each ends.
    Text(String, Vec<usize>),
    Numbers(Vec<f32>),
}

impl Column {
    pub fn of_text<T: AsRef<str>>(name: &str, cells: impl IntoIterator<Item = T>) -> Self {
        let mut column = Self { name: name.into(), cells: Cells::Text(String::new(), Vec::new()) };
        cells.into_iter().for_each(|cell| column.push(cell.as_ref()));
        column
    }

    pub fn of_numbers(name: String, cells: impl IntoIterator<Item = f32>) -> Self {
        Self { name, cells: Cells::Numbers(cells.into_iter().collect()) }
    }

    pub fn push(&mut self, cell: &str) {
        if let Cells::Text(text, ends) = &mut self.cells {
            text.push_str(cell);
            ends.push(text.len());
        }
    }

    pub fn text(&self, row: usize) -> std::borrow::Cow<'_, str> {
        match &self.cells {
            Cells::Text(text, ends) => {
                text[row.checked_sub(1).map_or(0, |before| ends[before])..ends[row]].into()
            }
            Cells::Numbers(numbers) => numbers[row].to_string().into(),
        }
    }
}

/// A column's name without its letter case and odd spacing.
fn simplified(name: &str) -> String {
    name.to_lowercase().split_whitespace().collect::<Vec<_>>().join(" ")
}

/// The start of `text`, quoted, for a message.
pub fn excerpt(text: &str) -> String {
    let start: String = text.chars().take(40).collect();
    format!("{start:?}{}", if start.len() < text.len() { "…" } else { "" })
}

impl Sheet {
    /// A sheet whose rows are counted from 1.
    pub(crate) fn new(name: &str, rows: usize, columns: Vec<Column>) -> Self {
        Self { name: name.into(), lines: (1..=rows as u64).collect(), columns, ..Self::default() }
    }

    pub(crate) fn rows(&self) -> usize {
        self.lines.len()
    }

    /// The place of the column called `name`, in any letter case.
    pub(crate) fn find(&self, name: &str) -> Result<usize> {
        let matching = |is_same: &dyn Fn(&str) -> bool| -> Vec<_> {
            (0..self.columns.len()).filter(|&at| is_same(&self.columns[at].name)).collect()
        };
        let (mut found, simple) = (matching(&|other| other == name), simplified(name));
        if found.is_empty() {
            found = matching(&|other| simplified(other) == simple);
        }
        match found[..] {
            [only] => Ok(only),
            [] => {
                let names: Vec<_> =
                    self.columns.iter().take(30).map(|column| excerpt(&column.name)).collect();
                bail!("{}: no column {name:?}; it has {}", self.name, names.join(", "))
            }
            _ => bail!(
                "{}: {} columns are called {name:?}; rename all but one",
                self.name,
                found.len()
            ),
        }
    }

    pub(crate) fn column(&self, name: &str) -> Result<&Column> {
        Ok(&self.columns[self.find(name)?])
    }

    pub(crate) fn fault(&self, column: &Column, row: usize, cause: &str) -> Error {
        let (line, cell) = (self.lines[row], excerpt(&column.text(row)));
        anyhow!("{}, row {line}, column {}: {cell} {cause}", self.name, excerpt(&column.name))
    }

    /// `None` for a cell that is empty or says `NA`.
    pub(crate) fn number(&self, column: &Column, row: usize) -> Result<Option<f64>> {
        if let Cells::Numbers(numbers) = &column.cells {
            return Ok(Some(numbers[row].into()));
        }
        let cell = column.text(row);
        if is_missing(&cell) {
            return Ok(None);
        }
        self.notation.parse(&cell).map(Some).map_err(|cause| self.fault(column, row, cause))
    }
}

//! Delimited tables.

use std::collections::HashMap;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use csv::{ReaderBuilder, StringRecord};

use super::file::read_text;
use super::numbers::Notation;
use super::sheet::{Column, Sheet};

const MOST_COLUMNS: usize = 100_000;
const SAMPLE_ROWS: usize = 200;
const DELIMITERS: &str = "\t;,|";

pub fn read(path: &Path, has_header: bool, delimiter: Option<u8>) -> Result<Sheet> {
    let (text, name) = (read_text(path)?, path.display().to_string());
    let delimiter = delimiter.unwrap_or_else(|| sniff(&text));
    let width = usual_width(records(&text, delimiter, true).take(SAMPLE_ROWS));
    let width = width.with_context(|| format!("{name}: has no rows"))?;
    let mut sheet = Sheet { name, delimiter: Some(delimiter), ..Sheet::default() };
    let name = sheet.name.clone();
    ensure!(
        width <= MOST_COLUMNS,
        "{name}: {width} columns are more than the limit of {MOST_COLUMNS}"
    );

    // In tab-separated text a quote is mostly just a character. It is taken to quote only where the
    // rows do not line up otherwise.
    let table = |quoting| {
        let mut rows = records(&text, delimiter, quoting).peekable();
        let titles =
            std::iter::from_fn(|| rows.next_if(|row| is_title(&row.cells, width, has_header)))
                .count();
        (titles, rows)
    };
    let quoting = delimiter != b'\t' || table(false).1.any(|row| !fits(&row.cells, width));
    let (titles, mut rows) = table(quoting);
    if titles > 0 {
        sheet.notes.push(format!("{name}: {titles} rows above the table were taken as its title."));
    }

    let cell = |row: &Record, at| {
        let cell = row.cells.get(at).unwrap_or_default().trim();
        if quoting { cell.to_string() } else { unquoted(cell) }
    };
    let header = if has_header { rows.next() } else { None };
    let names = (0..width)
        .map(|at| header.as_ref().map_or_else(|| (at + 1).to_string(), |row| cell(row, at)));
    sheet.columns = names.map(|name| Column::of_text::<&str>(&name, [])).collect();
    if let Some(Record { line, cells, .. }) = &header {
        ensure!(
            fits(cells, width),
            "{name}, row {line}: the header has {} cells, and the rows {width}",
            cells.len()
        );
        let is_number = |column: &Column| Notation::default().parse(&column.name).is_ok();
        if sheet.columns.iter().all(is_number) {
            bail!("{name}, row {line}: the header is all numbers; if it is data, add --no-header");
        }
    }

    for row in rows {
        let line = row.line;
        ensure!(
            !row.raw.trim().contains('\n') || is_well_quoted(row.raw.trim_matches('\n'), delimiter),
            "{name}, row {line}: a quote is not closed, and would swallow the rows after it"
        );
        ensure!(
            fits(&row.cells, width),
            "{name}, row {line}: has {} cells, not {width}",
            row.cells.len()
        );
        if header.as_ref().is_some_and(|header| header.cells == row.cells) {
            bail!("{name}, row {line}: repeats the header");
        }
        sheet.lines.push(line);
        for (at, column) in sheet.columns.iter_mut().enumerate() {
            let cell = cell(&row, at);
            sheet.notation.learn(&cell);
            column.push(&cell);
        }
    }
    ensure!(sheet.rows() > 0, "{name}: has no rows of data");
    drop_unnamed_columns(&mut sheet, has_header);
    Ok(sheet)
}

/// Spreadsheets add empty columns, and data frames an unnamed one that numbers the rows.
fn drop_unnamed_columns(sheet: &mut Sheet, has_header: bool) {
    let rows = sheet.rows();
    let is_empty = |column: &Column| (0..rows).all(|row| column.text(row).is_empty());
    while !has_header && sheet.columns.pop_if(|column| is_empty(column)).is_some() {}
    sheet.columns.retain(|column| !(column.name.is_empty() && is_empty(column)));
    let unnamed = sheet.columns.extract_if(.., |column| column.name.is_empty()).count();
    if unnamed > 0 {
        sheet
            .notes
            .push(format!("{}: {unnamed} columns without a name were left out.", sheet.name));
    }
}

fn sniff(text: &str) -> u8 {
    let lines = text.lines().filter(|line| line.contains(|c: char| c.is_alphanumeric()));
    let sample: Vec<_> =
        lines.take(SAMPLE_ROWS).map(|line| &line[..line.floor_char_boundary(1 << 16)]).collect();
    // Free text has commas and spaces, and numbers have commas, so a rarer delimiter that is in
    // nearly every row goes first.
    let is_everywhere = |delimiter: &char| {
        let rows = sample
            .iter()
            .filter(|line| line.split('"').step_by(2).any(|part| part.contains(*delimiter)));
        2 * rows.count() > sample.len() && {
            let widths: Vec<_> = records(text, *delimiter as u8, *delimiter != '\t')
                .take(SAMPLE_ROWS)
                .map(|row| row.cells.len())
                .collect();
            widths.iter().skip(widths.len() / 2).all(|width| Some(width) == widths.last())
        }
    };
    if let Some(delimiter) = DELIMITERS.chars().find(is_everywhere) {
        return delimiter as u8;
    }
    let sniffed = csv_nose::Sniffer::new().sniff_bytes(sample.join("\n").as_bytes());
    let delimiter = sniffed.map_or(b',', |found| found.dialect.delimiter);
    if DELIMITERS.contains(delimiter as char) || delimiter == b' ' { delimiter } else { b',' }
}

struct Record<'a> {
    line: u64,
    raw: &'a str,
    cells: StringRecord,
}

/// The rows that are not empty.
fn records(text: &str, delimiter: u8, quoting: bool) -> impl Iterator<Item = Record<'_>> {
    let mut builder = ReaderBuilder::new();
    builder.has_headers(false).flexible(true).delimiter(delimiter).quoting(quoting);
    let mut reader = builder.from_reader(text.as_bytes());
    let all = std::iter::from_fn(move || {
        let (start, mut cells) = (reader.position().clone(), StringRecord::new());
        reader.read_record(&mut cells).expect("text in memory can be read").then(|| {
            let raw = &text[start.byte() as usize..reader.position().byte() as usize];
            let blank_lines = raw.len() - raw.trim_start_matches('\n').len();
            Record { line: start.line() + blank_lines as u64, raw, cells }
        })
    });
    all.filter(|row| filled(&row.cells) > 0)
}

fn filled(cells: &StringRecord) -> usize {
    cells.iter().filter(|cell| !cell.trim().is_empty()).count()
}

fn usual_width<'a>(rows: impl Iterator<Item = Record<'a>>) -> Option<usize> {
    let mut counts = HashMap::new();
    rows.for_each(|row| *counts.entry(row.cells.len()).or_insert(0) += 1);
    counts.into_iter().max_by_key(|&(width, count)| (count, width)).map(|(width, _)| width)
}

fn fits(cells: &StringRecord, width: usize) -> bool {
    cells.len() >= width && cells.iter().skip(width).all(|cell| cell.trim().is_empty())
}

/// A title has one cell, which a spreadsheet pads to the table's width. Without a header, a padded
/// row could be data.
fn is_title(cells: &StringRecord, width: usize, has_header: bool) -> bool {
    let is_short = cells.len() < width;
    match has_header {
        true => {
            (filled(cells) == 1 && width > 1 && !cells[0].is_empty())
                || 2 * filled(cells) < width
                || cells[0].starts_with("# ") && is_short
        }
        false => is_short && cells.len() == 1,
    }
}

/// Whether every quote that opens a cell is closed at a cell's end.
fn is_well_quoted(raw: &str, delimiter: u8) -> bool {
    let parts: Vec<_> = raw.split('"').collect();
    let follows_a_cell = |part: &&str| part.is_empty() || part.starts_with(delimiter as char);
    parts.len() % 2 == 1 && parts.iter().skip(2).step_by(2).all(follows_a_cell)
}

/// What a spreadsheet means by a cell that it has wrapped in quotes.
fn unquoted(cell: &str) -> String {
    let inner = cell.strip_prefix('"').and_then(|cell| cell.strip_suffix('"'));
    let inner = inner.filter(|inner| !inner.replace("\"\"", "").contains('"'));
    inner.map_or_else(|| cell.into(), |inner| inner.replace("\"\"", "\"").trim().into())
}

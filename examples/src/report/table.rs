//! The table of results, and the report as text.

use super::{Entry, Report};
use crate::evaluate::Metric;

pub const VERDICT_METHOD: &str =
    "Each metric's best two on validation rows, compared on test rows (95% paired bootstrap):";

/// The header, and then a row for each result. Figures are on the test rows.
pub fn cells(results: &[Entry]) -> Vec<Vec<String>> {
    let decimals = |value: Option<&f64>| value.map(|value| format!("{value:.3}"));
    let column = |title: &str, cell: &dyn Fn(&Entry) -> Option<String>| {
        let cells: Vec<_> = results.iter().map(cell).collect();
        let column = [title.into()]
            .into_iter()
            .chain(cells.iter().map(|cell| cell.clone().unwrap_or("-".into())));
        cells.iter().any(Option::is_some).then(|| column.collect::<Vec<String>>())
    };
    let mut columns = vec![column("name", &|entry| Some(entry.name.clone()))];
    for metric in results[0].test.keys() {
        columns.push(column(&metric.name(), &|entry| decimals(entry.test.get(metric))));
    }
    columns.push(column("gap", &|entry| decimals(entry.gap.as_ref())));
    columns.push(column("zeros", &|entry| {
        entry.zero_share.map(|share| format!("{:.1}%", 100.0 * share))
    }));
    columns.push(column("strength", &|entry| {
        Some(format!("{} {:.1e}", entry.penalty.unwrap_or_default(), entry.strength?))
    }));
    for metric in [Metric::Rmse, Metric::Mae] {
        let title = format!("corrupted {}", metric.name());
        columns.push(column(&title, &|entry| decimals(entry.corrupted.as_ref()?.get(&metric))));
    }
    columns.push(column("words/s", &|entry| {
        entry.words_per_second.map(|speed| format!("{speed:.0}"))
    }));
    (0..=results.len())
        .map(|row| columns.iter().flatten().map(|column| column[row].clone()).collect())
        .collect()
}

pub fn text(report: &Report) -> String {
    let mut lines = Vec::from(report.heading());
    lines.push(String::new());
    let rows = cells(&report.results);
    let width =
        |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
    for row in &rows {
        let padded = row.iter().enumerate().map(|(column, cell)| match column {
            0 => format!("{cell:<0$}", width(0)),
            _ => format!("{cell:>0$}", width(column) + 2),
        });
        lines.push(padded.collect());
    }
    lines.extend([String::new(), report.choice()]);
    if !report.verdict.is_empty() {
        lines.push(VERDICT_METHOD.into());
        lines.extend(report.verdict.iter().map(|verdict| format!("  {verdict}")));
    }
    if !report.samples.is_empty() {
        lines.extend([String::new(), format!("Some test rows, by {}:", report.samples_by)]);
    }
    for sample in &report.samples {
        let shares = sample
            .shares
            .iter()
            .map(|(name, share)| format!("  {}: {:2.0}%", name.escape_debug(), 100.0 * share));
        lines.push(format!("  {:36}{}", sample.title, shares.collect::<String>()));
    }
    lines.push(String::new());
    lines.extend(report.notes.iter().cloned());
    lines.join("\n") + "\n"
}

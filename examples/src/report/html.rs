//! The report as one page that works offline. `maud` escapes all that is not marked otherwise.

use maud::{DOCTYPE, PreEscaped, html};

use super::Report;
use super::table::{VERDICT_METHOD, cells};

const STYLE: &str = "
body { font: 15px/1.45 system-ui, sans-serif; color: #222; max-width: 1160px; margin: 2em auto; padding: 0 1em }
h1, h2 { font-weight: 600; margin-bottom: .3em }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: .25em .8em; text-align: right; border-bottom: 1px solid #ddd }
th:first-child, td:first-child { text-align: left }
.chosen { background: #e8f1fb; font-weight: 600 }
.charts { display: flex; flex-wrap: wrap; gap: 1em }
figure { margin: 0; width: 370px }
figcaption { font-size: 13px; color: #555; min-height: 2.9em }
";

pub fn page(report: &Report) -> String {
    let ([title, data], rows) = (report.heading(), cells(&report.results));
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (title) }
                style { (PreEscaped(STYLE)) }
            }
            body {
                h1 { (title) }
                p { (data) }
                h2 { "Verdict" }
                p { strong { (report.choice()) } @if !report.verdict.is_empty() { " " (VERDICT_METHOD) } }
                ul { @for verdict in &report.verdict { li { (verdict) } } }
                h2 { "On the test rows" }
                table {
                    tr { @for title in &rows[0] { th { (title) } } }
                    @for row in &rows[1..] {
                        tr.chosen[row[0] == report.chosen] { @for cell in row { td { (cell) } } }
                    }
                }
                ul { @for note in &report.notes { li { (note) } } }
                h2 { "Charts" }
                div.charts {
                    @for chart in &report.charts {
                        // The plotting library escapes the text in its drawings.
                        figure { (PreEscaped(&chart.svg)) figcaption { (chart.caption) } }
                    }
                }
            }
        }
    };
    page.into_string()
}

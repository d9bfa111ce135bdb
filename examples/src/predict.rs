//! Predictions from a saved model, as CSV.

use std::path::Path;

use anyhow::{Result, ensure};
use burn::tensor::Device;
use serde::{Deserialize, Serialize};

use crate::Options;
use crate::data::{Dataset, Encoder, Layout, Target, Task};
use crate::model::{Blueprint, Decoder, saved};
use crate::options::Format;

/// All of a saved model but its weights.
#[derive(Serialize, Deserialize)]
pub struct Description {
    layout: Layout,
    encoder: Encoder,
    target: Target,
    blueprint: Blueprint,
    decoder: Decoder,
}

impl Description {
    pub fn new(data: &Dataset, blueprint: Blueprint, decoder: Decoder) -> Self {
        Self {
            layout: data.layout.clone(),
            encoder: Encoder::clone(&data.encoder),
            target: data.target.clone(),
            blueprint,
            decoder,
        }
    }
}

/// `text` as a cell that no spreadsheet runs as a formula.
pub fn inert(text: &str) -> String {
    let is_risky =
        text.trim_start().starts_with(['=', '+', '-', '@']) && text.parse::<f64>().is_err();
    if is_risky || text.starts_with(['\t', '\r']) { format!("'{text}") } else { text.into() }
}

pub fn to_csv(rows: impl IntoIterator<Item = Vec<String>>) -> Result<String> {
    let mut writer = csv::Writer::from_writer(Vec::new());
    rows.into_iter().try_for_each(|row| writer.write_record(row))?;
    Ok(String::from_utf8(writer.into_inner()?)?)
}

pub fn predict(file: &Path, folder: &Path, options: &Options, device: &Device) -> Result<String> {
    let build = |saved: &Description| Ok(saved.blueprint.init(saved.encoder.shape(), 0, device));
    let (Description { mut layout, encoder, target, decoder, .. }, network) =
        saved::load(folder, build)?;
    ensure!(
        !(options.no_header && layout.has_header),
        "the model finds its columns by name, so {} needs a header",
        file.display()
    );
    // One column of text has no delimiter to find, and its commas must not be taken for one.
    layout.delimiter =
        layout.delimiter.filter(|_| encoder.columns() == 1 && encoder.shape().terms > 0);
    let mut sheet = layout.read(file, None, false)?;
    if layout.format == Format::Idx {
        let (has, needs) = (sheet.columns.len(), layout.columns - 1);
        ensure!(
            has == needs,
            "{}: has images of {has} pixels, and the model takes {needs}",
            sheet.name
        );
    } else if !layout.has_header && sheet.columns.len() < layout.columns {
        // The target is left out, and the columns after it have moved up.
        for (column, number) in sheet.columns.iter_mut().zip(2..).skip(layout.target) {
            column.name = number.to_string();
        }
    }
    let features = encoder.encode(&sheet, &(0..sheet.rows()).collect::<Vec<_>>())?;
    let notes =
        sheet.notes.iter().cloned().chain(crate::report::unseen_note("rows", &features.unseen));
    notes.for_each(|note| eprintln!("{note}"));
    let predictions = decoder.predict(&network, &features, &target);

    let is_rating = target.task == Task::Rating;
    let titles =
        ["row", "prediction"].into_iter().chain(is_rating.then_some("expected")).map(String::from);
    let header = titles.chain(target.names.iter().map(|name| format!("p({name})"))).collect();
    let rows = predictions.probabilities.chunks(predictions.classes).enumerate().map(
        |(row, probabilities)| {
            let chosen: Vec<_> = predictions.chosen[row]
                .iter()
                .map(|&class| target.names[class as usize].as_str())
                .collect();
            let numbers = predictions
                .expected
                .get(row)
                .into_iter()
                .chain(probabilities)
                .map(|number| format!("{number:.6}"));
            [(row + 1).to_string(), inert(&chosen.join(","))].into_iter().chain(numbers).collect()
        },
    );
    to_csv([header].into_iter().chain(rows))
}

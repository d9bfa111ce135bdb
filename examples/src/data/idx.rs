//! IDX, the format of MNIST: a type, the lengths of the axes, and the values.

use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, ensure};

use super::file::{check_size, open};
use super::sheet::{Column, Sheet};

const MOST_PIXELS: u64 = 100_000;

/// A column for each pixel, and then one for the labels if there are any.
pub fn read(images: &Path, labels: Option<&Path>) -> Result<Sheet> {
    let (rows, pixels) = read_array(images)?;
    let width = pixels.len() / rows;
    let column = |at| {
        Column::of_numbers(
            format!("pixel {at}"),
            pixels[at..].iter().step_by(width).map(|&value| value.into()),
        )
    };
    let mut columns: Vec<_> = (0..width).map(column).collect();
    if let Some(path) = labels {
        let (count, labels) = read_array(path)?;
        ensure!(labels.len() == count, "{}: holds images, not labels", path.display());
        ensure!(count == rows, "{}: has {count} labels for {rows} images", path.display());
        columns.push(Column::of_text(super::fasttext::LABEL, labels.iter().map(u8::to_string)));
    }
    Ok(Sheet::new(&images.display().to_string(), rows, columns))
}

/// The length of the first axis, and the values.
fn read_array(path: &Path) -> Result<(usize, Vec<u8>)> {
    let (mut file, name) = (open(path)?, path.display());
    let mut word = || {
        let mut word = [0; 4];
        file.read_exact(&mut word)
            .with_context(|| format!("{name}: ends inside its header"))
            .map(|()| word)
    };
    let [first, second, kind, axes] = word()?;
    ensure!(first == 0 && second == 0 && axes > 0, "{name}: is not an IDX file");
    ensure!(
        kind == 0x08,
        "{name}: has IDX type {kind:#04x}, but only unsigned bytes (0x08) are read"
    );
    let lengths = (0..axes)
        .map(|_| Ok(u64::from(u32::from_be_bytes(word()?))))
        .collect::<Result<Vec<_>>>()?;
    let width = lengths[1..].iter().fold(1, |width: u64, &length| width.saturating_mul(length));
    ensure!(
        width <= MOST_PIXELS,
        "{name}: images of {width} pixels are past the limit of {MOST_PIXELS}"
    );
    let count = lengths[0] * width;
    ensure!(count > 0, "{name}: has no values");
    check_size(path, count)?;

    let mut values = Vec::new();
    file.take(count + 1).read_to_end(&mut values).with_context(|| format!("cannot read {name}"))?;
    ensure!(
        values.len() as u64 == count,
        "{name}: does not hold the {count} values that its header promises"
    );
    Ok((lengths[0] as usize, values))
}

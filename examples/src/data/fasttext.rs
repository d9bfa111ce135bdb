//! fastText's format: lines of text with `__label__` words.

use std::path::Path;

use anyhow::{Result, ensure};

use super::file::read_text;
use super::sheet::{Column, Sheet};

pub const TEXT: &str = "text";
pub const LABEL: &str = "label";

/// A line's labels are parted by spaces, which no label can hold.
pub fn read(path: &Path, needs_labels: bool) -> Result<Sheet> {
    let (text, name) = (read_text(path)?, path.display().to_string());
    let [mut texts, mut labels] = [TEXT, LABEL].map(|name| Column::of_text::<&str>(name, []));
    let (mut lines, mut has_labels) = (Vec::new(), false);
    for (line, number) in text.lines().zip(1..).filter(|(line, _)| !line.trim().is_empty()) {
        let (tags, words): (Vec<_>, Vec<_>) =
            line.split_whitespace().partition(|word| word.starts_with("__label__"));
        let tags: Vec<_> = tags.iter().map(|tag| &tag["__label__".len()..]).collect();
        has_labels |= !tags.is_empty();
        labels.push(&tags.join(" "));
        texts.push(&words.join(" "));
        lines.push(number);
    }
    ensure!(!lines.is_empty(), "{name}: has no rows");
    ensure!(has_labels || !needs_labels, "{name}: no row has a word that starts with __label__");
    Ok(Sheet { name, lines, columns: vec![texts, labels], ..Sheet::default() })
}

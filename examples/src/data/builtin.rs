//! The data for a run without options. The last column is the target.

use std::collections::HashSet;

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::fasttext::TEXT;
use super::sheet::{Column, Sheet};

/// Red Vinho Verde wines, graded by tasters (Cortez et al., 2009), from `linfa-datasets`.
pub fn wines() -> Sheet {
    let wines = linfa_datasets::winequality();
    let mut seen = HashSet::new();
    let bits = |row: usize| (wines.records.row(row).mapv(f64::to_bits), wines.targets[row]);
    let rows: Vec<_> = (0..wines.targets.len()).filter(|&row| seen.insert(bits(row))).collect();
    let measure = |(at, name): (usize, &String)| {
        Column::of_numbers(name.clone(), rows.iter().map(|&row| wines.records[[row, at]] as f32))
    };
    let mut columns: Vec<_> = wines.feature_names().iter().enumerate().map(measure).collect();
    columns.push(Column::of_text(
        "quality",
        rows.iter().map(|&row| wines.targets[row].max(4).to_string()),
    ));
    Sheet::new("red wines (duplicates dropped, grades 3 and 4 merged)", rows.len(), columns)
}

/// Handwritten digits of 8×8 pixels (Alpaydin and Kaynak, 1998), from `smartcore`.
pub fn digits() -> Sheet {
    let digits = smartcore::dataset::digits::load_dataset();
    let pixel = |at: usize| {
        Column::of_numbers(
            (at + 1).to_string(),
            digits.data[at..].iter().step_by(digits.num_features).copied(),
        )
    };
    let mut columns: Vec<_> = (0..digits.num_features).map(pixel).collect();
    columns.push(Column::of_text("digit", digits.target.iter().map(f32::to_string)));
    Sheet::new("handwritten digits", digits.num_samples, columns)
}

/// Generated bags of words. Some words lean toward each tag, and some tags are rare.
pub fn tagged_sentences() -> Sheet {
    const ROWS: usize = 2000;
    const TAGS: u32 = 8;
    let mut rng = StdRng::seed_from_u64(0);
    let [mut texts, mut all_tags] = [TEXT, "tags"].map(|name| Column::of_text::<&str>(name, []));
    for _ in 0..ROWS {
        let tags: Vec<_> =
            (0..TAGS).filter(|&tag| rng.random_bool(0.5 / f64::from(tag + 1))).collect();
        let mut words: Vec<_> = (0..8).map(|_| rng.random_range(0..400)).collect();
        for &tag in &tags {
            words.extend((0..rng.random_range(1..4)).map(|_| tag * 10 + rng.random_range(0..10)));
        }
        words.sort_unstable_by_key(|word| word * 7919 % 401);
        texts.push(&words.iter().map(|word| format!("w{word}")).collect::<Vec<_>>().join(" "));
        all_tags.push(&tags.iter().map(|tag| format!("topic{tag}")).collect::<Vec<_>>().join(","));
    }
    Sheet::new("generated sentences", ROWS, vec![texts, all_tags])
}

//! A file as people save it gives what the clean one gives.

use crate::rating;
use crate::workshop::{BRIEFLY, Workshop, dishes, gzipped};

#[test]
fn dialects_and_encodings_give_the_clean_files_figures() {
    let (shop, clean) = (Workshop::new(), dishes(20));
    let results = |bytes: &[u8]| {
        let report = shop
            .write("file", bytes)
            .report(rating::run, &format!("--data @file --target stars {BRIEFLY}"));
        [report["rows"].clone(), report["results"].clone()]
    };
    let semicolons = clean.replace(',', ";").replace('.', ",");
    let utf16 = |order: fn(u16) -> [u8; 2]| {
        format!("\u{feff}{clean}").encode_utf16().flat_map(order).collect()
    };
    let variants: [(&str, Vec<u8>); 13] = [
        ("semicolons and decimal commas", semicolons.clone().into()),
        ("tabs", clean.replace(',', "\t").into()),
        ("a byte-order mark", format!("\u{feff}{clean}").into()),
        ("UTF-16LE", utf16(u16::to_le_bytes)),
        ("UTF-16BE", utf16(u16::to_be_bytes)),
        ("CRLF", clean.replace('\n', "\r\n").into()),
        ("empty rows", clean.replace("\n1", "\n\n,,\n1").into()),
        ("a title", format!("Dishes of the year\n\n{clean}").into()),
        ("a padded title", format!("Dishes, rated;;\n{semicolons}").into()),
        ("capitals", clean.replace("Stars", "STARS").into()),
        ("quoted cells", clean.replace("soup", "\"soup\"").into()),
        (
            "a bare quote among tabs",
            clean.replace(',', "\t").replace("soup", "soup 12\" wide").into(),
        ),
        ("gzip", gzipped(&clean)),
    ];
    let want = results(clean.as_bytes());
    for (name, bytes) in variants {
        assert_eq!(results(&bytes), want, "{name}");
    }
}

#[test]
fn rows_with_missing_cells_are_kept() {
    let shop = Workshop::new();
    let results = |gap: &str| {
        shop.write("file", dishes(20).replace("\n0.0,", &format!("\n{gap},")));
        shop.report(rating::run, &format!("--data @file {BRIEFLY}"))
    };
    assert_eq!(results("NA"), results(""));
    assert_eq!(results("NA")["rows"], serde_json::json!({"train": 13, "valid": 3, "test": 4}));
}

#[test]
fn nothing_is_learned_from_the_test_rows() {
    let shop = Workshop::new();
    let valid = |test: &str| {
        shop.write("train", dishes(20)).write("test", format!("Size,Dish,Stars\n{test}\n"));
        shop.report(rating::run, &format!("--data @train --test @test {BRIEFLY}"))["results"][1]["valid"].clone()
    };
    assert_eq!(valid("1.0,soup,2"), valid("9000.5,cake,4"));
}

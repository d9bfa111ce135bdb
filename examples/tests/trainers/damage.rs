//! Truncated and scrambled files: an error that names the file whenever one is invalid, and never a
//! panic.

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use crate::workshop::{BRIEFLY, Trainer, Workshop, dishes, gzipped, images, reviews};
use crate::{classifier, rating, tagger};

const CASES: u64 = 60;

/// Files that each differ from `whole` in one of four ways.
fn damaged(whole: &[u8]) -> impl Iterator<Item = Vec<u8>> {
    let case = |seed| {
        let (mut rng, mut bytes) = (StdRng::seed_from_u64(seed), whole.to_vec());
        let [first, second] = [(); 2].map(|()| rng.random_range(0..whole.len()));
        match seed % 4 {
            0 => bytes.truncate(first),
            1 => bytes[first] = rng.random(),
            2 => bytes.insert(first, b"\"\n\t;,\r "[second % 7]),
            _ => bytes[first.min(second)..first.max(second)].reverse(),
        }
        bytes
    };
    (0..CASES).map(case).filter(move |bytes| bytes != whole)
}

/// A folder that cannot be written ends a run after its files are read, and before it trains.
fn reading_error(shop: &Workshop, trainer: Trainer, arguments: &str) -> Option<String> {
    let error =
        shop.run(trainer, &format!("--data @damaged {arguments} --out @damaged/out")).unwrap_err();
    (!error.starts_with("cannot write")).then_some(error)
}

#[test]
fn damaged_text_is_read_or_refused_by_name() {
    let shop = Workshop::new();
    let formats = [
        (rating::run as Trainer, dishes(20), ""),
        (rating::run, dishes(20).replace(',', "\t"), "--id Dish"),
        (tagger::run, reviews(20), "--format fasttext"),
    ];
    for (trainer, whole, arguments) in formats {
        assert_eq!(reading_error(shop.write("damaged", &whole), trainer, arguments), None);
        let error = |bytes| reading_error(shop.write("damaged", bytes), trainer, arguments);
        let errors: Vec<_> = damaged(whole.as_bytes()).filter_map(error).collect();
        assert!(
            !errors.is_empty() && errors.iter().all(|error| error.contains("damaged")),
            "{errors:#?}"
        );
    }
}

#[test]
fn damaged_gzip_is_refused() {
    let (shop, whole) = (Workshop::new(), gzipped(dishes(20)));
    // These bytes of the header, such as the time, say nothing about the contents.
    let matters = |bytes: &Vec<u8>| bytes.get(10..) != whole.get(10..);
    for bytes in damaged(&whole).filter(matters) {
        assert!(reading_error(shop.write("damaged", bytes), rating::run, "").is_some());
    }
}

#[test]
fn images_of_the_wrong_length_are_refused() {
    let (shop, [pixels, labels]) = (Workshop::new(), images(12));
    shop.write("labels", labels);
    for bytes in damaged(&pixels) {
        let error = reading_error(
            shop.write("damaged", &bytes),
            classifier::run,
            "--format idx --labels @labels",
        );
        let is_whole = bytes.len() == pixels.len() && bytes[..16] == pixels[..16];
        assert_eq!(error.is_none(), is_whole, "{error:?}");
    }
}

#[test]
fn a_damaged_model_is_refused() {
    let shop = Workshop::new();
    shop.write("data", dishes(20)).report(rating::run, &format!("--data @data {BRIEFLY} --out @"));
    let mut whole = std::fs::read(shop.path("model.bin")).unwrap();
    let refused = |bytes: &[u8], cause| {
        shop.write("model.bin", bytes).assert_refused(
            rating::run,
            "--predict @data --model @",
            &[cause],
        )
    };
    damaged(&whole).for_each(|bytes| refused(&bytes, "cannot load"));
    whole[16] = 2;
    refused(&whole, "format version 2");
}

//! The saved model, its predictions and the page.

use std::path::Path;

use crate::workshop::{BRIEFLY, Workshop, dishes, test_figure};
use crate::{classifier, next_word, rating, tagger};

fn rows(csv: &str) -> Vec<csv::StringRecord> {
    csv::Reader::from_reader(csv.as_bytes()).records().map(Result::unwrap).collect()
}

#[test]
fn the_saved_model_gives_the_reported_figure_without_a_target_column() {
    let shop = Workshop::new();
    shop.write("train", dishes(30)).write("test", "Size,Dish,Stars\n0.5,soup,2\n3.0,pâté,4\n");
    let report =
        shop.report(rating::run, &format!("--data @train --test @test {BRIEFLY} --out @out"));
    shop.write("new", "dish;size\nsoup;0,5\npâté;3\n");
    let predictions = rows(&shop.run(rating::run, "--predict @new --model @out").unwrap());
    let errors = predictions
        .iter()
        .zip([2.0, 4.0])
        .map(|(row, stars)| row[2].parse::<f64>().unwrap() - stars);
    let rmse = (errors.map(|error| error * error).sum::<f64>() / 2.0).sqrt();
    assert!((rmse - test_figure(&report, "regression", "rmse")).abs() < 1e-5);
}

#[test]
fn users_text_stays_text() {
    let shop = Workshop::new();
    let row = |row: usize| format!("{},{}\n", row % 2, ["=1+1", "<script>x</script>"][row % 2]);
    shop.write("data", "x,<img src=y>\n".to_string() + &(0..40).map(row).collect::<String>());
    shop.report(classifier::run, "--data @data --only softmax --epochs 3 --out @out");
    let page = std::fs::read_to_string(shop.path("out/report.html")).unwrap();
    assert!(page.contains("&lt;script&gt;") && !page.contains("<script") && !page.contains("<img"));
    assert_eq!(
        &rows(&shop.run(classifier::run, "--predict @data --model @out").unwrap())[0][1],
        "'=1+1"
    );
}

#[test]
fn a_failed_run_leaves_the_earlier_model_whole() {
    let shop = Workshop::new();
    shop.write("data", dishes(20))
        .report(rating::run, &format!("--data @data {BRIEFLY} --out @out"));
    let (model, earlier) = (shop.path("out/model.bin"), shop.path("earlier"));
    let before = std::fs::read(&model).unwrap();
    shop.assert_refused(rating::run, "--data @absent --out @out", &["absent"]);
    assert_eq!(std::fs::read(&model).unwrap(), before);

    // A save that wrote into the earlier file would show through a second name for it.
    std::fs::hard_link(&model, &earlier).unwrap();
    shop.report(rating::run, &format!("--data @data {BRIEFLY} --seed 1 --out @out"));
    assert_eq!(std::fs::read(earlier).unwrap(), before);
    assert_ne!(std::fs::read(model).unwrap(), before);
}

/// The files in `saved/v1` are never written again.
#[test]
fn models_of_version_1_give_the_same_predictions() {
    let trainers = [
        ("rating", rating::run as crate::workshop::Trainer),
        ("tagger", tagger::run),
        ("next_word", next_word::run),
    ];
    for (name, trainer) in trainers {
        let (shop, folder) = (
            Workshop::new(),
            Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/saved/v1").join(name),
        );
        let [model, input, want] = ["model.bin", "input.txt", "predictions.csv"]
            .map(|file| std::fs::read(folder.join(file)).unwrap());
        let got = shop
            .write("model.bin", model)
            .write("input", input)
            .run(trainer, "--predict @input --model @")
            .unwrap();
        let (got, want) = (rows(&got), rows(str::from_utf8(&want).unwrap()));
        assert!(!want.is_empty() && got.len() == want.len());
        for (got, want) in got.iter().flatten().zip(want.iter().flatten()) {
            let numbers = got.parse::<f64>().ok().zip(want.parse::<f64>().ok());
            assert!(
                got == want || numbers.is_some_and(|(got, want)| (got - want).abs() < 1e-4),
                "{name}: {got}, not {want}"
            );
        }
    }
}

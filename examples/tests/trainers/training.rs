//! Each trainer learns what there is to learn.

use crate::workshop::{BRIEFLY, Workshop, dishes, images, reviews, test_figure};
use crate::{classifier, next_word, rating, regularizers, tagger};

#[test]
fn every_rating_head_beats_the_baseline() {
    let shop = Workshop::new();
    let report =
        shop.write("dishes.csv", dishes(60)).report(rating::run, "--data @dishes.csv --epochs 5");
    let baseline = test_figure(&report, "baseline", "rmse");
    let heads = &report["results"].as_array().unwrap()[1..];
    assert_eq!(heads.len(), 8);
    for head in heads {
        assert!(head["test"]["rmse"].as_f64().unwrap() < 0.6 * baseline, "{head}");
        assert!(head["corrupted"]["rmse"].is_f64());
    }
    assert_eq!(report["rows"], serde_json::json!({"train": 40, "valid": 8, "test": 12}));
    assert_eq!(report["verdict"].as_array().unwrap().len(), 5);
}

#[test]
fn the_back_end_under_test_gives_the_cpus_figures() {
    let figures = |shop: Workshop| {
        let arguments =
            "--data @dishes.csv --only regression,classification --epochs 1 --corrupt 0";
        let report = shop.write("dishes.csv", dishes(30)).report(rating::run, arguments);
        assert_eq!(report["device"], shop.backend());
        ["regression", "classification"].map(|head| test_figure(&report, head, "rmse"))
    };
    let (got, want) = (figures(Workshop::on_backend_under_test()), figures(Workshop::new()));
    assert!(got.iter().zip(want).all(|(got, want)| (got - want).abs() < 0.01), "{got:?} {want:?}");
}

#[test]
fn the_seed_decides_the_figures() {
    let shop = Workshop::new();
    shop.write("dishes.csv", dishes(30));
    let report =
        |seed| shop.report(rating::run, &format!("--data @dishes.csv {BRIEFLY} --seed {seed}"));
    assert_eq!(report(1), report(1));
    assert_ne!(report(1), report(2));
}

#[test]
fn unseen_ids_and_repeated_rows_are_counted() {
    let shop = Workshop::new();
    let rating =
        |row: usize| format!("u{}\tf{}\t{}\n", row % 4, row % 5, [1.5, 2.0, 4.5, 5.0][row % 4]);
    shop.write("train", (0..80).map(rating).collect::<String>());
    shop.write("test", "u0\tf0\t1.5\nnew\tf0\t2\nnew\tunknown\t4.5\n");
    let columns = "--data @train --test @test --no-header --id 1 --id 2";
    let arguments = format!("{columns} --only regression --epochs 5 --corrupt 0 --out @out");
    let report = shop.report(rating::run, &arguments);
    assert_eq!(report["unseen"], serde_json::json!({"1": 2, "2": 1}));
    assert_eq!(report["repeated_test_rows"], 1);

    let predictions = shop.run(rating::run, "--predict @test --model @out").unwrap();
    assert!(predictions.starts_with("row,prediction,expected,p(1.5),p(2),p(4.5),p(5)\n"));
    let stranger: f64 =
        predictions.lines().last().unwrap().split(',').nth(2).unwrap().parse().unwrap();
    assert!((2.5..4.0).contains(&stranger), "{stranger}");
}

#[test]
fn the_classifier_reads_images() {
    let (shop, [pixels, labels]) = (Workshop::new(), images(48));
    shop.write("images", crate::workshop::gzipped(pixels)).write("labels", labels);
    let report =
        shop.report(classifier::run, "--format idx --data @images --labels @labels --epochs 4");
    for head in ["softmax", "hinge", "squared_hinge"] {
        assert_eq!(test_figure(&report, head, "accuracy"), 1.0, "{head}");
    }
}

#[test]
fn the_tagger_reads_text() {
    let shop = Workshop::new();
    shop.write("reviews", reviews(60));
    let report = shop.report(
        tagger::run,
        "--format fasttext --data @reviews --epochs 3 --tune-for macro_f1 --out @out",
    );
    for head in ["binary_cross_entropy", "hinge", "asymmetric"] {
        assert!(test_figure(&report, head, "macro_f1") > 0.9, "{report}");
    }
    let predictions =
        shop.write("new", "an awful plot\n").run(tagger::run, "--predict @new --model @out");
    assert!(predictions.unwrap().contains("1,\"film,sad\","));
}

#[test]
fn l1_alone_leaves_weights_at_zero() {
    let shop = Workshop::new();
    let arguments =
        "--data @dishes.csv --only none,l1,dropout_max_norm --seeds 2 --epochs 4 --out @out";
    let report = shop.write("dishes.csv", dishes(40)).report(regularizers::run, arguments);
    let has_zeros = |result: &serde_json::Value| result["zero_share"].as_f64().unwrap() > 0.0;
    let found: Vec<_> = report["results"].as_array().unwrap().iter().map(has_zeros).collect();
    assert_eq!(found, [false, true, false]);
    assert!(std::fs::read_to_string(shop.path("out/report.html")).unwrap().contains("L1 path"));
}

#[test]
fn every_output_layer_learns_the_next_word() {
    let shop = Workshop::new();
    shop.write("text", "one two three four five six seven ".repeat(300));
    let report = shop.report(next_word::run, "--data @text --epochs 3 --out @out");
    assert!((test_figure(&report, "baseline", "perplexity") - 7.0).abs() < 0.1);
    for layer in ["flat", "hierarchical", "sampled"] {
        assert!(test_figure(&report, layer, "perplexity") < 3.5, "{report}");
    }
    let predictions =
        shop.write("new", "Two three four\n").run(next_word::run, "--predict @new --model @out");
    assert!(predictions.unwrap().contains("1,five,"));
}

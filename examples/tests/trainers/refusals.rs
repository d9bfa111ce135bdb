//! Bad input gets a message that names the file, the row and the cause.

use crate::workshop::{Workshop, dishes, gzipped};
use crate::{classifier, rating};

#[test]
fn faults_in_a_table_are_named() {
    let shop = Workshop::new();
    shop.assert_refused(rating::run, "--data @absent.csv", &["cannot read", "absent.csv"]);
    shop.write("dishes.csv", dishes(20));
    shop.assert_refused(
        rating::run,
        "--data @dishes.csv --target grade",
        &["dishes.csv", "no column \"grade\"", "\"Stars\""],
    );
    let faults = [
        ("1.0,soup,great", "\"great\" is no rating"),
        ("1.0,soup,", "is no rating"),
        ("large,soup,3", "\"large\" is not a number"),
        ("1.0,soup", "has 2 cells, not 3"),
        ("1.0,\"soup,3\n2.0,soup,3", "a quote is not closed"),
        ("Size,Dish,Stars", "repeats the header"),
    ];
    for (row, cause) in faults {
        shop.write("dishes.csv", format!("{}{row}\n", dishes(20)));
        shop.assert_refused(rating::run, "--data @dishes.csv", &["dishes.csv, row 22", cause]);
    }
}

#[test]
fn a_measurement_is_no_class() {
    let rows: String = (0..300).map(|row| format!("{row},{}.5\n", row % 100)).collect();
    let shop = Workshop::new();
    shop.write("prices.csv", format!("area,price\n{rows}"));
    shop.assert_refused(
        classifier::run,
        "--data @prices.csv",
        &["\"price\"", "use the rating trainer"],
    );
}

#[test]
fn input_past_a_limit_is_refused() {
    let shop = Workshop::new();
    shop.write("line", gzipped(vec![b'a'; 1 << 20]).repeat(65));
    shop.assert_refused(rating::run, "--data @line", &["row 1", "limit of 64 MiB"]);

    let rows: String = (0..10_001).map(|row| format!("1,class{row}\n")).collect();
    shop.write("classes", format!("x,y\n{rows}"));
    shop.assert_refused(classifier::run, "--data @classes", &["limit of 10000"]);

    shop.write("images", [0, 0, 8, 2, 255, 255, 255, 255, 0, 0, 1, 0]);
    shop.assert_refused(
        classifier::run,
        "--format idx --data @images --labels @images",
        &["limit of 2 GiB"],
    );
}

#[test]
fn text_without_words_is_refused() {
    let shop = Workshop::new();
    shop.write("data", "text,stars\n".to_string() + &",1\n,2\n".repeat(10));
    shop.assert_refused(rating::run, "--data @data --text text", &["data", "no word"]);
}

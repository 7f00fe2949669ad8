//! `--coefficients` and `--robust`, against what can be worked out by hand.

use std::collections::HashMap;

use crate::{Folder, assert_near, assert_says, table};

/// The cells of each feature's row, by the name of their column.
fn rows(folder: &Folder) -> HashMap<String, HashMap<String, String>> {
    let text = folder.read("c.csv");
    let mut lines = text.lines().map(|line| line.split(',').map(String::from).collect::<Vec<_>>());
    let header = lines.next().unwrap();
    lines.map(|cells| (cells[0].clone(), header.iter().cloned().zip(cells).collect())).collect()
}

#[track_caller]
fn assert_cell(row: &HashMap<String, String>, column: &str, expected: f64) {
    assert_near(&row[column].parse().unwrap(), expected, 1e-6);
}

#[test]
fn a_category_is_given_against_its_commonest_level_with_its_rate_ratio() {
    let folder = Folder::new();
    // The rates are 4 / 5 in the east and 6 / 3 in the west.
    folder.write(
        "d.csv",
        "area,one,years,claims\neast,1,2.5,1\neast,1,2.5,3\nwest,1,0.5,2\nwest,1,2,4\nwest,1,0.5,0\n",
    );
    let ran = folder.ok("train d.csv --exposure years --coefficients c.csv --out a.json --report r.html");
    let (found, error) = (rows(&folder), (1.0 / 4.0 + 1.0 / 6.0_f64).sqrt());
    let east = &found["area=east"];
    assert_cell(east, "rate_ratio", 0.4);
    assert_cell(east, "standard_error", error);
    assert_cell(east, "high", 0.4_f64.ln() + 1.959964 * error);
    assert_cell(&found["(bias)"], "weight", 2_f64.ln());
    assert_eq!(
        [&east["reference"], &found["area=west"]["note"], &found["one"]["note"]],
        ["area=west", "reference", "redundant"]
    );
    assert_eq!(found["one"]["standard_error"], "");
    assert_says(&ran.err, &["redundant", "\"one\""]);
    for text in [ran.out, folder.read("r.html")] {
        assert_says(&text, &["area=east (against west)", "rate ratio", "0.11 to 1.42", "classical"]);
    }
    assert_says(&folder.read("r.html"), &["class=\"interval\""]);
    folder.ok("train d.csv --exposure years --out b.json");
    assert_eq!(folder.read("a.json"), folder.read("b.json"));

    // Each level adds its squared residuals over its squared total.
    assert_says(&folder.ok("train d.csv --exposure years --coefficients c.csv --robust").out, &["robust"]);
    assert_cell(&rows(&folder)["area=east"], "standard_error", (2.0 / 16.0 + 2.0 / 36.0_f64).sqrt());
}

#[test]
fn a_penalised_fit_lists_its_weights_and_says_why_that_is_all() {
    let folder = Folder::new();
    // A table of 30 and 10 against 10 and 30.
    folder.write("d.csv", table("=x,y", 80, |row| format!("{},{}", row / 40, (row % 4 == 0) == (row < 40))));
    let ran = folder.ok("train d.csv --coefficients c.csv --out m.json");
    assert_says(&ran.err, &["no standard errors", "--l2 0", "formula"]);
    assert!(folder.read("c.csv").starts_with("feature,weight,odds_ratio\n(bias),"));
    assert_cell(&rows(&folder)["'=x"], "weight", folder.model("m.json")["weights"][0][0].as_f64().unwrap());
    folder.ok("train d.csv --report r.html");
    assert_says(&folder.read("r.html"), &["no standard errors"]);

    folder.ok("train d.csv --l2 0 --coefficients c.csv");
    assert_cell(&rows(&folder)["'=x"], "odds_ratio", 9.0);
    assert_cell(&rows(&folder)["'=x"], "standard_error", (2.0 / 30.0 + 2.0 / 10.0_f64).sqrt());
    assert_says(&folder.ok("train d.csv --model svm --coefficients c.csv").err, &["svm has no likelihood"]);
    folder.fails("train d.csv --coefficients c.xlsx", 2, &["CSV"]);
    folder.fails("train d.csv --coefficients d.csv", 1, &["the input d.csv"]);
}

#[test]
fn counts_that_vary_too_much_are_sent_to_robust_errors() {
    let folder = Folder::new();
    folder.write("d.csv", table("x,y", 60, |row| format!("{},{}", row % 2, 20 * (row % 3))));
    let notes =
        |options| folder.ok(&format!("train d.csv --model poisson --coefficients c.csv{options}")).err;
    assert!(notes("").contains("too narrow; --robust") && !notes(" --robust").contains("too narrow"));
}

#[test]
fn separation_gives_no_interval() {
    let folder = Folder::new();
    let ran = folder.ok("train iris.csv --l2 0 --coefficients c.csv --report r.html");
    assert!(folder.read("c.csv").starts_with("feature,class,weight,standard_error"));
    assert_eq!(rows(&folder)["petal_width"]["low"], "");
    assert_says(&ran.err, &["no interval"]);
}

//! Counts and amounts, with exposures and offsets.

use serde_json::json;

use crate::{Folder, assert_near, assert_says, table};

/// The rates are 4 / 5 in the east and 6 / 3 in the west, and 10 / 8 in all.
const POLICIES: &str =
    "area,years,claims\neast,1,0\neast,1.5,1\neast,2.5,3\nwest,0.5,2\nwest,2,4\nwest,0.5,0\n";
const ROWS: [(f64, f64, f64); 6] =
    [(0.8, 1.0, 0.0), (0.8, 1.5, 1.0), (0.8, 2.5, 3.0), (2.0, 0.5, 2.0), (2.0, 2.0, 4.0), (2.0, 0.5, 0.0)];

fn policies() -> Folder {
    let folder = Folder::new();
    folder.write("d.csv", POLICIES);
    folder
}

fn numbers(predictions: &str) -> Vec<serde_json::Value> {
    predictions.lines().skip(1).map(|line| line.parse().unwrap()).collect()
}

#[test]
fn an_exposure_implies_poisson_and_holds_in_every_command() {
    let folder = policies();
    let fit = folder.json("train d.csv --exposure years --tolerance 1e-14 --out m.json --report r.html");
    assert_eq!((&fit["model"], &folder.model("m.json")["format"]), (&json!("poisson"), &json!(2)));
    let deviance = |rate: &dyn Fn(f64) -> f64| {
        let unit = |mean: f64, y: f64| 2.0 * (if y > 0.0 { y * (y / mean).ln() } else { 0.0 } - y + mean);
        ROWS.iter().map(|&(own, years, claims)| unit(rate(own) * years, claims)).sum::<f64>() / 6.0
    };
    for scores in [&fit["train"], &folder.json("evaluate m.json d.csv")] {
        assert_near(&scores["deviance"], deviance(&|rate| rate), 1e-9);
        assert_near(&scores["baseline_deviance"], deviance(&|_| 1.25), 1e-12);
    }
    let predicted =
        numbers(&folder.run_with("predict m.json -", "years,area\n10,east\n0.25,west\n").succeeded().out);
    assert_near(&predicted[0], 8.0, 1e-6);
    assert_near(&predicted[1], 0.5, 1e-6);
    folder.write("new.csv", "area,claims\neast,1\n");
    for command in ["predict", "evaluate"] {
        folder.fails(&format!("{command} m.json new.csv"), 1, &["no column \"years\""]);
    }
    let verified = folder.json("verify d.csv --exposure years --tolerance 1e-14");
    assert!(verified["identical"] == true && verified["backends"][0]["digest"] == fit["digest"]);
}

#[test]
fn an_offset_is_added_to_the_score() {
    let folder = Folder::new();
    folder.write(
        "d.csv",
        table("x,base,y", 8, |row| format!("{row},{},{}", row * row, row * row + 2 * row + 1)),
    );
    let fit = folder.json("train d.csv --offset base --out m.json --report r.html");
    assert_near(&fit["train"]["baseline_mse"], 21.0, 1e-12);
    let predicted = numbers(&folder.run_with("predict m.json -", "x,base\n1,100\n").succeeded().out);
    assert_near(&predicted[0], 103.0, 1e-12);
}

#[test]
fn tweedie_runs_from_poisson_to_gamma() {
    let folder = Folder::new();
    let digest =
        |model: &str| folder.json(&format!("train iris.csv --target 1 --model {model}"))["digest"].clone();
    assert_eq!(
        (digest("tweedie --power 1"), digest("tweedie --power 2")),
        (digest("poisson"), digest("gamma"))
    );
    assert_eq!(digest("tweedie"), digest("tweedie --power 1.5"));
    let summary = folder
        .ok("train iris.csv --target 1 --model tweedie --power 1.2 --cv 3 --out m.json --report r.html")
        .out;
    assert_says(&summary, &["with power 1.2", "a deviance of"]);
    assert_eq!(folder.model("m.json")["power"], 1.2);
    for (options, part) in [
        ("--power 1.5", "needs --model tweedie"),
        ("--power 1.5 --model gamma", "--power is only for"),
        ("--power 3 --model tweedie", "--power must be from 1 to 2"),
    ] {
        folder.fails(&format!("train iris.csv --target 1 {options}"), 2, &[part]);
    }
}

#[test]
fn an_invalid_target_or_exposure_is_named_by_its_line() {
    let folder = policies();
    folder.ok("train d.csv --exposure years --out m.json");
    folder.fails("train d.csv --model gamma", 1, &["d.csv: line 2: the target is 0; gamma needs"]);
    for (row, cause) in [
        ("west,1,-2", "bad.csv: line 10: the target is -2"),
        ("west,0,1", "bad.csv: line 10, column 2 (\"years\"): an exposure must be a number above 0"),
        ("west,,1", "bad.csv: line 10, column 2 (\"years\")"),
    ] {
        folder.write("bad.csv", format!("{POLICIES}\neast,1,\n{row}\n"));
        for command in [
            "train bad.csv --exposure years",
            "train bad.csv --exposure years --in-order --test-size 1",
            "train d.csv --exposure years --test bad.csv",
            "evaluate m.json bad.csv",
        ] {
            folder.fails(command, 1, &[cause]);
        }
    }
    folder.ok("train d.csv --offset years --model poisson --out m.json");
    folder.write("bad.csv", "area,years\neast,1\n\nwest,365\n");
    folder.fails("predict m.json bad.csv", 1, &["bad.csv: line 4: the offset is 365"]);
}

#[test]
fn counts_stay_classes_by_default_with_a_note() {
    let folder = Folder::new();
    folder
        .write("d.csv", table("x,visits", 64, |row| format!("{}.5,{}", row % 7, (row + 1).trailing_zeros())));
    assert_says(&folder.ok("train d.csv").err, &["chose softmax", "look like counts; --model poisson"]);
    assert!(!folder.ok("train d.csv --model softmax").err.contains("poisson"));
}

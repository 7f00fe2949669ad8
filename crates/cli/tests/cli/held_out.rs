//! Which rows are held out, that nothing is learnt from them, and the notes on scores that mislead.

use monolayer::random::Random;
use serde_json::json;

use crate::{Folder, assert_near, assert_says, table};

/// Rows with a gap in a number, a category and a text. `other` gives them values that the rest never have.
fn mixed(rows: usize, seed: u64, other: bool) -> String {
    let mut random = Random::new(seed);
    let (mut row, shift, prefix) = (0, if other { 0.0 } else { 100.0 }, if other { "new" } else { "" });
    let mut line = || {
        row += 1;
        let (x, level) = (random.normal(), random.below(3));
        let number = if row % 9 == 0 { String::new() } else { format!("{:.3}", x + shift) };
        let words = format!("{prefix}w{} and w{}", random.below(5), random.below(5));
        format!("{number},{prefix}c{level},{words},{}\n", x + level as f64 + random.normal() > 1.0)
    };
    (0..rows).map(|_| line()).collect()
}

#[test]
fn nothing_is_learnt_from_the_test_rows() {
    let (folder, header) = (Folder::new(), "x,kind,words,y\n");
    let training = format!("{header}{}", mixed(200, 1, false));
    folder.write("train.csv", &training);
    for options in ["--cv 3", "--class-weight balanced", "--dtype f32"] {
        let options = format!("--text words --in-order {options}");
        for other in [false, true] {
            folder.write("test.csv", format!("{header}{}", mixed(50, 2, other)));
            folder.write("all.csv", format!("{training}{}", mixed(50, 2, other)));
            let apart = folder.json(&format!("train train.csv {options} --test test.csv --out a.json"));
            let cut = folder.json(&format!("train all.csv {options} --test-size 50 --out b.json"));
            assert_eq!(folder.read("a.json"), folder.read("b.json"));
            assert_eq!(
                (&apart["test"]["confusion"], &apart["test_rows"]),
                (&cut["test"]["confusion"], &json!(50))
            );
            assert_eq!(apart["test"]["log_loss"], folder.json("evaluate a.json test.csv")["log_loss"]);
        }
    }
}

#[test]
fn groups_stop_a_model_from_scoring_on_what_it_has_memorised() {
    // Each patient has a ward of their own, and an outcome that nothing explains.
    let (folder, mut random) = (Folder::new(), Random::new(3));
    let outcomes: Vec<usize> = (0..60).map(|_| random.below(2)).collect();
    let row = |row: usize| format!("p{0},w{0},{1:.2},{2}", row % 60, random.normal(), outcomes[row % 60]);
    folder.write("d.csv", table("patient,ward,x,y", 600, row));
    let shuffled = folder.json("train d.csv --drop patient --test-size 0.3 --cv 3");
    let grouped = folder.json("train d.csv --groups patient --test-size 0.3 --cv 3 --out m.json");
    assert_eq!((&shuffled["test"]["accuracy"], &grouped["test_rows"]), (&json!(1.0), &json!(180)));
    assert_near(&grouped["test"]["auc"], 0.5, 0.2);
    let loss =
        |fit: &serde_json::Value| fit["cv"][fit["cv_chosen"].as_u64().unwrap() as usize]["loss"].as_f64();
    assert!(loss(&shuffled) < Some(0.1) && loss(&grouped) > Some(0.6));
    assert_eq!(grouped["features"], 42 + 1);
    folder.run_with("predict m.json -", "ward,x\nw1,0\n").succeeded();
    assert_says(&folder.ok("train d.csv --groups 1 --cv 3").out, &["the folds keep each group"]);
    folder.fails("train d.csv --groups patient --in-order --cv 3", 2, &["--groups must follow one another"]);
}

#[test]
fn options_that_would_hold_nothing_out_are_refused() {
    let folder = Folder::new();
    folder.write("t.csv", "petal_width,species\n1,setosa\n");
    for (options, status, part) in [
        ("--in-order", 2, "--in-order needs"),
        ("--groups 1", 2, "--groups needs"),
        ("--test t.npy --labels y.npy", 2, "--test-labels"),
        ("--test t.csv --test-size 5", 2, "cannot be used with"),
        ("--test t.csv", 1, "t.csv: the file has no column \"sepal_length\""),
        ("--test t.csv --out t.csv", 1, "the input t.csv"),
        ("--groups species --target species --cv 3", 1, "both --target and --groups"),
    ] {
        folder.fails(&format!("train iris.csv {options}"), status, &[part]);
    }
    folder.fails("train iris.csv --in-order --cv 3", 1, &["one fold", "only one class"]);
    assert_says(&folder.ok("train iris.csv --test ./iris.csv").err, &["it is the training file"]);
    assert_says(&folder.ok("train iris.csv --in-order --test-size 50").err, &["\"virginica\" is held out"]);
}

#[test]
fn a_model_of_noise_is_called_no_better_than_a_constant() {
    let (folder, mut random) = (Folder::new(), Random::new(6));
    let row = |_| {
        let (a, b, noise) = (random.normal(), random.normal(), random.normal());
        format!("{a:.3},{b:.3},{noise:.3},{},{:.3},{}", noise > 0.0, noise + 0.3 * a, noise + 0.3 * a > 0.0)
    };
    folder.write("d.csv", table("a,b,value,class,weak value,weak class", 3000, row));
    for (target, rest, is_noise) in
        [(3, "4,5,6", true), (4, "3,5,6", true), (5, "3,4,6", false), (6, "3,4,5", false)]
    {
        for held_out in ["0", "0.3"] {
            let ran = folder.ok(&format!(
                "train d.csv --target {target} --drop {rest} --test-size {held_out} --out m.json"
            ));
            assert_eq!(ran.err.contains("no better than a constant guess"), is_noise, "{}", ran.err);
        }
    }
}

#[test]
fn a_giveaway_is_named_and_easy_data_is_left_alone() {
    let (folder, mut random) = (Folder::new(), Random::new(7));
    let row = |hour| {
        let (casual, members) = (random.below(90), random.below(400));
        format!("{},{casual},{members},{}", hour % 24, casual + members)
    };
    folder.write("d.csv", table("hour,casual,members,total", 300, row));
    for model in ["linear", "poisson"] {
        let ran = folder.ok(&format!("train d.csv --model {model} --report r.html"));
        assert_says(&ran.err, &["\"casual\" and \"members\" give the target \"total\" away", "--drop"]);
        assert_says(&folder.read("r.html"), &["give the target"]);
    }
    folder.write("two.csv", crate::IRIS.lines().take(101).collect::<Vec<_>>().join("\n"));
    for data in ["iris.csv", "two.csv", "iris.csv --target petal_length", "d.csv --drop casual"] {
        assert_eq!(folder.json(&format!("train {data}"))["cautions"], json!([]), "{data}");
    }
}

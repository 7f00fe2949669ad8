//! What a penalty brings: a proved gap, zero weights, and a path to cross-validate.

use monolayer::random::Random;
use serde_json::{Value, json};

use crate::{Folder, assert_near, assert_says, table};

/// `d.csv` has 40 rows of 60 features, of which `x0` and `x1` make the target.
fn wide() -> Folder {
    let (folder, mut random) = (Folder::new(), Random::new(2));
    let header: String = (0..60).map(|column| format!("x{column},")).collect();
    let row = |_| {
        let x: Vec<f64> = (0..60).map(|_| random.normal()).collect();
        let y = 3.0 * x[0] - 2.0 * x[1] + random.normal();
        x.iter().map(|x| format!("{x},")).collect::<String>() + &y.to_string()
    };
    folder.write("d.csv", table(&(header + "y"), 40, row));
    folder
}

fn column(fit: &Value, field: &str) -> Vec<f64> {
    fit["cv"].as_array().unwrap().iter().map(|entry| entry[field].as_f64().unwrap()).collect()
}

#[test]
fn the_gap_is_proved_only_under_a_penalty() {
    let folder = Folder::new();
    let fit = folder.json("train iris.csv");
    assert!(fit["gap"].as_f64().unwrap() <= 1e-6 && fit["cv"].is_null());
    assert_says(&folder.ok("train iris.csv").out, &["a proved bound"]);
    assert!(folder.json("train iris.csv --target 1")["gap"].is_null());
    assert_says(&folder.ok("train iris.csv --target 1").out, &["converged", "estimated"]);
    assert!(!folder.ok("train iris.csv --solver gd").out.contains("gap"));
}

#[test]
fn a_tolerance_is_reached_or_said_to_be_out_of_reach() {
    let (folder, mut random) = (Folder::new(), Random::new(3));
    let row = |_| {
        let x: Vec<f64> = (0..40).map(|_| random.normal()).collect();
        x.iter().map(|x| format!("{x:.3},")).collect::<String>()
            + ["a", "b", "c"][usize::from(x[0] > 0.0) + usize::from(x[1] + random.normal() > 0.0)]
    };
    folder.write(
        "d.csv",
        table(&(0..41).map(|column| format!("x{column}")).collect::<Vec<_>>().join(","), 3000, row),
    );
    let gap = |options: &str| folder.json(&format!("train d.csv {options}"))["gap"].as_f64().unwrap();
    assert!(gap("--seed 0") > 1e-13 && gap("--tolerance 1e-13") <= 1e-13);
    assert!(!folder.ok("train d.csv --tolerance 1e-13").out.contains("out of reach"));
    assert_says(&folder.ok("train iris.csv --tolerance 1e-99").out, &["converged", "out of reach"]);
}

#[test]
fn a_ratio_is_the_share_that_l1_and_l2_give() {
    let folder = wide();
    for (ratio, penalties) in [(1.0, "--l1 1"), (0.25, "--l1 1 --l2 3"), (0.0, "--l2 5")] {
        let fit = folder.json(&format!("train d.csv --cv 4 --l1-ratio {ratio}"));
        let same = folder.json(&format!("train d.csv --cv 4 {penalties}"));
        assert_eq!((&fit["digest"], &fit["cv"]), (&same["digest"], &same["cv"]));
        let strength = column(&fit, "penalty")[fit["cv_chosen"].as_u64().unwrap() as usize];
        assert_near(&fit["l1"], ratio * strength, 1e-15);
        assert_near(&fit["l2"], (1.0 - ratio) * strength, 1e-15);
    }
    assert!(column(&folder.json("train d.csv --cv 4"), "nonzero").iter().all(|&count| count == 60.0));
}

#[test]
fn each_rule_chooses_by_the_path_that_is_reported() {
    let folder = wide();
    let best = folder.json("train d.csv --cv 4 --l1-ratio 1");
    let [losses, errors, counts] = ["loss", "standard_error", "nonzero"].map(|field| column(&best, field));
    assert_eq!((losses.len(), counts[0]), (100, 0.0));
    let least = (0..100).min_by(|&a, &b| losses[a].total_cmp(&losses[b])).unwrap();
    let within = losses.iter().position(|&loss| loss <= losses[least] + errors[least]).unwrap();
    let sparser = folder.json("train d.csv --cv 4 --l1-ratio 1 --cv-rule 1se --out m.json");
    assert!(within < least);
    assert_eq!((&best["cv_chosen"], &sparser["cv_chosen"]), (&json!(least), &json!(within)));

    let model = folder.model("m.json");
    let kept = model["weights"][0].as_array().unwrap().iter().filter(|&weight| weight != 0.0).count();
    assert_eq!((&sparser["nonzero"], counts[within]), (&json!(kept), kept as f64));
    let summary = folder.ok("train d.csv --cv 4 --l1-ratio 1 --cv-rule 1se --report r.html").out;
    let (place, count) = (format!("number {} of 100", within + 1), format!("{kept} of 60 weights"));
    assert_says(&summary, &[&place, &count, "4 folds", "(standard error)"]);
    let (loss, error) = summary.split_once("  loss ").unwrap().1.split_once(" ± ").unwrap();
    assert_near(&loss.parse().unwrap(), losses[within], 1e-3);
    assert_near(&error.split(' ').next().unwrap().parse().unwrap(), errors[within], 0.05);
    assert_says(&folder.read("r.html"), &["Cross-validation", "Weights along the path", "</i>x0</li>"]);
}

#[test]
fn a_weight_of_zero_is_never_listed() {
    let folder = wide();
    let summary = folder.ok("train d.csv --l1 1.2 --report r.html").out;
    assert_says(&summary, &["2 of 60 weights", "x0 ", "x1 "]);
    for text in [summary, folder.read("r.html")] {
        assert!(
            (2..60)
                .all(|column| ["\n", ">"].iter().all(|start| !text.contains(&format!("{start}x{column}"))))
        );
    }
    for data in ["d.csv", "iris.csv"] {
        assert_says(
            &folder.ok(&format!("train {data} --l1 100 --report r.html")).out,
            &["Every weight is 0"],
        );
        assert!(!folder.read("r.html").contains("<h3>Weights"));
    }
}

#[test]
fn a_path_with_nothing_on_it_is_reported() {
    let folder = Folder::new();
    folder.write("d.csv", table("a,b,c,y", 12, |row| format!("{row},{},{}.5,7.5", row % 5, row % 3)));
    let summary = folder.ok("train d.csv --model linear --cv 3 --l1-ratio 1 --report r.html").out;
    assert_says(&summary, &["0 of 3 weights", "any penalty"]);
    assert!(!folder.read("r.html").contains("along the path"));
}

//! The scores of classes, the cutoff, and models that give only scores.

use monolayer::random::Random;
use serde_json::json;

use crate::{Folder, assert_near, assert_says, table};

/// One row in eight or so is "yes".
fn rare() -> Folder {
    let (folder, mut random) = (Folder::new(), Random::new(1));
    let row = |_| {
        let (a, b) = (random.normal(), random.normal());
        format!("{a:.1},{b:.1},{}", if a + random.normal() > 1.6 { "yes" } else { "no" })
    };
    folder.write("d.csv", table("a,b,y", 600, row));
    folder
}

#[test]
fn the_scores_are_those_of_a_worked_example() {
    let folder = Folder::new();
    folder.write("train.csv", "x,w,y\n1,1,no\n2,1,no\n3,1,yes\n4,1,yes\n");
    folder.ok("train train.csv --weights w --out m.json");
    // Of the 4 × 3 pairs by weight, 2 are tied and 2 are the wrong way round.
    folder.write("test.csv", "x,w,y\n1,1,no\n2,1,yes\n3,2,no\n3,1,yes\n4,2,yes\n");
    let scores = folder.json("evaluate m.json test.csv");
    assert_near(&scores["auc"], 9.0 / 12.0, 1e-15);
    assert_near(&scores["average_precision"], (2.0 + 3.0 / 5.0 + 4.0 / 6.0) / 4.0, 1e-15);
    assert_near(&scores["baseline_average_precision"], 4.0 / 7.0, 1e-15);
    assert_eq!((&scores["precision"], &scores["recall"]), (&json!([0.5, 0.6]), &json!([1.0 / 3.0, 0.75])));
    folder.write("test.csv", "x,y\n1,no\n4,no\n");
    assert_eq!(folder.json("evaluate m.json test.csv --report r.html")["auc"], json!(null));
}

#[test]
fn the_cutoff_moves_the_decision_alike_in_every_command() {
    let folder = rare();
    let (plain, moved) =
        (folder.json("train d.csv --out a.json"), folder.json("train d.csv --cutoff 0.15 --out m.json"));
    assert_eq!(
        (folder.read("a.json"), &plain["train"]["auc"]),
        (folder.read("m.json"), &moved["train"]["auc"])
    );
    assert!(moved["train"]["recall"][1].as_f64() > plain["train"]["recall"][1].as_f64());
    let confusion = &moved["train"]["confusion"];
    assert_eq!(&folder.json("evaluate m.json d.csv --cutoff 0.15")["confusion"], confusion);

    let predictions = folder.ok("predict m.json d.csv --cutoff 0.15").out;
    for line in predictions.lines().skip(1) {
        let chance: f64 = line.rsplit(',').next().unwrap().parse().unwrap();
        assert_eq!(line.starts_with("yes"), chance >= 0.15);
    }
    let called = confusion[0][1].as_u64().unwrap() + confusion[1][1].as_u64().unwrap();
    assert_eq!(predictions.matches("\nyes").count() as u64, called);
    assert_says(
        &folder.ok("train d.csv --cutoff 0.15 --out m.json").out,
        &["from a probability of 0.15", "holds no cutoff"],
    );
}

#[test]
fn a_cutoff_needs_two_classes_with_probabilities() {
    let folder = rare();
    folder.ok("train iris.csv --out m.json");
    for (command, part) in [
        ("train iris.csv --cutoff 0.2", "--cutoff is for two classes, but the model has 3"),
        ("predict m.json iris.csv --cutoff 0.2", "two classes"),
        ("evaluate m.json iris.csv --cutoff 0.2", "two classes"),
        ("train iris.csv --target 1 --cutoff 0.2", "predicts values"),
        ("train d.csv --model svm --cutoff 0.2", "svm gives only scores"),
        ("train d.csv --model perceptron --threshold 0.2", "perceptron gives only scores"),
        ("train d.csv --cutoff 2", "from 0 to 1"),
    ] {
        folder.fails(command, 2, &[part]);
    }
}

#[test]
fn the_threshold_is_shown_only_when_it_is_given() {
    let folder = rare();
    for command in ["train d.csv --out m.json", "evaluate m.json d.csv"] {
        assert!(!folder.ok(command).out.contains("p ≥"));
        assert_says(&folder.ok(&format!("{command} --threshold 0.9")).out, &["right with p ≥ 0.9"]);
    }
}

#[test]
fn margins_give_scores_and_no_log_loss() {
    let folder = rare();
    for model in ["svm", "perceptron"] {
        let fit = folder.json(&format!("train d.csv --model {model} --out m.json --report r.html"));
        assert!(fit["train"]["log_loss"].is_null() && fit["train"]["auc"].is_number());
        assert!(!folder.ok("evaluate m.json d.csv").out.contains("log loss"));
        assert!(folder.read("r.html").contains("ROC") && !folder.read("r.html").contains("Calibration"));
        let predictions = folder.ok("predict m.json d.csv").out;
        assert!(predictions.starts_with("prediction,score_yes\n"));
        for (class, score) in predictions.lines().skip(1).filter_map(|line| line.split_once(',')) {
            assert_eq!(class == "yes", score.parse::<f64>().unwrap() > 0.0);
        }
        let verified = folder.json(&format!("verify d.csv --model {model}"));
        assert!(verified["identical"] == true && verified["backends"][0]["digest"] == fit["digest"]);
    }
    assert_near(
        &folder.json("train iris.csv --model svm --out m.json --report r.html")["train"]["auc"],
        0.95,
        0.05,
    );
    assert!(
        folder.ok("predict m.json iris.csv").out.starts_with("prediction,score_setosa,score_versicolor,")
    );
    assert_says(
        &folder.ok("train d.csv --model perceptron --epochs 5").out,
        &["still made mistakes after 5 epochs"],
    );
}

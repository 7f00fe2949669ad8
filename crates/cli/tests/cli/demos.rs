//! The demos give the results that were computed independently, and teach what they claim.

use serde_json::Value;

use crate::{Folder, assert_near, assert_says};

fn runs(name: &str) -> Value {
    Folder::new().json(&format!("demo {name}"))["demos"][0]["runs"].take()
}

#[test]
fn iris_matches_the_tutorial_with_its_slips_corrected() {
    let expected: Value = serde_json::from_str(include_str!("../../demo-data/iris_tutorial.json")).unwrap();
    let runs = runs("iris");
    for (class, feature) in (0..12).map(|at| (at / 4, at % 4)) {
        assert_near(
            &runs[0]["weights"][class][feature],
            expected["end"]["weights"][class][feature].as_f64().unwrap(),
            1e-9,
        );
    }
    for (run, expected) in [(&runs[0], &expected), (&runs[1], &expected["default_fit"])] {
        assert_eq!(run["test"]["accuracy"], expected["test_accuracy"]);
        assert_eq!(run["test"]["accuracy_at_threshold"], expected["test_accuracy_at_0.7"]);
    }
    assert_eq!((&runs[3]["run"], &runs[3]["test"]["accuracy"]), (&"unshuffled".into(), &0.0.into()));
}

#[test]
fn blobs_matches_the_tutorial() {
    let expected: Value = serde_json::from_str(include_str!("../../demo-data/blobs_tutorial.json")).unwrap();
    assert_near(
        &runs("blobs")[0]["objective"],
        expected["mean_loss_after_epoch"]["200"].as_f64().unwrap(),
        1e-9,
    );
}

#[test]
fn the_generated_demos_show_what_they_say() {
    assert_near(&runs("line")[0]["weights"][0][0], 2.0, 0.05);
    assert_near(&runs("plane")[0]["weights"][0][1], -2.0, 0.05);
    assert_near(&runs("draft")[0]["test"]["accuracy"], 0.9, 0.1);
    let (steps, xor) = (runs("learning-rate"), runs("xor"));
    assert_near(&steps[1]["objective"], steps[3]["objective"].as_f64().unwrap(), 1e-6);
    assert!(steps[0]["objective"].as_f64() > Some(10.0) && steps[2]["error"].is_string());
    assert_near(&xor[0]["train"]["accuracy"], 0.5, 0.2);
    assert_eq!(xor[1]["train"]["accuracy"], 1.0);
    let rule = runs("perceptron");
    assert!(
        rule[0]["stop"] == "converged" && rule[0]["train"]["accuracy"] == 1.0 && rule[2]["stop"] == "epochs"
    );
}

#[test]
fn all_demos_share_one_report() {
    let folder = Folder::new();
    assert_says(
        &folder.ok("demo --report r.html").out,
        &["monolayer train players.csv", "generated, not real"],
    );
    let page = folder.read("r.html");
    let links: Vec<&str> =
        page.split("href=\"#").skip(1).map(|rest| rest.split('"').next().unwrap()).collect();
    assert_eq!((page.matches("<h2>").count(), links.len()), (8, 8));
    assert!(links.iter().all(|link| page.contains(&format!("id=\"{link}\""))));
}

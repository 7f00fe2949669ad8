//! What the report shows, and in which order.

use crate::{Folder, IRIS, assert_says, table};

#[track_caller]
fn assert_in_order(page: &str, parts: &[&str]) {
    let body = page.split_once("<body>").unwrap().1;
    parts.iter().fold(body, |rest, part| {
        rest.split_once(part).unwrap_or_else(|| panic!("{part:?} is out of place")).1
    });
}

#[test]
fn scores_come_first_and_the_digest_last() {
    let folder = Folder::new();
    for (target, charts) in [
        ("species", ["ROC", "Precision and recall", "Calibration"]),
        ("petal_width", ["Residuals", "Observed against expected", "Target against prediction"]),
    ] {
        let fit = folder
            .json(&format!("train iris.csv --target {target} --test-size 30 --out m.json --report a.html"));
        folder.ok("evaluate m.json iris.csv --report b.html");
        let digest = fit["digest"].as_str().unwrap();
        for (page, rows) in [("a.html", "On 30 held-out rows"), ("b.html", "On 150 rows")] {
            let page = folder.read(page);
            let parts = [&[rows, "constant guess", "What drives it", "petal_length"], &charts[..], &[digest]];
            assert_in_order(&page, &parts.concat());
            assert_eq!(page.matches(digest).count(), 1);
        }
    }
    folder.ok("train iris.csv --report a.html");
    assert_in_order(&folder.read("a.html"), &["On 150 training rows", "no rows were held out"]);
    folder.fails("evaluate m.json iris.csv --report m.json", 1, &["the input m.json"]);
}

#[test]
fn long_names_are_whole_and_stay_text() {
    let (folder, long) = (
        Folder::new(),
        "<b>the length, from its base to its tip, of the longest petal that was measured</b>",
    );
    let file =
        IRIS.replace("petal_length", &format!("\"{long}\"")).replace("setosa", &format!("\"a {long}\""));
    folder.write("d.csv", file);
    folder.ok("train d.csv --out m.json --report a.html");
    folder.ok("evaluate m.json d.csv --report b.html");
    for page in ["a.html", "b.html"].map(|name| folder.read(name)) {
        let whole = long.replace('<', "&lt;").replace('>', "&gt;");
        assert_says(
            &page,
            &[&format!("<td>{whole}</td>"), &format!("<th>a {whole}</th>"), &format!("a {whole}</li>")],
        );
        assert!(!page.contains("<b>"));
    }
}

#[test]
fn many_classes_and_features_make_a_small_page() {
    let folder = Folder::new();
    folder.write(
        "d.svm",
        table("0 1:1", 3000, |row| format!("{} {}:1 {}:1", row % 60, 1 + row % 50, 100 + row)),
    );
    folder.ok("train d.svm --model softmax --solver gd --epochs 2 --test-size 0.3 --report r.html");
    assert!(folder.read("r.html").len() < 400_000);
}

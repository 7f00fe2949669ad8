//! LIBSVM files, one-hot columns and text, which stay sparse.

use serde_json::json;

use crate::{Folder, assert_says, table};

const LEVELS: usize = 40;

/// One table three times: with a column of categories, with a 0/1 column for each, and as LIBSVM.
fn three_forms() -> Folder {
    let folder = Folder::new();
    let (level, size) = (|row: usize| row * 7 % LEVELS, |row: usize| 1000 + row % 11);
    let class = |row: usize| usize::from(level(row) % 3 == 0) + usize::from(row % 11 > 7);
    folder.write(
        "levels.csv",
        table("kind,size,y", 300, |row| format!("k{:02},{},{}", level(row), size(row), class(row))),
    );
    let names: String = (0..LEVELS).map(|level| format!("k{level},")).collect();
    let flags =
        |row| (0..LEVELS).map(|other| if other == level(row) { "1," } else { "0," }).collect::<String>();
    folder.write(
        "dense.csv",
        table(&format!("{names}size,y"), 300, |row| format!("{}{},{}", flags(row), size(row), class(row))),
    );
    folder.write(
        "pairs.txt",
        table("", 300, |row| format!("{} {}:1 {}:{}", class(row), level(row) + 1, LEVELS + 1, size(row))),
    );
    folder
}

#[test]
fn the_layout_changes_no_result() {
    let folder = three_forms();
    for options in [
        "--test-size 0.2",
        "--dtype f32",
        "--l1 0.001 --model linear",
        "--solver gd --batch-size 32 --epochs 3",
    ] {
        let results = ["dense.csv", "levels.csv", "pairs.txt"].map(|file| {
            let fit = folder.json(&format!("train {file} {options} --out m.json"));
            let predictions = folder.ok(&format!("predict m.json {file}")).out;
            (
                json!([fit["digest"], fit["test"], folder.json(&format!("evaluate m.json {file}"))]),
                predictions,
            )
        });
        assert!(results[0] == results[1] && results[0] == results[2], "{options}");
    }
    assert_eq!(folder.json("verify pairs.txt")["identical"], true);
}

#[test]
fn memory_and_the_report_follow_the_entries() {
    let folder = Folder::new();
    // Dense, either would take over 3 GB.
    folder.write(
        "pairs.txt",
        table("", 4000, |row| format!("{} {}:1 {}:1", row % 2, 1 + row % 2, 3 + row * 25)),
    );
    folder.write("levels.csv", table("kind,y", 30_000, |row| format!("k{},{}", row % 15_000, row % 2)));
    for (file, columns) in [("pairs.txt", ""), ("levels.csv", " --categorical kind")] {
        folder.ok(&format!("train {file}{columns} --max-memory 1G --threads 2 --out m.json --report r.html"));
        assert!(folder.read("r.html").len() < 500_000);
        assert_eq!(folder.json(&format!("evaluate m.json {file} --max-memory 20M"))["accuracy"], 1.0);
        folder.ok(&format!("predict m.json {file} --max-memory 20M"));
    }
}

#[test]
fn the_first_index_is_never_assumed() {
    let folder = Folder::new();
    let model = json!({ "format": 1, "model": "linear", "features": ["a", "b", "c"], "weights": [[1, 10, 100]], "bias": [0] });
    folder.write("m.json", model.to_string());
    let predict = |options: &str, file: &str| folder.run_with(&format!("predict m.json -{options}"), file);
    assert_eq!(predict("", "0 1:1\n0 0:1\n").out, "prediction\n10.0\n1.0\n");
    assert_eq!(predict("", "0 1:1\n0 3:1\n").out, "prediction\n1.0\n100.0\n");
    assert_says(&predict("", "0 1:1\n").err, &["error", "--index-base"]);
    assert_eq!(predict(" --index-base 0", "0 1:1\n").out, "prediction\n10.0\n");

    folder.run_with("train - --out m.json", "1 1:1\n2 2:1\n5 1:2 2:3\n").succeeded();
    assert_says(&predict("", "0 0:1\n").err, &["error", "line 1", "--index-base"]);
    assert_eq!(predict(" --index-base 0", "0 0:1\n").succeeded().out, predict("", "0 1:1\n").out);
    assert_eq!(predict("", "1,0\n").succeeded().out, predict("", "0 1:1\n").out);
    folder.run_with("train - --index-base 0 --out m.json", "1 1:1\n2 2:1\n").succeeded();
    assert_eq!(folder.model("m.json")["features"], json!(["0", "1", "2"]));
}

#[test]
fn a_model_of_text_shows_its_words_and_takes_new_text() {
    let folder = Folder::new();
    let review =
        |row: usize| format!("it was {} like w{} and w{}", ["not good", "good"][row % 2], row % 61, row % 53);
    folder.write(
        "d.csv",
        table("review,stars,y", 300, |row| format!("{},{},{}", review(row), row % 5, row % 2)),
    );
    assert_says(&folder.ok("train d.csv --text review --out m.json").out, &["review: not good"]);
    assert_eq!(folder.json("evaluate m.json d.csv")["accuracy"], 1.0);
    let out = folder
        .run_with("predict m.json -", "stars,review\n1,\"It was NOT good, really\"\n1,it was good\n")
        .out;
    assert!(out.lines().skip(1).map(|line| &line[..1]).eq(["0", "1"]), "{out}");
}

#[test]
fn options_may_name_an_index() {
    let folder = three_forms();
    let fit = folder.json("train pairs.txt --drop 3 --weights 41 --out m.json");
    assert_eq!(fit["digest"], folder.json("train dense.csv --drop k2 --weights size")["digest"]);
    assert_eq!(folder.json("evaluate m.json pairs.txt")["log_loss"], fit["train"]["log_loss"]);
}

//! `predict` and `evaluate`.

use std::{fs, path::Path};

use serde_json::json;

use crate::{Folder, assert_near, assert_says, table};

/// y = 2a − b + 1, exactly.
fn plane() -> Folder {
    let folder = Folder::new();
    let model =
        json!({ "format": 1, "model": "linear", "features": ["a", "b"], "weights": [[2, -1]], "bias": [1] });
    folder.write("m.json", model.to_string());
    folder
}

#[test]
fn predictions_agree_with_the_scores() {
    let folder = Folder::new();
    let fit = folder.json("train iris.csv --out m.json --threshold 0.7");
    let scores = folder.json("evaluate m.json iris.csv --threshold 0.7");
    for field in ["accuracy", "accuracy_at_threshold", "log_loss", "confusion"] {
        assert_eq!(scores[field], fit["train"][field]);
    }
    let out = folder.ok("predict m.json iris.csv --id species").out;
    let rows: Vec<Vec<&str>> = out.lines().map(|line| line.split(',').collect()).collect();
    assert_eq!(
        rows[0],
        ["species", "prediction", "probability_setosa", "probability_versicolor", "probability_virginica"]
    );
    assert_near(
        &scores["accuracy"],
        rows.iter().filter(|row| row[0] == row[1]).count() as f64 / 150.0,
        1e-12,
    );
    let surprise = |(index, row): (usize, &Vec<&str>)| -row[2 + index / 50].parse::<f64>().unwrap().ln();
    assert_near(&scores["log_loss"], rows[1..].iter().enumerate().map(surprise).sum::<f64>() / 150.0, 1e-12);
    assert_says(&folder.ok("evaluate m.json iris.csv").out, &["true \\ predicted", "constant guess"]);
}

#[test]
fn columns_go_by_name() {
    let folder = plane();
    assert_eq!(
        folder.run_with("predict m.json - --id key", "b,key,a\n1,007,3\n0,NA,0\n").out,
        "key,prediction\n007,6.0\nNA,1.0\n"
    );
    folder.write("d.csv", "a\n1\n");
    folder.fails("predict m.json d.csv", 1, &["d.csv", "no column \"b\""]);
    folder.write("d.csv", "truth,a,b\n7,3,1\n1,0,0\n");
    folder.fails("evaluate m.json d.csv", 1, &["--target"]);
    assert_eq!(folder.json("evaluate m.json d.csv --target truth")["mse"], 0.5);
}

#[test]
fn default_feature_names_still_match_a_header() {
    let folder = plane();
    folder.write("m.json", folder.read("m.json").replace("\"a\",\"b\"", "\"x1\",\"x2\""));
    for (file, prediction) in
        [("x2,x1\n1,3\n", "6.0"), ("p,q\n1,3\n", "0.0"), ("1,3\n", "0.0"), ("0 2:4\n", "-3.0")]
    {
        assert_eq!(folder.run_with("predict m.json -", file).out, format!("prediction\n{prediction}\n"));
    }
}

#[test]
fn a_new_file_is_treated_as_the_training_file_was() {
    let folder = Folder::new();
    folder.write("d.csv", "Id,x,town,y\n1,1,Ulm,1\n2,3,Rom,5\n3,5,Ulm,3\n4,3,Rom,6\n");
    folder.ok("train d.csv --out m.json");
    let ran = folder.run_with("predict m.json -", "town,x\nUlm,NA\nUlm,3\nOslo,3\n").succeeded();
    let predictions: Vec<f64> = ran.out.lines().skip(1).map(|line| line.parse().unwrap()).collect();
    for (found, expected) in predictions.iter().zip([2.0, 2.0, 3.75]) {
        assert_near(&json!(found), expected, 1e-6);
    }
    assert_eq!(predictions.len(), 3);
    assert_says(&ran.err, &["filled 1 missing number", "\"Oslo\""]);
}

#[test]
fn other_labels_are_an_error_that_shows_both_sets() {
    let folder = Folder::new();
    folder.run_with("train - --out m.json", "x,y\n1,yes\n2,no\n").succeeded();
    folder.write("d.csv", "x,y\n1,y\n2,n\n");
    folder.fails("evaluate m.json d.csv", 1, &["\"no\", \"yes\"", "\"n\", \"y\""]);
    let ran = folder.run_with("evaluate m.json -", "x,y\n1,yes.\n2,NO\n").succeeded();
    assert_says(&ran.err, &["\"yes.\" as \"yes\", \"NO\" as \"no\""]);
}

#[test]
fn labels_stay_text_in_a_spreadsheet() {
    let folder = Folder::new();
    let labels = ["=1+1", "-1", "\"a, \"\"b\"\"\""];
    folder.write("d.csv", table("x,y", 30, |row| format!("{}.5,{}", row / 10, labels[row / 10])));
    folder.ok("train d.csv --out m.json");
    let out = folder.run_with("predict m.json - --id who --bom", "who,x\n@me,0.5\nb,1.5\nc,2.5\n").out;
    assert_says(&out, &["\u{feff}who,", "\n'@me,'=1+1,", "\nb,-1,", "\nc,\"a, \"\"b\"\"\","]);
}

#[test]
fn several_outputs_get_a_column_each() {
    let folder = Folder::new();
    folder.ok("train iris.csv --target petal_width,petal_length --out m.json");
    assert!(
        folder
            .ok("predict m.json iris.csv")
            .out
            .starts_with("prediction_petal_length,prediction_petal_width\n")
    );
    assert!(folder.json("evaluate m.json iris.csv")["r2"].as_f64().unwrap() > 0.9);
}

/// Release 0.1.0 wrote the models, and its predictions for the new files.
#[test]
fn models_of_format_1_predict_as_they_did() {
    let folder = Folder::new();
    for (name, extension) in [("parcels", "csv"), ("indexed", "libsvm")] {
        let copy = |file: String| {
            let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/format-1").join(&file);
            folder.write(&file, fs::read(path).unwrap());
            file
        };
        let (model, data) = (copy(format!("{name}.json")), copy(format!("{name}.{extension}")));
        assert_eq!(folder.model(&model)["format"], 1);
        let expected = folder.read(&copy(format!("{name}-predictions.csv")));
        assert!(folder.ok(&format!("predict {model} {data}")).out.lines().eq(expected.lines()), "{name}");
    }
}

#[test]
fn damaged_and_newer_models_are_refused() {
    let folder = Folder::new();
    folder.ok("train iris.csv --out good.json");
    let good = folder.read("good.json");
    for (model, part) in [
        (good[..good.len() / 2].to_owned(), "damaged"),
        (good.replace("\"format\": 2", "\"format\": 3"), "newer"),
        (good.replace("\"number\"", "\"weight\""), "encoding is damaged"),
        (good.replace("\"number\"", "\"magic\""), "encoding is damaged"),
    ] {
        folder.write("m.json", model);
        folder.fails("predict m.json iris.csv", 1, &["m.json", part]);
    }
    folder.fails("predict iris.csv good.json", 1, &["not a model file"]);
}

#[cfg(target_os = "linux")]
#[test]
fn a_csv_larger_than_memory_streams() {
    let script = "yes 3.000000000000000000000000000000,1.000000000000000000000000000000 | head -n 2000000 \
                  | (ulimit -d 32000; exec \"$0\" predict m.json - --threads 2) | uniq -c";
    assert_eq!(
        plane().shell(script).out.split_whitespace().collect::<Vec<_>>(),
        ["1", "prediction", "2000000", "6.0"]
    );
}

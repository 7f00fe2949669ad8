//! `train` and `verify`.

use monolayer::random::Random;
use serde_json::json;

use crate::{Folder, IRIS, assert_near, assert_says, table};

#[test]
fn the_default_fit_reaches_the_optimum_and_says_what_it_inferred() {
    let folder = Folder::new();
    for (scale, optimum) in [("standard", 0.2091917884), ("none", 0.192575444)] {
        let fit = folder.json(&format!("train iris.csv --scale {scale}"));
        assert_eq!(
            (&fit["model"], &fit["stop"], &fit["rows"]),
            (&json!("softmax"), &json!("converged"), &json!(150))
        );
        assert_near(&fit["objective"], optimum, 1e-6);
    }
    let ran = folder.ok("train iris.csv --test-size 0.2");
    assert_says(&ran.err, &["took \"species\"", "chose softmax"]);
    assert_says(&ran.out, &["converged", "constant guess", "33.33%", "petal_width", "saved  no"]);
}

#[test]
fn every_back_end_gives_the_digest_of_train() {
    let folder = Folder::new();
    let options = "iris.csv --solver gd --epochs 3000 --batch-size 50 --init normal --seed 3 --dtype f32";
    let (verified, trained) =
        (folder.json(&format!("verify {options}")), folder.json(&format!("train {options}")));
    let backends = verified["backends"].as_array().unwrap();
    assert!(verified["identical"] == true && backends.len() >= 3);
    assert!(backends.iter().all(|backend| backend["digest"] == trained["digest"]));
    assert_says(
        &folder.ok("verify iris.csv --backend simd").out,
        &["per-sample", "speed-up", "All 2 back ends"],
    );
}

#[test]
fn equal_fits_are_equal_files() {
    let folder = Folder::new();
    folder.ok("train iris.csv --out a.json");
    let european =
        format!("Flowers\r\n\r\n{}", IRIS.replace(',', ";").replace('.', ",").replace('\n', "\r\n"));
    folder.run_with("train - --out b.json --backend per-sample --threads 3", &european).succeeded();
    assert_eq!(folder.read("a.json"), folder.read("b.json").replace("\"comma\"", "\"point\""));
}

#[test]
fn each_option_changes_the_fit() {
    let folder = Folder::new();
    folder.ok("train iris.csv --out start.json");
    let options = [
        "--seed 0",
        "--l2 1",
        "--l1 0.01",
        "--cv 3",
        "--no-bias",
        "--dtype f32",
        "--drop 1,petal_width",
        "--categorical 4",
        "--weights 1",
        "--weights 1 --class-weight balanced",
        "--test-size 30",
        "--test-size 30 --seed 1",
        "--model logistic",
        "--model sigmoid-mse",
        "--target 1",
        "--target 1,2",
        "--solver gd",
        "--solver gd --lr 0.01",
        "--solver gd --epochs 7",
        "--solver gd --batch-size 8",
        "--solver gd --init normal",
        "--solver gd --init start.json",
        "--missing 5.1",
        "--header no --skip-lines 2",
    ];
    let digest = |option| folder.json(&format!("train iris.csv {option}"))["digest"].to_string();
    assert_eq!(options.map(digest).iter().collect::<std::collections::HashSet<_>>().len(), options.len());
}

#[test]
fn wrong_calls_exit_with_2() {
    let folder = Folder::new();
    for (options, part) in [
        ("--lr 0.1", "--lr is only for the gd solver"),
        ("--l2 -1", "--l2 must be"),
        ("--solver gd --batch-size 0", "--batch-size must be"),
        ("--test-size 1.5", "fraction"),
        ("--test-size 150", "--test-size"),
        ("--model tree", "softmax"),
        ("--init random", "zeros, normal"),
        ("--labels iris.csv", "--target"),
        ("--l1-ratio 1", "--l1-ratio needs --cv"),
        ("--l1-ratio 1.5 --cv 3", "from 0 to 1"),
        ("--l1-ratio 1 --cv 3 --l1 0", "cannot go with --l1 or --l2"),
        ("--l1-ratio 1 --cv 3 --l2 1", "cannot go with --l1 or --l2"),
        ("--cv-rule 1se", "--cv-rule needs --cv"),
        ("--cv-rule 2se --cv 3", "best, 1se"),
        ("--tolerance 0", "--tolerance must be"),
        ("--tolerance 1e-9 --solver gd", "--tolerance is only for the auto solver"),
        ("--threads 0", "--threads"),
    ] {
        folder.fails(&format!("train iris.csv {options}"), 2, &[part]);
    }
    folder.fails("train absent.csv", 1, &["absent.csv"]);
}

#[test]
fn a_fit_that_is_not_finished_says_so() {
    let folder = Folder::new();
    let ran = folder.ok("train iris.csv --max-passes 3");
    assert_says(&ran.err, &["warning: the fit did not converge"]);
    assert_says(&ran.out, &["NOT CONVERGED"]);
    assert_says(
        &folder.run_with("train - --l2 0", "x,y\n0,0\n1,1\n").succeeded().err,
        &["warning:", "separable"],
    );
}

#[test]
fn divergence_writes_no_model() {
    let folder = Folder::new();
    folder.write("d.csv", "x,y\n100,1\n200,2\n");
    for step in ["0.01", "1e-4"] {
        folder.fails(
            &format!("train d.csv --model linear --solver gd --scale none --lr {step} --out m.json"),
            1,
            &["epoch", "learning rate"],
        );
    }
    assert!(!folder.path("m.json").exists());
}

#[test]
fn a_large_offset_costs_no_digits() {
    let folder = Folder::new();
    folder.write(
        "d.csv",
        table("x,y", 20_001, |row| format!("{},{}", 1.7e12 + row as f64, 0.002 * row as f64)),
    );
    for (dtype, error) in [("f64", 1e-9), ("f32", 1e-4)] {
        folder.ok(&format!("train d.csv --dtype {dtype} --out m.json --report r.html"));
        assert_near(&folder.model("m.json")["weights"][0][0], 0.002, error);
    }
}

#[test]
fn a_weight_of_three_is_three_copies_even_where_cells_are_filled() {
    let folder = Folder::new();
    folder.write("weighted.csv", "x,w,y\n1,3,a\n2,1,b\n,1,a\n4,1,b\n0.5,1,b\n");
    folder.write("copied.csv", "x,y\n1,a\n1,a\n1,a\n2,b\n,a\n4,b\n0.5,b\n");
    let copied = folder.json("train copied.csv")["objective"].as_f64().unwrap();
    assert_near(&folder.json("train weighted.csv --weights w")["objective"], copied, 1e-6);
}

#[test]
fn numeric_classes_are_sorted_numbers() {
    let folder = Folder::new();
    folder.write("d.csv", table("x,y", 30, |row| format!("{row}.5,{}", [10, 50, 20][row / 10])));
    folder.ok("train d.csv --out m.json");
    assert_eq!(folder.model("m.json")["classes"], json!([10, 20, 50]));
}

#[test]
fn unusable_targets_are_named() {
    let folder = Folder::new();
    folder.write("d.csv", format!("{IRIS}5,3,1,0.5,hybrid\n"));
    folder.fails("train d.csv --cv 3", 1, &["\"hybrid\"", "\"species\"", "3 folds"]);
    folder.fails("train d.csv --target 1 --model softmax", 1, &["\"sepal_length\"", "--model linear"]);
    folder.fails("train d.csv --target specie", 1, &["did you mean \"species\""]);
}

#[test]
fn the_readers_advice_names_options() {
    let folder = Folder::new();
    let notes = folder.ok("train iris.csv").err;
    assert_says(&notes, &["as the target; --target chooses another", "; --model overrules that"]);
    folder.fails("train iris.csv --drop 1 --keep 1", 1, &["iris.csv: ", "to both --drop and --keep"]);
    folder.write("d.csv", "x;y\n1,234;1\n2,500;2\n7;3\n");
    folder.fails("train d.csv", 1, &["line 2", "with --decimal point or --decimal comma"]);
    // Text from the file is never taken for a setting.
    folder.write("d.csv", "x,y\n1,1\n2,2\n`missing`,3\n4,5\n");
    folder.fails("train d.csv", 1, &["\"`missing`\" is not", "use --missing, --categorical or --drop"]);
}

#[test]
fn iris_with_three_flags_is_the_same_fit() {
    let folder = Folder::new();
    let flags = IRIS.replace("setosa", "1,0,0").replace("versicolor", "0,1,0").replace("virginica", "0,0,1");
    folder.write("d.csv", flags.replace("species", "setosa,versicolor,virginica"));
    let fit = folder.json("train d.csv --out m.json");
    assert_eq!(fit["digest"], folder.json("train iris.csv")["digest"]);
    assert_eq!(folder.json("evaluate m.json d.csv")["confusion"], fit["train"]["confusion"]);
}

#[test]
fn scaling_does_not_free_rare_categories_from_the_penalty() {
    let (folder, mut random) = (Folder::new(), Random::new(1));
    let row = |_| {
        let (level, x) = (random.below(300), random.normal());
        format!("c{level},{x},{}", x + 0.3 * (level % 2) as f64 + random.normal() > 0.0)
    };
    folder.write("d.csv", table("code,x,y", 1500, row));
    let [scaled, raw] = ["standard", "none"]
        .map(|scale| folder.json(&format!("train d.csv --test-size 0.3 --scale {scale}")));
    assert!(scaled["features"].as_u64().unwrap() > 280);
    assert!(
        scaled["test"]["log_loss"].as_f64().unwrap() <= 1.001 * raw["test"]["log_loss"].as_f64().unwrap()
    );
}

#[test]
fn a_job_over_the_memory_limit_is_refused() {
    let folder = Folder::new();
    folder.write("d.svm", "1 1:1\n0 4000000000:1\n");
    folder.fails("train d.svm", 1, &["memory", "line 2"]);
    folder.write("wide.svm", (0..400).map(|row| format!("{} 5000:1\n", row % 200)).collect::<String>());
    folder.fails("train wide.svm --model softmax --max-memory 30M", 1, &["memory", "200 outputs"]);
}

#[test]
fn help_has_examples_and_completions_have_options() {
    let folder = Folder::new();
    for command in ["train", "verify", "predict", "evaluate", "demo"] {
        assert_says(
            &folder.ok(&format!("{command} --help")).out,
            &["Examples:", &format!("  monolayer {command} ")],
        );
    }
    assert_says(&folder.ok("completions bash").out, &["--test-size", "sigmoid-mse"]);
}

//! `.npy` in and out.

use monolayer::random::Random;
use monolayer_table::npy_header;

use crate::{Folder, table};

fn npy(shape: &[usize], values: &[f32]) -> Vec<u8> {
    npy_header("<f4", shape).into_iter().chain(values.iter().flat_map(|value| value.to_le_bytes())).collect()
}

/// `x.npy`, and in `y.npy` three classes that depend on its first column.
fn embeddings(rows: usize, width: usize) -> (Folder, Vec<f32>, Vec<f32>) {
    let (folder, mut random) = (Folder::new(), Random::new(1));
    let x: Vec<f32> = (0..rows * width).map(|_| random.uniform() as f32).collect();
    let y: Vec<f32> =
        x.chunks(width).map(|row| (2.0 * row[0] + random.uniform() as f32).floor().min(2.0)).collect();
    folder.write("x.npy", npy(&[rows, width], &x));
    folder.write("y.npy", npy(&[rows], &y));
    (folder, x, y)
}

#[test]
fn an_array_and_its_csv_give_one_model() {
    let (folder, x, y) = embeddings(300, 2);
    folder.write(
        "d.csv",
        table("a,b,y", 300, |row| {
            format!("{},{},{}", f64::from(x[2 * row]), f64::from(x[2 * row + 1]), y[row])
        }),
    );
    for dtype in ["f32", "f64"] {
        let from_array = folder.json(&format!("train x.npy --labels y.npy --test-size 0.2 --dtype {dtype}"));
        assert_eq!(
            from_array["digest"],
            folder.json(&format!("train d.csv --test-size 0.2 --dtype {dtype}"))["digest"]
        );
    }
    let fit = folder.json("train x.npy --labels y.npy --out m.json --report r.html");
    assert_eq!(fit["dtype"], "f32");
    assert_eq!(folder.json("evaluate m.json x.npy --labels y.npy")["log_loss"], fit["train"]["log_loss"]);

    folder.ok("predict m.json x.npy --out p.npy");
    let (array, text) = (std::fs::read(folder.path("p.npy")).unwrap(), folder.ok("predict m.json x.npy").out);
    let numbers = text
        .lines()
        .skip(1)
        .flat_map(|line| line.split(',').skip(1))
        .map(|cell| cell.parse::<f64>().unwrap());
    assert!(
        array
            .into_iter()
            .eq(npy_header("<f8", &[300, 3]).into_iter().chain(numbers.flat_map(f64::to_le_bytes)))
    );
}

#[test]
fn mismatched_arrays_are_refused() {
    let (folder, mut x, y) = embeddings(200_000, 2);
    folder.ok("train x.npy --labels y.npy --out m.json");
    folder.fails("train x.npy", 2, &["--labels"]);
    folder.write("short.npy", npy(&[99], &y[..99]));
    folder.fails("train x.npy --labels short.npy", 1, &["short.npy", "99 rows", "200,000 rows"]);
    folder.write("wide.npy", npy(&[2, 3], &x[..6]));
    folder.fails("predict m.json wide.npy", 1, &["3 columns", "takes 2"]);
    x[399_999] = f32::NAN;
    folder.write("x.npy", npy(&[200_000, 2], &x));
    folder.fails("train x.npy --labels y.npy", 1, &["row 200000, feature 2"]);
    folder.fails("predict m.json x.npy --out p.csv", 1, &["row 200000, feature 2"]);
}

/// `ulimit -d` caps all that a process allocates, and leaves mapped files to the system's cache.
#[cfg(target_os = "linux")]
#[test]
fn an_array_four_times_the_memory_allowed_gives_the_same_model() {
    let (folder, ..) = embeddings(100_000, 320);
    let capped = |command: &str| {
        folder.shell(&format!("ulimit -d {}; exec \"$0\" {command} --threads 2", 100_000 * 320 / 1024))
    };
    let options = "--labels y.npy --test-size 0.1";
    folder.shell(&format!("cat x.npy | \"$0\" train - {options} --out held.json")).succeeded();
    capped(&format!("train x.npy {options} --out mapped.json")).succeeded();
    assert!(folder.read("mapped.json") == folder.read("held.json"));
    assert!(capped("predict mapped.json x.npy").succeeded().out == folder.ok("predict held.json x.npy").out);
    crate::assert_says(&capped(&format!("train x.npy {options} --dtype f64")).err, &["not enough memory"]);
}

/// Each thread's stack and malloc arena count against the limit, so more room can mean less for the fit.
#[cfg(target_os = "linux")]
#[test]
fn a_fit_under_ulimit_v_succeeds_or_gives_its_size() {
    let (folder, ..) = embeddings(3000, 1200);
    let succeeds = |mebibytes: usize| {
        let command = "train x.npy --labels y.npy --model linear --threads 16";
        let ran = folder.shell(&format!("ulimit -v {}; exec \"$0\" {command}", mebibytes * 1024));
        if ran.status != Some(0) {
            assert_eq!(ran.status, Some(1), "{mebibytes} MiB: {}", ran.err);
            crate::assert_says(&ran.err, &["not enough memory", "MiB"]);
        }
        ran.status == Some(0)
    };
    let outcomes: Vec<_> = (80..700).step_by(60).map(succeeds).collect();
    assert!(outcomes.contains(&true) && outcomes.contains(&false));
}

#[test]
fn a_matrix_takes_its_groups_and_test_rows_from_files() {
    let (folder, x, y) = embeddings(300, 2);
    folder.write("g.npy", npy(&[300], &Vec::from_iter((0..300).map(|row| (row / 25) as f32))));
    folder.write("tx.npy", npy(&[40, 2], &x[..80]));
    folder.write("ty.npy", npy(&[40], &y[..40]));
    assert_eq!(
        folder.json("train x.npy --labels y.npy --groups g.npy --in-order --test-size 60")["test_rows"],
        50
    );
    let fit = folder.json("train x.npy --labels y.npy --test tx.npy --test-labels ty.npy --out m.json");
    assert_eq!(fit["test"]["auc"], folder.json("evaluate m.json tx.npy --labels ty.npy")["auc"]);
    folder.fails("train x.npy --labels y.npy --groups ty.npy --cv 2", 1, &["ty.npy", "40 rows"]);
}

//! The `monolayer` binary, run as users run it.

mod arrays;
mod coefficients;
mod counts;
mod decisions;
mod demos;
mod fitting;
mod held_out;
mod outputs;
mod penalties;
mod predicting;
mod reports;
mod sparse;

use std::{
    fs,
    io::Write,
    path::PathBuf,
    process::{Command, Stdio},
};

use serde_json::Value;

const BINARY: &str = env!("CARGO_BIN_EXE_monolayer");
const IRIS: &str = include_str!("../../demo-data/iris_fisher.csv");

/// A scratch folder in which commands run. It starts with `iris.csv`.
struct Folder(tempfile::TempDir);

struct Ran {
    status: Option<i32>,
    out: String,
    err: String,
}

impl Folder {
    fn new() -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        folder.write("iris.csv", IRIS);
        folder
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::write(self.path(name), contents).unwrap();
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    fn model(&self, name: &str) -> Value {
        serde_json::from_str(&self.read(name)).unwrap()
    }

    fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(BINARY);
        command.args(arguments.split(' ')).current_dir(self.0.path());
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    fn run_with(&self, arguments: &str, input: &str) -> Ran {
        let mut child = self.command(arguments).spawn().unwrap();
        child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
        Ran::from(child.wait_with_output().unwrap())
    }

    /// Runs a shell script in which `$0` is the binary.
    #[cfg(unix)]
    fn shell(&self, script: &str) -> Ran {
        Ran::from(
            Command::new("sh").args(["-c", script, BINARY]).current_dir(self.0.path()).output().unwrap(),
        )
    }

    #[track_caller]
    fn ok(&self, arguments: &str) -> Ran {
        self.run_with(arguments, "").succeeded()
    }

    #[track_caller]
    fn json(&self, arguments: &str) -> Value {
        serde_json::from_str(&self.ok(&format!("{arguments} --json")).out).unwrap()
    }

    #[track_caller]
    fn fails(&self, arguments: &str, status: i32, parts: &[&str]) {
        let ran = self.run_with(arguments, "");
        assert_eq!((ran.status, &*ran.out), (Some(status), ""), "{arguments}: {}", ran.err);
        assert_says(ran.err.split_once("error:").expect("an error").1, parts);
    }
}

impl From<std::process::Output> for Ran {
    fn from(output: std::process::Output) -> Self {
        let text = |bytes| String::from_utf8(bytes).unwrap();
        let ran = Self { status: output.status.code(), out: text(output.stdout), err: text(output.stderr) };
        assert!(!ran.err.contains("panicked"), "{}", ran.err);
        ran
    }
}

impl Ran {
    #[track_caller]
    fn succeeded(self) -> Self {
        assert_eq!(self.status, Some(0), "{}", self.err);
        self
    }
}

#[track_caller]
fn assert_says(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "{part:?} is not in {text:?}");
    }
}

#[track_caller]
fn assert_near(found: &Value, expected: f64, relative: f64) {
    let found = found.as_f64().expect("a number");
    assert!((found - expected).abs() <= relative * expected.abs(), "{found} is not {expected}");
}

/// A header and `rows` lines.
fn table(header: &str, rows: usize, mut row: impl FnMut(usize) -> String) -> String {
    (0..rows).fold(format!("{header}\n"), |text, index| text + &row(index) + "\n")
}

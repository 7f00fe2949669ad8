//! A run as data: the machine, and a row for each back end on each benchmark.

use std::fs;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

/// An error is a sentence for the user.
pub type Result<T> = std::result::Result<T, String>;

/// One run of `cargo bench`.
#[derive(Clone, Debug, Deserialize)]
pub struct Run {
    /// Where it ran.
    pub machine: Machine,
    /// Group by group, each led by its baseline.
    pub rows: Vec<Row>,
}

/// Where and when a run was made.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[allow(missing_docs)]
pub struct Machine {
    pub processor: String,
    pub cores: usize,
    pub instruction_set: String,
    pub register_bytes: usize,
    pub compiler: String,
    pub commit: String,
    pub unix_time: u64,
}

/// One back end on one benchmark. Times are of one iteration.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Row {
    /// The kind and the shape, such as `pass/60000x784x10,f32,softmax`.
    pub group: String,
    /// The back end or the rung.
    pub name: String,
    /// The most threads that it may use; 0 for a GPU.
    pub threads: usize,
    /// The median.
    pub seconds: f32,
    /// The quickest sample.
    pub least: f32,
    /// The slowest sample.
    pub most: f32,
    /// How many samples there were.
    pub samples: usize,
    /// The baseline's time over this one, if the baseline ran.
    pub gain: Option<f32>,
    /// Absent where the work is not counted in passes.
    pub rates: Option<Rates>,
    /// The start of the result's SHA-256.
    pub digest: String,
    /// Whether the whole digest is the baseline's. Absent for code that promises no order.
    pub agrees: Option<bool>,
}

/// What an iteration must do, however it is computed.
#[derive(Clone, Copy, Debug)]
pub struct Work {
    /// The matrix, which a pass reads once.
    pub bytes: usize,
    /// Those of a pass's two products.
    pub multiply_adds: usize,
    /// Passes in an iteration.
    pub passes: usize,
}

/// The rates of a row, beside the machine's on as many threads.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[allow(missing_docs)]
pub struct Rates {
    pub passes: usize,
    pub gb_per_s: f32,
    pub gflop_per_s: f32,
    /// Absent for a GPU.
    pub ceilings: Option<Ceilings>,
}

/// How fast some threads read a buffer as large as the matrix, and how fast they multiply-add in registers.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[allow(missing_docs)]
pub struct Ceilings {
    pub gb_per_s: f32,
    pub gflop_per_s: f32,
}

impl Rates {
    /// A multiply-add counts as two operations.
    pub fn new(work: Work, seconds: f32, ceilings: Option<Ceilings>) -> Self {
        let rate = |amount: usize| amount as f32 * work.passes as f32 / seconds / 1e9;
        let (gb_per_s, gflop_per_s) = (rate(work.bytes), rate(2 * work.multiply_adds));
        Self { passes: work.passes, gb_per_s, gflop_per_s, ceilings }
    }

    /// The share of the ceiling that binds, and its name.
    pub fn share(&self) -> Option<(f32, &'static str)> {
        let ceilings = self.ceilings?;
        let (read, arithmetic) = (self.gb_per_s / ceilings.gb_per_s, self.gflop_per_s / ceilings.gflop_per_s);
        Some(if read >= arithmetic { (read, "read") } else { (arithmetic, "multiply-add") })
    }
}

impl Row {
    /// `pass`, `ladder`, `fit` and so on.
    pub fn kind(&self) -> &str {
        self.group.split_once('/').map_or(&self.group, |(kind, _)| kind)
    }

    /// The rest of the group's name.
    pub fn shape(&self) -> &str {
        self.group.split_once('/').map_or("", |(_, shape)| shape)
    }

    /// The float type.
    pub fn float(&self) -> &'static str {
        if self.group.contains("f32") { "f32" } else { "f64" }
    }

    /// Rows, features and outputs, if the shape starts with them.
    pub fn sizes(&self) -> Option<[usize; 3]> {
        let sizes = self.shape().split([',', ' ']).next()?.split('x').map(|size| size.parse().ok());
        sizes.collect::<Option<Vec<_>>>()?.try_into().ok()
    }
}

impl Run {
    /// The rows of each group whose name starts with `prefix`.
    pub fn groups<'r>(&'r self, prefix: &str) -> impl Iterator<Item = &'r [Row]> {
        self.rows.chunk_by(|a, b| a.group == b.group).filter(move |rows| rows[0].group.starts_with(prefix))
    }

    /// Reads what [`Self::json`] wrote.
    pub fn read(path: &Path) -> Result<Self> {
        serde_json::from_str(&read(path)?)
            .map_err(|error| format!("{} is not a run: {error}", path.display()))
    }

    /// A line for each row, which keeps the file easy to search and to diff.
    pub fn json(&self) -> String {
        fn line(value: &impl Serialize) -> String {
            serde_json::to_string(value).expect("the keys are text")
        }
        let rows: Vec<_> = self.rows.iter().map(line).collect();
        format!("{{\"machine\":{},\n\"rows\":[\n{}\n]}}\n", line(&self.machine), rows.join(",\n"))
    }
}

impl std::fmt::Display for Machine {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        let set = self.instruction_set.to_uppercase().replace("X5", "X-5");
        write!(out, "{}, {} cores, {set}, {}", self.processor, self.cores, self.compiler)
    }
}

/// The repository.
pub fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).expect("this crate is in benches/")
}

/// Where the run of this name is saved.
pub fn saved(name: &str) -> PathBuf {
    let target = std::env::var_os("CARGO_TARGET_DIR").unwrap_or("target".into());
    root().join(target).join("bench").join(format!("{name}.json"))
}

pub(crate) fn read(path: &Path) -> Result<String> {
    // Git may have checked text out with Windows's line ends.
    let text = fs::read_to_string(path).map_err(|error| format!("{}: {error}", path.display()))?;
    Ok(text.replace("\r\n", "\n"))
}

pub(crate) fn write(path: &Path, text: &str) -> Result<()> {
    let written = path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::write(path, text));
    written.map_err(|error| format!("{}: {error}", path.display()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_ceiling_that_binds_is_the_one_that_would_take_longer() {
        let ceilings = Some(Ceilings { gb_per_s: 16.0, gflop_per_s: 128.0 });
        let rates = |multiply_adds| {
            Rates::new(Work { bytes: 1_000_000_000, multiply_adds, passes: 2 }, 0.5, ceilings)
        };
        assert_eq!((rates(1_000_000_000).gb_per_s, rates(1_000_000_000).gflop_per_s), (4.0, 8.0));
        assert_eq!(rates(1_000_000_000).share(), Some((0.25, "read")));
        assert_eq!(rates(8_000_000_000).share(), Some((0.5, "multiply-add")));
    }
}

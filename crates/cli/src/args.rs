//! The command line. The settings of a fit are checked by the library.

use std::{num::NonZero, path::PathBuf};

use anyhow::{Result, bail};
use clap::{
    Args, Parser, Subcommand, ValueEnum,
    builder::{PossibleValuesParser, TypedValueParser},
};
use monolayer::{
    BackendChoice, ClassWeight, CrossValidation, CvRule, Init, Loss, Model, Named, Partition, Scale,
    Settings, Solver, Targets, TestSize, WithPower,
};
use monolayer_table::{Charset, Decimal, Memory, ReadOptions, Roles, Task};

use crate::messages::WrongCall;

/// Trains linear models of quantities, counts and classes: fast, converged, and the same to the bit everywhere
#[derive(Parser)]
#[command(
    name = "monolayer",
    version,
    max_term_width = 110,
    after_help = "\
Examples:
  monolayer train sales.csv --target sold --test-size 0.2 --out model.json --report report.html
  monolayer predict model.json new.csv --out predictions.csv
  monolayer demo iris"
)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Fit a model to a CSV, Parquet, Excel, LIBSVM or .npy file
    #[command(after_help = "\
Examples:
  monolayer train houses.csv --target price --test-size 0.2 --out model.json --report report.html
  monolayer train policies.csv --target claims --exposure years --coefficients rates.csv
  monolayer train visits.csv --groups patient --test-size 0.2 --cutoff 0.1
  monolayer train embeddings.npy --labels classes.npy --cv 5 --out probe.json
  monolayer train genes.csv --l1-ratio 1 --cv 5 --cv-rule 1se --report lasso.html
  monolayer train points.csv --solver gd --lr 0.1 --epochs 200 --batch-size 32")]
    Train(Train),
    /// Fit on every back end here, and compare their times and digests
    #[command(after_help = "\
Examples:
  monolayer verify digits.csv
  monolayer verify digits.csv --solver gd --epochs 500 --dtype f32")]
    Verify(Verify),
    /// Write a prediction for each row of a file
    #[command(after_help = "\
Examples:
  monolayer predict model.json new.csv --id customer --out predictions.csv
  monolayer predict probe.json embeddings.npy --out probabilities.npy
  zcat huge.csv.gz | monolayer predict model.json - | head")]
    Predict(Predict),
    /// Score a model on rows whose targets are known
    #[command(after_help = "\
Examples:
  monolayer evaluate model.json test.csv --cutoff 0.2 --report test.html
  monolayer evaluate probe.json embeddings.npy --labels classes.npy --json")]
    Evaluate(Evaluate),
    /// Run the built-in tutorials
    #[command(after_help = "Examples:\n  monolayer demo --report demos.html\n  monolayer demo xor")]
    Demo(Demos),
    /// Print a completion script for a shell
    #[command(
        after_help = "Example:\n  monolayer completions bash > ~/.local/share/bash-completion/completions/monolayer"
    )]
    Completions { shell: clap_complete::Shell },
}

#[derive(Args)]
pub struct Train {
    /// Save the model to this file
    #[arg(long, short, value_name = "MODEL")]
    pub out: Option<PathBuf>,
    /// Write a web page with the scores and charts
    #[arg(long, value_name = "PAGE.html")]
    pub report: Option<PathBuf>,
    /// Write every weight and, without a penalty, its standard error, p-value and 95% interval
    #[arg(long, value_name = "FILE.csv")]
    pub coefficients: Option<PathBuf>,
    /// Use sandwich standard errors (HC0), which hold even if the model's variance is wrong
    #[arg(long)]
    pub robust: bool,
    #[command(flatten)]
    pub scoring: Scoring,
    #[command(flatten)]
    pub fitting: Fitting,
}

#[derive(Args)]
pub struct Verify {
    /// Print one JSON object
    #[arg(long)]
    pub json: bool,
    #[command(flatten)]
    pub fitting: Fitting,
}

#[derive(Args)]
pub struct Predict {
    /// A model file
    pub model: PathBuf,
    /// A CSV, Parquet, Excel, LIBSVM or .npy file, perhaps gzipped; - for standard input
    pub data: PathBuf,
    /// Write CSV, or an array if the name ends in .npy [default: standard output]
    #[arg(long, short, value_name = "FILE")]
    pub out: Option<PathBuf>,
    /// Copy these columns to the start of each row
    #[arg(long, value_name = "COL,…")]
    pub id: Vec<String>,
    #[arg(long, value_name = "P", value_parser = probability, help = CUTOFF)]
    pub cutoff: Option<f64>,
    /// Start with a byte-order mark, which Excel needs to show text beyond ASCII
    #[arg(long)]
    pub bom: bool,
    #[command(flatten)]
    pub reading: Reading,
}

#[derive(Args)]
pub struct Evaluate {
    /// A model file
    pub model: PathBuf,
    /// A CSV, Parquet, Excel, LIBSVM or .npy file, perhaps gzipped; - for standard input
    pub data: PathBuf,
    /// The targets, when DATA is a .npy matrix
    #[arg(long, value_name = "FILE.npy")]
    pub labels: Option<PathBuf>,
    /// The true values, if their column has another name than in training
    #[arg(long, value_name = "COL,…", conflicts_with = "labels")]
    pub target: Vec<String>,
    /// Write a web page with the scores and charts
    #[arg(long, value_name = "PAGE.html")]
    pub report: Option<PathBuf>,
    #[command(flatten)]
    pub scoring: Scoring,
    #[command(flatten)]
    pub reading: Reading,
}

#[derive(Args)]
pub struct Demos {
    /// The demo to run [default: all]
    pub name: Option<Demo>,
    /// Write a web page with the text and charts
    #[arg(long, value_name = "PAGE.html")]
    pub report: Option<PathBuf>,
    /// Print one JSON object
    #[arg(long)]
    pub json: bool,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Demo {
    /// Linear regression on one feature
    Line,
    /// Linear regression on two features
    Plane,
    /// Logistic regression on basketball statistics
    Draft,
    /// Softmax on Iris: the tutorial's run, the default fit, and why to shuffle
    Iris,
    /// A sigmoid with squared error, before and after training
    Blobs,
    /// Rosenblatt's rule, where it stops and where it cannot
    Perceptron,
    /// A step that is too small, right, and too large
    LearningRate,
    /// What one layer cannot learn
    Xor,
}

const CUTOFF: &str = "Of two classes, predict the second from this probability up [default: the likelier]";

#[derive(Args, Clone, Copy, Default)]
pub struct Scoring {
    #[arg(long, value_name = "P", value_parser = probability, help = CUTOFF)]
    pub cutoff: Option<f64>,
    /// Also count the rows that are right with at least this probability; it moves no decision
    #[arg(long, value_name = "P", value_parser = probability)]
    pub threshold: Option<f64>,
    /// Print one JSON object
    #[arg(long)]
    pub json: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Dtype {
    F32,
    F64,
}

#[derive(Args)]
#[command(allow_negative_numbers = true)]
pub struct Fitting {
    /// A CSV, Parquet, Excel, LIBSVM or .npy file, perhaps gzipped; - for standard input
    pub data: PathBuf,

    /// What to predict; several columns are one-hot classes, or several outputs [default: the last column]
    #[arg(long, short, value_name = "COL,…", help_heading = COLUMNS)]
    pub target: Vec<String>,
    /// The targets, when DATA is a .npy matrix
    #[arg(long, value_name = "FILE.npy", help_heading = COLUMNS, conflicts_with_all = ["target", "drop", "keep", "categorical", "text", "exposure", "offset"])]
    pub labels: Option<PathBuf>,
    /// Leave these columns out
    #[arg(long, value_name = "COL,…", help_heading = COLUMNS)]
    pub drop: Vec<String>,
    /// Use these though they look like identifiers, dates or codes
    #[arg(long, value_name = "COL,…", help_heading = COLUMNS)]
    pub keep: Vec<String>,
    /// Read these as categories though they hold numbers
    #[arg(long, value_name = "COL,…", help_heading = COLUMNS)]
    pub categorical: Vec<String>,
    /// Make features of the words and word pairs in these
    #[arg(long, value_name = "COL,…", help_heading = COLUMNS)]
    pub text: Vec<String>,
    /// The column of row weights; with --labels, a file of them
    #[arg(long, value_name = "COL", help_heading = COLUMNS)]
    pub weights: Option<String>,
    /// How long or how much each row was at risk: its logarithm is added to the score. Implies poisson
    #[arg(long, value_name = "COL", help_heading = COLUMNS)]
    pub exposure: Option<String>,
    /// A column that is added to the score as it stands
    #[arg(long, value_name = "COL", help_heading = COLUMNS)]
    pub offset: Option<String>,

    /// The kind of model [default: chosen from the target]
    #[arg(long, value_parser = named::<Loss>(), help_heading = MODEL)]
    pub model: Option<Loss>,
    /// Tweedie's power, from 1, which is poisson, to 2, which is gamma [default: 1.5]
    #[arg(long, value_name = "P", help_heading = MODEL)]
    pub power: Option<f64>,
    /// Whether to fit as if each feature were standardised, so that units do not matter
    #[arg(long, value_parser = named::<Scale>(), default_value = "standard", help_heading = MODEL)]
    pub scale: Scale,
    /// Penalty on squared weights [default: 1/rows for logistic, softmax and svm with the auto solver, else 0]
    #[arg(long, help_heading = MODEL)]
    pub l2: Option<f64>,
    /// Penalty on absolute weights, which sets some to exactly 0 [default: 0]
    #[arg(long, help_heading = MODEL)]
    pub l1: Option<f64>,
    /// Choose the penalty by cross-validation over K folds
    #[arg(long, value_name = "K", help_heading = MODEL)]
    pub cv: Option<usize>,
    /// With --cv, the L1 share of the penalty: 1 is the lasso, and 0 is ridge [default: as --l1 is to --l2, else 0]
    #[arg(long, value_name = "R", value_parser = probability, help_heading = MODEL)]
    pub l1_ratio: Option<f64>,
    /// With --cv, take the least held-out loss, or the strongest penalty within one standard error of it [default: best]
    #[arg(long, value_name = "RULE", value_parser = named::<CvRule>(), help_heading = MODEL)]
    pub cv_rule: Option<CvRule>,
    /// Give every class the same total weight
    #[arg(long, value_name = "HOW", value_parser = ["balanced"], help_heading = MODEL)]
    pub class_weight: Option<String>,
    /// Fit no intercept
    #[arg(long, help_heading = MODEL)]
    pub no_bias: bool,
    /// Seeds the split, folds, shuffles and starting weights
    #[arg(long, default_value_t = 0, help_heading = MODEL)]
    pub seed: u64,

    /// Hold out a fraction (0.2) or a number of rows (100), and score on them
    #[arg(long, value_name = "SIZE", value_parser = test_size, help_heading = HELD_OUT)]
    pub test_size: Option<TestSize>,
    /// Score on the rows of another file
    #[arg(long, value_name = "FILE", help_heading = HELD_OUT, conflicts_with = "test_size")]
    pub test: Option<PathBuf>,
    /// The targets of --test, when it is a .npy matrix
    #[arg(long, value_name = "FILE.npy", help_heading = HELD_OUT, requires = "test")]
    pub test_labels: Option<PathBuf>,
    /// Keep rows with one value of this column together, in the test rows and the folds; with --labels, a file
    #[arg(long, value_name = "COL", help_heading = HELD_OUT)]
    pub groups: Option<String>,
    /// Hold out the last rows, and score each fold on rows that come after those it is trained on
    #[arg(long, help_heading = HELD_OUT)]
    pub in_order: bool,

    /// auto runs to the optimum with nothing to tune; gd is gradient descent
    #[arg(long, value_parser = named::<Solver>(), default_value = "auto", help_heading = SOLVER)]
    pub solver: Solver,
    /// The step of gd [default: a stable one for the data]
    #[arg(long, help_heading = SOLVER)]
    pub lr: Option<f64>,
    /// The epochs of gd, or the most of the perceptron [default: 100; 1000]
    #[arg(long, value_name = "N", help_heading = SOLVER)]
    pub epochs: Option<usize>,
    /// Rows per step of gd, reshuffled each epoch [default: all]
    #[arg(long, value_name = "ROWS", help_heading = SOLVER)]
    pub batch_size: Option<usize>,
    /// Where to start: zeros, normal, or a model file
    #[arg(long, value_name = "START", default_value = "zeros", help_heading = SOLVER)]
    pub init: PathBuf,
    /// A smaller relative gap to the optimum for auto to reach than the default [default: 1e-6; 1e-4 in f32]
    #[arg(long, value_name = "T", help_heading = SOLVER)]
    pub tolerance: Option<f64>,
    /// The most passes over the data that auto makes
    #[arg(long, value_name = "N", default_value_t = Settings::default().max_passes, help_heading = SOLVER)]
    pub max_passes: usize,
    /// The type to compute in [default: f32 for a .npy of f32, f16 or bytes, else f64]
    #[arg(long, help_heading = SOLVER)]
    pub dtype: Option<Dtype>,
    /// Who computes the passes; it never changes the result
    #[arg(long, value_parser = named::<BackendChoice>(), default_value = "auto", help_heading = SOLVER)]
    pub backend: BackendChoice,

    #[command(flatten)]
    pub reading: Reading,
}

const COLUMNS: &str = "Columns, by name or by number from 1";
const MODEL: &str = "Model";
const HELD_OUT: &str = "Held-out rows";
const SOLVER: &str = "Solver";

#[derive(Args)]
#[command(next_help_heading = "The file's form, inferred unless given")]
pub struct Reading {
    /// Whether the first row names the columns
    #[arg(long, value_name = "yes|no", hide_possible_values = true, value_parser = PossibleValuesParser::new(["yes", "no"]).map(|answer| answer == "yes"))]
    pub header: Option<bool>,
    /// The number of lines above the table
    #[arg(long, value_name = "N")]
    pub skip_lines: Option<u64>,
    /// What separates cells: one character, tab or space
    #[arg(long, value_name = "CHAR", value_parser = delimiter)]
    pub delimiter: Option<u8>,
    /// The decimal mark
    #[arg(long, value_name = "point|comma")]
    pub decimal: Option<Decimal>,
    /// The character set, such as utf-16le, cp1252 or cp949
    #[arg(long, value_name = "NAME")]
    pub encoding: Option<Charset>,
    /// Another spelling of a missing value; may be repeated
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    pub missing: Vec<String>,
    /// The sheet of a workbook, by name or number [default: the first with a table]
    #[arg(long, value_name = "NAME")]
    pub sheet: Option<String>,
    /// The index of a LIBSVM file's first feature
    #[arg(long, value_name = "0|1", value_parser = clap::value_parser!(u32).range(0..=1))]
    pub index_base: Option<u32>,
    /// The most threads to use; it never changes the result [default: all cores]
    #[arg(long, value_name = "N", help_heading = "Resources")]
    pub threads: Option<NonZero<usize>>,
    /// Refuse a job that needs more, such as 8G [default: what the system allows]
    #[arg(long, value_name = "SIZE", help_heading = "Resources")]
    pub max_memory: Option<Memory>,
}

fn named<T: Named + Send + Sync>() -> impl TypedValueParser<Value = T> {
    PossibleValuesParser::new(T::NAMES.iter().map(|(name, _)| name)).try_map(|name| T::from_name(&name))
}

fn probability(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|share| (0.0..=1.0).contains(share)).ok_or("expected a number from 0 to 1")
}

fn test_size(text: &str) -> Result<TestSize, &'static str> {
    let fraction = || text.parse().ok().filter(|share| (0.0..1.0).contains(share)).map(TestSize::Fraction);
    let rows = text.parse().ok().map(TestSize::Rows);
    rows.or_else(fraction).ok_or("expected a fraction below 1, or a number of rows")
}

fn delimiter(text: &str) -> Result<u8, &'static str> {
    match text.as_bytes() {
        b"tab" | b"\\t" | b"\t" => Ok(b'\t'),
        b"space" | b" " => Ok(b' '),
        &[byte] if !byte.is_ascii_alphanumeric() && !b"\".+-\r\n".contains(&byte) => Ok(byte),
        _ => Err("expected tab, space, or one character that is no part of a number"),
    }
}

impl Reading {
    pub fn threads(&self) -> Option<usize> {
        self.threads.map(usize::from)
    }

    pub fn options(&self) -> ReadOptions {
        let defaults = ReadOptions::default();
        ReadOptions {
            header: self.header,
            skip_lines: self.skip_lines,
            delimiter: self.delimiter,
            decimal: self.decimal,
            charset: self.encoding,
            missing: self.missing.clone(),
            index_base: self.index_base,
            sheet: self.sheet.clone(),
            sparse: true,
            threads: self.threads().unwrap_or(defaults.threads),
            memory: self.max_memory.unwrap_or(defaults.memory),
            ..defaults
        }
    }
}

impl Fitting {
    /// Every file that the fit reads.
    pub fn inputs(&self) -> Vec<PathBuf> {
        let by_row =
            self.weights.iter().chain(&self.groups).filter(|_| self.labels.is_some()).map(PathBuf::from);
        let others = [&self.labels, &self.test, &self.test_labels].into_iter().flatten();
        [&self.data, &self.init].into_iter().chain(others).cloned().chain(by_row).collect()
    }

    /// The kind of model, unless the target is to decide.
    fn loss(&self) -> Option<Loss> {
        self.model.or(self.exposure.as_ref().map(|_| Loss::Poisson))
    }

    pub fn roles(&self) -> Roles {
        let task = match self.loss().map(Loss::targets) {
            Some(Targets::Real | Targets::NonNegative | Targets::Positive) => Task::Values,
            Some(Targets::Classes | Targets::AgainstRest) => Task::Classes,
            Some(Targets::UnitInterval) => Task::ClassesOrShares,
            None => Task::Infer,
        };
        let (target, drop, keep) = (self.target.clone(), self.drop.clone(), self.keep.clone());
        let (weights, exposure, offset) = (self.weights.clone(), self.exposure.clone(), self.offset.clone());
        Roles { target, task, weights, exposure, offset, drop, keep }
    }

    /// Refuses an option that would have no effect, or that another contradicts.
    fn check_combinations(&self) -> Result<()> {
        let holds_out = self.test_size.is_some() || self.cv.is_some() || self.test.is_some();
        let problem = if self.l1_ratio.is_some() && self.cv.is_none() {
            "--l1-ratio needs --cv K, which chooses the penalty's strength; for a fixed penalty, use --l1 and --l2"
        } else if self.l1_ratio.is_some() && self.l1.or(self.l2).is_some() {
            "--l1-ratio cannot go with --l1 or --l2, which under --cv also set the L1 share; leave those out"
        } else if self.cv_rule.is_some() && self.cv.is_none() {
            "--cv-rule needs --cv K"
        } else if self.tolerance.is_some() && self.solver == Solver::Gd {
            "--tolerance is only for the auto solver, since gd runs a set number of --epochs"
        } else if self.power.is_some() && self.model.is_none() {
            "--power needs --model tweedie"
        } else if self.groups.is_some() && !holds_out {
            "--groups needs --test-size or --cv, whose rows it keeps together; to leave a column out, use --drop"
        } else if self.in_order && !holds_out {
            "--in-order needs --test-size or --cv, whose rows it chooses"
        } else if self.test.is_some() && self.labels.is_some() && self.test_labels.is_none() {
            "with --labels, --test needs --test-labels FILE.npy"
        } else if self.test.as_ref().is_some_and(|test| test.as_os_str() == "-" && *test == self.data) {
            "--test cannot read standard input as well"
        } else {
            return Ok(());
        };
        bail!(WrongCall(problem.into()))
    }

    pub fn settings(&self) -> Result<Settings> {
        self.check_combinations()?;
        let path = self.init.display();
        let settings = Settings {
            model: self
                .loss()
                .map(|loss| self.power.map_or(Ok(loss), |power| loss.with_power(power)))
                .transpose()?,
            solver: self.solver,
            learning_rate: self.lr,
            epochs: self.epochs,
            batch_size: self.batch_size,
            init: match self.init.to_str() {
                Some("zeros") => Init::Zeros,
                Some("normal") => Init::Normal,
                _ if self.init.exists() => Init::Model(Box::new(Model::load(&self.init)?)),
                _ => bail!(WrongCall(format!(
                    "--init is zeros, normal or a model file; there is no file {path}"
                ))),
            },
            scale: self.scale,
            l2: self.l1_ratio.map(|share| 1.0 - share).or(self.l2),
            l1: self.l1_ratio.or(self.l1).unwrap_or(0.0),
            cross_validation: self.cv.map(|folds| CrossValidation { folds, strengths: Vec::new() }),
            cv_rule: self.cv_rule.unwrap_or_default(),
            partition: Partition { groups: None, in_order: self.in_order },
            class_weight: self.class_weight.as_ref().map_or(ClassWeight::Equal, |_| ClassWeight::Balanced),
            bias: !self.no_bias,
            tolerance: self.tolerance,
            max_passes: self.max_passes,
            seed: self.seed,
            backend: self.backend,
            threads: self.reading.threads(),
            ..Settings::default()
        };
        settings.check()?;
        self.backend.available()?;
        Ok(settings)
    }
}

//! Everything that can go wrong. Rows and features are counted from 0 here, and from 1 in messages.

use std::fmt;
use std::path::PathBuf;

use monolayer_core::BackendError;
use monolayer_sparse::Malformed;

use crate::label::Label;

/// A result with Monolayer's [`Error`].
pub type Result<T> = std::result::Result<T, Error>;

/// Why a call failed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message documents its variant")]
pub enum Error {
    #[error("{name} {problem}")]
    Setting { name: Setting, problem: String },

    #[error("{0}")]
    Data(String),

    #[error("row {}, feature {} is {value}; features must be finite, not NaN or inf", row + 1, feature + 1)]
    NotFinite { row: usize, feature: usize, value: f64 },

    #[error("the {what} of row {} is {value:?}; {rule}", row + 1)]
    InvalidValue { what: &'static str, row: usize, value: f64, rule: String },

    #[error("feature {} is too large or too small to compute with; change its units", feature + 1)]
    OutOfRange { feature: usize },

    #[error(transparent)]
    Sparse(#[from] Malformed),

    #[error("the target has only one class, {class}; at least two classes are needed")]
    OneClass { class: Label },

    #[error("class {class} has {rows} row(s), fewer than the {folds} folds of the cross-validation")]
    RareClass { class: Label, rows: usize, folds: usize },

    #[error(
        "training diverged in epoch {epoch}: the loss went from {start:.3e} to {loss:.3e}; \
         try a learning rate of {suggested:e}"
    )]
    Diverged { epoch: usize, start: f64, loss: f64, suggested: f64 },

    #[error("the pieces of the rows do not fit together: {0}")]
    Pieces(&'static str),

    #[error("not enough memory: beyond its data, the fit needs up to {}", bytesize::ByteSize(*bytes))]
    OutOfMemory { bytes: u64 },

    #[error("cancelled")]
    Cancelled,

    #[error(transparent)]
    Backend(#[from] BackendError),

    #[error("{0}")]
    ModelFile(String),

    #[error("{}: {error}", path.display())]
    Io { path: PathBuf, error: std::io::Error },
}

/// The setting that an [`Error::Setting`] is about, so that a front end can call it by its own name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "each is named after a field of `Settings` or an argument")]
pub enum Setting {
    Model,
    Power,
    Solver,
    LearningRate,
    Epochs,
    BatchSize,
    Scale,
    L2,
    L1,
    Penalty,
    CrossValidation,
    ClassWeight,
    Positive,
    Tolerance,
    CvRule,
    MaxPasses,
    Backend,
    Threads,
    TestSize,
    Threshold,
    Cutoff,
    Groups,
    Stop,
}

/// In lower-case words: `learning rate`.
impl fmt::Display for Setting {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        for (index, letter) in format!("{self:?}").char_indices() {
            let space = if index > 0 && letter.is_uppercase() { " " } else { "" };
            write!(formatter, "{space}{}", letter.to_lowercase())?;
        }
        Ok(())
    }
}

impl Setting {
    pub(crate) fn expect(self, holds: bool, problem: impl FnOnce() -> String) -> Result<()> {
        if holds { Ok(()) } else { Err(Error::Setting { name: self, problem: problem() }) }
    }

    pub(crate) fn at_least_zero(self, value: f64) -> Result<()> {
        self.expect(value.is_finite() && value >= 0.0, || {
            format!("must be finite and at least 0, not {value}")
        })
    }

    pub(crate) fn above_zero(self, value: f64) -> Result<()> {
        self.expect(value.is_finite() && value > 0.0, || format!("must be finite and above 0, not {value}"))
    }

    pub(crate) fn within(self, value: usize, least: usize, most: usize) -> Result<()> {
        self.expect(value >= least, || format!("must be at least {least}, not {value}"))?;
        self.expect(value <= most, || format!("must be at most {most}, not {value}"))
    }
}

/// Returns [`Error::Data`] with the message unless the condition holds.
macro_rules! require {
    ($condition:expr, $($message:tt)*) => {{
        let holds: bool = $condition;
        if !holds {
            return Err($crate::error::Error::Data(format!($($message)*)));
        }
    }};
}
pub(crate) use require;

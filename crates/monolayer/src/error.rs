//! Everything that can go wrong. Rows and features are counted from 0 here, and from 1 in messages.

use std::path::PathBuf;

use monolayer_core::BackendError;

use crate::Label;

/// A result with Monolayer's [`Error`].
pub type Result<T> = std::result::Result<T, Error>;

/// Why a call failed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message documents its variant")]
pub enum Error {
    #[error("{name} {problem}")]
    Setting { name: &'static str, problem: String },

    #[error("{0}")]
    Data(String),

    #[error("row {}, feature {} is {value}; features must be finite, not NaN or inf", row + 1, feature + 1)]
    NotFinite { row: usize, feature: usize, value: f64 },

    #[error("feature {} is too large or too small to compute with; change its units", feature + 1)]
    OutOfRange { feature: usize },

    #[error("the target has only one class, {class}; at least two classes are needed")]
    OneClass { class: Label },

    #[error("class {class} has {rows} row(s), fewer than the {folds} folds of the cross-validation")]
    RareClass { class: Label, rows: usize, folds: usize },

    #[error(
        "training diverged in epoch {epoch}: the loss went from {start:.3e} to {loss:.3e}; \
         try a learning rate of {suggested:e}"
    )]
    Diverged { epoch: usize, start: f64, loss: f64, suggested: f64 },

    #[error("cancelled")]
    Cancelled,

    #[error(transparent)]
    Backend(#[from] BackendError),

    #[error("{0}")]
    ModelFile(String),

    #[error("{}: {error}", path.display())]
    Io { path: PathBuf, error: std::io::Error },
}

impl Error {
    pub(crate) fn setting(name: &'static str, problem: impl Into<String>) -> Self {
        Self::Setting { name, problem: problem.into() }
    }
}

/// Returns [`Error::Data`] with the message unless the condition holds.
macro_rules! require {
    ($condition:expr, $($message:tt)*) => {{
        let holds: bool = $condition;
        if !holds {
            return Err($crate::Error::Data(format!($($message)*)));
        }
    }};
}
pub(crate) use require;

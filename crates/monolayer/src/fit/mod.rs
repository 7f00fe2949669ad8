//! From data and settings to a [`Fit`]: the library's entry points.

mod cross_validation;
mod entry;
mod memory;
mod outcome;
mod path;

pub use self::entry::{fit, fit_observed, fit_on, fit_path, fit_source, path};
pub use self::memory::{threads_within_memory, working_bytes};
pub use self::outcome::{Fit, Validation};

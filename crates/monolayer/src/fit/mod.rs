//! From data and settings to a [`Fit`]: the library's entry points.

mod cross_validation;
mod entry;
mod folds;
mod inference;
mod leave_one_out;
mod memory;
mod outcome;
mod paths;

pub use self::entry::{
    default_strengths, fit, fit_observed, fit_on, fit_path, fit_source, path, path_points,
    source_path_points, validate, validate_source,
};
pub use self::inference::{Coefficient, Coefficients, Estimate, Inference, Ratio, Status, coefficients};
pub use self::leave_one_out::{NormalEquations, leave_one_out};
pub use self::memory::{sparse_working_bytes, threads_within_memory, working_bytes};
pub use self::outcome::{Fit, HeldOut, PathPoint, Validation};

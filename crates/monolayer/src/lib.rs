//! Linear, logistic and softmax regression: fast, converged, and identical to the bit on every
//! back end, thread count and machine.
//!
//! ```
//! use monolayer::{Dataset, Label, Matrix, Settings, Stop, Target};
//!
//! // Hours studied and hours slept, in raw units: there is nothing to scale or tune.
//! let hours = [1.0, 5.0, 2.0, 8.0, 3.0, 4.0, 7.0, 6.0, 8.0, 8.0, 9.0, 5.0];
//! let labels = [Label::from("fail"), Label::from("pass")];
//! let target = Target::Classes { codes: &[0, 0, 0, 1, 1, 1], labels: &labels };
//! let data = Dataset::new(Matrix::new(&hours[..], 2)?, target);
//!
//! let fit = monolayer::fit(&data, &Settings::default())?;
//! assert_eq!(fit.stop, Stop::Converged);
//!
//! let student = Matrix::new(&[6.5, 7.0][..], 2)?;
//! assert_eq!(fit.model.predictor().classes(student)?, [1]);
//! println!("{}", fit.model.digest());
//! # Ok::<(), monolayer::Error>(())
//! ```
//!
//! [`fit`] takes a [`Dataset`], which only borrows, and [`Settings`]. The [`Model`] that it returns
//! [predicts](Model::predictor), [evaluates](Predictor::evaluate) and [saves](Model::save). To fit
//! rows that live on other machines, see [`source`].

mod allocation;
mod data;
#[doc(hidden)]
pub mod derivatives;
mod engine;
mod error;
mod fit;
mod label;
mod model;
mod named;
mod output;
mod problem;
pub mod random;
mod rows;
mod settings;
mod solver;

pub use data::{
    Dataset, Matrix, Partition, SparseMatrix, Split, Target, TestSize, Values, log_exposures, narrow,
    narrow_for, split,
};
pub use engine::{BackendChoice, Engine};
pub use error::{Error, Result, Setting};
pub use fit::{
    Coefficient, Coefficients, Estimate, Fit, HeldOut, Inference, NormalEquations, PathPoint, Ratio, Status,
    Validation, coefficients, default_strengths, fit, fit_observed, fit_on, fit_path, fit_source,
    leave_one_out, path, path_points, source_path_points, sparse_working_bytes, threads_within_memory,
    validate, validate_source, working_bytes,
};
pub use label::Label;
pub use model::{
    Bin, ClassCurves, ClassMetrics, FORMAT, FeatureNames, Metrics, Model, Output, Predictor, ValueMetrics,
    ValueSums, check_cutoff,
};
pub use monolayer_core::{Convexity, Float, Link, Loss, Power, Targets, transpose};
pub use monolayer_sparse::{Indices, Malformed};
pub use named::Named;
pub use output::OutputFile;
pub use problem::{Observer, Progress};
pub use rows::best_constant;
pub use rows::remote as source;
pub use settings::{ClassWeight, CrossValidation, CvRule, Init, Scale, Settings, Solver, WithPower};
pub use solver::Stop;

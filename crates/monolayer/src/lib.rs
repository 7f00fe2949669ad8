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

mod backends;
mod coordinates;
mod cross_validation;
mod dataset;
mod descent;
mod error;
mod fit;
mod metrics;
mod model;
mod objective;
mod output;
mod predict;
mod problem;
pub mod random;
mod settings;
mod shard;
mod solver;
pub mod source;
mod split;

pub use backends::{BackendChoice, Engine};
pub use cross_validation::Validation;
pub use dataset::{Dataset, Label, Matrix, Target, Values, narrow};
pub use error::{Error, Result};
pub use fit::{
    Fit, Observer, Progress, Stop, fit, fit_observed, fit_on, fit_path, fit_source, working_bytes,
};
pub use metrics::{ClassMetrics, Metrics, ValueMetrics};
pub use model::{FORMAT, Model};
pub use monolayer_core::{Float, Loss};
pub use output::OutputFile;
pub use predict::{Output, Predictor};
pub use settings::{ClassWeight, CrossValidation, Init, Named, Scale, Settings, Solver};
pub use split::{Split, TestSize, split};

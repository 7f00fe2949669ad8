//! A fitted model: its file, its predictions and its scores.

mod definition;
mod file;
mod metrics;
mod names;
mod predict;
mod weights;

pub use self::definition::Model;
pub use self::file::FORMAT;
pub use self::metrics::{Bin, ClassCurves, ClassMetrics, Metrics, ValueMetrics, ValueSums};
pub use self::names::FeatureNames;
pub use self::predict::{Output, Predictor, check_cutoff};

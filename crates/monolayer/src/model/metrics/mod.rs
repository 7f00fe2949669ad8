//! How good a model is on some rows. Every score uses the row weights; only the confusion matrix counts rows.

mod calibration;
mod classes;
mod deviations;
mod evaluate;
mod ranking;
mod rows;
mod values;

pub use self::calibration::Bin;
pub use self::classes::ClassMetrics;
pub use self::evaluate::Metrics;
pub use self::ranking::ClassCurves;
pub use self::values::{ValueMetrics, ValueSums};

//! The scores of a model of values.

use monolayer_core::tree::{InOrder, Partial, add};
use monolayer_core::{Moments, Rows};
use serde::{Deserialize, Serialize};

use crate::data::Dataset;
use crate::error::Result;
use crate::model::predict::{Output, Predictor};

/// The scores of a model of values, averaged over its outputs.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct ValueMetrics {
    /// The mean squared error.
    pub mse: f64,
    /// The share of the variance explained. For a constant target, 1 if it is met and else 0.
    pub r2: f64,
    /// The mean squared error of always guessing these rows' mean.
    pub baseline_mse: f64,
}

/// What [`ValueMetrics`] are made from. Those of separate rows can be merged.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ValueSums {
    /// For each output, the weighted sum of squared errors.
    errors: Vec<f64>,
    targets: Moments,
}

impl ValueSums {
    /// The sums for one or more rows of `outputs` predictions and as many targets, all row-major.
    pub fn of(predictions: &[f64], targets: &[f64], outputs: usize, weights: Option<&[f64]>) -> Self {
        let mut sums = Self::of_targets(targets, outputs, weights, Rows::Span(0, targets.len() / outputs));
        for (row, (predictions, targets)) in
            predictions.chunks(outputs).zip(targets.chunks(outputs)).enumerate()
        {
            sums.add_errors(predictions, targets, weights.map_or(1.0, |weights| weights[row]));
        }
        sums
    }

    fn of_targets(targets: &[f64], outputs: usize, weights: Option<&[f64]>, rows: Rows) -> Self {
        Self { errors: vec![0.0; outputs], targets: Moments::of(targets, outputs, weights, rows, &InOrder) }
    }

    fn add_errors(&mut self, predictions: &[f64], targets: &[f64], weight: f64) {
        for ((error, prediction), target) in self.errors.iter_mut().zip(predictions).zip(targets) {
            *error += weight * (prediction - target) * (prediction - target);
        }
    }

    /// Takes in the sums of other rows.
    pub fn merge(&mut self, other: &Self) {
        add(&mut self.errors, &other.errors);
        self.targets.merge(&other.targets);
    }

    /// The scores of all the rows so far.
    pub fn metrics(&self) -> ValueMetrics {
        let (Self { errors, targets }, outputs) = (self, self.errors.len() as f64);
        let explained =
            errors.iter().zip(&targets.squares).map(|(&error, &squares)| match (error, squares) {
                (0.0, _) => 1.0,
                (_, 0.0) => 0.0,
                _ => 1.0 - error / squares,
            });
        let mean = |sums: &[f64]| sums.iter().sum::<f64>() / targets.weight / outputs;
        ValueMetrics {
            mse: mean(errors),
            r2: explained.sum::<f64>() / outputs,
            baseline_mse: mean(&targets.squares),
        }
    }
}

impl Predictor<'_> {
    pub(super) fn of_values(&self, data: &Dataset, values: &[f64]) -> Result<ValueMetrics> {
        let outputs = self.model.outputs();
        let mut sums = ValueSums::of_targets(values, outputs, data.weights, data.selected());
        self.each_row(data, Output::Predictions, |row, predictions| {
            sums.add_errors(predictions, &values[row * outputs..], data.weight(row));
        })?;
        Ok(sums.metrics())
    }
}

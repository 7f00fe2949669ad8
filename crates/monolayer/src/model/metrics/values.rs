//! The scores of a model of values.

use monolayer_core::tree::{InOrder, Partial, add};
use monolayer_core::{Link, Moments, Rows, vectorized};
use serde::{Deserialize, Serialize};

use crate::data::Dataset;
use crate::error::Result;
use crate::model::predict::{Output, Predictor};
use crate::rows::best_constant;

/// The scores of a model of values, averaged over its outputs.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct ValueMetrics {
    /// The mean squared error.
    pub mse: f64,
    /// The share of the variance explained. For a constant target, 1 if it is met and else 0.
    pub r2: f64,
    /// The mean squared error of the best constant guess for these rows: their mean or, if they have offsets,
    /// a model with only a bias.
    pub baseline_mse: f64,
    /// Its R², which is 0 unless there are offsets.
    pub baseline_r2: f64,
    /// Under a log link, the mean deviance of the model's family.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub deviance: Option<f64>,
    /// That of the constant guess.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub baseline_deviance: Option<f64>,
}

impl ValueMetrics {
    /// The share of the constant guess's deviance, or else of its squared error, that the model removes.
    pub fn explained(&self) -> f64 {
        match self.deviance.zip(self.baseline_deviance) {
            Some((own, guess)) => explained(own, guess),
            None if self.baseline_r2 == 0.0 => self.r2,
            None => explained(self.mse, self.baseline_mse),
        }
    }
}

fn explained(loss: f64, guess: f64) -> f64 {
    match (loss, guess) {
        (0.0, _) => 1.0,
        (_, 0.0) => 0.0,
        _ => 1.0 - loss / guess,
    }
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
        let shares = errors.iter().zip(&targets.squares).map(|(&error, &squares)| explained(error, squares));
        let mean = |sums: &[f64]| sums.iter().sum::<f64>() / targets.weight / outputs;
        ValueMetrics {
            mse: mean(errors),
            r2: shares.sum::<f64>() / outputs,
            baseline_mse: mean(&targets.squares),
            baseline_r2: 0.0,
            deviance: None,
            baseline_deviance: None,
        }
    }
}

impl Predictor<'_> {
    pub(super) fn of_values(&self, data: &Dataset, values: &[f64]) -> Result<ValueMetrics> {
        let (loss, outputs) = (self.model.loss, self.model.outputs());
        let mut sums = ValueSums::of_targets(values, outputs, data.weights, data.selected());
        let (mut guessed, total) = (sums.clone(), sums.targets.weight);
        self.each_row(data, Output::Predictions, |row, predictions| {
            sums.add_errors(predictions, &values[row * outputs..], data.weight(row));
        })?;
        let mut metrics = sums.metrics();
        let offset = |row: usize| data.matrix.offsets().map_or(0.0, |offsets| offsets[row]);
        let rows = || data.selected().iter().filter(|&row| data.weight(row) > 0.0);
        let bias = match loss.link() {
            Link::Log if sums.targets.mean[0] == 0.0 => f64::NEG_INFINITY,
            Link::Log => best_constant(data, loss)?,
            Link::Identity if data.matrix.offsets().is_some() => {
                rows().map(|row| data.weight(row) * (values[row] - offset(row))).sum::<f64>() / total
            }
            _ => return Ok(metrics),
        };
        if data.matrix.offsets().is_some() {
            vectorized!(for row in rows() {
                let mut guess = [bias + offset(row)];
                loss.predict(&mut guess[..]);
                guessed.add_errors(&guess, &values[row..], data.weight(row));
            });
            let ValueMetrics { mse, r2, .. } = guessed.metrics();
            (metrics.baseline_mse, metrics.baseline_r2) = (mse, r2);
        }
        if loss.link() == Link::Log {
            let (mut own, mut guess) = (0.0, 0.0);
            self.each_run(data, Output::Scores, |rows, scores| {
                vectorized!(for (row, &score) in
                    rows.iter().zip(&*scores).filter(|(row, _)| data.weight(*row) > 0.0)
                {
                    let (target, weight) = (&values[row..=row], data.weight(row));
                    own += loss.residuals(&mut [score][..], target, weight);
                    guess += if bias.is_finite() {
                        loss.residuals(&mut [bias + offset(row)][..], target, weight)
                    } else {
                        0.0
                    };
                });
            })?;
            // A loss is half a deviance.
            [metrics.deviance, metrics.baseline_deviance] = [own, guess].map(|sum| Some(2.0 * sum / total));
        }
        Ok(metrics)
    }
}

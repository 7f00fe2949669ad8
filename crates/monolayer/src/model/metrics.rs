//! How good a model is on some rows. Means use the row weights; the confusion matrix counts rows.

use monolayer_core::math::log;
use monolayer_core::tree::{InOrder, Partial, add};
use monolayer_core::{Moments, Rows, vectorized};
use serde::{Deserialize, Serialize};

use super::predict::{Output, Predictor};
use crate::data::{Dataset, Target};
use crate::error::{Result, Setting, require};
use crate::label::Label;

/// The scores of either kind of model.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(untagged)]
#[allow(missing_docs)]
pub enum Metrics {
    Classes(ClassMetrics),
    Values(ValueMetrics),
}

/// The scores of a model of classes.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct ClassMetrics {
    /// The share of rows whose most likely class is right.
    pub accuracy: f64,
    /// The share that are right and at least as sure as the threshold.
    pub accuracy_at_threshold: f64,
    /// The mean of `−log p` for the true class, `p` being at least `2⁻⁵²`.
    pub log_loss: f64,
    /// Rows by true class, then by predicted class. Empty past [`Self::MOST_CONFUSED`] classes.
    pub confusion: Vec<Vec<u64>>,
    /// The accuracy of always guessing these rows' commonest class.
    pub baseline_accuracy: f64,
    /// The log loss of always guessing their class shares.
    pub baseline_log_loss: f64,
}

impl ClassMetrics {
    /// The most classes for which the confusion matrix is kept.
    pub const MOST_CONFUSED: usize = 2048;
}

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
    /// Scores the model on `data`, whose classes must be the model's own, in its order.
    pub fn evaluate(&self, data: &Dataset, threshold: f64) -> Result<Metrics> {
        Setting::Threshold
            .expect((0.0..=1.0).contains(&threshold), || format!("must be from 0 to 1, not {threshold}"))?;
        data.check(0)?;
        require!(data.selected().iter().any(|row| data.weight(row) > 0.0), "the row weights are all zero");
        let list = |labels: &[Label]| labels.iter().map(Label::to_string).collect::<Vec<_>>().join(", ");
        let (classes, outputs) = (self.model.classes, self.model.outputs());
        match data.target {
            Target::Classes { codes, labels } => {
                require!(
                    labels == classes,
                    "the data has classes [{}], the model [{}]",
                    list(labels),
                    list(classes)
                );
                self.of_classes(data, codes, threshold).map(Metrics::Classes)
            }
            Target::Values { values, width } => {
                require!(
                    classes.is_empty(),
                    "the target is numbers, but the model has classes [{}]",
                    list(classes)
                );
                require!(width == outputs, "the target has {width} column(s), the model {outputs}");
                self.of_values(data, values).map(Metrics::Values)
            }
        }
    }

    /// Visits each row's number and output in order, holding only a few megabytes of them.
    fn each_row(
        &self,
        data: &Dataset,
        output: Output,
        mut visit: impl FnMut(usize, &mut [f64]),
    ) -> Result<()> {
        let (rows, width) = (data.selected(), self.width(output));
        let (stretch, mut buffer) = (((1 << 19) / width).max(256), Vec::new());
        for first in (0..rows.count()).step_by(stretch) {
            let part = rows.part(first, stretch);
            buffer.resize(part.count() * width, 0.0);
            self.write_rows(data.matrix, part, output, &mut buffer)?;
            part.iter().zip(buffer.chunks_mut(width)).for_each(|(row, values)| visit(row, values));
        }
        Ok(())
    }

    fn of_classes(&self, data: &Dataset, codes: &[u32], threshold: f64) -> Result<ClassMetrics> {
        let classes = self.model.classes.len();
        let kept = if classes <= ClassMetrics::MOST_CONFUSED { classes } else { 0 };
        let mut confusion = vec![vec![0; kept]; kept];
        let (mut class_weights, mut probabilities) = (vec![0.0; classes], vec![0.0; classes]);
        let (mut right, mut sure, mut log_loss) = (0.0, 0.0, 0.0);
        self.each_row(data, Output::Scores, |row, scores| {
            let (truth, weight) = (codes[row] as usize, data.weight(row));
            let (guess, chance) = vectorized!({
                let guess = self.classify(scores, &mut probabilities);
                log_loss -= weight * log(probabilities[truth].max(f64::EPSILON));
                (guess, probabilities[truth])
            });
            class_weights[truth] += weight;
            right += if guess == truth { weight } else { 0.0 };
            sure += if guess == truth && chance >= threshold { weight } else { 0.0 };
            if kept > 0 {
                confusion[truth][guess] += 1;
            }
        })?;
        let total: f64 = class_weights.iter().sum();
        let present = || class_weights.iter().filter(|&&weight| weight > 0.0).map(|weight| weight / total);
        Ok(ClassMetrics {
            accuracy: right / total,
            accuracy_at_threshold: sure / total,
            log_loss: log_loss / total,
            confusion,
            baseline_accuracy: present().fold(0.0, f64::max),
            baseline_log_loss: 0.0
                - present().map(|share| share * log(share.max(f64::MIN_POSITIVE))).sum::<f64>(),
        })
    }

    fn of_values(&self, data: &Dataset, values: &[f64]) -> Result<ValueMetrics> {
        let outputs = self.model.outputs();
        let mut sums = ValueSums::of_targets(values, outputs, data.weights, data.selected());
        self.each_row(data, Output::Predictions, |row, predictions| {
            sums.add_errors(predictions, &values[row * outputs..], data.weight(row));
        })?;
        Ok(sums.metrics())
    }
}

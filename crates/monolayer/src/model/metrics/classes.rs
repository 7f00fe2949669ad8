//! The scores of a model of classes.

use monolayer_core::math::log;
use monolayer_core::vectorized;
use serde::Serialize;

use super::ranking::{Area, Ranker};
use crate::data::Dataset;
use crate::error::Result;
use crate::model::predict::{Output, Predictor};

/// The scores of a model of classes. Those that need probabilities are NaN for a model that has none.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct ClassMetrics {
    /// The share of rows whose predicted class is right.
    pub accuracy: f64,
    /// The share that are right and at least as sure as the threshold.
    pub accuracy_at_threshold: f64,
    /// The mean of `−log p` for the true class, `p` being at least `2⁻⁵²`.
    pub log_loss: f64,
    /// The area under the ROC curve of the second class. With more than two, the mean over those that the rows
    /// have, each against the rest. There is none if they have only one.
    pub auc: Option<f64>,
    /// The precision at each row of that class, averaged; and over the classes as [`Self::auc`] is.
    pub average_precision: Option<f64>,
    /// For each class, the share of the rows predicted as it that are right; 0 if there are none.
    pub precision: Vec<f64>,
    /// For each class, the share of its rows that are predicted as it; 0 if there are none.
    pub recall: Vec<f64>,
    /// Rows by true class, then by predicted class. Empty past [`Self::MOST_CONFUSED`] classes.
    pub confusion: Vec<Vec<u64>>,
    /// The accuracy of always guessing these rows' commonest class.
    pub baseline_accuracy: f64,
    /// The log loss of always guessing their class shares.
    pub baseline_log_loss: f64,
    /// The AUC of any constant guess, which is ½.
    pub baseline_auc: Option<f64>,
    /// The average precision of any constant guess.
    pub baseline_average_precision: Option<f64>,
    /// For each class, the precision of always guessing it, which is its share of the rows.
    pub baseline_precision: Vec<f64>,
}

impl ClassMetrics {
    /// The most classes for which the confusion matrix is kept.
    pub const MOST_CONFUSED: usize = 2048;
}

/// The weight of the rows that are of a class, that are predicted as it, and that are both.
#[derive(Clone, Copy, Default)]
struct Tally {
    truly: f64,
    predicted: f64,
    right: f64,
}

impl Predictor<'_> {
    pub(super) fn of_classes(&self, data: &Dataset, codes: &[u32], threshold: f64) -> Result<ClassMetrics> {
        let classes = self.model.classes.len();
        let kept = if classes <= ClassMetrics::MOST_CONFUSED { classes } else { 0 };
        let (mut confusion, mut ranker) = (vec![vec![0; kept]; kept], Ranker::new(self, data));
        let (mut tallies, mut probabilities) = (vec![Tally::default(); classes], vec![0.0; classes]);
        let (mut right, mut sure, mut log_loss) = (0.0, 0.0, 0.0);
        self.each_row(data, Output::Scores, |row, scores| {
            let (truth, weight) = (codes[row] as usize, data.weight(row));
            let (guess, chance) = vectorized!({
                let guess = self.rank(scores, &mut probabilities);
                log_loss -= weight * log(probabilities[truth].max(f64::EPSILON));
                (guess, probabilities[truth])
            });
            ranker.add(truth, weight, &probabilities);
            let hit = if guess == truth { weight } else { 0.0 };
            tallies[truth].truly += weight;
            tallies[truth].right += hit;
            tallies[guess].predicted += weight;
            right += hit;
            sure += if chance >= threshold { hit } else { 0.0 };
            if kept > 0 {
                confusion[truth][guess] += 1;
            }
        })?;
        let areas = ranker.finish(|_, steps| Area::under(steps))?;
        let mean = |part: fn(&Area) -> f64| {
            (!areas.is_empty()).then(|| areas.iter().map(part).sum::<f64>() / areas.len() as f64)
        };
        let total: f64 = tallies.iter().map(|tally| tally.truly).sum();
        let shares: Vec<f64> = tallies.iter().map(|tally| tally.truly / total).collect();
        let entropy = shares
            .iter()
            .filter(|&&share| share > 0.0)
            .map(|share| share * log(share.max(f64::MIN_POSITIVE)));
        let ratio = |part: f64, whole: f64| if whole > 0.0 { part / whole } else { 0.0 };
        let if_probable = |score: f64| if self.model.loss.has_probabilities() { score } else { f64::NAN };
        Ok(ClassMetrics {
            accuracy: right / total,
            accuracy_at_threshold: if_probable(sure / total),
            log_loss: if_probable(log_loss / total),
            auc: mean(|area| area.auc),
            average_precision: mean(|area| area.average_precision),
            precision: tallies.iter().map(|tally| ratio(tally.right, tally.predicted)).collect(),
            recall: tallies.iter().map(|tally| ratio(tally.right, tally.truly)).collect(),
            confusion,
            baseline_accuracy: shares.iter().copied().fold(0.0, f64::max),
            baseline_log_loss: if_probable(0.0 - entropy.sum::<f64>()),
            baseline_auc: mean(|_| 0.5),
            baseline_average_precision: mean(|area| area.share),
            baseline_precision: shares,
        })
    }
}

//! The scores of either kind of model, and whether they beat a constant guess.

use serde::Serialize;

use super::classes::ClassMetrics;
use super::values::ValueMetrics;
use crate::data::{Dataset, Target};
use crate::error::{Result, Setting};
use crate::model::predict::Predictor;

/// The scores of either kind of model.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(untagged)]
#[allow(missing_docs)]
pub enum Metrics {
    Classes(ClassMetrics),
    Values(ValueMetrics),
}

/// A model that removes this share of the constant guess's loss counts as better, however few the rows.
const CLEAR_GAIN: f64 = 0.1;
const CLEAR_AUC: f64 = 0.7;

impl Metrics {
    /// A sentence, if the model is no better than a constant guess, or only by as much as chance gives. These are
    /// the scores of so many `rows`, to which so many weights were `fitted`: none, if they were held out.
    pub fn doubt(&self, rows: usize, fitted: usize) -> Option<String> {
        // Without any signal, twice the gain in log-likelihood is about χ² with a degree for each fitted weight.
        // That fails for weights that only a penalty holds, so with few rows for each, none is counted.
        let degrees = if 10 * fitted <= rows { fitted.max(1) as f64 } else { 1.0 };
        let (chance, rows) = (degrees + 2.0 * (2.0 * degrees).sqrt() + 1.0, rows as f64);
        let no_better = |score: String| {
            format!("the model is no better than a constant guess, or only by chance: {score}")
        };
        match self {
            Self::Values(scores) => {
                let (explained, measure) =
                    (scores.explained(), scores.deviance.map_or("variance", |_| "deviance"));
                let share =
                    if explained > 0.0 { format!("{:.2}%", 100.0 * explained) } else { "none".into() };
                (explained < CLEAR_GAIN && rows * explained <= chance)
                    .then(|| no_better(format!("it explains {share} of the {measure}")))
            }
            Self::Classes(scores) => {
                let (loss, guess, auc) = (scores.log_loss, scores.baseline_log_loss, scores.auc?);
                if loss < (1.0 - CLEAR_GAIN) * guess || 2.0 * rows * (guess - loss) > chance {
                    return None;
                }
                // The Mann-Whitney statistic, squared, for the commonest class against the rest.
                let balance = scores.baseline_accuracy * (1.0 - scores.baseline_accuracy);
                let statistic = 12.0 * rows * balance * (auc - 0.5) * (auc - 0.5);
                if auc < 0.5 || (auc < CLEAR_AUC && statistic <= chance) {
                    return Some(no_better(format!("the AUC is {auc:.4}, against 0.5")));
                }
                (loss >= guess).then(|| {
                    format!(
                        "the model ranks the rows, with an AUC of {auc:.4}, but its probabilities are no better than a \
                         constant guess: the log loss is {loss:.4}, against {guess:.4}"
                    )
                })
            }
        }
    }
}

impl Predictor<'_> {
    /// Scores the model on `data`, whose classes must be the model's own, in its order.
    pub fn evaluate(&self, data: &Dataset, threshold: f64) -> Result<Metrics> {
        Setting::Threshold
            .expect((0.0..=1.0).contains(&threshold), || format!("must be from 0 to 1, not {threshold}"))?;
        self.check_data(data)?;
        match data.target {
            Target::Classes { codes, .. } => self.of_classes(data, codes, threshold).map(Metrics::Classes),
            Target::Values { values, .. } => self.of_values(data, values).map(Metrics::Values),
        }
    }
}

//! Whether what a model expects comes about, among rows with much the same prediction.

use monolayer_core::math::exp;
use monolayer_core::{Link, vectorized};

use crate::data::{Dataset, Target};
use crate::error::{Result, require};
use crate::model::predict::{Output, Predictor};

/// Rows with neighbouring predictions.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Bin {
    /// Their weighted mean prediction.
    pub expected: f64,
    /// Their weighted mean outcome.
    pub observed: f64,
}

struct Outcome {
    expected: f64,
    observed: f64,
    weight: f64,
}

impl Predictor<'_> {
    /// The rows in at most `bins` parts of about equal weight, from the lowest prediction up. The prediction is that
    /// of the first output, or the probability of the second of two classes, or that of the likeliest of more.
    /// Under a log link with offsets, both are rates, and the rows are weighted by their exposure too.
    pub fn calibration(&self, data: &Dataset, bins: usize) -> Result<Vec<Bin>> {
        self.check_data(data)?;
        let mut outcomes = Vec::with_capacity(data.selected().count());
        let offsets = data.matrix.offsets().filter(|_| self.model.loss.link() == Link::Log);
        let mut add = |row: usize, expected: f64, observed: f64| {
            let exposure = offsets.map_or(1.0, |offsets| exp(offsets[row]));
            outcomes.push(Outcome {
                expected,
                observed: observed / exposure,
                weight: data.weight(row) * exposure,
            });
        };
        // A rate is the prediction for an exposure of 1.
        let data = &Dataset {
            matrix: if offsets.is_some() { data.matrix.without_offsets() } else { data.matrix },
            ..*data
        };
        match data.target {
            Target::Values { values, width } => {
                self.each_row(data, Output::Predictions, |row, predictions| {
                    add(row, predictions[0], values[row * width]);
                })?
            }
            Target::Classes { labels, .. } => {
                require!(self.model.loss.has_probabilities(), "the model gives scores, not probabilities");
                let mut probabilities = vec![0.0; labels.len()];
                self.each_row(data, Output::Scores, |row, scores| {
                    let guess = vectorized!(self.classify(scores, &mut probabilities));
                    let class = if labels.len() == 2 { 1 } else { guess };
                    add(row, probabilities[class], f64::from(data.class(row) == class));
                })?;
            }
        }
        outcomes.retain(|outcome| outcome.weight > 0.0);
        outcomes.sort_unstable_by(|a, b| a.expected.total_cmp(&b.expected));
        let total: f64 = outcomes.iter().map(|outcome| outcome.weight).sum();
        let (mut sums, mut before) = (vec![[0.0; 3]; bins.max(1)], 0.0);
        // Equal predictions stay together, since nothing orders them.
        for equals in outcomes.chunk_by(|a, b| a.expected == b.expected) {
            let weight: f64 = equals.iter().map(|outcome| outcome.weight).sum();
            let bin = (((before + weight / 2.0) / total * sums.len() as f64) as usize).min(sums.len() - 1);
            sums[bin][0] += weight;
            sums[bin][1] += weight * equals[0].expected;
            sums[bin][2] += equals.iter().map(|outcome| outcome.weight * outcome.observed).sum::<f64>();
            before += weight;
        }
        let mean = |[weight, expected, observed]: [f64; 3]| Bin {
            expected: expected / weight,
            observed: observed / weight,
        };
        Ok(sums.into_iter().filter(|sums| sums[0] > 0.0).map(mean).collect())
    }
}

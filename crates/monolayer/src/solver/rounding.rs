//! What rounding does to a pass, to first order, with errors taken as independent.

use monolayer_core::order::dot;
use monolayer_core::vectorized;

use crate::problem::{Coordinates, Objective};

#[derive(Clone, Copy)]
pub(super) struct Rounding {
    /// Two objectives this close cannot be told apart.
    pub in_value: f64,
    /// The error in an entry of the gradient, for a column of size 1.
    pub in_gradient: f64,
    /// What errors in the scores add to the gap. No weights in this float type can be shown to do better.
    pub floor: f64,
    /// The same for scores in `f64`.
    pub floor_in_f64: f64,
}

impl Rounding {
    pub fn at(objective: &Objective, point: &[f64], loss: f64, value: f64) -> Self {
        let Coordinates { problem, centre, shifted_centre, scale, .. } = objective.coordinates;
        let (epsilon, properties) = (objective.epsilon(), problem.spec.loss.properties());
        // A score errs in proportion to its terms, which a back end takes before centring. A model's
        // bias then cancels the weights' product with the centre.
        let (mut squares, mut cancelled, mut terms) = (0.0, 0.0, vec![0.0; scale.len()]);
        vectorized!(
            for (entries, offset) in point.chunks(scale.len() + 1).zip(&problem.spec.target_offset) {
                let mut square_with = |centre: &[f64]| {
                    for ((term, weight), (centre, scale)) in
                        terms.iter_mut().zip(&entries[1..]).zip(centre.iter().zip(scale))
                    {
                        *term = weight * centre * scale;
                    }
                    dot(&terms, &terms)
                };
                squares += (entries[0] - offset) * (entries[0] - offset) + dot(&entries[1..], &entries[1..]);
                squares += if objective.reads_centred_rows() { 0.0 } else { square_with(shifted_centre) };
                cancelled += offset * offset + square_with(centre);
                if objective.coordinates.columns.is_none() && problem.summary.is_f32 {
                    cancelled += square_with(&problem.summary.origin);
                }
            }
        );
        let in_score = epsilon * squares.sqrt();
        // A row's residuals are bounded by its loss: |r|² ≤ 2 × curvature × loss.
        let residual = (2.0 * properties.greatest_curvature * loss).sqrt();
        // A block's chain errs most when its terms share a sign, and the blocks' errors average out.
        let in_gradient = epsilon * residual * (0.25 + 64.0 / (problem.summary.rows.max(256) as f64).sqrt());
        let (slope, curvature) = match problem.spec.loss.is_quadratic() {
            true => (value.sqrt(), 1.0),
            false => (value, value.min(1.0)),
        };
        let floor_in_f64 = 4.0 * curvature * f64::EPSILON * f64::EPSILON * (squares + 16.0 * cancelled);
        // The row weights are rounded to the data's type too, which moves the optimum.
        let floor = floor_in_f64.max(4.0 * curvature * in_score * in_score)
            + problem.epsilon() * problem.epsilon() * value;
        Self {
            in_value: 4.0 * (epsilon * value + in_score * slope) + floor,
            in_gradient,
            floor,
            floor_in_f64,
        }
    }
}

/// The factor on [`Rounding::in_gradient`] for an entry of an output: the size of its column as a pass reads it.
#[inline(always)]
pub(super) fn column_size(objective: &Objective, entry: usize) -> f64 {
    let Coordinates { shifted_centre, scale, .. } = objective.coordinates;
    match entry.checked_sub(1) {
        Some(column) if !objective.reads_centred_rows() => {
            1.0 + (shifted_centre[column] * scale[column]).abs()
        }
        _ => 1.0,
    }
}

//! What rounding does to a pass, to first order, with errors taken as independent.

use monolayer_core::Link;

use crate::problem::{Coordinates, Objective, support};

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
        let Coordinates { problem, columns, centre, shifted_centre, scale, .. } = objective.coordinates;
        let (epsilon, link) = (objective.epsilon(), problem.spec.loss.link());
        // A score errs in proportion to its terms, which a back end takes before centring. A model's
        // bias then cancels the weights' product with the centre.
        let (mut squares, mut cancelled) = (problem.offset_size() * problem.offset_size(), 0.0);
        // The margin of 1, and the rounding of a mean or a target, act as one more term.
        squares += f64::from(matches!(link, Link::Log | Link::Sign));
        let offsets = if objective.reads_centred_rows() { 0.0 } else { 1.0 };
        let origin = |column: usize| {
            problem.summary.origin[columns.as_ref().map_or(column, |all| all[column] as usize)]
        };
        for (entries, offset) in point.chunks(scale.len() + 1).zip(&problem.spec.target_offset) {
            squares += (entries[0] - offset) * (entries[0] - offset);
            cancelled += offset * offset;
            let mut add = |column: usize| {
                let (entry, weight) = (entries[column + 1], entries[column + 1] * scale[column]);
                let (shifted, whole) =
                    (weight * shifted_centre[column] * offsets, weight * (centre[column] + origin(column)));
                squares += entry * entry + shifted * shifted;
                cancelled += whole * whole;
            };
            if objective.penalty.l1 > 0.0 {
                support(&entries[1..]).for_each(add)
            } else {
                (0..scale.len()).for_each(&mut add)
            }
        }
        let in_score = epsilon * squares.sqrt();
        // A row's residuals are bounded by its loss: |r|² ≤ 2 × curvature × loss.
        let residual = (2.0 * problem.greatest_curvature(loss) * loss).sqrt();
        // A block's chain errs most when its terms share a sign, and the blocks' errors average out.
        let in_gradient = epsilon * residual * (0.25 + 64.0 / (problem.summary.rows.max(256) as f64).sqrt());
        let slope = match link {
            Link::Identity => value.sqrt(),
            Link::Sigmoid | Link::Softmax => value,
            Link::Log | Link::Sign => residual,
        };
        let curvature = problem.mean_curvature(value);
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

/// A column whose mean is over eight deviations is read with its mean subtracted.
pub(super) const MOST_COLUMN_SIZE: f64 = 10.0;

/// The factor on [`Rounding::in_gradient`] for an entry of an output: the size of its column as a pass reads it.
#[inline(always)]
pub(super) fn column_size(objective: &Objective, entry: usize) -> f64 {
    let Coordinates { shifted_centre, scale, .. } = objective.coordinates;
    match entry.checked_sub(1) {
        Some(column) if !objective.reads_centred_rows() => {
            (1.0 + (shifted_centre[column] * scale[column]).abs()).min(MOST_COLUMN_SIZE)
        }
        _ => 1.0,
    }
}

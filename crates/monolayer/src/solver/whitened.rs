//! A last resort for nearly dependent columns without a penalty, such as raw powers of years.
//!
//! A Hessian squares their condition number, and Newton's method stalls. In the basis of least squares'
//! CholeskyQR they are orthonormal, so the same problem is easy on a copy of the rows in that basis.

use monolayer_core::{Convexity, Rows};

use super::cost::MOST_DENSE;
use super::least_norm::NullSpace;
use super::least_squares::Factor;
use super::method::Methods;
use super::solution::{Solution, Stop};
use crate::allocation::require_values;
use crate::data::Dataset;
use crate::error::Result;
use crate::problem::{Coordinates, Objective, Problem};
use crate::rows::{self, Gathered};
use crate::settings::Settings;

/// The most values that are copied.
const MOST_COPIED: usize = 1 << 26;

/// A better solution in place of one that has stalled or lost columns, if this finds one.
pub(super) fn rescue(objective: &mut Objective, stalled: Solution) -> Result<Solution> {
    let (coordinates, problem) = (objective.coordinates, objective.coordinates.problem);
    let (size, count) = (coordinates.per_output(), problem.summary.rows);
    let applies = (stalled.stop == Stop::Stalled || stalled.has_lost_columns)
        && objective.penalty.is_none()
        && problem.spec.loss.properties().convexity == Convexity::Convex;
    if !applies || size > MOST_DENSE.min(count) || size * count > MOST_COPIED {
        return Ok(stalled);
    }
    require_values(2 * size * count)?;
    let factor = Factor::of(objective)?;
    let (data, engine) = objective.rows.gather()?;
    let copy = whitened(coordinates, &data, &factor);
    let Settings { bias, max_passes, tolerance, .. } = *problem.settings;
    let (model, l2) = (Some(problem.spec.loss), Some(0.0));
    let settings = Settings { model, l2, bias, max_passes, tolerance, ..Settings::default() };
    let inner_rows = &mut *rows::open(&copy.dataset()?, 0, engine)?;
    let inner_problem = Problem::new(inner_rows, &settings)?;
    let inner = &Coordinates::new(&inner_problem);
    let inner_objective = &mut Objective::new(inner, inner_rows, objective.monitor);
    let solution = Methods::new(inner, inner.start()?).solve(inner_objective, f64::INFINITY)?;

    let model = inner.model(&solution.point);
    let mut point: Vec<f64> =
        model.weights.iter().flat_map(|weights| [&[0.0], &weights[..]].concat()).collect();
    factor.backward(&mut point);
    point.iter_mut().step_by(size).zip(&model.bias).for_each(|(entry, bias)| *entry += bias);
    NullSpace::new(coordinates, factor.null_vectors).remove_from(coordinates, &mut point);
    // Back on the columns themselves, large weights cancel, and their rounding may undo the gain.
    objective.is_widened = true;
    let value = objective.evaluate(&point, &mut vec![0.0; point.len()])?;
    let is_kept =
        (value - solution.value).abs() <= 1e-7 * solution.value && value <= (1.0 + 1e-7) * stalled.value;
    Ok(if is_kept { Solution { point, value, ..solution } } else { stalled })
}

/// The rows that have weight, in the factor's basis.
fn whitened(coordinates: &Coordinates, data: &Dataset, factor: &Factor) -> Gathered {
    let weight = |row: &u32| coordinates.problem.spec.weight(data, *row as usize);
    let rows: Vec<u32> =
        data.selected().iter().map(|row| row as u32).filter(|row| weight(row) > 0.0).collect();
    let (width, mut entries) = (coordinates.scale.len(), Vec::new());
    for row in Gathered::new(&Dataset { rows: Some(&rows), ..*data }).values.chunks(width) {
        let columns = row.iter().zip(&coordinates.centre).zip(&coordinates.scale);
        entries.extend([1.0].into_iter().chain(columns.map(|((x, centre), scale)| (x - centre) * scale)));
    }
    factor.forward(&mut entries);
    let values = entries.chunks(width + 1).flat_map(|row| &row[1..]).copied().collect();
    let mut copy = Gathered::with_features(data, Rows::Picked(&rows), values, width);
    copy.weights = rows.iter().map(weight).collect();
    copy
}

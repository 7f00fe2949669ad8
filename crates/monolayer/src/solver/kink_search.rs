//! The least objective along a step that was too long for the squared hinge.
//!
//! A model of the curvature knows nothing of the rows outside the margin, so such a step ends at a wall
//! of them. Backtracking would stop short of it, and the next step would run into it again. The minimum
//! lies just inside, where the next Hessian sees those rows.

use super::iterate::Iterate;
use crate::error::Result;

/// A trial is near enough once it has this share of the first slope.
const LEFT_OF_SLOPE: f64 = 0.5;

/// `trial` gives the iterate and the slope at a length. The slope is `first` at 0, and `beyond` is a
/// length with a slope above 0. The result is the last trial, if that was near the minimum.
pub(super) fn search(
    first: f64,
    mut beyond: (f64, f64),
    most_trials: usize,
    mut trial: impl FnMut(f64) -> Result<(Iterate, f64)>,
) -> Result<Option<Iterate>> {
    let (mut short, mut further): (_, Option<(f64, f64)>) = ((0.0, first), None);
    for _ in 0..most_trials {
        // The slope is piecewise linear, so two trials on the wall's last piece give its zero exactly.
        let zero = |(a, at_a): (f64, f64), (b, at_b): (f64, f64)| a - at_a * (a - b) / (at_a - at_b);
        let length = match further.map(|further| zero(beyond, further)) {
            Some(length) if short.0 < length && length < beyond.0 => length,
            _ => zero(short, beyond).max(short.0 + 0.1 * (beyond.0 - short.0)),
        };
        let (at, slope) = trial(length)?;
        if slope.abs() <= -LEFT_OF_SLOPE * first {
            return Ok(Some(at));
        } else if slope < 0.0 {
            (short, further) = ((length, slope), None);
        } else {
            further = Some(std::mem::replace(&mut beyond, (length, slope)));
        }
    }
    Ok(None)
}

//! A backtracking line search with Armijo's condition. Each trial is a pass, so the first good one is taken.

use monolayer_core::order::dot;
use monolayer_core::{Convexity, Link};

use super::iterate::Iterate;
use super::kink_search;
use crate::error::Result;
use crate::problem::Objective;

/// The share of the predicted descent that a step must deliver.
const ARMIJO: f64 = 1e-4;
const MOST_TRIALS: usize = 30;

#[derive(Clone, Copy)]
pub(super) struct Direction<'a> {
    pub step: &'a [f64],
    /// The objective's slope along it; under L1, its mean slope to first order.
    pub slope: f64,
    /// If the whole step leaves this share of the slope, a longer one is tried.
    pub still_steep: f64,
}

pub(super) struct AcceptedStep {
    pub next: Iterate,
    /// How much the objective fell.
    pub gain: f64,
    /// Whether it went the whole way. Only then does an L1 direction leave exact zeros.
    pub is_whole: bool,
}

/// A step that lowers the objective, if one is found within `most_passes`. Differences in the
/// objective can be lost in rounding, and then the slopes at both ends are trusted instead.
pub(super) fn search(
    objective: &mut Objective,
    from: &Iterate,
    Direction { step: direction, slope, still_steep }: Direction,
    most_passes: usize,
) -> Result<Option<AcceptedStep>> {
    if slope.is_nan() || slope >= 0.0 {
        return Ok(None);
    }
    let smooth_slope = dot(direction, &from.gradient);
    let size = |vector: &[f64]| dot(vector, vector).sqrt();
    // Where sigmoids are flat, the model sees no end to a step. With squared error, a leap can
    // even land where they all are: lower than here, and with no way on.
    let reach = match objective.coordinates.problem.spec.loss.properties().convexity {
        Convexity::Quadratic => f64::INFINITY,
        Convexity::NonConvex | Convexity::Count => 1.0,
        Convexity::Convex => 1e3,
    };
    let mut length = (reach * (1.0 + size(&from.point)) / size(direction)).min(1.0);
    let (mut best, mut may_grow): (Option<AcceptedStep>, bool) =
        (None, objective.penalty.l1 == 0.0 && length == 1.0);
    let moved =
        |length: f64| from.point.iter().zip(direction).map(|(value, step)| value + length * step).collect();
    let mut may_find_wall = objective.coordinates.problem.spec.loss.link() == Link::Sign;
    for _ in 0..MOST_TRIALS.min(most_passes) {
        let point: Vec<f64> = moved(length);
        if point == from.point {
            break;
        }
        let next = Iterate::new(objective, point)?;
        let end_slope = slope + (dot(direction, &next.gradient) - smooth_slope);
        let mut gain = from.value - next.value;
        if gain.abs() <= from.rounding.in_value {
            gain = -0.5 * length * (slope + end_slope);
        }
        if gain >= -ARMIJO * length * slope
            && end_slope.is_finite()
            && best.as_ref().is_none_or(|best| gain > best.gain)
        {
            best = Some(AcceptedStep { next, gain, is_whole: length == 1.0 });
            if !may_grow || end_slope > still_steep * slope {
                break;
            }
            length *= 4.0;
        } else if best.is_some() {
            break;
        } else {
            if std::mem::take(&mut may_find_wall) && end_slope > 0.0 {
                let trial = |length: f64| {
                    let next = Iterate::new(objective, moved(length))?;
                    let end_slope = slope + (dot(direction, &next.gradient) - smooth_slope);
                    Ok((next, end_slope))
                };
                let found =
                    kink_search::search(slope, (length, end_slope), MOST_TRIALS.min(most_passes / 2), trial)?;
                if let Some(next) = found.filter(|next| next.value < from.value) {
                    return Ok(Some(AcceptedStep { gain: from.value - next.value, next, is_whole: false }));
                }
            }
            // The minimum of the parabola through what is known, kept from either end.
            let minimum = 0.5 * slope * length / (gain + slope * length);
            length *= if minimum.is_finite() { minimum.clamp(0.02, 0.5) } else { 0.02 };
            may_grow = false;
        }
    }
    Ok(best)
}

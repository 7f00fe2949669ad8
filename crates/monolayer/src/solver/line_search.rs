//! Finding how far to go along a direction. Each trial is a pass, so the first good one is taken.

use monolayer_core::Convexity;
use monolayer_core::order::dot;

use crate::error::Result;
use crate::problem::Objective;

/// The share of the promised descent that a step must deliver.
const ENOUGH: f64 = 1e-4;
/// A step that leaves this share of the slope was too short to teach anything.
const STILL_STEEP: f64 = 0.9;
const MOST_TRIALS: usize = 30;

/// A point, with the objective there and the gradient of its smooth part.
pub(super) struct Iterate {
    pub point: Vec<f64>,
    pub value: f64,
    pub gradient: Vec<f64>,
}

impl Iterate {
    pub fn new(objective: &mut Objective, point: Vec<f64>) -> Result<Self> {
        let mut gradient = vec![0.0; point.len()];
        Ok(Self { value: objective.evaluate(&point, &mut gradient)?, point, gradient })
    }
}

pub(super) struct AcceptedStep {
    pub next: Iterate,
    /// How much the objective fell.
    pub gain: f64,
    /// Whether it went the whole way. Only then does an L1 direction leave exact zeros.
    pub is_whole: bool,
}

/// A step that lowers the objective, if one is found within `most_passes`. Differences in the
/// objective below `noise` are rounding, so there the slopes at both ends are trusted instead.
pub(super) fn search(
    objective: &mut Objective,
    from: &Iterate,
    direction: &[f64],
    slope: f64,
    noise: f64,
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
        Convexity::NonConvex => 1.0,
        Convexity::Convex => 1e3,
    };
    let mut length = (reach * (1.0 + size(&from.point)) / size(direction)).min(1.0);
    let (mut best, mut may_grow): (Option<AcceptedStep>, bool) =
        (None, objective.penalty.l1 == 0.0 && length == 1.0);
    for _ in 0..MOST_TRIALS.min(most_passes) {
        let point: Vec<f64> =
            from.point.iter().zip(direction).map(|(value, step)| value + length * step).collect();
        if point == from.point {
            break;
        }
        let next = Iterate::new(objective, point)?;
        let end_slope = slope + (dot(direction, &next.gradient) - smooth_slope);
        let mut gain = from.value - next.value;
        if gain.abs() <= noise {
            gain = -0.5 * length * (slope + end_slope);
        }
        if gain >= -ENOUGH * length * slope
            && end_slope.is_finite()
            && best.as_ref().is_none_or(|best| gain > best.gain)
        {
            best = Some(AcceptedStep { next, gain, is_whole: length == 1.0 });
            if !may_grow || end_slope > STILL_STEEP * slope {
                break;
            }
            length *= 4.0;
        } else if best.is_some() {
            break;
        } else {
            // The minimum of the parabola through what is known, kept from either end.
            let minimum = 0.5 * slope * length / (gain + slope * length);
            length *= if minimum.is_finite() { minimum.clamp(0.02, 0.5) } else { 0.02 };
            may_grow = false;
        }
    }
    Ok(best)
}

//! L1 on a working set of columns that are mostly zero: orthant-wise L-BFGS (Andrew and Gao 2007).
//!
//! A pass over such a set costs a small share of its Hessian, so many cheap steps beat a few exact ones.
//! Unlike OWL-QN's, these steps may go against an entry's slope, and the past steps count only in the
//! entries that are free to move.

use std::collections::VecDeque;

use monolayer_core::order::dot;
use monolayer_core::{shrink, vectorized};

use super::iterate::Iterate;
use super::lbfgs::{Pair, differences, two_loop};
use super::line_search::{self, Direction};
use crate::error::Result;
use crate::problem::Objective;

const STEPS_REMEMBERED: usize = 12;
/// How often a step is halved before it is given up.
const MOST_HALVINGS: usize = 30;

/// When to stop.
#[derive(Clone, Copy)]
pub(super) enum Goal {
    /// The steepest slope has fallen to this share.
    Reduction(f64),
    /// No entry breaks its optimality condition by over this share of its L1 weight.
    Violation(f64),
}

/// Descends for at most `most_passes`, and says whether it reached the goal.
pub(super) fn run(
    objective: &mut Objective,
    at: &mut Iterate,
    goal: Goal,
    most_passes: usize,
) -> Result<bool> {
    let l1: Vec<f64> =
        objective.coordinates.penalty_scale.iter().map(|scale| objective.penalty.l1 * scale).collect();
    let (last_pass, mut pairs, mut first) =
        (objective.monitor.progress.passes + most_passes, VecDeque::new(), None);
    loop {
        // The subgradient of least norm.
        let entries = at.point.iter().zip(&at.gradient).zip(&l1);
        let slopes: Vec<f64> = entries
            .map(|((&x, &g), &l1)| if x == 0.0 { shrink(g, l1) } else { g + l1.copysign(x) })
            .collect();
        let square = dot(&slopes, &slopes);
        let is_reached = match goal {
            Goal::Reduction(share) => square <= share * share * *first.get_or_insert(square),
            // The bias's slope counts against the whole objective.
            Goal::Violation(share) => {
                slopes[0].abs() <= 1e-3 * share * at.value
                    && slopes.iter().zip(&l1).skip(1).all(|(slope, l1)| slope.abs() <= share * l1)
            }
        };
        let passes_left = last_pass.saturating_sub(objective.monitor.progress.passes);
        if is_reached || passes_left == 0 {
            return Ok(is_reached);
        }
        let is_free = at.point.iter().zip(&slopes).map(|(&x, &slope)| f64::from((x != 0.0) | (slope != 0.0)));
        let step =
            within_orthant(&at.point, &slopes, direction(&pairs, &slopes, &is_free.collect::<Vec<_>>()));
        let direction = Direction { step: &step, slope: dot(&step, &slopes), still_steep: 1.0 };
        let Some(found) = line_search::search(objective, at, direction, passes_left)? else {
            if std::mem::take(&mut pairs).is_empty() {
                return Ok(false);
            }
            continue;
        };
        pairs.drain(..(pairs.len() + 1).saturating_sub(STEPS_REMEMBERED));
        pairs.push_back(differences(at, &found.next));
        *at = found.next;
    }
}

/// The two-loop recursion on steps and changes of the gradient, in the entries where `is_free` is 1.
fn direction(pairs: &VecDeque<[Vec<f64>; 2]>, slopes: &[f64], is_free: &[f64]) -> Vec<f64> {
    let masked = |all: &Vec<f64>| all.iter().zip(is_free).map(|(x, free)| x * free).collect();
    let free: VecDeque<Pair> =
        vectorized!(pairs.iter().filter_map(|pair| Pair::new(pair.each_ref().map(masked))).collect());
    two_loop(&free, slopes, |_| {
        free.back().map_or(1.0, |pair| pair.curvature / dot(&pair.change, &pair.change))
    })
}

/// A step along `direction` in which each weight stops at zero, and a zero only goes down its slope.
/// That can turn it uphill, and then it is halved.
fn within_orthant(point: &[f64], slopes: &[f64], mut direction: Vec<f64>) -> Vec<f64> {
    let mut step = direction.clone();
    for _ in 0..MOST_HALVINGS {
        for ((step, &whole), (&x, &slope)) in step.iter_mut().zip(&direction).zip(point.iter().zip(slopes)) {
            let side = if x == 0.0 { -slope } else { x }.signum();
            *step = if (x + whole) * side < 0.0 { -x } else { whole };
        }
        step[0] = direction[0];
        if dot(&step, slopes) < 0.0 {
            break;
        }
        direction.iter_mut().for_each(|value| *value *= 0.5);
    }
    step
}

//! The Newton decrement by preconditioned conjugate gradients, where the Hessian is too large to form.
//!
//! It rises towards the true one with each iteration, so it is an estimate and never a proof.

use monolayer_core::order::{add_scaled, dot};

use super::duality::Gap;
use super::iterate::Iterate;
use super::newton_system::{Finding, SEPARATING_REACH};
use super::preconditioner::Preconditioner;
use crate::error::Result;
use crate::problem::Objective;

const MOST_ITERATIONS: usize = 200;
/// The decrement has settled once so many iterations in a row have each added under a hundredth.
const QUIET_ITERATIONS: usize = 3;

/// Gives up as soon as the gap exceeds `enough`.
pub(super) fn estimate(
    objective: &mut Objective,
    at: &Iterate,
    preconditioner: &Preconditioner,
    enough: f64,
) -> Result<Finding> {
    let (mut residual, mut direction) = (at.gradient.clone(), vec![0.0; at.point.len()]);
    let (mut step, mut last_square, mut decrement, mut quiet) = (direction.clone(), f64::INFINITY, 0.0, 0);
    for _ in 0..MOST_ITERATIONS {
        let mut solved = residual.clone();
        preconditioner.solve(&mut solved);
        let square = dot(&solved, &residual);
        add_scaled(&mut solved, square / last_square, &direction);
        (direction, last_square) = (solved, square);
        let (mut product, _) = objective.hessian_product(&at.point, &direction, 1)?;
        objective.add_l2_gradient(objective.penalty.l2, &direction, &mut product);
        let length = square / dot(&direction, &product);
        if !(length.is_normal() && length > 0.0) {
            break;
        }
        add_scaled(&mut step, -length, &direction);
        add_scaled(&mut residual, -length, &product);
        decrement += length * square;
        quiet = if length * square < 0.01 * decrement { quiet + 1 } else { 0 };
        if quiet == QUIET_ITERATIONS || decrement > enough {
            break;
        }
    }
    let may_separate = objective.penalty.is_none() && objective.coordinates.problem.can_separate();
    let is_separating = may_separate
        && decrement <= enough
        && objective.hessian_product(&at.point, &step, 1)?.1.reach >= SEPARATING_REACH;
    // Four times the half decrement, for what the iterations have not found.
    Ok(Finding {
        gap: Gap { computed: 2.0 * decrement, rounding: 0.0, floor: at.rounding.floor },
        is_separating,
        has_lost_columns: false,
    })
}

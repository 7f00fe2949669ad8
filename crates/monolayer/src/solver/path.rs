//! The `auto` solver's entry: a path of penalties, each solved from the last one's weights.

use super::cost::Cost;
use super::method::Methods;
use super::solution::{Solution, Stop, Visitor};
use super::{row_space, whitened};
use crate::error::Result;
use crate::problem::{Objective, Penalty};

/// Wide least squares promises six digits of the weights, which takes about twelve of the objective.
const SIX_DIGITS: f64 = 1e-14;

/// Hands `visit` the solution for each of `penalties`, with the objective that it is for.
pub(crate) fn follow_path(
    objective: &mut Objective,
    mut penalties: &[Penalty],
    visit: &mut Visitor,
) -> Result<()> {
    let (coordinates, problem) = (objective.coordinates, objective.coordinates.problem);
    let mut start = coordinates.start()?;
    let is_smooth = !problem.settings.positive && penalties.iter().all(|penalty| penalty.l1 == 0.0);
    let cost = Cost::of(problem);
    let is_wide = is_smooth && cost.is_wide(penalties.iter().any(|penalty| penalty.is_none()));
    // What the row space would cost, in passes, is how long L-BFGS may try first.
    let mut patience = cost.row_space_in_passes().filter(|_| is_wide);
    if patience.is_some_and(|passes| cost.is_row_space_cheap(passes, penalties)) {
        penalties = row_space::follow_path(objective, penalties, &start, visit)?;
        patience = None;
    }
    if penalties.is_empty() {
        return Ok(());
    }
    let mut methods = Methods::new(coordinates, std::mem::take(&mut start));
    if is_wide && problem.spec.loss.is_quadratic() {
        methods.tolerance.tighten(SIX_DIGITS);
    }
    while let [penalty, rest @ ..] = penalties {
        let first_pass = objective.monitor.progress.passes;
        objective.penalty = *penalty;
        let solution: Solution = methods.solve(objective, patience.unwrap_or(f64::INFINITY))?;
        if patience.is_some() && solution.stop == Stop::Stalled {
            penalties = row_space::follow_path(objective, penalties, &solution.point, visit)?;
            patience = None;
            continue;
        }
        patience = patience.map(|passes| passes - (objective.monitor.progress.passes - first_pass) as f64);
        visit(whitened::rescue(objective, solution)?, objective)?;
        penalties = rest;
    }
    Ok(())
}

//! A regularisation path: one fit after another, each starting from the last.

use crate::error::Result;
use crate::problem::Objective;
use crate::solver::{QuasiNewton, Solution};

/// Hands `visit` the solution for each of the penalty's `strengths`. The path is part `part` of `parts` of the work.
pub(super) fn follow(
    objective: &mut Objective,
    strengths: &[f64],
    (part, parts): (usize, f64),
    mut visit: impl FnMut(Solution, &mut Objective) -> Result<()>,
) -> Result<()> {
    let mut solver = QuasiNewton::new(objective.coordinates)?;
    for (index, &strength) in strengths.iter().enumerate() {
        objective.penalty = objective.coordinates.problem.penalty_of(strength);
        objective.monitor.progress.done = Some((part as f64 + index as f64 / strengths.len() as f64) / parts);
        let solution = solver.solve(objective)?;
        visit(solution, objective)?;
    }
    Ok(())
}

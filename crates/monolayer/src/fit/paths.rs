//! Paths of penalties, and the strengths that suit the data.

use monolayer_core::math::{exp, log};

use monolayer_core::Link;

use crate::error::{Result, Setting};
use crate::problem::{Objective, Penalty};
use crate::settings::Solver;
use crate::solver::{self, Solution};

/// Strengths on the default path, with L1 and without.
const STRENGTHS: [usize; 2] = [100, 8];

/// Hands `visit` the solution for each of the penalty's `strengths`.
pub(super) fn follow(
    objective: &mut Objective,
    strengths: &[f64],
    mut visit: impl FnMut(Solution, &mut Objective) -> Result<()>,
) -> Result<()> {
    let problem = objective.coordinates.problem;
    Setting::Solver
        .expect(problem.settings.solver == Solver::Auto, || "must be auto for a path of penalties".into())?;
    strengths.iter().try_for_each(|&strength| Setting::Penalty.at_least_zero(strength))?;
    let (penalties, mut done): (Vec<Penalty>, _) =
        (strengths.iter().map(|&strength| problem.penalty_of(strength)).collect(), 0.0);
    objective.monitor.progress.done = Some(done);
    solver::follow_path(objective, &penalties, &mut |solution, objective| {
        done += 1.0;
        objective.monitor.progress.done = Some(done / strengths.len() as f64);
        visit(solution, objective)
    })
}

/// Evenly spaced in their logarithm, from a penalty that leaves nothing or little to one that changes little.
pub(super) fn default_strengths(objective: &mut Objective) -> Result<Vec<f64>> {
    let (coordinates, problem) = (objective.coordinates, objective.coordinates.problem);
    let unit = problem.penalty_of(1.0);
    let (strongest, weakest) = if unit.l1 > 0.0 {
        // From the steepest slope at zero on, every weight is zero.
        let point = best_without_weights(objective)?;
        let mut gradient = vec![0.0; point.len()];
        objective.evaluate(&point, &mut gradient)?;
        let pull = |slope: f64| if problem.settings.positive { -slope } else { slope.abs() };
        let entries = gradient
            .into_iter()
            .zip(coordinates.penalty_scale.iter().cycle())
            .filter(|(_, scale)| **scale > 0.0);
        let steepest = entries.map(|(slope, scale)| pull(slope) / scale).fold(0.0, f64::max) / unit.l1;
        (steepest, steepest * if problem.summary.rows < problem.summary.features { 0.01 } else { 1e-4 })
    } else {
        let scale = coordinates.typical_penalty_scale();
        let variance = problem.loss_unit() / (scale * scale * unit.l2);
        (
            variance * if problem.spec.loss.is_quadratic() { 10.0 } else { 1.0 },
            0.03 * variance / problem.summary.rows as f64,
        )
    };
    if weakest < f64::MIN_POSITIVE {
        return Ok(vec![1.0]);
    }
    let count = STRENGTHS[usize::from(unit.l1 == 0.0)];
    let step = log(weakest / strongest) / (count - 1) as f64;
    Ok((0..count).map(|index| strongest * exp(step * index as f64)).collect())
}

fn best_without_weights(objective: &mut Objective) -> Result<Vec<f64>> {
    let (problem, mut point) = (objective.coordinates.problem, objective.coordinates.constant_guess());
    // With offsets, the bias of a model of classes has no closed form.
    if problem.summary.has_offsets && matches!(problem.spec.loss.link(), Link::Sigmoid | Link::Sign) {
        let penalty = objective.penalty;
        solver::follow_path(objective, &[Penalty { l2: 0.0, l1: 1e150 }], &mut |solution, _| {
            point[0] = solution.point[0];
            Ok(())
        })?;
        objective.penalty = penalty;
    }
    Ok(point)
}

//! Choosing the penalty by held-out loss. A fold is a list of row numbers; no row is copied.

use monolayer_core::math::{exp, log};

use super::outcome::Validation;
use super::path;
use crate::data::{Dataset, Target, stratified_folds};
use crate::error::{Error, Result, require};
use crate::problem::{Coordinates, Monitor, Objective, Penalty};
use crate::rows::InMemory;
use crate::settings::CrossValidation;
use crate::solver::Stop;

/// Strengths on the default path.
const STRENGTHS: usize = 8;

pub(super) fn run(
    local: &mut dyn InMemory,
    data: &Dataset,
    plan: &CrossValidation,
    whole: &Coordinates,
    monitor: &mut Monitor,
) -> Result<Validation> {
    let problem = whole.problem;
    // Rows without weight would only unbalance the folds.
    let rows: Vec<u32> =
        data.selected().iter().filter(|&row| data.weight(row) > 0.0).map(|row| row as u32).collect();
    let fold_of = folds(data, &rows, plan.folds, problem.settings.seed)?;
    let mut strengths = plan.strengths.clone();
    if strengths.is_empty() {
        let penalty = Penalty { l2: 0.0, l1: 0.0 };
        strengths = default_strengths(&mut Objective { coordinates: whole, penalty, rows: local, monitor })?;
    }
    let (mut losses, mut unconverged) = (vec![0.0; strengths.len()], 0);
    for fold in 0..plan.folds {
        let part = |held: bool| {
            Some(
                rows.iter()
                    .zip(&fold_of)
                    .filter(|&(_, &of)| (of as usize == fold) == held)
                    .map(|(&row, _)| row)
                    .collect(),
            )
        };
        local.select(part(false));
        let training = problem.on_other_rows(local)?;
        let coordinates = &Coordinates::new(&training);
        let (penalty, mut points) = (training.penalty(), Vec::new());
        let objective = &mut Objective { coordinates, penalty, rows: local, monitor };
        path::follow(objective, &strengths, (fold, plan.folds as f64 + 0.2), |solution, _| {
            unconverged += usize::from(solution.stop != Stop::Converged);
            points.push(solution.point);
            Ok(())
        })?;
        local.select(part(true));
        let held_out = &mut Objective { coordinates, penalty, rows: local, monitor };
        for (loss, point) in losses.iter_mut().zip(points) {
            *loss += held_out.total_loss(&point)? / problem.columns.weight;
        }
    }
    local.select(None);
    let chosen =
        (0..losses.len()).fold(0, |best, index| if losses[index] < losses[best] { index } else { best });
    Ok(Validation { strengths, losses, chosen, unconverged })
}

fn folds(data: &Dataset, rows: &[u32], folds: usize, seed: u64) -> Result<Vec<u32>> {
    let Target::Classes { codes, labels } = data.target else {
        require!(
            rows.len() >= folds,
            "there are {} rows, fewer than the {folds} folds of the cross-validation",
            rows.len()
        );
        return Ok(stratified_folds(rows.len(), |_| 0, folds, seed));
    };
    let mut counts = vec![0; labels.len()];
    rows.iter().for_each(|&row| counts[codes[row as usize] as usize] += 1);
    if let Some((class, &rows)) = labels.iter().zip(&counts).find(|(_, count)| (1..folds).contains(count)) {
        return Err(Error::RareClass { class: class.clone(), rows, folds });
    }
    Ok(stratified_folds(rows.len(), |position| codes[rows[position as usize] as usize], folds, seed))
}

/// Evenly spaced in their logarithm, from a penalty that leaves little to one that changes little.
fn default_strengths(objective: &mut Objective) -> Result<Vec<f64>> {
    let coordinates = objective.coordinates;
    let problem = coordinates.problem;
    let unit = problem.penalty_of(1.0);
    let factor = || coordinates.penalty_scale.iter().cycle();
    let (strongest, weakest) = if unit.l1 > 0.0 {
        // Above the steepest slope at zero, every weight is zero.
        let point = coordinates.constant_guess();
        let mut gradient = vec![0.0; point.len()];
        objective.evaluate(&point, &mut gradient)?;
        let slopes = gradient
            .iter()
            .zip(factor())
            .filter(|(_, factor)| **factor > 0.0)
            .map(|(slope, factor)| slope.abs() / factor);
        let steepest = slopes.fold(0.0, f64::max) / unit.l1;
        (steepest * 0.5, steepest * 1e-4)
    } else {
        let factor = coordinates.typical_penalty_scale();
        let typical = 1.0 / (factor * factor * unit.l2);
        let curvature = if problem.spec.loss.is_quadratic() { 10.0 } else { 1.0 };
        (curvature * typical, 0.03 * typical / problem.summary.rows as f64)
    };
    if weakest < f64::MIN_POSITIVE {
        return Ok(vec![1.0]);
    }
    let step = log(weakest / strongest) / (STRENGTHS - 1) as f64;
    Ok((0..STRENGTHS).map(|index| strongest * exp(step * index as f64)).collect())
}

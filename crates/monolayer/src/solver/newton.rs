//! Newton's method with the exact Hessian, for a smooth convex objective with few enough entries.

use super::duality::{self, Gap};
use super::iterate::Iterate;
use super::line_search::{self, Direction};
use super::newton_system::{NewtonSystem, free_entries};
use super::stopping::{StoppingRule, Verdict};
use crate::error::Result;
use crate::problem::Objective;

/// A step that looks like separation is followed until the decrement is this share of the objective.
/// A minimum that is still further off is out of reach in `f64` anyway.
const SEPARATED: f64 = 1e-13;
/// Under separation a whole step leaves 1/e of the slope, so a longer one is worth a try.
const STILL_STEEP: f64 = 0.3;
/// Steps in a row that may fail to halve the decrement once the objective has stopped falling.
const MOST_IDLE_STEPS: usize = 5;

pub(super) fn run(objective: &mut Objective, rule: &mut StoppingRule, at: &mut Iterate) -> Result<()> {
    let (target, mut last, mut idle) = (rule.tolerance.target, f64::INFINITY, 0);
    while !rule.is_exact_fit(objective, at) {
        // By now quadratic convergence should have reached the target, and the free bound may do.
        if last <= 0.1 * target.sqrt() * at.value {
            rule.judge(objective, at, duality::from_gradient(objective, at));
            if rule.is_met() {
                break;
            }
        }
        let mut system = NewtonSystem::new(objective, at, free_entries(objective, |_, _| true), 1)?;
        let expected = Gap {
            computed: system.decrement,
            rounding: system.rounding(objective, at),
            floor: at.rounding.floor,
        };
        let is_at_rounding = expected.computed <= expected.rounding + expected.floor;
        let is_near = expected.total() <= target * at.value;
        let mut is_stuck = is_at_rounding || idle >= MOST_IDLE_STEPS;
        let mut step = None;
        let search = |objective: &mut Objective, rule: &StoppingRule| {
            let direction =
                Direction { step: &system.step, slope: -system.decrement, still_steep: STILL_STEEP };
            line_search::search(objective, at, direction, rule.passes_left(objective))
        };
        if !is_near && !is_stuck {
            step = search(objective, rule)?;
            is_stuck = step.is_none();
        }
        if step.is_none() {
            let finding = system.bound(objective, at)?;
            let is_settled = !finding.is_separating
                || system.decrement <= SEPARATED * at.value
                || is_stuck && objective.is_widened;
            // Separation is worth reporting even if rounding then stops the fit short.
            rule.is_separable |= is_settled && finding.is_separating;
            if is_settled && (rule.judge(objective, at, finding.gap) == Verdict::Converged || rule.is_met()) {
                (rule.is_separable, rule.has_lost_columns) =
                    (finding.is_separating, finding.has_lost_columns);
                if objective.penalty.is_none() && !finding.is_separating {
                    system.refine(objective, at, rule.passes_left(objective))?;
                    system.remove_null_space(objective, at, 0.1 * rule.tolerance.required * at.value)?;
                }
                break;
            }
            if !is_stuck || finding.gap.computed.is_infinite() && idle < MOST_IDLE_STEPS {
                step = search(objective, rule)?;
            }
        }
        match step {
            Some(step) => {
                let is_idle = step.gain <= at.rounding.in_value && system.decrement > 0.5 * last;
                (idle, last, *at) = (if is_idle { idle + 1 } else { 0 }, system.decrement, step.next);
                rule.record(objective, at);
            }
            None if rule.passes_left(objective) > 0 && at.widen(objective)? => {
                (idle, last) = (0, f64::INFINITY)
            }
            None => break,
        }
    }
    Ok(())
}

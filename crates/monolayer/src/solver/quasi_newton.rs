//! Preconditioned L-BFGS, and under L1 its proximal form: the method when a Hessian costs many passes.
//!
//! ```text
//! repeat:
//!     now and then, rebuild the preconditioner from a Gram matrix     preconditioner.rs
//!     direction = minimum of the quadratic model                      lbfgs.rs, proximal_step.rs
//!     if the model expects little more, try to prove it               duality.rs, newton_system.rs
//!     search along the direction; the whole step nearly always does   line_search.rs
//! ```

use monolayer_core::Convexity;
use monolayer_core::order::dot;

use super::cost::{Cost, MOST_DENSE};
use super::duality::{self, is_provable, penalty_term};
use super::iterate::Iterate;
use super::lbfgs::History;
use super::line_search::{self, Direction};
use super::newton_system::{NewtonSystem, free_biases, free_entries};
use super::preconditioner::Preconditioner;
use super::stopping::StoppingRule;
use super::{newton_cg, proximal_step};
use crate::error::Result;
use crate::problem::Objective;

/// A step that leaves this share of the slope was too short to say much about the curvature.
const STILL_STEEP: f64 = 0.9;

/// Runs until the gap is proved, no step helps, or the rule has counted `most_passes`. With a
/// finite `most_passes`, Newton's method is to follow, and is left whatever it does better.
pub(super) fn run(
    objective: &mut Objective,
    rule: &mut StoppingRule,
    at: &mut Iterate,
    (preconditioner, cost): (&mut Preconditioner, &Cost),
    most_passes: f64,
) -> Result<()> {
    preconditioner.prepare(objective, cost, at)?;
    let mut history = History::new(cost.steps_remembered());
    let mut prover = Prover {
        cost,
        has_successor: most_passes.is_finite(),
        looseness: 1.0,
        ceiling: f64::INFINITY,
        waited: 0.0,
        failures: 0,
    };
    // Only a whole step under L1 leaves exact zeros.
    let (mut is_retry, mut is_whole) = (false, true);
    while !rule.is_exact_fit(objective, at) && (rule.passes(objective) as f64) < most_passes {
        preconditioner.update(objective, cost, at, is_retry)?;
        let (step, slope) = if objective.penalty.l1 > 0.0 {
            proximal_step::direction(objective, preconditioner, &history, at, cost)?
        } else {
            let step = history.direction(preconditioner, &at.gradient);
            let slope = dot(&step, &at.gradient);
            (step, slope)
        };
        let expected = -0.5 * slope;
        if is_whole && prover.attempt(objective, rule, at, preconditioner, expected)? {
            break;
        }
        let direction = Direction { step: &step, slope, still_steep: STILL_STEEP };
        let is_at_rounding = expected < 0.01 * at.rounding.floor;
        let found = if is_at_rounding {
            None
        } else {
            line_search::search(objective, at, direction, rule.passes_left(objective))?
        };
        if let Some(found) = found {
            history.push(at, &found.next);
            (is_retry, is_whole, *at) = (false, found.is_whole || objective.penalty.l1 == 0.0, found.next);
            rule.record(objective, at);
            continue;
        }
        if rule.passes_left(objective) == 0 {
            rule.judge(objective, at, duality::from_gradient(objective, at));
            break;
        }
        // Stale curvature can point anywhere, so only a fresh model's failure is final.
        if is_retry || is_at_rounding {
            (prover.waited, prover.ceiling, prover.looseness) = (f64::INFINITY, f64::INFINITY, 1.0);
            if prover.attempt(objective, rule, at, preconditioner, 0.0)? || !at.widen(objective)? {
                break;
            }
        }
        history.clear();
        is_retry = !is_retry && !is_at_rounding;
    }
    Ok(())
}

/// Decides when a proof is worth its cost, and in which entries.
struct Prover<'a> {
    cost: &'a Cost,
    has_successor: bool,
    /// How many times the penalty's term the last bound was.
    looseness: f64,
    /// After a failure, the expected descent must fall below this.
    ceiling: f64,
    /// Passes for which a proof has been put off as too costly.
    waited: f64,
    /// Each makes the next sample four times as large.
    failures: u32,
}

impl Prover<'_> {
    /// Whether to stop. `expected` is the descent that the quadratic model still sees.
    fn attempt(
        &mut self,
        objective: &mut Objective,
        rule: &mut StoppingRule,
        at: &mut Iterate,
        preconditioner: &Preconditioner,
        expected: f64,
    ) -> Result<bool> {
        let allowed = rule.tolerance.required * at.value + at.rounding.floor;
        if expected > allowed {
            return Ok(false);
        }
        let plain = if is_provable(objective) {
            penalty_term(objective, at, &at.gradient, &[], 0.0, 0.0)
        } else {
            f64::INFINITY
        };
        let is_plain_enough = plain * self.looseness <= allowed;
        if is_plain_enough {
            rule.judge(objective, at, duality::from_gradient(objective, at));
        }
        if rule.is_met() || !is_plain_enough && expected > self.ceiling.min(0.01 * allowed) {
            return Ok(rule.is_met());
        }
        let entries = if is_plain_enough {
            free_biases(objective).collect()
        } else {
            weakly_penalised(objective, at, 0.25 * allowed)
        };
        if entries.len() > MOST_DENSE {
            if !is_provable(objective) && objective.penalty.l1 == 0.0 {
                let finding = newton_cg::estimate(objective, at, preconditioner, allowed)?;
                rule.judge(objective, at, finding.gap);
                (rule.is_separable, self.ceiling) = (finding.is_separating, 0.01 * expected);
            }
            return Ok(rule.is_met());
        }
        // The proof gets about a twentieth of the work so far, and at least as many rows as it needs.
        let passes = rule.passes(objective) as f64;
        // A proof in the biases alone mostly fails for want of another step, not of more rows.
        let doublings = 2 * self.failures.saturating_sub(if is_plain_enough { 2 } else { 0 }).min(15);
        let block_stride = (self.cost.proof_stride(entries.len(), 0.05 * passes) >> doublings).max(1);
        let price = self.cost.hessian_in_passes(entries.len()) / block_stride as f64;
        let is_convex =
            objective.coordinates.problem.spec.loss.properties().convexity != Convexity::NonConvex;
        if !is_provable(objective) && is_convex && self.has_successor {
            return Ok(true);
        }
        self.waited += 1.0;
        if plain.is_finite() && !is_plain_enough && price > 0.05 * passes + self.waited {
            return Ok(false);
        }
        let system = NewtonSystem::new(objective, at, entries, block_stride)?;
        let finding = system.bound(objective, at)?;
        // On a sample, or far from the end, a step can look like separation and not be.
        if !finding.is_separating || block_stride == 1 {
            rule.judge(objective, at, finding.gap);
        }
        if rule.is_met() {
            rule.is_separable = finding.is_separating;
            if objective.penalty.is_none() && !finding.is_separating && is_convex {
                system.remove_null_space(objective, at, 0.1 * allowed)?;
            }
        } else if is_plain_enough {
            self.looseness =
                (1.5 * self.looseness).max((finding.gap.total() / plain).min(16.0 * self.looseness));
            self.failures += u32::from(finding.gap.total() > 4.0 * allowed);
        } else {
            (self.ceiling, self.waited, self.failures) = (0.1 * expected, 0.0, self.failures + 1);
        }
        Ok(rule.is_met())
    }
}

/// The biases and the fewest columns without which the penalty's term is under `allowed`. Under L1
/// these are the entries that are not zero; without a proof, all.
fn weakly_penalised(objective: &Objective, at: &Iterate, allowed: f64) -> Vec<usize> {
    let scales = &objective.coordinates.penalty_scale;
    if objective.penalty.l1 > 0.0 {
        return free_entries(objective, |entry, _| at.point[entry] != 0.0);
    } else if !is_provable(objective) {
        return free_entries(objective, |_, _| true);
    }
    let mut terms = vec![0.0; scales.len()];
    for gradient in at.gradient.chunks(scales.len()) {
        for ((term, slope), &scale) in
            terms.iter_mut().zip(gradient).zip(scales).filter(|(_, scale)| **scale > 0.0)
        {
            let size = (slope.abs() + at.rounding.in_gradient) / scale;
            *term += size * size / (2.0 * objective.penalty.l2);
        }
    }
    let (mut sorted, mut sum) = (terms.clone(), 0.0);
    sorted.sort_unstable_by(f64::total_cmp);
    let least_weak = sorted.into_iter().find(|term| {
        sum += term;
        sum > allowed
    });
    free_entries(objective, |_, place| least_weak.is_some_and(|least| terms[place] >= least))
}

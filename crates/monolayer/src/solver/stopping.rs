//! When a fit may stop, given a bound on its gap.

use monolayer_core::Link;

use super::cost::Cost;
use super::duality::{Gap, is_provable};
use super::iterate::Iterate;
use super::solution::{Solution, Stop};
use crate::problem::{Objective, Problem};

/// Bounds that may follow one within the required gap, in pursuit of the target gap.
const EXTRA_BOUNDS: usize = 4;

/// What to do after a bound.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Verdict {
    Converged,
    GoOn,
    /// Rounding is all that is left, and it is too much: wider floats are the only way on.
    AtRounding,
}

/// The relative gaps that count, all as shares of the objective.
#[derive(Clone, Copy)]
pub(super) struct Tolerance {
    /// The default for the data's float type.
    pub usual: f64,
    /// What `Converged` must show, unless rounding puts that out of reach.
    pub required: f64,
    /// A smaller one, for methods that get there almost for nothing.
    pub target: f64,
}

impl Tolerance {
    pub fn of(problem: &Problem, cost: &Cost) -> Self {
        let (usual, finest) = if problem.summary.is_f32 { (1e-4, 1e-10) } else { (1e-6, 1e-20) };
        let required = problem.settings.tolerance.unwrap_or(usual).clamp(finest, usual);
        // Newton's method doubles the digits with each step.
        let is_free = problem.spec.loss.is_quadratic() || cost.is_tiny();
        Self { usual, required, target: if is_free { finest } else { required.min(usual * usual.sqrt()) } }
    }

    /// Requires at least this much.
    pub fn tighten(&mut self, required: f64) {
        self.required = self.required.min(required);
        self.target = self.target.min(required);
    }

    /// Whether `gap` is at most `share` of the least objective that it allows.
    fn is_within(gap: Gap, value: f64, share: f64) -> bool {
        gap.total() <= share * (value - gap.total())
    }

    fn verdict(self, gap: Gap, value: f64, is_widest: bool) -> Verdict {
        if Self::is_within(gap, value, self.target) {
            return Verdict::Converged;
        } else if !gap.total().is_finite() || gap.computed > 16.0 * (gap.rounding + gap.floor) {
            return Verdict::GoOn;
        }
        let is_at_floor = is_widest && gap.total() <= self.usual * value + 64.0 * gap.floor;
        if is_at_floor || Self::is_within(gap, value, self.required) {
            Verdict::Converged
        } else {
            Verdict::AtRounding
        }
    }
}

/// The state of one penalty's solve, whichever methods take turns at it.
pub(super) struct StoppingRule {
    pub tolerance: Tolerance,
    first_pass: usize,
    /// The latest bound. The objective only falls, so it goes on holding.
    gap: Gap,
    /// How many bounds have been within the required gap; past [`EXTRA_BOUNDS`] once the fit is done.
    bounds_met: usize,
    /// Whether the objective has no minimum, because some rows can be separated.
    pub is_separable: bool,
    /// See [`Solution::has_lost_columns`].
    pub has_lost_columns: bool,
    losses: Vec<f64>,
}

impl StoppingRule {
    pub fn new(objective: &Objective, tolerance: Tolerance) -> Self {
        let first_pass = objective.monitor.progress.passes;
        Self {
            tolerance,
            first_pass,
            gap: Gap::UNKNOWN,
            bounds_met: 0,
            is_separable: false,
            has_lost_columns: false,
            losses: Vec::new(),
        }
    }

    pub fn passes(&self, objective: &Objective) -> usize {
        objective.monitor.progress.passes - self.first_pass
    }

    /// One pass only finds the gradient at the start, so a cap of 1 still allows a step.
    pub fn passes_left(&self, objective: &Objective) -> usize {
        objective.coordinates.problem.settings.max_passes.max(2).saturating_sub(self.passes(objective))
    }

    /// Notes a step.
    pub fn record(&mut self, objective: &mut Objective, at: &Iterate) {
        self.record_value(objective, at.value);
    }

    pub fn record_value(&mut self, objective: &mut Objective, value: f64) {
        objective.monitor.progress.objective = value;
        self.losses.push(value);
    }

    /// Whether some bound has shown what `Converged` needs.
    pub fn is_met(&self) -> bool {
        self.bounds_met > 0
    }

    pub fn judge(&mut self, objective: &Objective, at: &Iterate, gap: Gap) -> Verdict {
        let verdict = self.tolerance.verdict(gap, at.value, objective.is_widened);
        let is_met =
            verdict == Verdict::Converged || Tolerance::is_within(gap, at.value, self.tolerance.required);
        if is_met || !self.is_met() && gap.total().is_finite() {
            self.gap = gap;
        }
        self.bounds_met += usize::from(is_met || self.is_met());
        if self.bounds_met > EXTRA_BOUNDS { Verdict::Converged } else { verdict }
    }

    /// Ends the fit if, without a penalty, its objective is at rounding level. None is negative, so that is its gap.
    pub fn is_exact_fit(&mut self, objective: &Objective, at: &Iterate) -> bool {
        let problem = objective.coordinates.problem;
        let negligible = match problem.spec.loss.link() {
            // The means of zeros never get there, and soon leave no trace in the Hessian.
            Link::Log if problem.can_separate() => {
                let exponent = problem.spec.loss.power().map_or(1.0, |power| (2.0 - power).max(0.01));
                at.rounding.floor.max(1e-12 * problem.loss_unit() / (exponent * exponent))
            }
            Link::Identity | Link::Log => at.rounding.floor,
            // Never so much that one wrong row among many could hide in it.
            _ => (64.0 * problem.epsilon()).min(1e-4 / problem.summary.rows as f64),
        };
        let is_exact = objective.penalty.is_none() && at.value <= negligible;
        self.bounds_met += usize::from(is_exact);
        self.is_separable |= is_exact && (problem.spec.loss.has_probabilities() || problem.can_separate());
        is_exact
    }

    pub fn finish(mut self, objective: &Objective, at: &Iterate) -> Solution {
        let stop = match (self.is_met(), self.passes_left(objective)) {
            (true, _) => Stop::Converged,
            (false, 0) => Stop::MaxPasses,
            (false, _) => Stop::Stalled,
        };
        if self.losses.is_empty() {
            self.losses.push(at.value);
        }
        Solution {
            point: at.point.clone(),
            value: at.value,
            stop,
            // No claim is finer than the last digits of the objective itself.
            gap: is_provable(objective).then_some(self.gap.total() + 64.0 * f64::EPSILON * at.value),
            is_separable: self.is_separable,
            has_lost_columns: self.has_lost_columns,
            losses: self.losses,
            learning_rate: None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const DEFAULT: Tolerance = Tolerance { usual: 1e-6, required: 1e-6, target: 1e-9 };

    fn gap(computed: f64, rounding: f64, floor: f64) -> Gap {
        Gap { computed, rounding, floor }
    }

    #[test]
    fn a_gap_counts_against_the_least_objective_that_it_allows() {
        assert!(Tolerance::is_within(gap(0.25, 0.0, 0.0), 1.25, 0.25));
        assert!(!Tolerance::is_within(gap(0.25, 0.0, 0.0), 1.0, 0.25));
        assert_eq!(gap(4.0, 1.0, 9.0).total(), 36.0);
    }

    #[test]
    fn an_unknown_gap_never_converges() {
        for gap in [
            Gap::UNKNOWN,
            gap(f64::NAN, 0.0, 0.0),
            gap(0.0, f64::INFINITY, 0.0),
            Gap::between(0.0, f64::NAN, 0.0),
        ] {
            assert_eq!(DEFAULT.verdict(gap, 1.0, true), Verdict::GoOn);
        }
    }

    #[test]
    fn rounding_in_the_gradient_is_no_excuse() {
        assert_eq!(DEFAULT.verdict(gap(0.0, 1e-7, 0.0), 1.0, false), Verdict::Converged);
        assert_eq!(DEFAULT.verdict(gap(0.0, 1e-5, 0.0), 1.0, false), Verdict::AtRounding);
        assert_eq!(DEFAULT.verdict(gap(0.0, 1e-5, 0.0), 1.0, true), Verdict::AtRounding);
    }

    #[test]
    fn only_the_widest_floats_set_the_floor() {
        let tight = Tolerance { required: 1e-20, target: 1e-20, ..DEFAULT };
        assert_eq!(tight.verdict(gap(1e-15, 1e-15, 0.0), 1.0, false), Verdict::AtRounding);
        assert_eq!(tight.verdict(gap(1e-15, 1e-15, 0.0), 1.0, true), Verdict::Converged);
        assert_eq!(tight.verdict(gap(1e-12, 1e-15, 0.0), 1.0, true), Verdict::GoOn);
        assert_eq!(DEFAULT.verdict(gap(1e-30, 0.0, 1e-30), 1e-28, true), Verdict::Converged);
    }
}

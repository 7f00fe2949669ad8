//! Choosing among the methods, by what each would cost.
//!
//! A method with a Hessian takes a dozen steps whatever the conditioning. L-BFGS takes anything from ten
//! to thousands of passes. So if a Hessian is dear, L-BFGS goes first, and hands over once its passes
//! have cost as much as a few Hessians. Neither choice can then be far worse than the other.

use monolayer_core::{Convexity, Link};

use super::cost::{Cost, MOST_DENSE};
use super::duality;
use super::iterate::Iterate;
use super::least_squares::LeastSquares;
use super::output_curvature::centre;
use super::preconditioner::Preconditioner;
use super::row_coefficients::{self, RowCoefficients};
use super::solution::Solution;
use super::stopping::{StoppingRule, Tolerance};
use super::working_set::WorkingSet;
use super::{newton, quasi_newton};
use crate::error::{Result, require};
use crate::problem::{Coordinates, Objective, Penalty};

/// Hessians that L-BFGS may cost before Newton's method takes over.
const HESSIANS_OF_PATIENCE: f64 = 4.0;

/// All that one penalty's solve leaves to the next.
pub(super) struct Methods {
    cost: Cost,
    pub tolerance: Tolerance,
    start: Vec<f64>,
    last: Option<(Iterate, Penalty)>,
    preconditioner: Option<Preconditioner>,
    least_squares: LeastSquares,
    working_set: WorkingSet,
    row_coefficients: Option<RowCoefficients>,
}

impl Methods {
    pub fn new(coordinates: &Coordinates, start: Vec<f64>) -> Self {
        let cost = Cost::of(coordinates.problem);
        Self {
            tolerance: Tolerance::of(coordinates.problem, &cost),
            cost,
            start,
            last: None,
            preconditioner: None,
            least_squares: LeastSquares::default(),
            working_set: WorkingSet::new(),
            row_coefficients: None,
        }
    }

    /// Solves for the objective's penalty. With a finite `most_passes`, L-BFGS alone tries for that long.
    pub fn solve(&mut self, objective: &mut Objective, most_passes: f64) -> Result<Solution> {
        let mut rule = StoppingRule::new(objective, self.tolerance);
        let (problem, penalty) = (objective.coordinates.problem, objective.penalty);
        let mut at = match (self.by_rows(objective, &mut rule)?, self.last.take()) {
            (Some(at), _) => at,
            (None, Some((mut at, old))) if (old.l1 > 0.0) == (penalty.l1 > 0.0) => {
                at.change_penalty(objective, old);
                at
            }
            (None, last) => {
                let mut point = last.map_or_else(|| std::mem::take(&mut self.start), |(at, _)| at.point);
                if problem.spec.loss.link() == Link::Softmax && penalty.l1 == 0.0 {
                    centre(&mut point, objective.coordinates.per_output());
                }
                Iterate::new(objective, point)?
            }
        };
        require!(at.value.is_finite(), "the loss at the starting weights is {}; start from zeros", at.value);
        objective.monitor.progress.objective = at.value;
        if !rule.is_met() {
            self.descend(objective, &mut rule, &mut at, most_passes)?;
        }
        let solution = rule.finish(objective, &at);
        self.last = Some((at, penalty));
        Ok(solution)
    }

    /// The best combination of the rows that can be found, already judged, if such methods suit.
    fn by_rows(&mut self, objective: &mut Objective, rule: &mut StoppingRule) -> Result<Option<Iterate>> {
        if !row_coefficients::suits(objective) || self.row_coefficients.is_none() && self.start.is_empty() {
            return Ok(None);
        }
        let method =
            self.row_coefficients.take().map_or_else(|| RowCoefficients::new(objective, &self.start), Ok)?;
        let (method, mut found) = (self.row_coefficients.insert(method), None);
        for stage in [RowCoefficients::ascend, RowCoefficients::run] {
            let Some(mut point) = stage(method, objective, rule)? else { continue };
            if objective.coordinates.problem.spec.loss.link() == Link::Softmax {
                centre(&mut point, objective.coordinates.per_output());
            }
            let at = Iterate::new(objective, point)?;
            rule.judge(objective, &at, duality::from_gradient(objective, &at));
            found = Some(at).filter(|at| at.value.is_finite());
            if rule.is_met() {
                break;
            }
        }
        Ok(found)
    }

    fn descend(
        &mut self,
        objective: &mut Objective,
        rule: &mut StoppingRule,
        at: &mut Iterate,
        most_passes: f64,
    ) -> Result<()> {
        let problem = objective.coordinates.problem;
        if most_passes.is_finite() || problem.spec.loss.properties().convexity == Convexity::NonConvex {
            self.quasi_newton(objective, rule, at, most_passes)
        } else if objective.penalty.l1 > 0.0 || problem.settings.positive {
            self.non_smooth(objective, rule, at)
        } else {
            self.smooth(objective, rule, at)
        }
    }

    fn smooth(&mut self, objective: &mut Objective, rule: &mut StoppingRule, at: &mut Iterate) -> Result<()> {
        let is_quadratic = objective.coordinates.problem.spec.loss.is_quadratic();
        let entries = if is_quadratic { objective.coordinates.per_output() } else { at.point.len() };
        if entries > MOST_DENSE {
            return self.quasi_newton(objective, rule, at, f64::INFINITY);
        }
        let (hessian, is_cheap) = match is_quadratic {
            true => (0.25 * self.cost.hessian_in_passes(entries), self.cost.is_direct(objective.penalty)),
            false => (self.cost.hessian_in_passes(entries), self.cost.is_hessian_cheap(entries)),
        };
        // Without a penalty, L-BFGS can take a rare level's mean so low that every later step is cut short.
        let has_log_link = objective.coordinates.problem.spec.loss.link() == Link::Log;
        let is_cheap = is_cheap || has_log_link && objective.penalty.is_none() && hessian <= 16.0;
        // From a saturated start the Hessian says nothing, so L-BFGS also follows a failure.
        for turn in usize::from(is_cheap)..4 {
            if rule.is_met() || rule.passes_left(objective) == 0 {
                break;
            } else if turn % 2 == 0 {
                let most_passes = rule.passes(objective) as f64 + (HESSIANS_OF_PATIENCE * hessian).max(30.0);
                self.quasi_newton(objective, rule, at, most_passes)?;
            } else if is_quadratic {
                self.least_squares.run(objective, rule, at)?;
            } else {
                newton::run(objective, rule, at)?;
            }
        }
        Ok(())
    }

    fn non_smooth(
        &mut self,
        objective: &mut Objective,
        rule: &mut StoppingRule,
        at: &mut Iterate,
    ) -> Result<()> {
        // Only working sets keep weights positive.
        if objective.coordinates.problem.settings.positive {
            return self.working_set.run(objective, rule, at, &self.cost, usize::MAX);
        }
        self.working_set.run(objective, rule, at, &self.cost, self.cost.largest_cheap_working_set())?;
        for turn in 0..3 {
            let support = at.point.iter().filter(|&&value| value != 0.0).count();
            if rule.is_met() || rule.passes_left(objective) == 0 {
                break;
            } else if turn == 0 {
                let patience =
                    HESSIANS_OF_PATIENCE * self.cost.hessian_in_passes((2 * support).min(at.point.len()));
                // Working sets must be left some passes, unless the support is too large for them.
                let left = if 2 * support > MOST_DENSE {
                    f64::MAX
                } else {
                    0.5 * rule.passes_left(objective) as f64
                };
                self.quasi_newton(
                    objective,
                    rule,
                    at,
                    rule.passes(objective) as f64 + patience.min(left).max(30.0),
                )?;
            } else if turn == 1 {
                self.working_set.run(objective, rule, at, &self.cost, MOST_DENSE)?;
            } else if 2 * support > MOST_DENSE {
                self.quasi_newton(objective, rule, at, f64::INFINITY)?;
            }
        }
        Ok(())
    }

    fn quasi_newton(
        &mut self,
        objective: &mut Objective,
        rule: &mut StoppingRule,
        at: &mut Iterate,
        most_passes: f64,
    ) -> Result<()> {
        let preconditioner =
            self.preconditioner.get_or_insert_with(|| Preconditioner::new(objective.coordinates));
        quasi_newton::run(objective, rule, at, (preconditioner, &self.cost), most_passes)
    }
}

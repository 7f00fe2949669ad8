//! The `auto` solver: one quasi-Newton loop for every model and penalty.
//!
//! ```text
//! repeat:
//!     now and then, rebuild the preconditioner from a Gram matrix of the rows       cost.rs, preconditioner.rs
//!     direction = minimum of a quadratic model: the preconditioner plus past steps   history.rs, l1.rs
//!     stop if what is left to gain is small enough                           judge.rs
//!     search along it; the full step nearly always does                      line_search.rs
//! ```
//!
//! Where the preconditioner is the true Hessian, this is Newton's method, and for a linear model a direct
//! solve followed by refinement. Elsewhere it is preconditioned L-BFGS. Every choice follows from
//! the data and the settings, never from a clock or the back end.

use monolayer_core::Link;
use monolayer_core::order::dot;

use super::cost::{self, Cost};
use super::history::History;
use super::l1;
use super::line_search::{self, Iterate};
use super::output_curvature::{self, OutputCurvature};
use super::preconditioner::Preconditioner;
use super::solution::{Solution, Stop};
use super::stopping::{self, StoppingRule, Verdict};
use crate::error::{Result, require};
use crate::problem::{Coordinates, Objective};
use crate::settings::{Settings, Solver};

/// An upper estimate of how many `f64` a solver keeps.
pub(crate) fn values_held(features: usize, outputs: usize, settings: &Settings) -> u128 {
    let line = features as u128 + 1;
    let gram = if features < cost::MOST_DENSE {
        (2 + output_curvature::MOST_LEVELS.min(outputs) as u128) * line * line
    } else {
        0
    };
    let vectors = match settings.solver {
        Solver::Auto => 12 + cost::MOST_STEPS as u128 * if settings.l1 > 0.0 { 4 } else { 2 },
        Solver::Gd => 6,
    };
    gram + vectors * line * outputs as u128
}

/// Solves for one penalty after another, each from the last one's weights and Gram matrix.
pub(crate) struct QuasiNewton {
    point: Vec<f64>,
    cost: Cost,
    preconditioner: Preconditioner,
}

impl QuasiNewton {
    pub fn new(coordinates: &Coordinates) -> Result<Self> {
        let preconditioner = Preconditioner::new(coordinates, OutputCurvature::new(coordinates.problem))?;
        Ok(Self {
            point: coordinates.start()?,
            cost: Cost::of(coordinates.problem, preconditioner.shares.levels.len()),
            preconditioner,
        })
    }

    pub fn solve(&mut self, objective: &mut Objective) -> Result<Solution> {
        let (coordinates, first_pass) = (objective.coordinates, objective.monitor.progress.passes);
        // One pass only finds the gradient at the start, and a step needs another.
        let max_passes = coordinates.problem.settings.max_passes.max(2);
        if coordinates.problem.spec.loss.link() == Link::Softmax && objective.penalty.l1 == 0.0 {
            output_curvature::centre(&mut self.point, coordinates.per_output());
        }
        let mut at = Iterate::new(objective, std::mem::take(&mut self.point))?;
        require!(at.value.is_finite(), "the loss at the starting weights is {}; start from zeros", at.value);
        let mut history = History::new(self.cost.steps_remembered());
        let mut rule = StoppingRule::new(coordinates.problem, &self.cost);
        let (mut losses, mut is_retry) = (Vec::new(), false);
        let stop = loop {
            objective.monitor.progress.objective = at.value;
            let passes = objective.monitor.progress.passes - first_pass;
            self.preconditioner.update(objective, &self.cost, &at, is_retry)?;
            if self.preconditioner.is_hessian() {
                history.clear();
            }
            let (direction, slope) = self.direction(objective, &history, &at)?;
            let noise = stopping::noise(objective, &at);
            if rule.weigh(at.value, -0.5 * slope, &noise, &self.preconditioner, passes) == Verdict::Done {
                break Stop::Converged;
            }
            if passes >= max_passes {
                break rule.or(Stop::MaxPasses);
            }
            let room = max_passes - passes;
            let Some(step) = line_search::search(objective, &at, &direction, slope, noise.in_value, room)?
            else {
                if objective.monitor.progress.passes - first_pass >= max_passes {
                    break rule.or(Stop::MaxPasses);
                }
                // Stale curvature can point anywhere, so only a fresh model's failure is final.
                if is_retry || rule.or(Stop::Stalled) == Stop::Converged {
                    break rule.at_dead_end(at.value, -0.5 * slope, &noise, &self.preconditioner);
                }
                history.clear();
                is_retry = true;
                continue;
            };
            is_retry = false;
            rule.record(step.gain, step.is_whole || objective.penalty.l1 == 0.0);
            history.push(&at, &step.next);
            at = step.next;
            losses.push(at.value);
        };
        if losses.is_empty() {
            losses.push(at.value);
        }
        self.point.clone_from(&at.point);
        Ok(Solution { point: at.point, value: at.value, stop, losses, learning_rate: None })
    }

    /// The step to the model's minimum, and the objective's slope along it.
    fn direction(
        &self,
        objective: &mut Objective,
        history: &History,
        at: &Iterate,
    ) -> Result<(Vec<f64>, f64)> {
        if objective.penalty.l1 > 0.0 {
            return l1::direction(objective, &self.preconditioner, history, at, &self.cost);
        }
        let direction = history.direction(&self.preconditioner, &at.gradient);
        let slope = dot(&direction, &at.gradient);
        Ok((direction, slope))
    }
}

//! Deciding that a fit has converged, without knowing the optimum.
//!
//! With the true Hessian, the descent that the model predicts is what is left. L-BFGS can predict
//! far too little, so there the last sixth of the steps must also have gained next to nothing. A
//! fit that has closed most of the gap gains more in that stretch than it still has ahead.

use super::cost::Cost;
use super::line_search::Iterate;
use super::preconditioner::Preconditioner;
use super::solution::Stop;
use crate::problem::{Objective, Problem};

/// What rounding does to the objective near a point.
pub(super) struct Noise {
    /// Two objectives this close cannot be told apart.
    pub in_value: f64,
    /// A gap this small is rounding, however small the objective.
    floor: f64,
    /// An objective this small is an exact fit.
    exact: f64,
}

pub(super) fn noise(objective: &Objective, at: &Iterate) -> Noise {
    let coordinates = objective.coordinates;
    let (in_score, epsilon) = (coordinates.score_noise(&at.point), coordinates.problem.epsilon());
    if coordinates.problem.spec.loss.is_quadratic() {
        let floor = 4.0 * in_score * in_score;
        Noise {
            in_value: 4.0 * (epsilon * at.value + in_score * at.value.sqrt()) + floor,
            floor,
            exact: floor,
        }
    } else {
        // Never so much that one wrong row among many could hide in it.
        let exact = (64.0 * epsilon).min(1e-4 / coordinates.problem.summary.rows as f64);
        // Under a penalty there is a least objective to come near, however small.
        let exact = if objective.penalty.is_none() { exact } else { 0.0 };
        Noise { in_value: 4.0 * (epsilon + in_score) * at.value, floor: 0.0, exact }
    }
}

#[derive(PartialEq)]
pub(super) enum Verdict {
    GoOn,
    Done,
}

pub(super) struct StoppingRule {
    /// The relative gap that `Converged` promises.
    promise: f64,
    /// A smaller one to go on to, when the user asks or it is nearly free.
    aim: f64,
    aim_if_hessian: f64,
    is_asked: bool,
    gains: Vec<f64>,
    is_clean: bool,
    /// The pass at which the promise was met.
    kept_at: Option<usize>,
}

impl StoppingRule {
    pub fn new(problem: &Problem, cost: &Cost) -> Self {
        let (promise, finest) = if problem.summary.is_f32 { (1e-4, 1e-11) } else { (1e-6, 1e-22) };
        let asked = problem.settings.tolerance;
        let aim = if cost.pass < 5e4 { finest } else { asked.unwrap_or(promise).clamp(finest, promise) };
        // Newton's method doubles the digits with each step.
        let aim_if_hessian =
            if problem.spec.loss.is_quadratic() { finest } else { aim.min(promise * promise.sqrt()) };
        Self {
            promise,
            aim,
            aim_if_hessian,
            is_asked: asked.is_some(),
            gains: Vec::new(),
            is_clean: true,
            kept_at: None,
        }
    }

    /// Notes a step's gain, and whether the fit may end on that step.
    pub fn record(&mut self, gain: f64, is_clean: bool) {
        self.gains.push(gain);
        self.is_clean = is_clean;
    }

    pub fn weigh(
        &mut self,
        value: f64,
        predicted: f64,
        noise: &Noise,
        preconditioner: &Preconditioner,
        passes: usize,
    ) -> Verdict {
        let (is_hessian, doubted) = (preconditioner.is_hessian(), preconditioner.doubt() * predicted.abs());
        let window = (self.gains.len() / 6).max(2);
        let lately = self
            .gains
            .len()
            .checked_sub(window)
            .map_or(f64::INFINITY, |first| self.gains[first..].iter().sum());
        let gap = match predicted {
            0.0 => 0.0,
            _ if is_hessian => doubted,
            _ => (2.0 * lately).max(doubted),
        };
        // No objective is negative, so it bounds its own gap.
        let is_within = |tolerance: f64| {
            value <= noise.exact || gap <= tolerance * value + noise.floor * tolerance / self.promise
        };
        if is_within(self.promise) {
            self.kept_at.get_or_insert(passes);
        } else if predicted.abs() > self.promise * value + noise.floor {
            self.kept_at = None;
        }
        let aim = if is_hessian { self.aim_if_hessian } else { self.aim };
        let patience = |kept_at: usize| match (is_hessian, self.is_asked) {
            (true, _) => 4,
            (false, true) => 4 * kept_at + 50,
            (false, false) => 2 * kept_at + 20,
        };
        let has_tried_enough = self.kept_at.is_some_and(|kept_at| passes >= kept_at + patience(kept_at));
        if is_within(aim) && (self.is_clean || predicted == 0.0) || has_tried_enough {
            Verdict::Done
        } else {
            Verdict::GoOn
        }
    }

    /// `Converged` if the promise has been met, else `stop`.
    pub fn or(&self, stop: Stop) -> Stop {
        if self.kept_at.is_some() { Stop::Converged } else { stop }
    }

    /// The outcome when no step helps. That is convergence if even a fresh model sees almost nothing left.
    pub fn at_dead_end(
        &self,
        value: f64,
        predicted: f64,
        noise: &Noise,
        preconditioner: &Preconditioner,
    ) -> Stop {
        if preconditioner.doubt() * predicted.abs() <= self.promise * value + 100.0 * noise.floor {
            Stop::Converged
        } else {
            self.or(Stop::Stalled)
        }
    }
}

//! The proximal L-BFGS step: the minimum of the quadratic model plus the L1 penalty itself.
//!
//! Coordinate descent finds which weights are zero, exactly, but crawls when columns are
//! correlated. So it takes turns with conjugate gradients on the weights that are not zero.
//! Neither touches the rows.

use monolayer_core::order::{add_scaled, dot};
use monolayer_core::{Link, shrink, vectorized};

use super::cost::Cost;
use super::iterate::Iterate;
use super::lbfgs::History;
use super::lbfgs_model::{HessianProduct, LbfgsModel};
use super::preconditioner::Preconditioner;
use crate::error::Result;
use crate::problem::Objective;

/// The model is solved once a round gains less than this share of the total.
const SETTLED: f64 = 1e-3;

/// Changes of signs that are followed up before the next sweep.
const MOST_SIGN_CHANGES: usize = 30;

/// The model, and the best point found on it so far.
struct Model<'a> {
    hessian: LbfgsModel<'a>,
    from: &'a Iterate,
    /// The L1 penalty on each entry.
    l1_weights: Vec<f64>,
    point: Vec<f64>,
    /// Of the step from `from` to `point`.
    multiplied: HessianProduct,
}

impl Model<'_> {
    #[inline(always)]
    fn slope(&self, index: usize) -> f64 {
        self.from.gradient[index] + self.hessian.entry(&self.multiplied, index)
    }

    /// The model at `point`, less its value at the start.
    fn value(&self, point: &[f64], multiplied: &HessianProduct) -> f64 {
        let mut value = 0.0;
        vectorized!(for (index, (&to, &from)) in point.iter().zip(&self.from.point).enumerate() {
            if to != from {
                let slope = self.from.gradient[index] + 0.5 * self.hessian.entry(multiplied, index);
                value += (to - from) * slope + self.l1_weights[index] * (to.abs() - from.abs());
            }
        });
        value
    }

    fn sweep(&mut self) {
        vectorized!(for index in 0..self.point.len() {
            let (old, curvature) = (self.point[index], self.hessian.diagonal[index]);
            let new = shrink(old - self.slope(index) / curvature, self.l1_weights[index] / curvature);
            if new != old {
                self.point[index] = new;
                self.hessian.move_entry(&mut self.multiplied, index, new - old);
            }
        });
    }

    /// The step to the minimum over the entries that are not zero, if none changed its sign,
    /// and the number of products that it took.
    fn on_support(&self, most_steps: usize) -> (Vec<f64>, usize) {
        let size = self.point.len();
        let free: Vec<usize> = (0..size).filter(|&index| self.point[index] != 0.0).collect();
        let (mut step, mut residual, mut direction) = (vec![0.0; size], vec![0.0; size], vec![0.0; size]);
        let (mut last_square, mut gained, mut steps) = (f64::INFINITY, 0.0, 0);
        vectorized!({
            for &index in &free {
                residual[index] = -self.slope(index) - self.l1_weights[index].copysign(self.point[index]);
            }
            let mut idle = 0;
            while steps < most_steps.min(3 * free.len()) {
                steps += 1;
                let square: f64 = free
                    .iter()
                    .map(|&index| residual[index] * residual[index] / self.hessian.diagonal[index])
                    .sum();
                for &index in &free {
                    direction[index] = residual[index] / self.hessian.diagonal[index]
                        + square / last_square * direction[index];
                }
                let product = self.hessian.times(&direction, free.iter().copied());
                let length = square / dot(&direction, &product);
                if !(length.is_normal() && length > 0.0) {
                    break;
                }
                add_scaled(&mut step, length, &direction);
                add_scaled(&mut residual, -length, &product);
                (last_square, gained) = (square, gained + length * square);
                idle = if length * square < 0.01 * SETTLED * gained { idle + 1 } else { 0 };
                if idle == 6 {
                    break;
                }
            }
        });
        (step, steps)
    }

    /// Goes along `step` as far as helps most. Says whether that changed the signs.
    fn advance(&mut self, step: &[f64]) -> bool {
        let entries = || self.point.iter().zip(step).zip(&self.l1_weights);
        let crossings = entries().filter(|((at, step), l1_weight)| **at * **step < 0.0 && **l1_weight > 0.0);
        let first_zero = crossings.map(|((at, step), _)| -at / step).fold(1.0, f64::min);
        let trials = [(first_zero, true), (1.0, true), (1.0, false), (0.25, true)];
        let mut best = None;
        let mut least = self.value(&self.point, &self.multiplied);
        for (length, stops) in trials.into_iter().take(if first_zero < 1.0 { trials.len() } else { 1 }) {
            let moved = |((&at, step), &l1_weight): ((&f64, &f64), &f64)| {
                let to = at + length * step;
                if stops && l1_weight > 0.0 && to * at.signum() <= 2.0 * f64::EPSILON * at.abs() {
                    0.0
                } else {
                    to
                }
            };
            let point: Vec<f64> = entries().map(moved).collect();
            let multiplied = self.hessian.multiplied(&self.step_to(&point));
            let value = self.value(&point, &multiplied);
            if value < least {
                (least, best) = (value, Some((point, multiplied)));
            }
        }
        let Some(best) = best else { return false };
        (self.point, self.multiplied) = best;
        first_zero < 1.0
    }

    fn step_to(&self, point: &[f64]) -> Vec<f64> {
        point.iter().zip(&self.from.point).map(|(to, from)| to - from).collect()
    }
}

/// The step to the model's minimum, and the whole objective's mean slope along it, to first order.
pub(super) fn direction(
    objective: &mut Objective,
    preconditioner: &Preconditioner,
    history: &History,
    from: &Iterate,
    cost: &Cost,
) -> Result<(Vec<f64>, f64)> {
    let size = from.point.len();
    let hessian = LbfgsModel::new(
        preconditioner,
        history,
        objective.coordinates.problem.spec.loss.link() == Link::Softmax,
    );
    let l1_weights = objective
        .coordinates
        .penalty_scale
        .iter()
        .cycle()
        .take(size)
        .map(|factor| objective.penalty.l1 * factor)
        .collect();
    let mut model = Model {
        multiplied: hessian.multiplied(&vec![0.0; size]),
        hessian,
        from,
        l1_weights,
        point: from.point.clone(),
    };
    // An inexact model is not worth more work than a few passes.
    let sweep_cost = 8.0 * (size * model.hessian.move_cost()) as f64;
    let most_work = (4.0 * cost.pass).max(2e7);
    let mut sweeps_left = (most_work / sweep_cost).clamp(40.0, 1e5) as usize;
    let mut value = 0.0;
    while sweeps_left > 0 {
        model.sweep();
        model.sweep();
        // A sweep would undo a change of signs, so first find the minimum that goes with the new ones.
        for _ in 0..MOST_SIGN_CHANGES {
            let (step, steps) = model.on_support(sweeps_left.div_ceil(2));
            sweeps_left = sweeps_left.saturating_sub(steps + 6);
            objective.monitor.report()?;
            if !model.advance(&step) || sweeps_left == 0 {
                break;
            }
        }
        let lower = model.value(&model.point, &model.multiplied);
        let gain = value - lower;
        value = lower;
        if gain <= -SETTLED * value {
            break;
        }
    }
    let step = model.step_to(&model.point);
    let changes = model
        .point
        .iter()
        .zip(&from.point)
        .zip(&model.l1_weights)
        .map(|((to, from), l1_weight)| l1_weight * (to.abs() - from.abs()));
    let slope = changes
        .zip(step.iter().zip(&from.gradient))
        .map(|(change, (step, slope))| change + step * slope)
        .sum();
    Ok((step, slope))
}

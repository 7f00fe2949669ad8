//! The solver's picture of the Hessian before it has taken a step: one matrix, shared by all outputs.
//!
//! It starts as a diagonal, which is free. A Gram matrix, weighted by the loss's curvature, replaces
//! it once the passes spent would have paid for one, and is rebuilt by the same rule. So a fit
//! never spends much more on the metric than on passes, whichever turns out to matter.

use std::sync::Arc;

use monolayer_core::gram::line_start;
use monolayer_core::order::{add_scaled, dot};
use monolayer_core::{Kernel, vectorized};

use super::cholesky::Cholesky;
use super::line_search::Iterate;
use super::{Cost, tune};
use crate::objective::{Coordinates, Objective};
use crate::{BackendChoice, Engine, Loss, Result};

pub(super) struct Metric {
    kernel: Arc<dyn Kernel<f64>>,
    /// With the L2 penalty, and whatever keeps the matrix positive definite.
    pub diagonal: Vec<f64>,
    dense: Option<Dense>,
    /// Passes made before the last Gram matrix, or before the start.
    built_after: Option<usize>,
    is_hessian: bool,
}

struct Dense {
    /// The full square, without the penalty.
    gram: Vec<f64>,
    /// The objective where it was taken.
    value: f64,
    factor: Option<Factor>,
}

struct Factor {
    cholesky: Cholesky,
    l2: f64,
    is_damped: bool,
}

impl Metric {
    pub fn new(coordinates: &Coordinates) -> Result<Self> {
        let kernel = Engine::new(BackendChoice::Simd, None)?.kernels.get();
        Ok(Self {
            kernel,
            diagonal: vec![1.0; coordinates.line()],
            dense: None,
            built_after: None,
            is_hessian: false,
        })
    }

    /// Whether this is the objective's true Hessian at the current point.
    pub fn is_hessian(&self) -> bool {
        self.is_hessian
    }

    /// Brings the metric up to date, as far as that pays. Says whether it made a new Gram matrix.
    pub fn update(
        &mut self,
        objective: &mut Objective,
        cost: &Cost,
        at: &Iterate,
        is_retry: bool,
    ) -> Result<bool> {
        let problem = objective.coordinates.problem;
        let (is_linear, passes) = (problem.view.loss == Loss::Linear, objective.monitor.progress.passes);
        let spent = (passes - *self.built_after.get_or_insert(passes)) as f64;
        let can_be_hessian = cost.every == 1
            && (is_linear || problem.view.loss == Loss::Logistic && problem.view.outputs == 1);
        let is_cheap = cost.gram_in_passes <= tune("CHEAP", 6.0);
        let rebuild = match &self.dense {
            None if is_linear && (cost.gram_is_affordable() || objective.penalty.is_none()) => {
                cost.gram_in_passes.is_finite()
            }
            None => is_cheap || spent >= tune("FIRST", 0.5) * cost.gram_in_passes,
            Some(_) if is_linear => false,
            Some(_) if is_retry || can_be_hessian && is_cheap => true,
            Some(dense) => {
                spent >= (tune("AGAIN", 2.0) * cost.gram_in_passes).max(tune("LEAST", 2.0))
                    && at.value < tune("DROP", 0.8) * dense.value
            }
        };
        if rebuild {
            self.dense = None;
            let triangle = objective.gram((!is_linear).then_some(&at.point), cost.every)?;
            let gram = square(&triangle, objective.coordinates, cost.every > 1);
            self.dense = Some(Dense { gram, value: at.value, factor: None });
            self.built_after = Some(passes);
        }
        let (coordinates, l2) = (objective.coordinates, objective.penalty.l2);
        if let Some(dense) =
            self.dense.as_mut().filter(|dense| dense.factor.as_ref().is_none_or(|factor| factor.l2 != l2))
        {
            dense.factor = factor(&*self.kernel, &dense.gram, coordinates, l2, &mut self.diagonal);
        }
        match self.factor() {
            Some(factor) => self.is_hessian = can_be_hessian && (rebuild || is_linear) && !factor.is_damped,
            None => {
                let outputs = problem.view.outputs as f64;
                // A row's curvature is never more than its loss.
                let bend = if is_linear {
                    1.0
                } else {
                    (at.value / outputs).clamp(1e-30, 0.25_f64.min(1.0 / outputs))
                };
                for (entry, (&mean_square, seen)) in
                    self.diagonal.iter_mut().zip(coordinates.mean_square.iter().zip(&coordinates.penalised))
                {
                    *entry = if mean_square > 0.0 { bend + l2 * seen * seen } else { 1.0 };
                }
                self.is_hessian = false;
            }
        }
        Ok(rebuild)
    }

    fn factor(&self) -> Option<&Factor> {
        self.dense.as_ref()?.factor.as_ref()
    }

    /// Replaces `vector` by `M⁻¹ vector`.
    pub fn solve(&self, vector: &mut [f64]) {
        if let Some(Factor { cholesky, .. }) = self.factor() {
            cholesky.forward(&*self.kernel, vector);
            return cholesky.backward(&*self.kernel, vector);
        }
        for line in vector.chunks_exact_mut(self.diagonal.len()) {
            line.iter_mut().zip(&self.diagonal).for_each(|(value, entry)| *value /= entry);
        }
    }

    /// `vectorᵀ M⁻¹ vector`.
    pub fn inverse_square(&self, vector: &[f64]) -> f64 {
        let mut solved = vector.to_vec();
        if let Some(Factor { cholesky, .. }) = self.factor() {
            cholesky.forward(&*self.kernel, &mut solved);
            return vectorized!(dot(&solved, &solved));
        }
        self.solve(&mut solved);
        vectorized!(dot(&solved, vector))
    }

    /// Adds `amount` times one column of the metric to a line.
    #[inline(always)]
    pub fn add_column(&self, line: &mut [f64], column: usize, amount: f64) {
        let own = line[column];
        if let Some(Dense { gram, factor: Some(_), .. }) = &self.dense {
            add_scaled(line, amount, &gram[column * self.diagonal.len()..]);
        }
        line[column] = amount.mul_add(self.diagonal[column], own);
    }
}

/// The full square of a packed triangle.
fn square(triangle: &[f64], coordinates: &Coordinates, is_sample: bool) -> Vec<f64> {
    let size = coordinates.line();
    let mut gram = vec![0.0; size * size];
    let first = usize::from(!coordinates.problem.settings.bias);
    for line in first..size {
        for column in first..=line {
            let entry = triangle[line_start(line) + column];
            (gram[line * size + column], gram[column * size + line]) = (entry, entry);
        }
        // A sample can miss the few rows in which a rare feature is set.
        if is_sample {
            gram[line * size + line] =
                gram[line * size + line].max(0.1 * triangle[0] * coordinates.mean_square[line]);
        }
    }
    gram
}

/// Factors the Gram matrix plus the penalty, damped as little as will do.
fn factor(
    kernel: &dyn Kernel<f64>,
    gram: &[f64],
    coordinates: &Coordinates,
    l2: f64,
    diagonal: &mut [f64],
) -> Option<Factor> {
    let size = diagonal.len();
    let rounding = coordinates.problem.epsilon();
    let bend = (0..size).map(|line| gram[line * size + line]).fold(1e-30, f64::max);
    // Damping in the penalty's own units makes dependent columns share their weight as a vanishing
    // L2 penalty would have them do.
    let mut seen: Vec<f64> = coordinates.penalised.iter().copied().filter(|&seen| seen > 0.0).collect();
    let middle = seen.len() / 2;
    let typical = if seen.is_empty() { 1.0 } else { *seen.select_nth_unstable_by(middle, f64::total_cmp).1 };
    let least = if coordinates.problem.census.single { 16.0 * rounding } else { 4096.0 * rounding };
    let mut damping = 0.0;
    while damping < 1e3 {
        for (line, entry) in diagonal.iter_mut().enumerate() {
            let seen = coordinates.penalised[line];
            let share = (seen / typical * (seen / typical)).clamp(1e-3, 1e3);
            let plain = gram[line * size + line] + l2 * seen * seen + bend * (damping * share + 1e-20);
            *entry = if coordinates.mean_square[line] > 0.0 { plain } else { 1.0 };
        }
        if let Some(cholesky) =
            Cholesky::new(kernel, gram, diagonal, if damping > 0.0 { least / 16.0 } else { least })
        {
            return Some(Factor { cholesky, l2, is_damped: damping > 0.0 });
        }
        damping = if damping > 0.0 { 100.0 * damping } else { (16.0 * least).max(1e-8) };
    }
    None
}

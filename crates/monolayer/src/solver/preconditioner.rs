//! The solver's picture of the Hessian before it has taken a step.
//!
//! For each output it is `share × G + extra`. `G` is one matrix for all outputs; `share` says how
//! much more or less than the average that output bends, as a rare class bends little; `extra` is a
//! diagonal, the L2 penalty and whatever damping keeps the sum positive definite.
//!
//! `G` starts as a multiple of the identity, which is free. A Gram matrix, weighted by the loss's
//! curvature, replaces it once the passes spent have cost a fifth as much. It is rebuilt when the
//! objective has fallen by a tenth and the passes since have cost twice as much.
//! So a fit never spends much more on the preconditioner than on passes, whichever turns out to matter.

use std::sync::Arc;

use monolayer_core::gram::row_start;
use monolayer_core::order::{add_scaled, dot};
use monolayer_core::{Kernel, Level, Link};

use super::cholesky::Cholesky;
use super::cost::Cost;
use super::line_search::Iterate;
use super::output_curvature::{OutputCurvature, centre};
use crate::error::Result;
use crate::problem::{Coordinates, Objective, Penalty};

pub(super) struct Preconditioner {
    kernel: Arc<dyn Kernel<f64>>,
    pub shares: OutputCurvature,
    pub extra: Vec<f64>,
    /// The multiple of the identity, while there are no factors.
    curvature: f64,
    /// The latest Gram matrix, as a full square.
    gram: Vec<f64>,
    /// Whether `f32` data has columns so nearly dependent that its Gram matrices need `f64`.
    is_widened: bool,
    /// The passes made and the objective when it was taken, or at the start.
    taken_at: Option<(usize, f64)>,
    factors: Option<Factors>,
    /// What the preconditioner was last brought up to date for.
    penalty: Penalty,
    is_hessian: bool,
    /// Whether directions leave out what all outputs have in common, which softmax ignores.
    centres: bool,
}

struct Factors {
    /// One for each level of the shares.
    levels: Vec<Cholesky>,
    /// What was added to the diagonal to make them; empty if nothing had to be.
    damping: Vec<f64>,
}

impl Preconditioner {
    pub fn new(coordinates: &Coordinates, shares: OutputCurvature) -> Result<Self> {
        Ok(Self {
            kernel: monolayer_simd::kernels(Level::new()).get(),
            shares,
            extra: vec![0.0; coordinates.per_output()],
            curvature: 1.0,
            gram: Vec::new(),
            is_widened: false,
            taken_at: None,
            factors: None,
            penalty: Penalty { l2: 0.0, l1: 0.0 },
            is_hessian: false,
            centres: coordinates.problem.spec.loss.link() == Link::Softmax,
        })
    }

    /// Whether this is the objective's true Hessian at the current point.
    pub fn is_hessian(&self) -> bool {
        self.is_hessian
    }

    /// How many times the descent that this preconditioner predicts may really be left. Damping hides the
    /// directions in which the objective is flatter than it, and with them most of their descent.
    /// Where the L2 penalty is absent, or lost in a column's units, nothing bounds that flatness.
    /// Under L1 the model is solved only roughly.
    pub fn doubt(&self) -> f64 {
        let is_unbounded =
            self.penalty.l2 == 0.0 || self.extra[1..].iter().any(|&extra| extra < 1e-8 * self.curvature);
        if self.is_hessian {
            10.0
        } else if self.is_damped() {
            1e5
        } else if is_unbounded || self.penalty.l1 > 0.0 {
            2e3
        } else {
            20.0
        }
    }

    /// Brings the preconditioner up to date, as far as that pays.
    pub fn update(
        &mut self,
        objective: &mut Objective,
        cost: &Cost,
        at: &Iterate,
        is_retry: bool,
    ) -> Result<()> {
        let (coordinates, l2, passes) =
            (objective.coordinates, objective.penalty.l2, objective.monitor.progress.passes);
        let (loss, outputs) = (coordinates.problem.spec.loss, coordinates.problem.spec.outputs as f64);
        let is_linear = loss.is_quadratic();
        let (passes_then, value_then) = *self.taken_at.get_or_insert((passes, at.value));
        let grams_paid = (passes - passes_then) as f64 / cost.gram_in_passes;
        let can_be_hessian =
            cost.block_stride == 1 && (is_linear || loss.properties().is_cross_entropy && outputs == 1.0);
        // Under L1 each step costs much besides its pass, so fewer and better steps are worth more.
        let is_cheap = cost.gram_in_passes <= if objective.penalty.l1 > 0.0 { 20.0 } else { 3.0 };
        let rebuild = if self.gram.is_empty() {
            // Without a penalty, only the Gram matrix can tell which of many exact fits is the smallest.
            let is_direct = is_linear && (cost.gram_is_affordable() || objective.penalty.is_none());
            is_direct && cost.gram_in_passes.is_finite() || is_cheap || grams_paid >= 0.2
        } else {
            let has_moved = passes >= passes_then + 2 && at.value < 0.9 * value_then;
            !is_linear && (is_retry || can_be_hessian && is_cheap || has_moved && grams_paid >= 2.0)
        };
        if rebuild {
            self.take_gram(objective, cost, at)?;
        }

        // A row's curvature is never more than its loss. Far less means that the sigmoids are
        // saturated, and their curvature says nothing about the way out.
        self.curvature =
            if is_linear { 1.0 } else { (at.value / outputs).clamp(1e-30, 0.25_f64.min(1.0 / outputs)) };
        let is_new_penalty = std::mem::replace(&mut self.penalty, objective.penalty).l2 != l2;
        if rebuild || is_new_penalty && self.factors.is_some() {
            self.refactor(coordinates, l2);
            // Damping would hide what is left to gain along the differences of such columns.
            if self.is_damped() && coordinates.problem.summary.is_f32 && !self.is_widened {
                self.is_widened = true;
                self.take_gram(objective, cost, at)?;
                self.refactor(coordinates, l2);
            }
        }
        if self.factors.is_none() {
            self.set_extra(coordinates, l2, |_| 0.0);
        }
        let is_exact = self.factors.is_some() && !self.is_damped();
        self.is_hessian = can_be_hessian && (rebuild || is_linear) && is_exact;
        Ok(())
    }

    fn is_damped(&self) -> bool {
        self.factors.as_ref().is_some_and(|factors| !factors.damping.is_empty())
    }

    fn take_gram(&mut self, objective: &mut Objective, cost: &Cost, at: &Iterate) -> Result<()> {
        let (coordinates, passes) = (objective.coordinates, objective.monitor.progress.passes);
        let bends = !coordinates.problem.spec.loss.is_quadratic();
        (self.gram, self.factors) = (Vec::new(), None);
        let triangle = objective.gram(bends.then_some(&at.point), cost.block_stride, self.is_widened)?;
        (self.gram, self.taken_at) =
            (square(&triangle, coordinates, cost.block_stride > 1), Some((passes, at.value)));
        Ok(())
    }

    fn refactor(&mut self, coordinates: &Coordinates, l2: f64) {
        let diagonal = self.gram.iter().step_by(self.extra.len() + 1);
        let largest = diagonal.fold(0.0, |most: f64, &entry| most.max(entry));
        self.factors = None;
        self.factors =
            (largest > 1e-4 * self.curvature).then(|| self.factor(coordinates, l2, largest)).flatten();
    }

    fn set_extra(&mut self, coordinates: &Coordinates, l2: f64, damping: impl Fn(f64) -> f64) {
        for ((extra, &factor), &mean_square) in
            self.extra.iter_mut().zip(&coordinates.penalty_scale).zip(&coordinates.mean_square)
        {
            *extra = if mean_square > 0.0 { l2 * factor * factor + damping(factor) } else { 1.0 };
        }
    }

    /// Factors the Gram matrix, whose largest entry is `largest`, damped as little as will do.
    fn factor(&mut self, coordinates: &Coordinates, l2: f64, largest: f64) -> Option<Factors> {
        let problem = coordinates.problem;
        let least = match problem.summary.is_f32 {
            // Along flatter directions than this, a gradient in `f32` is only rounding.
            true if self.is_widened => 1e-10,
            true => 16.0 * problem.epsilon(),
            false => 4096.0 * problem.epsilon(),
        };
        // Damping in the penalty's own units makes dependent columns share their weight as a
        // vanishing L2 penalty would have them do.
        let typical = coordinates.typical_penalty_scale();
        let mut damping = 0.0;
        while damping < 1e3 {
            let added = |factor: f64| {
                largest * (damping * (factor / typical * (factor / typical)).clamp(1e-3, 1e3) + 1e-20)
            };
            self.set_extra(coordinates, l2, added);
            let least_pivot = if damping > 0.0 { least / 16.0 } else { least };
            let levels = self
                .shares
                .levels
                .iter()
                .map(|&share| Cholesky::new(&*self.kernel, &self.gram, share, &self.extra, least_pivot));
            if let Some(levels) = levels.collect() {
                let damped = coordinates.penalty_scale.iter().filter(|_| damping > 0.0);
                return Some(Factors { levels, damping: damped.map(|&factor| added(factor)).collect() });
            }
            damping = if damping > 0.0 { 100.0 * damping } else { (16.0 * least).max(1e-8) };
        }
        None
    }

    /// Runs `work` on the lines of each level, gathered together, with that level's factor.
    fn by_level(&self, factors: &Factors, vector: &mut [f64], work: impl Fn(&Cholesky, &mut [f64])) {
        if let [only] = &factors.levels[..] {
            return work(only, vector);
        }
        for (level, cholesky) in factors.levels.iter().enumerate() {
            let lines = vector.chunks_exact_mut(self.extra.len()).zip(&self.shares.level_of);
            let lines: Vec<&mut [f64]> =
                lines.filter(|(_, of)| **of == level).map(|(line, _)| line).collect();
            let mut gathered = lines.concat();
            work(cholesky, &mut gathered);
            lines
                .into_iter()
                .zip(gathered.chunks_exact(self.extra.len()))
                .for_each(|(line, done)| line.copy_from_slice(done));
        }
    }

    /// Whether a solve first takes out the part that only damping would resist. Between dependent
    /// columns a gradient is all rounding, which so slight a damping would let grow.
    fn filters(&self) -> bool {
        self.is_damped() && self.penalty.l1 == 0.0
    }

    /// Replaces `vector` by `M⁻¹ vector`.
    pub fn solve(&self, vector: &mut [f64]) {
        match &self.factors {
            Some(factors) => self.by_level(factors, vector, |cholesky, lines| {
                let solve = |lines: &mut [f64]| {
                    cholesky.forward(&*self.kernel, lines);
                    cholesky.backward(&*self.kernel, lines);
                };
                if self.filters() {
                    let mut solved = lines.to_vec();
                    solve(&mut solved);
                    for ((value, solved), damping) in
                        lines.iter_mut().zip(solved).zip(factors.damping.iter().cycle())
                    {
                        *value -= damping * solved;
                    }
                }
                solve(lines);
            }),
            None => {
                for (output, line) in vector.chunks_exact_mut(self.extra.len()).enumerate() {
                    let curvature = self.shares.of(output) * self.curvature;
                    line.iter_mut().zip(&self.extra).for_each(|(value, extra)| *value /= curvature + extra);
                }
            }
        }
        if self.centres {
            centre(vector, self.extra.len());
        }
    }

    /// `vectorᵀ M⁻¹ vector`.
    pub fn inverse_square(&self, vector: &[f64]) -> f64 {
        let mut solved = vector.to_vec();
        let Some(factors) = self.factors.as_ref().filter(|_| !self.filters()) else {
            self.solve(&mut solved);
            return dot(&solved, vector);
        };
        self.by_level(factors, &mut solved, |cholesky, lines| cholesky.forward(&*self.kernel, lines));
        dot(&solved, &solved)
    }

    /// An entry of `G`'s diagonal.
    pub fn gram_diagonal(&self, column: usize) -> f64 {
        if self.factors.is_some() { self.gram[column * (self.extra.len() + 1)] } else { self.curvature }
    }

    /// How many entries of a line one column of `G` reaches.
    pub fn gram_reach(&self) -> usize {
        if self.factors.is_some() { self.extra.len() } else { 1 }
    }

    /// Adds `amount` times one column of `G` to a line.
    #[inline(always)]
    pub fn add_gram_column(&self, line: &mut [f64], column: usize, amount: f64) {
        if self.factors.is_some() {
            add_scaled(line, amount, &self.gram[column * self.extra.len()..]);
        } else {
            line[column] += amount * self.curvature;
        }
    }
}

/// The full square of a packed triangle.
fn square(triangle: &[f64], coordinates: &Coordinates, is_sample: bool) -> Vec<f64> {
    let size = coordinates.per_output();
    let mut gram = vec![0.0; size * size];
    let first = usize::from(!coordinates.problem.settings.bias);
    for line in first..size {
        for column in first..=line {
            let entry = triangle[row_start(line) + column];
            (gram[line * size + column], gram[column * size + line]) = (entry, entry);
        }
        // A sample can miss the few rows in which a rare feature is set, and then finds it constant.
        // Raising any other column would hide the flat directions between those that are correlated.
        let (entry, with_bias) = (gram[line * size + line], triangle[row_start(line)]);
        let typical = triangle[0] * coordinates.mean_square[line];
        if is_sample && entry - with_bias * with_bias / triangle[0] < 1e-3 * typical {
            gram[line * size + line] = entry.max(0.1 * typical);
        }
    }
    gram
}

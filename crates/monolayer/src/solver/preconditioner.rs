//! The preconditioner of L-BFGS: its model of the Hessian before any step has been taken.
//!
//! For each output it is `c G + D`. `G` is one matrix for all outputs, `c` is that output's relative
//! curvature, and `D` is diagonal: the L2 penalty, and whatever damping keeps the sum positive definite.
//!
//! `G` starts as a multiple of the identity, which is free. A Gram matrix, weighted by the loss's
//! curvature, replaces it once the passes spent have cost a fifth as much. It is rebuilt when the
//! objective has fallen by a tenth and the passes since have cost twice as much. So a fit never spends
//! much more on the preconditioner than on passes, whichever turns out to matter.

use monolayer_core::Link;
use monolayer_core::order::{add_scaled, dot};
use monolayer_linalg::{Cholesky, Symmetric};

use super::class_centres::ClassCentres;
use super::cost::{Cost, kernel};
use super::indicator_groups::IndicatorGroups;
use super::iterate::Iterate;
use super::output_curvature::{OutputCurvature, centre};
use crate::error::Result;
use crate::problem::{Coordinates, Objective};

pub(super) struct Preconditioner {
    pub outputs: OutputCurvature,
    /// `D`.
    pub diagonal: Vec<f64>,
    /// The multiple of the identity, while there are no factors.
    curvature: f64,
    /// The latest Gram matrix.
    gram: Symmetric,
    /// Whether `f32` data has columns so nearly dependent that its Gram matrices need `f64`.
    is_widened: bool,
    /// The passes made and the objective when it was taken, or at the start.
    taken_at: Option<(usize, f64)>,
    /// One for each level of the outputs' curvature, or none.
    factors: Vec<Cholesky>,
    /// The L2 penalty in the factors.
    l2: f64,
    /// Whether directions leave out what all outputs have in common, which softmax ignores.
    centres: bool,
    class_centres: ClassCentres,
    /// Absent until they have been sought.
    groups: Option<IndicatorGroups>,
}

impl Preconditioner {
    pub fn new(coordinates: &Coordinates) -> Self {
        Self {
            outputs: OutputCurvature::new(coordinates.problem),
            diagonal: vec![0.0; coordinates.per_output()],
            curvature: 1.0,
            gram: Symmetric::default(),
            is_widened: false,
            taken_at: None,
            factors: Vec::new(),
            l2: 0.0,
            centres: coordinates.problem.spec.loss.link() == Link::Softmax,
            class_centres: ClassCentres::default(),
            groups: None,
        }
    }

    /// Moves a start to where the steps will stay: one-hot columns of a category get weights that add up to zero.
    pub fn prepare(&mut self, objective: &mut Objective, cost: &Cost, at: &mut Iterate) -> Result<()> {
        if objective.penalty.l1 > 0.0 || objective.penalty.l2 == 0.0 || cost.is_gram_affordable() {
            self.groups = None;
        } else if self.groups.is_none() {
            let groups = self.groups.insert(IndicatorGroups::find(objective)?);
            let mut point = at.point.clone();
            groups.project_step(&mut point);
            if point != at.point {
                *at = Iterate::new(objective, point)?;
            }
        }
        Ok(())
    }

    /// Takes a gradient to the coordinates of `c G + D`.
    fn enter(&self, gradient: &mut [f64]) {
        self.groups.iter().for_each(|groups| groups.project_gradient(gradient));
        self.class_centres.enter(gradient, self.diagonal.len());
    }

    /// Brings it up to date, as far as that pays.
    pub fn update(
        &mut self,
        objective: &mut Objective,
        cost: &Cost,
        at: &Iterate,
        is_retry: bool,
    ) -> Result<()> {
        let (coordinates, l2, passes) =
            (objective.coordinates, objective.penalty.l2, objective.monitor.progress.passes);
        let (is_quadratic, outputs) =
            (coordinates.problem.spec.loss.is_quadratic(), coordinates.problem.spec.outputs as f64);
        if is_quadratic && objective.penalty.is_none() && cost.is_wide(true) {
            // A multiple of the identity in the penalty's units keeps every step in the row space,
            // and so leads to the least norm.
            let typical = coordinates.typical_penalty_scale();
            (self.curvature, self.factors) = (0.0, Vec::new());
            self.set_diagonal(coordinates, 1.0 / (typical * typical), |scale| f64::from(scale == 0.0));
            return Ok(());
        }
        let (passes_then, value_then) = *self.taken_at.get_or_insert((passes, at.value));
        let grams_paid = (passes - passes_then) as f64 / cost.gram_in_passes;
        let rebuild = if self.gram.size() == 0 {
            // Under L1 each step costs much besides its pass, so fewer and better steps are worth more.
            let is_cheap = cost.gram_in_passes <= if objective.penalty.l1 > 0.0 { 20.0 } else { 3.0 };
            is_quadratic && cost.is_gram_affordable() || is_cheap || grams_paid >= 0.2
        } else {
            let has_moved = passes >= passes_then + 2 && at.value < 0.9 * value_then;
            !is_quadratic && (is_retry || has_moved && grams_paid >= 2.0)
        };
        if rebuild {
            self.take_gram(objective, cost, at)?;
        }
        // A row's curvature is never more than its loss. Far less means that the sigmoids are
        // saturated, and their curvature says nothing about the way out.
        self.curvature = match coordinates.problem.spec.loss.link() {
            Link::Identity | Link::Log => coordinates.problem.loss_unit(),
            Link::Sign => (2.0 * at.value / outputs).clamp(1e-30, 2.0),
            Link::Sigmoid | Link::Softmax => (at.value / outputs).clamp(1e-30, 0.25_f64.min(1.0 / outputs)),
        };
        if !is_quadratic {
            // On wide data the curvature is all in as many directions as there are rows. A first step that
            // ignores this separates the classes with weights far too large, which are slow to shrink.
            let summary = &coordinates.problem.summary;
            self.curvature *= (2.0 * summary.features as f64 / summary.rows as f64).max(1.0);
        }
        let is_new_penalty = std::mem::replace(&mut self.l2, l2) != l2;
        if rebuild || is_new_penalty && !self.factors.is_empty() {
            // Damping would hide what is left to gain along the differences of such columns.
            if self.factor(coordinates) && coordinates.problem.summary.is_f32 && !self.is_widened {
                self.is_widened = true;
                self.take_gram(objective, cost, at)?;
                self.factor(coordinates);
            }
        }
        if self.factors.is_empty() {
            self.set_diagonal(coordinates, l2, |_| 0.0);
        }
        if self.centres && coordinates.problem.settings.bias && objective.penalty.l1 == 0.0 {
            let sums = if self.factors.is_empty() { &[] } else { self.gram.row(0) };
            self.class_centres.update(
                objective,
                at,
                &sums.iter().map(|sum| sum / sums[0]).collect::<Vec<_>>(),
            )?;
        }
        Ok(())
    }

    fn take_gram(&mut self, objective: &mut Objective, cost: &Cost, at: &Iterate) -> Result<()> {
        let Coordinates { problem, mean_square, .. } = objective.coordinates;
        (self.gram, self.factors) = (Symmetric::default(), Vec::new());
        let point = (!problem.spec.loss.is_quadratic()).then_some(&at.point[..]);
        let mut gram =
            Symmetric::from_triangle(&objective.gram(point, cost.block_stride, self.is_widened)?);
        for entry in (1..gram.size()).filter(|_| cost.block_stride > 1) {
            // A sample can miss the few rows in which a rare feature is set, and then finds it constant.
            // Raising any other column would hide the flat directions between those that are correlated.
            let (own, with_bias, typical) =
                (gram.diagonal(entry), gram.row(0)[entry], gram.diagonal(0) * mean_square[entry]);
            if own - with_bias * with_bias / gram.diagonal(0) < 1e-3 * typical {
                gram.set(entry, entry, own.max(0.1 * typical));
            }
        }
        (0..gram.size()).filter(|_| !problem.settings.bias).for_each(|entry| gram.set(0, entry, 0.0));
        (self.gram, self.taken_at) = (gram, Some((objective.monitor.progress.passes, at.value)));
        Ok(())
    }

    /// `damping` takes an entry's penalty scale.
    fn set_diagonal(&mut self, coordinates: &Coordinates, l2: f64, damping: impl Fn(f64) -> f64) {
        let entries = coordinates.penalty_scale.iter().zip(&coordinates.mean_square);
        for (diagonal, (&scale, &mean_square)) in self.diagonal.iter_mut().zip(entries) {
            *diagonal = if mean_square > 0.0 { l2 * scale * scale + damping(scale) } else { 1.0 };
        }
    }

    /// Factors the Gram matrix, damped as little as will do, and says whether it had to be.
    fn factor(&mut self, coordinates: &Coordinates) -> bool {
        let largest = (0..self.gram.size()).map(|entry| self.gram.diagonal(entry)).fold(0.0, f64::max);
        let least = match coordinates.problem.summary.is_f32 {
            // Along flatter directions than this, a gradient in `f32` is only rounding.
            true if self.is_widened => 1e-10,
            true => 16.0 * coordinates.problem.epsilon(),
            false => 4096.0 * f64::EPSILON,
        };
        // Damping in the penalty's own units makes dependent columns share their weight as a
        // vanishing L2 penalty would have them do.
        let (typical, mut damping) = (coordinates.typical_penalty_scale(), 0.0);
        self.factors.clear();
        while damping < 1e3 && largest > 1e-4 * self.curvature {
            let added = |scale: f64| {
                largest * (damping * (scale / typical * (scale / typical)).clamp(1e-3, 1e3) + 1e-20)
            };
            self.set_diagonal(coordinates, self.l2, added);
            let least_pivot = if damping > 0.0 { least / 16.0 } else { least };
            let factor = |&level: &f64| {
                let fill = |row: usize, out: &mut [f64]| {
                    out.iter_mut()
                        .zip(&self.gram.row(row)[row..])
                        .for_each(|(out, entry)| *out = level * entry);
                    out[0] += self.diagonal[row];
                };
                let cholesky =
                    Cholesky::new(kernel(), self.gram.size(), fill, |_, entry| least_pivot * entry);
                cholesky.dropped.is_empty().then_some(cholesky)
            };
            if let Some(factors) = self.outputs.levels.iter().map(factor).collect() {
                self.factors = factors;
                return damping > 0.0;
            }
            damping = if damping > 0.0 { 100.0 * damping } else { (16.0 * least).max(1e-8) };
        }
        false
    }

    /// Runs `work` on the outputs of each level, gathered together, with that level's factor.
    fn by_level(&self, vector: &mut [f64], work: impl Fn(&Cholesky, &mut [f64])) {
        if let [only] = &self.factors[..] {
            return work(only, vector);
        }
        for (level, cholesky) in self.factors.iter().enumerate() {
            let outputs = vector.chunks_exact_mut(self.diagonal.len()).zip(&self.outputs.level_of);
            let outputs: Vec<&mut [f64]> =
                outputs.filter(|(_, of)| **of == level).map(|(entries, _)| entries).collect();
            let mut gathered = outputs.concat();
            work(cholesky, &mut gathered);
            let solved = gathered.chunks_exact(self.diagonal.len());
            outputs.into_iter().zip(solved).for_each(|(entries, solved)| entries.copy_from_slice(solved));
        }
    }

    /// Replaces `vector` by `M⁻¹ vector`.
    pub fn solve(&self, vector: &mut [f64]) {
        self.enter(vector);
        self.by_level(vector, Cholesky::solve);
        for (output, entries) in
            vector.chunks_exact_mut(self.diagonal.len()).enumerate().filter(|_| self.factors.is_empty())
        {
            let curvature = self.outputs.of(output) * self.curvature;
            entries
                .iter_mut()
                .zip(&self.diagonal)
                .for_each(|(value, diagonal)| *value /= curvature + diagonal);
        }
        self.class_centres.leave(vector, self.diagonal.len());
        self.groups.iter().for_each(|groups| groups.project_step(vector));
        if self.centres {
            centre(vector, self.diagonal.len());
        }
    }

    /// `vectorᵀ M⁻¹ vector`.
    pub fn inverse_square(&self, vector: &[f64]) -> f64 {
        let mut solved = vector.to_vec();
        if self.factors.is_empty() {
            self.solve(&mut solved);
            return dot(&solved, vector);
        }
        self.enter(&mut solved);
        self.by_level(&mut solved, Cholesky::forward);
        dot(&solved, &solved)
    }

    /// An entry of `G`'s diagonal.
    pub fn gram_diagonal(&self, column: usize) -> f64 {
        if self.factors.is_empty() { self.curvature } else { self.gram.diagonal(column) }
    }

    /// How many non-zeros a column of `G` has.
    pub fn gram_column_length(&self) -> usize {
        if self.factors.is_empty() { 1 } else { self.diagonal.len() }
    }

    /// Adds `amount` times one column of `G` to an output's entries.
    #[inline(always)]
    pub fn add_gram_column(&self, entries: &mut [f64], column: usize, amount: f64) {
        if self.factors.is_empty() {
            entries[column] += amount * self.curvature;
        } else {
            add_scaled(entries, amount, self.gram.row(column));
        }
    }
}

//! Least squares and ridge by the normal equations, with iterative refinement.
//!
//! One Cholesky factor serves every output. A Gram matrix squares the condition number, so if that is
//! too large, the factor only changes the basis for a second Gram matrix: shifted CholeskyQR (Fukaya et
//! al. 2020), which is as accurate as a QR factorisation and still a sum over rows.
//!
//! The objective is quadratic, so with `A` its Hessian, the gap is `gᵀ A⁻¹ g / 2`.

use monolayer_core::gram::row_start;
use monolayer_core::order::{add_scaled, dot};
use monolayer_linalg::{Cholesky, Symmetric};

use super::cost::kernel;
use super::duality::Gap;
use super::iterate::Iterate;
use super::least_norm::{NullSpace, dependence_tolerance};
use super::rounding::column_size;
use super::stopping::{StoppingRule, Verdict};
use crate::error::Result;
use crate::problem::{Coordinates, Objective};

/// Keeps the Gram matrix from one penalty to the next.
#[derive(Default)]
pub(super) struct LeastSquares {
    gram: Symmetric,
    is_widened: bool,
}

/// Of the Gram matrix `A = Uᵀ U`, as accurate as a QR factorisation's.
pub(crate) struct Factor {
    /// The shifted factor, if there had to be a second Gram matrix.
    basis: Option<Cholesky>,
    cholesky: Cholesky,
    /// For each dropped column, the combination with earlier ones that vanishes.
    pub null_vectors: Vec<f64>,
}

impl Factor {
    /// From sums in `f64`.
    pub fn of(objective: &mut Objective) -> Result<Self> {
        LeastSquares { gram: Symmetric::default(), is_widened: true }.factor(objective)
    }

    /// Whether a column counts as a combination of earlier ones.
    pub fn is_dropped(&self, column: usize) -> bool {
        self.cholesky.dropped.binary_search(&column).is_ok()
    }

    /// Replaces each vector `b` by `U⁻ᵀ b`.
    pub fn forward(&self, vectors: &mut [f64]) {
        self.basis.iter().for_each(|basis| basis.forward(vectors));
        self.cholesky.forward(vectors);
    }

    /// Replaces each vector `b` by `U⁻¹ b`.
    pub fn backward(&self, vectors: &mut [f64]) {
        self.cholesky.backward(vectors);
        self.basis.iter().for_each(|basis| basis.backward(vectors));
    }

    fn solve(&self, vectors: &mut [f64]) {
        self.forward(vectors);
        self.backward(vectors);
    }

    /// Whether the rows' products with the null vectors are only rounding.
    fn are_null(&self, objective: &mut Objective) -> Result<bool> {
        let gram = objective.gram_in_basis(self.null_vectors.clone())?;
        let vanishes = |(index, vector)| {
            gram[row_start(index) + index].sqrt() <= dependence_tolerance(objective.coordinates, vector)
        };
        Ok(self.null_vectors.chunks(self.cholesky.size()).enumerate().all(vanishes))
    }

    /// Takes the Gram matrix's rounding out of them, in a pass each.
    fn refine_null_vectors(&mut self, objective: &mut Objective) -> Result<&Self> {
        let zeros = vec![0.0; self.cholesky.size()];
        for vector in self.null_vectors.chunks_mut(zeros.len()) {
            let mut error = objective.hessian_product(&zeros, vector, 1)?.0;
            error[0] *= objective.coordinates.mean_square[0];
            self.cholesky.solve(&mut error);
            add_scaled(vector, -1.0, &error);
        }
        Ok(self)
    }

    /// See [`Cholesky::inverse_trace`].
    pub fn inverse_trace(&self, size: impl Fn(usize) -> f64) -> f64 {
        let mut probes = self.cholesky.probes(size);
        self.basis.iter().for_each(|basis| basis.forward(&mut probes));
        self.cholesky.inverse_square(probes)
    }
}

impl LeastSquares {
    pub fn run(
        &mut self,
        objective: &mut Objective,
        rule: &mut StoppingRule,
        at: &mut Iterate,
    ) -> Result<()> {
        let (coordinates, factor) = (objective.coordinates, self.factor(objective)?);
        let null_space = match objective.penalty.is_none() {
            true => NullSpace::new(coordinates, factor.null_vectors.clone()),
            false => NullSpace::default(),
        };
        let (mut last, mut has_stepped) = (f64::INFINITY, false);
        loop {
            let mut step = at.gradient.clone();
            factor.solve(&mut step);
            let gap = gap(objective, at, &factor, &step);
            // A start has not had its null space removed.
            if has_stepped || factor.null_vectors.is_empty() {
                let verdict = if rule.is_exact_fit(objective, at) {
                    Verdict::Converged
                } else {
                    rule.judge(objective, at, gap)
                };
                let is_stuck = verdict == Verdict::AtRounding || gap.computed > 0.5 * last;
                if verdict == Verdict::Converged
                    || rule.passes_left(objective) == 0
                    || is_stuck && rule.is_met()
                {
                    return Ok(());
                } else if is_stuck {
                    last = f64::INFINITY;
                    if at.widen(objective)? { continue } else { return Ok(()) }
                }
            }
            let mut point = std::mem::take(&mut at.point);
            add_scaled(&mut point, -1.0, &step);
            null_space.remove_from(coordinates, &mut point);
            *at = Iterate::new(objective, point)?;
            rule.record(objective, at);
            (last, has_stepped) = (if has_stepped { gap.computed } else { f64::INFINITY }, true);
        }
    }

    fn factor(&mut self, objective: &mut Objective) -> Result<Factor> {
        let coordinates = objective.coordinates;
        let (size, ridge) = (coordinates.per_output(), ridge(objective));
        self.is_widened |= !coordinates.problem.summary.is_f32;
        if self.gram.size() == 0 {
            self.gram = Symmetric::from_triangle(&objective.gram(None, 1, self.is_widened)?);
            (0..size)
                .filter(|_| !coordinates.problem.settings.bias)
                .for_each(|entry| self.gram.set(0, entry, 0.0));
        }
        // The error in `gᵀ A⁻¹ g` is about the Gram matrix's rounding times the trace of `A⁻¹`.
        let most_trace = if self.is_widened { 1e10 } else { 1e5 };
        let cholesky = factor(&self.gram, &ridge, 0.0, |_, entry| 10.0 / most_trace * entry);
        let is_accurate = cholesky.inverse_trace(|_| 1.0) <= most_trace;
        let mut first =
            Factor { basis: None, null_vectors: cholesky.null_vectors(&cholesky.dropped), cholesky };
        if is_accurate && first.null_vectors.is_empty() {
            return Ok(first);
        }
        // Exact dependence, as among one-hot columns, is common, and costs far less to confirm.
        if is_accurate && self.is_widened && objective.penalty.is_none() {
            let may_refine =
                coordinates.problem.spec.outputs == 1 && 8 * first.cholesky.dropped.len() <= size;
            if first.are_null(objective)?
                || may_refine && first.refine_null_vectors(objective)?.are_null(objective)?
            {
                return Ok(first);
            }
        }
        drop(first);
        if !self.is_widened {
            *self = Self { gram: Symmetric::default(), is_widened: true };
            return self.factor(objective);
        }
        self.factor_twice(objective, &ridge)
    }

    fn factor_twice(&self, objective: &mut Objective, ridge: &[f64]) -> Result<Factor> {
        let (coordinates, size) = (objective.coordinates, ridge.len());
        let shifted = |shift: f64| factor(&self.gram, ridge, shift, |_, entry| 0.25 * shift * entry);
        let mut basis = shifted(1e-13);
        for shift in [1e-11, 1e-8, 1e-4] {
            if !basis.dropped.is_empty() {
                basis = shifted(shift);
            }
        }
        let mut inverse = vec![0.0; size * size];
        inverse.iter_mut().step_by(size + 1).for_each(|entry| *entry = 1.0);
        basis.backward(&mut inverse);
        let masked = inverse.iter().zip(coordinates.mean_square.iter().cycle());
        let mut triangle = objective
            .gram_in_basis(masked.map(|(&entry, &used)| if used > 0.0 { entry } else { 0.0 }).collect())?;
        for (row, vector) in inverse.chunks(size).enumerate() {
            let weighted: Vec<f64> =
                vector[..=row].iter().zip(ridge).map(|(entry, ridge)| entry * ridge).collect();
            for (column, other) in inverse.chunks(size).take(row + 1).enumerate() {
                triangle[row_start(row) + column] += dot(&weighted[..=column], &other[..=column]);
            }
        }
        // What is left of a column is the product of its two pivots.
        let least_pivot = |column: usize, entry: f64| {
            let combination: Vec<f64> =
                inverse[column * size..][..size].iter().map(|entry| entry * basis.diagonal(column)).collect();
            let least = if objective.penalty.is_none() {
                dependence_tolerance(coordinates, &combination)
            } else {
                1e-14
            };
            (least * least / (basis.diagonal(column) * basis.diagonal(column))).max(1e-14 * entry)
        };
        let cholesky = factor(&Symmetric::from_triangle(&triangle), &vec![0.0; size], 0.0, least_pivot);
        let mut null_vectors = cholesky.null_vectors(&cholesky.dropped);
        basis.backward(&mut null_vectors);
        for (vector, &column) in null_vectors.chunks_mut(size).zip(&cholesky.dropped) {
            vector.iter_mut().for_each(|entry| *entry *= basis.diagonal(column));
        }
        Ok(Factor { basis: Some(basis), cholesky, null_vectors })
    }
}

/// The L2 penalty's Hessian, with 1 for each entry that is held at 0.
fn ridge(objective: &Objective) -> Vec<f64> {
    let Coordinates { penalty_scale, mean_square, .. } = objective.coordinates;
    let entry = |(scale, &mean_square): (&f64, &f64)| {
        if mean_square > 0.0 { objective.penalty.l2 * scale * scale } else { 1.0 }
    };
    penalty_scale.iter().zip(mean_square).map(entry).collect()
}

/// Of `gram + ridge`, with its diagonal raised by the share `shift`.
fn factor(gram: &Symmetric, ridge: &[f64], shift: f64, least_pivot: impl Fn(usize, f64) -> f64) -> Cholesky {
    let fill = |row: usize, out: &mut [f64]| {
        out.copy_from_slice(&gram.row(row)[row..]);
        out[0] = (out[0] + ridge[row]) * (1.0 + shift);
    };
    Cholesky::new(kernel(), ridge.len(), fill, least_pivot)
}

/// `step` is `A⁻¹ g`. The bound is doubled for the error in the factor.
fn gap(objective: &Objective, at: &Iterate, factor: &Factor, step: &[f64]) -> Gap {
    let (error, size) = (at.rounding.in_gradient, objective.coordinates.per_output());
    let mut gap = Gap {
        computed: dot(step, &at.gradient).abs(),
        rounding: error * error * factor.inverse_trace(|entry| column_size(objective, entry)),
        floor: at.rounding.floor,
    };
    // Along a dependence only the penalty has curvature.
    for vector in factor.null_vectors.chunks(size).filter(|_| !objective.penalty.is_none()) {
        let scaled: Vec<f64> = vector
            .iter()
            .zip(&objective.coordinates.penalty_scale)
            .map(|(entry, scale)| entry * scale)
            .collect();
        let curvature = objective.penalty.l2 * dot(&scaled, &scaled);
        gap.computed += at
            .gradient
            .chunks(size)
            .map(|gradient| dot(vector, gradient))
            .map(|slope| slope * slope)
            .sum::<f64>()
            / curvature;
        gap.rounding += error * error * dot(vector, vector) / curvature;
    }
    gap
}

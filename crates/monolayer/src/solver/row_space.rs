//! More features than rows, without L1: solving in the space that the rows span.
//!
//! Let `Z` be the centred rows in the penalty's units, and `Z = C Q` with orthonormal rows in `Q`. The
//! weights `Qᵀ β` have the scores `C β` and the norm of `β`, and the optimum is among them. So the
//! problem is the same one on the square matrix `C`, with the same proof, and has the least norm for free.
//!
//! `C` is the Cholesky factor of `Z Zᵀ`, which leaves `Q = C⁻¹ Z` implicit. That squares the condition
//! number, so when it is too large, Gram-Schmidt writes `Q` out.

use monolayer_core::order::{BLOCK, add_scaled, dot};
use monolayer_core::{Float, Link, Rows, gram, transpose, vectorized};
use monolayer_linalg::{Cholesky, Orthonormal, Symmetric};

use super::cost::kernel;
use super::method::Methods;
use super::rounding::Rounding;
use super::solution::{Solution, Visitor};
use crate::allocation::require_values;
use crate::data::{Dataset, typed};
use crate::engine::Engine;
use crate::error::Result;
use crate::model::Model;
use crate::problem::{Coordinates, Objective, Penalty, Problem};
use crate::rows::{self, Gathered};
use crate::settings::{Init, Scale, Settings};

/// The most relative error that the implicit basis may leave in the weights, with a penalty and without.
const MOST_ERROR: [f64; 2] = [1e-7, 1e-11];

/// Returns the penalties that are left, if the rows span nothing or no basis is accurate enough.
pub(super) fn follow_path<'p>(
    objective: &mut Objective,
    mut penalties: &'p [Penalty],
    start: &[f64],
    visit: &mut Visitor,
) -> Result<&'p [Penalty]> {
    let (coordinates, problem) = (objective.coordinates, objective.coordinates.problem);
    let least_l2 = penalties.iter().map(|penalty| penalty.l2).fold(f64::INFINITY, f64::min);
    for is_explicit in [false, true] {
        require_values(usize::from(is_explicit) * 3 * problem.summary.rows * problem.summary.features)?;
        let (data, engine) = objective.rows.gather()?;
        let Some((space, reduced)) = RowSpace::new(coordinates, &data, &engine, least_l2, is_explicit) else {
            continue;
        };
        let init = space.reduce(coordinates, &data, &reduced, start);
        let Settings { bias, max_passes, tolerance, .. } = *problem.settings;
        let (model, scale) = (Some(problem.spec.loss), Scale::None);
        let settings = Settings { model, scale, bias, max_passes, tolerance, init, ..Settings::default() };
        let inner_rows = &mut *rows::open(&reduced.dataset()?, 0, engine)?;
        let inner_problem = Problem::new(inner_rows, &settings)?;
        let inner = Coordinates::new(&inner_problem);
        let mut methods = Methods::new(&inner, inner.start()?);
        let required = methods.tolerance.required;
        methods.tolerance.tighten(0.25 * required);
        while let [penalty, rest @ ..] = penalties {
            let inner_objective =
                &mut Objective { penalty: *penalty, ..Objective::new(&inner, inner_rows, objective.monitor) };
            let solution = methods.solve(inner_objective, f64::INFINITY)?;
            let curvature = problem.mean_curvature(solution.value);
            let squares: f64 = solution
                .point
                .chunks(inner.per_output())
                .map(|entries| dot(&entries[1..], &entries[1..]))
                .sum();
            // An error in the basis moves the scores by that share of their size. Where that could
            // matter, it is measured and refined away.
            let (allowed, expected) =
                (0.04 * required.max(1e-13) * solution.value, space.error * space.error * squares);
            let refines = is_explicit || curvature * expected > allowed || penalty.is_none();
            let (data, model) = (&objective.rows.gather()?.0, &inner.model(&solution.point));
            let damping = refines.then_some(penalty.l2 / curvature.max(f64::MIN_POSITIVE));
            let (point, measured) = space.expand(coordinates, data, &reduced, model, damping);
            let floor = Rounding::at(objective, &point, solution.value, solution.value).floor_in_f64;
            let in_scores = curvature * if refines { measured } else { expected };
            // Here less curvature is the worse case, and rows with little loss may have none.
            let least =
                if problem.spec.loss.is_quadratic() { curvature } else { curvature.min(solution.value) };
            let perturbed =
                space.perturbation(&inner, least, penalty.l2) * curvature.max(1.0) * solution.value;
            let root = in_scores.sqrt()
                + perturbed.sqrt()
                + floor.sqrt()
                + (4.0 * space.error + problem.epsilon()) * solution.value.sqrt();
            let most = if is_explicit { 0.04 * methods.tolerance.usual * solution.value } else { allowed };
            // Under a log link, a row that is fitted badly has far more curvature than its target suggested.
            let underrated =
                2.0 * solution.value * problem.summary.rows as f64 / problem.single_row_curvature();
            let is_too_curved =
                problem.spec.loss.link() == Link::Log && space.error * underrated > MOST_ERROR[0];
            if in_scores + perturbed > most + 16.0 * floor || is_too_curved && !is_explicit {
                break;
            }
            let gap = solution.gap.map(|gap| (gap.sqrt() + root) * (gap.sqrt() + root));
            objective.penalty = *penalty;
            visit(Solution { point, gap, ..solution }, objective)?;
            penalties = rest;
        }
        if penalties.is_empty() {
            break;
        }
    }
    Ok(penalties)
}

enum Basis {
    /// The factor of `Z Zᵀ`.
    Implicit(Cholesky),
    /// `Q`.
    Explicit(Vec<f64>),
}

struct RowSpace {
    /// The rows that have weight.
    rows: Vec<u32>,
    /// What takes each centred column to the penalty's units.
    factors: Vec<f64>,
    basis: Basis,
    /// The rows of `C` that make a triangle, in its order.
    pivots: Vec<usize>,
    /// The relative error in `Q Qᵀ = I`.
    error: f64,
    /// For an explicit basis, the squared rounding error in a row along each of its vectors, and then outside them.
    noise: Vec<f64>,
}

impl RowSpace {
    /// Also returns `C`, with the rows' targets and weights.
    fn new(
        coordinates: &Coordinates,
        data: &Dataset,
        engine: &Engine,
        least_l2: f64,
        is_explicit: bool,
    ) -> Option<(Self, Gathered)> {
        let (problem, weight) =
            (coordinates.problem, |row: u32| coordinates.problem.spec.weight(data, row as usize));
        let mut rows: Vec<u32> =
            data.selected().iter().map(|row| row as u32).filter(|&row| weight(row) > 0.0).collect();
        // Centred rows add up to zero, so the last is left out of the basis. The heaviest is the safest.
        let heaviest = (0..rows.len()).max_by(|&a, &b| weight(rows[a]).total_cmp(&weight(rows[b])))?;
        rows[heaviest..].rotate_left(1);
        let scales = coordinates.scale.iter().zip(&coordinates.penalty_scale[1..]);
        let factors = scales
            .map(|(&scale, penalty_scale)| if scale > 0.0 { scale / penalty_scale } else { 0.0 })
            .collect();
        let mut space = Self {
            rows,
            factors,
            basis: Basis::Explicit(Vec::new()),
            pivots: Vec::new(),
            error: 0.0,
            noise: Vec::new(),
        };
        let values = if is_explicit {
            space.orthonormalise(coordinates, data, least_l2)
        } else {
            let most_curvature =
                problem.single_row_curvature() * weight(*space.rows.last()?) / problem.columns.weight;
            space.factor(coordinates, data, engine, most_curvature / least_l2)?
        };
        let mut reduced =
            Gathered::with_features(data, Rows::Picked(&space.rows), values, space.pivots.len());
        reduced.weights = space.rows.iter().map(|&row| weight(row)).collect();
        (reduced.width > 0).then_some((space, reduced))
    }

    /// `sensitivity` is how much an error in `Z Zᵀ` can matter, given the penalty.
    fn factor(
        &mut self,
        coordinates: &Coordinates,
        data: &Dataset,
        engine: &Engine,
        sensitivity: f64,
    ) -> Option<Vec<f64>> {
        let (count, width, bias) = (self.rows.len(), self.factors.len(), coordinates.problem.settings.bias);
        // The features play the part of a Gram matrix's rows.
        let pack = |block: usize, length: usize, stride: usize, packed: &mut [f64]| {
            let (first, depth) = (block * BLOCK, BLOCK.min(width - block * BLOCK));
            typed!(data.matrix.values, values => vectorized!({
                let parts: Vec<_> = self.rows[..length].iter().map(|&row| values.part(row as usize, first..first + depth)).collect();
                let row = |index: usize| &parts[index.min(length - 1)][..];
                transpose(row, stride, Float::widen, &mut packed[..depth * stride]);
                for (column, packed) in (first..first + depth).zip(packed.chunks_exact_mut(stride)) {
                    let (centre, factor) = (coordinates.centre[column], self.factors[column]);
                    packed.iter_mut().for_each(|value| *value = (*value - centre) * factor);
                }
            }));
            depth
        };
        let products = Symmetric::from_triangle(&gram::triangle(
            &*engine.kernels.get(),
            count,
            width.div_ceil(BLOCK),
            &engine.threads,
            pack,
        ));
        let factor = |shift: f64, rank: usize| {
            let fill = |row: usize, out: &mut [f64]| {
                out.copy_from_slice(&products.row(row)[row..]);
                out[0] += shift;
            };
            let cholesky =
                Cholesky::new(kernel(), count, fill, |row, _| if row < rank { 0.0 } else { f64::INFINITY });
            Some(cholesky).filter(|cholesky| cholesky.dropped.len() == count - rank)
        };
        let most_error = MOST_ERROR[usize::from(sensitivity.is_infinite())];
        let mut rank = count - usize::from(bias);
        let mut cholesky = factor(0.0, rank);
        let trace = |cholesky: &Cholesky| cholesky.inverse_trace(|row| products.diagonal(row).sqrt());
        self.error = cholesky.as_ref().map_or(f64::INFINITY, |cholesky| f64::EPSILON * trace(cholesky));
        if self.error.is_nan() || self.error > most_error {
            // Under a penalty that dwarfs it, a shift of the diagonal does no harm.
            let shift = 16.0
                * f64::EPSILON
                * (count as f64).sqrt()
                * (0..count).map(|row| products.diagonal(row)).fold(0.0, f64::max);
            (rank, self.error) = (count, 2.0 * shift * sensitivity);
            cholesky = (self.error <= most_error).then(|| factor(shift, count)).flatten();
        }
        let (cholesky, mut values) = (cholesky?, vec![0.0; count * rank]);
        for (row, values) in values.chunks_exact_mut(rank.max(1)).enumerate() {
            values[..row].copy_from_slice(cholesky.column(row));
            values.get_mut(row).into_iter().for_each(|value| *value = cholesky.diagonal(row));
        }
        (self.basis, self.pivots) = (Basis::Implicit(cholesky), (0..rank).collect());
        Some(values)
    }

    fn orthonormalise(&mut self, coordinates: &Coordinates, data: &Dataset, least_l2: f64) -> Vec<f64> {
        let width = self.factors.len();
        let mut z = vec![0.0; self.rows.len() * width];
        self.rows
            .iter()
            .zip(z.chunks_mut(width))
            .for_each(|(&row, z)| self.add_row(coordinates, data, row, 1.0, z));
        if coordinates.problem.settings.bias {
            // A second centring, or the rounding of a large centre would pass for one more direction.
            let mut sums = vec![0.0; width];
            for (&row, z) in self.rows.iter().zip(z.chunks(width)) {
                add_scaled(&mut sums, coordinates.problem.spec.weight(data, row as usize), z);
            }
            z.chunks_mut(width).for_each(|z| add_scaled(z, -1.0 / coordinates.problem.columns.weight, &sums));
        }
        let coarsest = (1..=width).map(|entry| coordinates.resolution(entry)).fold(0.0, f64::max);
        let tolerance = if least_l2 == 0.0 { coarsest.clamp(1e-12, 1e-4) } else { 1e-14 };
        let errors = squared_errors(coordinates);
        let Orthonormal { basis, coordinates, pivots } =
            Orthonormal::new(z, &coordinates.penalty_scale[1..], tolerance);
        let mut leverages = vec![0.0; width];
        for vector in basis.chunks(width) {
            let squares: Vec<f64> = vector.iter().map(|entry| entry * entry).collect();
            self.noise.push(dot(&squares, &errors));
            add_scaled(&mut leverages, 1.0, &squares);
        }
        self.noise.push(leverages.iter().zip(errors).map(|(sum, error)| (1.0 - sum).max(0.0) * error).sum());
        (self.basis, self.pivots, self.error) = (Basis::Explicit(basis), pivots, 16.0 * f64::EPSILON);
        coordinates
    }

    /// Gram-Schmidt is exact for rows that differ by rounding. This is the share of the objective
    /// that their optimum can lose by it: the gradient's error, over the curvature in each direction.
    fn perturbation(&self, inner: &Coordinates, curvature: f64, l2: f64) -> f64 {
        let variances = inner.penalty_scale[1..]
            .iter()
            .map(|&scale| if scale > 0.0 { 1.0 / (scale * scale) } else { 0.0 });
        let terms = self
            .noise
            .iter()
            .zip(variances.chain([0.0]))
            .map(|(noise, variance)| noise / (curvature * variance + l2));
        if l2 > 0.0 { terms.sum::<f64>() / self.rows.len() as f64 } else { 0.0 }
    }

    /// `sums += amount × ` a row of `Z`.
    fn add_row(&self, coordinates: &Coordinates, data: &Dataset, row: u32, amount: f64, sums: &mut [f64]) {
        let columns = coordinates.centre.iter().zip(&self.factors);
        typed!(data.matrix.values, values => vectorized!({
            for ((sum, x), (centre, factor)) in sums.iter_mut().zip(&*values.part(row as usize, 0..self.factors.len())).zip(columns) {
                *sum = amount.mul_add((x.widen() - centre) * factor, *sum);
            }
        }));
    }

    /// Each row's score without the bias.
    fn scores(&self, coordinates: &Coordinates, data: &Dataset, weights: &[f64]) -> Vec<f64> {
        let mut z = vec![0.0; weights.len()];
        let score = |&row: &u32| {
            z.fill(0.0);
            self.add_row(coordinates, data, row, 1.0, &mut z);
            dot(&z, weights)
        };
        self.rows.iter().map(score).collect()
    }

    /// The `β` with `C β = scores`, by forward substitution. A slight pivot would amplify rounding, so
    /// what is left of a score counts only above `noise`, and each pivot's square has `damping` added.
    fn solve(&self, reduced: &Gathered, scores: &[f64], noise: f64, damping: f64) -> Vec<f64> {
        let mut beta = Vec::with_capacity(self.pivots.len());
        for &pivot in &self.pivots {
            let row = &reduced.values[pivot * reduced.width..];
            let (left, size) = (scores[pivot] - dot(&row[..beta.len()], &beta), row[beta.len()]);
            beta.push(if left.abs() > noise { left / (size + damping / size) } else { 0.0 });
        }
        beta
    }

    /// A starting point's projection, `β = Q w`.
    fn reduce(&self, coordinates: &Coordinates, data: &Dataset, reduced: &Gathered, point: &[f64]) -> Init {
        if point
            .chunks(coordinates.per_output())
            .all(|entries| entries[1..].iter().all(|&weight| weight == 0.0))
        {
            return Init::Zeros;
        }
        let project = |entries: &[f64]| {
            let weights: Vec<f64> = entries
                .iter()
                .zip(&coordinates.penalty_scale)
                .skip(1)
                .map(|(entry, scale)| entry * scale)
                .collect();
            (self.solve(reduced, &self.scores(coordinates, data, &weights), 0.0, 0.0), entries[0])
        };
        let ((weights, bias), problem) =
            (point.chunks(coordinates.per_output()).map(project).unzip(), coordinates.problem);
        Init::Model(Box::new(Model::unchecked(
            problem.spec.loss,
            problem.summary.labels.clone(),
            weights,
            bias,
        )))
    }

    /// `weights += Qᵀ β`.
    fn add_weights(&self, coordinates: &Coordinates, data: &Dataset, beta: &[f64], weights: &mut [f64]) {
        match &self.basis {
            Basis::Explicit(basis) => {
                vectorized!(for (vector, &amount) in basis.chunks(weights.len()).zip(beta) {
                    add_scaled(weights, amount, vector);
                })
            }
            Basis::Implicit(cholesky) => {
                let mut amounts = beta.to_vec();
                amounts.resize(self.rows.len(), 0.0);
                cholesky.backward(&mut amounts);
                self.rows
                    .iter()
                    .zip(amounts)
                    .for_each(|(&row, amount)| self.add_row(coordinates, data, row, amount, weights));
            }
        }
    }

    /// Iterative refinement towards the scores `C β`. Returns the weighted mean square of what they still
    /// miss by, plus `damping` times the squared length of the correction, which the penalty charges for.
    fn refine(
        &self,
        coordinates: &Coordinates,
        data: &Dataset,
        reduced: &Gathered,
        beta: &[f64],
        damping: f64,
        (bias, weights): (&mut f64, &mut [f64]),
    ) -> f64 {
        let (total, has_bias) = (coordinates.problem.columns.weight, coordinates.problem.settings.bias);
        let squares: Vec<f64> = weights.iter().map(|weight| weight * weight).collect();
        let noise = 4.0 * dot(&squares, &squared_errors(coordinates)).sqrt();
        let (mut last, mut moved) = (f64::INFINITY, 0.0);
        loop {
            let scores = reduced.values.chunks(reduced.width).zip(self.scores(coordinates, data, weights));
            let mut errors: Vec<f64> = scores.map(|(row, score)| dot(row, beta) - score).collect();
            let common = if has_bias { dot(&errors, &reduced.weights) / total } else { 0.0 };
            errors.iter_mut().for_each(|error| *error -= common);
            let squares: f64 =
                errors.iter().zip(&reduced.weights).map(|(error, weight)| weight * error * error).sum();
            if !(squares > 0.0 && squares < 0.01 * last) {
                *bias += common;
                return squares / total + damping * moved * moved;
            }
            let correction = self.solve(reduced, &errors, noise, damping * self.rows.len() as f64);
            self.add_weights(coordinates, data, &correction, weights);
            (last, moved) = (squares, moved + dot(&correction, &correction).sqrt());
        }
    }

    /// The point with the weights `Qᵀ β`, and given a `damping` to refine them with, their error.
    fn expand(
        &self,
        coordinates: &Coordinates,
        data: &Dataset,
        reduced: &Gathered,
        model: &Model,
        damping: Option<f64>,
    ) -> (Vec<f64>, f64) {
        let (mut point, mut error) = (vec![0.0; model.outputs() * coordinates.per_output()], 0.0);
        for ((entries, beta), mut bias) in
            point.chunks_mut(coordinates.per_output()).zip(&model.weights).zip(model.bias.clone())
        {
            let weights = &mut entries[1..];
            self.add_weights(coordinates, data, beta, weights);
            if let Some(damping) = damping {
                error += self.refine(coordinates, data, reduced, beta, damping, (&mut bias, weights));
            }
            for (weight, &scale) in weights.iter_mut().zip(&coordinates.penalty_scale[1..]) {
                *weight = if scale > 0.0 { *weight / scale } else { 0.0 };
            }
            entries[0] = bias;
        }
        (point, error)
    }
}

/// The squared rounding error in a value of each column of `Z`.
fn squared_errors(coordinates: &Coordinates) -> Vec<f64> {
    let error = |&scale: &f64| if scale > 0.0 { f64::EPSILON / scale } else { 0.0 };
    coordinates.penalty_scale[1..].iter().map(error).map(|error| error * error).collect()
}

//! A Newton step in some of the entries, and the duality gap that it proves.
//!
//! Moving each row's residuals along the step, to `α = r + H δ`, solves the optimality conditions of
//! those entries exactly, so their share of the gap is about half the Newton decrement however slight
//! their penalty. The other entries are left to `duality`. `H` may be that of a sample of the rows.
//!
//! Without a penalty the same dual point, if it lies inside the conjugate's domain, shows that a
//! minimum exists (Stiemke's lemma). Under separation it never does, which is how that is found.

use monolayer_core::order::{add_scaled, dot};
use monolayer_core::{Convexity, Link, Response};
use monolayer_linalg::{Cholesky, Symmetric};

use super::cost::kernel;
use super::duality::{Gap, absent_share, is_provable, penalty_term};
use super::iterate::Iterate;
use super::least_norm::{NullSpace, dependence_tolerance};
use super::rounding::column_size;
use crate::error::Result;
use crate::problem::{Coordinates, Objective};

/// A column with a smaller pivot than this share of its diagonal entry is lost in rounding.
const LEAST_PIVOT: f64 = 1e-13;
/// The most groups in which dropped columns are examined, at two passes each.
const MOST_GROUPS: usize = 16;
/// Without convexity, a slope is judged as if the curvature were at least this share of the objective.
const FLAT: f64 = 1e-3;
/// A decrement of this share of the objective leaves the weights about ten digits.
const REFINED: f64 = 1e-20;
/// A factor with this relative error has a pivot within a few digits of rounding.
const NEARLY_SINGULAR: f64 = 1e-4;
/// Without curvature, a step of length 1 that moves some score by this much separates rows.
const LEAST_MOVE: f64 = 1e-3;
/// Under separation the reach is at least 1. Near a minimum it is close to 0.
pub(super) const SEPARATING_REACH: f64 = 0.9;

/// The biases that can move. With a penalty, that of a class without rows is left where it is.
pub(super) fn free_biases(objective: &Objective) -> impl Iterator<Item = usize> + use<> {
    let (problem, per_output) = (objective.coordinates.problem, objective.coordinates.per_output());
    let (has_bias, is_penalised) = (problem.settings.bias, !objective.penalty.is_none());
    let outputs = problem.absent_outputs().into_iter().enumerate();
    outputs
        .filter(move |&(_, is_absent)| has_bias && !(is_absent && is_penalised))
        .map(move |(output, _)| output * per_output)
}

/// Those, and the weights that can move and for which `is_wanted(entry, its place within the output)`, in order.
pub(super) fn free_entries(objective: &Objective, is_wanted: impl Fn(usize, usize) -> bool) -> Vec<usize> {
    let (Coordinates { problem, mean_square, .. }, mut entries) = (objective.coordinates, Vec::new());
    let mut biases = free_biases(objective).peekable();
    for first in (0..problem.spec.outputs).map(|output| output * mean_square.len()) {
        entries.extend(biases.next_if_eq(&first));
        let places = (1..mean_square.len())
            .filter(|&place| mean_square[place] > 0.0 && is_wanted(first + place, place));
        entries.extend(places.map(|place| first + place));
    }
    entries
}

pub(super) struct NewtonSystem {
    /// The entries that it was asked for.
    entries: Vec<usize>,
    /// Those that the factor covers. Softmax ignores a move of all outputs, so one output is left out.
    unknowns: Vec<usize>,
    cholesky: Cholesky,
    /// The factored matrix's diagonal.
    diagonal: Vec<f64>,
    block_stride: usize,
    pub step: Vec<f64>,
    /// `−stepᵀ gradient`.
    pub decrement: f64,
}

/// What [`NewtonSystem::bound`] found.
pub(super) struct Finding {
    pub gap: Gap,
    /// Whether some rows' probabilities could go to 0 or 1, or their means to 0, at no cost to the others.
    pub is_separating: bool,
    /// Whether a dropped column has some descent left.
    pub has_lost_columns: bool,
}

impl Finding {
    pub fn of(gap: Gap) -> Self {
        Self { gap, is_separating: false, has_lost_columns: false }
    }
}

impl NewtonSystem {
    /// Under L1 the entries must not be zero; otherwise each column's must be there for all outputs.
    pub fn new(
        objective: &mut Objective,
        at: &Iterate,
        entries: Vec<usize>,
        block_stride: usize,
    ) -> Result<Self> {
        let (coordinates, penalty) = (objective.coordinates, objective.penalty);
        let (per_output, outputs) = (coordinates.per_output(), coordinates.problem.spec.outputs);
        let hessian = Symmetric::from_triangle(&objective.hessian(&at.point, &entries, 0, block_stride)?);
        let is_centred = |place: usize| is_centred(objective, place);
        // Leaving out the output with most curvature keeps the digits of those with least.
        let mut curvatures = vec![0.0; outputs];
        entries
            .iter()
            .enumerate()
            .for_each(|(index, entry)| curvatures[entry / per_output] += hessian.diagonal(index));
        let may_lead = |output: &usize| {
            entries.binary_search(&(output * per_output)).is_ok() || !coordinates.problem.settings.bias
        };
        let reference =
            (0..outputs).filter(may_lead).max_by(|&a, &b| curvatures[a].total_cmp(&curvatures[b]));
        let is_unknown = |&index: &usize| {
            Some(entries[index] / per_output) != reference || !is_centred(entries[index] % per_output)
        };
        let kept: Vec<usize> = (0..entries.len()).filter(is_unknown).collect();
        let unknowns: Vec<usize> = kept.iter().map(|&index| entries[index]).collect();
        let places: Vec<usize> = unknowns.iter().map(|entry| entry % per_output).collect();

        let ridge =
            |place: usize| penalty.l2 * coordinates.penalty_scale[place] * coordinates.penalty_scale[place];
        // The step is centred afterwards, which turns the penalty's Hessian into λ (I − 1 1ᵀ / outputs).
        let coupling = |place: usize| if is_centred(place) { ridge(place) / outputs as f64 } else { 0.0 };
        let fill = |row: usize, out: &mut [f64]| {
            let (whole, coupling) = (hessian.row(kept[row]), coupling(places[row]));
            for (out, (&index, &place)) in out.iter_mut().zip(kept[row..].iter().zip(&places[row..])) {
                *out = whole[index] - if place == places[row] { coupling } else { 0.0 };
            }
            out[0] += ridge(places[row]);
        };
        let least_pivot = |row: usize, entry: f64| {
            let resolution =
                if penalty.is_none() { (8.0 * coordinates.resolution(places[row])).min(1e-3) } else { 0.0 };
            entry * LEAST_PIVOT.max(resolution * resolution)
        };
        let cholesky = Cholesky::new(kernel(), kept.len(), fill, least_pivot);
        let diagonal =
            kept.iter().zip(&places).map(|(&index, &place)| hessian.diagonal(index) + ridge(place)).collect();

        let mut system =
            Self { entries, unknowns, cholesky, diagonal, block_stride, step: Vec::new(), decrement: 0.0 };
        (system.step, system.decrement) = system.solve(objective, at);
        Ok(system)
    }

    /// The step and the decrement for the gradient at `at`.
    fn solve(&self, objective: &Objective, at: &Iterate) -> (Vec<f64>, f64) {
        let (per_output, outputs) =
            (objective.coordinates.per_output(), objective.coordinates.problem.spec.outputs);
        let slopes: Vec<f64> =
            self.unknowns.iter().map(|&entry| signed_gradient(objective, at, &at.gradient, entry)).collect();
        let mut solved = slopes.clone();
        self.cholesky.solve(&mut solved);
        let mut step = vec![0.0; at.point.len()];
        self.unknowns.iter().zip(&solved).for_each(|(&entry, solved)| step[entry] = -solved);
        for place in (1..per_output).filter(|&place| is_centred(objective, place)) {
            let mean = step[place..].iter().step_by(per_output).sum::<f64>() / outputs as f64;
            step[place..].iter_mut().step_by(per_output).for_each(|entry| *entry -= mean);
        }
        (step, dot(&slopes, &solved))
    }

    /// Takes whole steps with this Hessian for as long as they gain digits. An objective that has
    /// converged leaves the weights only half of its own, and standard errors are read beside them.
    pub fn refine(&mut self, objective: &mut Objective, at: &mut Iterate, most_passes: usize) -> Result<()> {
        for _ in 0..most_passes {
            let last = self.decrement;
            if last <= (REFINED * at.value).max(self.rounding(objective, at) + at.rounding.floor) {
                break;
            }
            let mut point = at.point.clone();
            add_scaled(&mut point, 1.0, &self.step);
            let next = Iterate::new(objective, point)?;
            (self.step, self.decrement) = self.solve(objective, &next);
            if !(self.decrement < 0.25 * last && next.value <= at.value + at.rounding.in_value) {
                break;
            }
            *at = next;
        }
        Ok(())
    }

    /// What the Hessian's rounding does to its flattest direction.
    fn relative_error(&self) -> f64 {
        f64::EPSILON * self.cholesky.inverse_trace(|index| self.diagonal[index].sqrt())
    }

    /// What the gradient's rounding adds to the decrement.
    pub fn rounding(&self, objective: &Objective, at: &Iterate) -> f64 {
        let per_output = objective.coordinates.per_output();
        let error =
            at.rounding.in_gradient + if is_provable(objective) { absent_share(objective, at) } else { 0.0 };
        let trace =
            self.cholesky.inverse_trace(|index| column_size(objective, self.unknowns[index] % per_output));
        error * error * trace / objective.coordinates.problem.spec.outputs as f64
    }

    /// Reads the rows once more, for the Hessian's product with the step. That also checks the solve.
    pub fn bound(&self, objective: &mut Objective, at: &Iterate) -> Result<Finding> {
        if objective.coordinates.problem.spec.loss.link() != Link::Sign || objective.epsilon() == f64::EPSILON
        {
            return self.bound_along(objective, at, &self.step);
        }
        // A hinge's residual can be smaller than the rounding of an `f32` score, and then has no room to move.
        objective.is_widened = true;
        let exact = Iterate::new(objective, at.point.clone())?;
        let finding = self.bound_along(objective, &exact, &self.solve(objective, &exact).0);
        objective.is_widened = false;
        finding
    }

    fn bound_along(&self, objective: &mut Objective, at: &Iterate, step: &[f64]) -> Result<Finding> {
        let (mut gradient, response) = objective.hessian_product(&at.point, step, self.block_stride)?;
        add_scaled(&mut gradient, 1.0, &at.gradient);
        let mut ridge_step = vec![0.0; gradient.len()];
        objective.add_l2_gradient(objective.penalty.l2, step, &mut ridge_step);
        let residuals: Vec<f64> = self
            .unknowns
            .iter()
            .map(|&entry| signed_gradient(objective, at, &gradient, entry) + ridge_step[entry])
            .collect();
        let unsolved = self.cholesky.inverse_square(residuals.clone()).sqrt();
        let root = (0.5 * (1.0 + response.reach.min(1.0)) * response.quadratic.abs()
            + 0.5 * dot(&ridge_step, step))
        .sqrt()
            + unsolved;
        let mut gap =
            Gap { computed: root * root, rounding: self.rounding(objective, at), floor: at.rounding.floor };

        if !is_provable(objective) {
            return self.estimate(objective, at, gap, response.reach, &residuals, &gradient);
        }
        // The dropped entries join those that only the penalty bounds. A bias has no such bound.
        let dropped: Vec<usize> = self.cholesky.dropped.iter().map(|&index| self.unknowns[index]).collect();
        let has_free_bias = dropped.iter().any(|entry| entry % objective.coordinates.per_output() == 0);
        let solved: Vec<usize> =
            self.entries.iter().copied().filter(|entry| dropped.binary_search(entry).is_err()).collect();
        let absent = absent_share(objective, at);
        let [computed, worst] = [0.0, at.rounding.in_gradient + absent]
            .map(|error| penalty_term(objective, at, &gradient, &solved, error, 0.0));
        gap = Gap::between(
            gap.computed + computed,
            Gap { floor: 0.0, ..gap }.total() + worst,
            gap.floor + 4.0 * absent,
        );
        // Past this, the factor's rounding could pass for the curvature of its flattest direction.
        let is_inexact = self.relative_error() > 0.25;
        Ok(Finding::of(if response.reach > 1.0 || has_free_bias || is_inexact { Gap::UNKNOWN } else { gap }))
    }

    /// Without a dual problem, the decrement is the estimate. Dropped columns must be truly dependent,
    /// or have lost their curvature to separation.
    fn estimate(
        &self,
        objective: &mut Objective,
        at: &Iterate,
        mut gap: Gap,
        reach: f64,
        residuals: &[f64],
        gradient: &[f64],
    ) -> Result<Finding> {
        let problem = objective.coordinates.problem;
        let loss = problem.spec.loss.properties();
        let mut is_separating = reach >= SEPARATING_REACH;
        if loss.convexity == Convexity::NonConvex {
            // A saturated row has no curvature, and no slope to be wrong about.
            let error = at.rounding.in_gradient;
            gap.rounding = gap.rounding.min(error * error * self.unknowns.len() as f64 / (FLAT * at.value));
        }
        // Where the gradient's rounding alone makes a long step, only wider floats can rule out separation.
        let is_unsure = objective.epsilon() > f64::EPSILON && gap.rounding > 0.1 * at.rounding.in_gradient;
        if problem.can_separate() && !is_separating && is_unsure {
            return Ok(Finding::of(Gap::UNKNOWN));
        }
        if objective.penalty.l1 > 0.0 {
            gap.computed += penalty_term(objective, at, gradient, &self.entries, 0.0, 0.0);
        }
        let (dropped, mut has_lost_columns) = (&self.cholesky.dropped, false);
        if !dropped.is_empty() {
            let (mut descent, separates) = self.along_null_vectors(objective, at, dropped, residuals)?;
            // A separating direction would hide a near dependence in the same combination.
            if separates && dropped.len() > 1 {
                descent = 0.0;
                for group in dropped.chunks(dropped.len().div_ceil(MOST_GROUPS)) {
                    descent += self.along_null_vectors(objective, at, group, residuals)?.0;
                }
            }
            gap.computed += descent;
            is_separating |= separates;
            has_lost_columns = descent > 0.0 && !separates;
        }
        // Separated rows can be so far out that rounding passes for their curvature, and no column is dropped.
        if !is_separating
            && problem.can_separate()
            && self.block_stride == 1
            && self.relative_error() > NEARLY_SINGULAR
        {
            is_separating = self.flattest_direction_moves_rows(objective, at)?;
        }
        // The decrement sees only the rows that are nearest to being separated.
        gap.computed *= if is_separating { 4.0 } else { 1.0 };
        Ok(Finding { gap, is_separating: is_separating && problem.can_separate(), has_lost_columns })
    }

    /// One step of inverse iteration finds that direction. Along a near dependence, no score moves.
    fn flattest_direction_moves_rows(&self, objective: &mut Objective, at: &Iterate) -> Result<bool> {
        let mut flattest = self.cholesky.probes(|index| self.diagonal[index].abs().sqrt());
        flattest.truncate(self.unknowns.len());
        self.cholesky.solve(&mut flattest);
        let (length, mut step) = (dot(&flattest, &flattest).sqrt(), vec![0.0; at.point.len()]);
        self.unknowns.iter().zip(flattest).for_each(|(&entry, value)| step[entry] = value / length);
        let response = response_to_either_sign(objective, at, step)?;
        let is_flat = response.quadratic <= 1e-10 * objective.coordinates.problem.mean_curvature(at.value);
        Ok(is_flat && response.reach > 100.0 * LEAST_MOVE)
    }

    /// The descent that is left in some dropped columns, and whether they separate rows.
    fn along_null_vectors(
        &self,
        objective: &mut Objective,
        at: &Iterate,
        dropped: &[usize],
        residuals: &[f64],
    ) -> Result<(f64, bool)> {
        let coordinates = objective.coordinates;
        let (per_output, loss) = (coordinates.per_output(), coordinates.problem.spec.loss.properties());
        // One combination of the null vectors stands for them all.
        let (mut combination, mut tolerance) = (vec![0.0; at.point.len()], vec![0.0; per_output]);
        for (index, vector) in self.cholesky.null_vectors(dropped).chunks(self.unknowns.len()).enumerate() {
            let factor =
                (1.0 + (index as f64 * std::f64::consts::SQRT_2).fract()) / dot(vector, vector).sqrt();
            self.unknowns.iter().zip(vector).for_each(|(&entry, value)| combination[entry] += factor * value);
        }
        combination.chunks(per_output).for_each(|entries| {
            tolerance.iter_mut().zip(entries).for_each(|(sum, entry)| *sum += entry.abs())
        });
        let response = response_to_either_sign(objective, at, combination)?;
        let (count, tolerance) = (dropped.len() as f64, dependence_tolerance(coordinates, &tolerance));
        let typical = dropped.iter().map(|&index| self.diagonal[index].abs()).sum::<f64>() / count;
        let left = dropped.iter().map(|&index| residuals[index] * residuals[index]).sum::<f64>();
        if loss.convexity == Convexity::NonConvex {
            // Where the curvature is not positive, only the slope says how near a stationary point is.
            return Ok((left / (FLAT * at.value), false));
        }
        // Columns may be nearly dependent but not quite, and separate some rows as well.
        let is_curved = response.quadratic > typical * tolerance * tolerance * 4.0 * count;
        let separates = response.reach > (100.0 * tolerance).max(LEAST_MOVE);
        if self.block_stride > 1 && (is_curved || separates) {
            // The sample may only lack the rows that would have given them a pivot.
            return Ok((f64::INFINITY, false));
        }
        let decrement = if is_curved { left * count / response.quadratic } else { 0.0 };
        Ok((if separates { decrement.max(left.sqrt()) } else { decrement }, separates))
    }

    /// Goes to the weights of least norm, unless a near dependence makes that raise the objective by over `allowed`.
    pub fn remove_null_space(&self, objective: &mut Objective, at: &mut Iterate, allowed: f64) -> Result<()> {
        if !self.cholesky.dropped.is_empty() {
            let mut point = at.point.clone();
            self.null_space(objective.coordinates).remove_from(objective.coordinates, &mut point);
            let moved = Iterate::new(objective, point)?;
            if moved.value <= at.value + allowed + at.rounding.in_value {
                *at = moved;
            }
        }
        Ok(())
    }

    /// The dependences among the columns, as the first output in the factor shows them.
    fn null_space(&self, coordinates: &Coordinates) -> NullSpace {
        let (per_output, mut vectors) = (coordinates.per_output(), Vec::new());
        let own = self.unknowns.partition_point(|entry| entry / per_output == self.unknowns[0] / per_output);
        let dropped = &self.cholesky.dropped[..self.cholesky.dropped.partition_point(|&index| index < own)];
        for vector in self.cholesky.null_vectors(dropped).chunks(self.unknowns.len().max(1)) {
            let first = vectors.len();
            vectors.resize(first + per_output, 0.0);
            self.unknowns[..own]
                .iter()
                .zip(vector)
                .for_each(|(entry, &value)| vectors[first + entry % per_output] = value);
        }
        NullSpace::new(coordinates, vectors)
    }
}

/// Softmax's reach only counts scores that fall, so it takes the larger of a step's and its opposite's.
fn response_to_either_sign(objective: &mut Objective, at: &Iterate, mut step: Vec<f64>) -> Result<Response> {
    let (_, mut response) = objective.hessian_product(&at.point, &step, 1)?;
    if objective.coordinates.problem.spec.loss.link() == Link::Softmax {
        step.iter_mut().for_each(|entry| *entry = -*entry);
        response.reach = response.reach.max(objective.hessian_product(&at.point, &step, 1)?.1.reach);
    }
    Ok(response)
}

/// Whether nothing changes, or only the L2 penalty, if all outputs move alike at this place.
fn is_centred(objective: &Objective, place: usize) -> bool {
    objective.coordinates.problem.spec.loss.link() == Link::Softmax
        && (place == 0 || objective.penalty.l1 == 0.0)
}

/// An entry of the whole objective's gradient, the L1 penalty's included.
fn signed_gradient(objective: &Objective, at: &Iterate, gradient: &[f64], entry: usize) -> f64 {
    let scale = objective.coordinates.penalty_scale[entry % objective.coordinates.per_output()];
    gradient[entry] + (objective.penalty.l1 * scale).copysign(at.point[entry])
}

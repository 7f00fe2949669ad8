//! Bounds on the gap to the optimum, by Fenchel duality.
//!
//! Any residuals `α` in the domain of the loss's conjugate, with `Σ α = 0` if the bias is free, give
//!
//! ```text
//! objective − optimum  ≤  mean [ℓ(z) + ℓ*(α) − α z]  +  [R(θ) + R*(v) − θ·v],      v = −mean α u
//! ```
//!
//! where `R` is the penalty. The true residuals make the first term zero, and `−v` the loss's gradient.
//! This file bounds the second term, and mends `Σ α = 0` without reading the rows. `newton_system`
//! moves the residuals along a Newton step, which is much tighter and costs a Hessian.

use monolayer_core::order::dot;
use monolayer_core::{Convexity, Link, vectorized};

use super::iterate::Iterate;
use super::rounding::{MOST_COLUMN_SIZE, column_size};
use crate::problem::{Coordinates, Objective, Penalty};

/// How far an objective can be above the optimum. The parts add as errors do, by their square roots.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Gap {
    /// What the computed derivatives show.
    pub computed: f64,
    /// The allowance for their rounding.
    pub rounding: f64,
    /// See [`Rounding::floor`](super::rounding::Rounding::floor).
    pub floor: f64,
}

impl Gap {
    pub const UNKNOWN: Self = Self { computed: f64::INFINITY, rounding: 0.0, floor: 0.0 };

    /// From a bound with the computed gradient, and one with the worst that it may stand for.
    pub fn between(computed: f64, worst: f64, floor: f64) -> Self {
        let root = worst.max(computed).sqrt() - computed.sqrt();
        if worst.is_finite() { Self { computed, rounding: root * root, floor } } else { Self::UNKNOWN }
    }

    pub fn total(self) -> f64 {
        let root = self.computed.sqrt() + self.rounding.sqrt() + self.floor.sqrt();
        if root.is_nan() { f64::INFINITY } else { root * root }
    }
}

/// Whether there is a dual problem to bound the objective with. If not, a gap is only an estimate.
pub(super) fn is_provable(objective: &Objective) -> bool {
    !objective.penalty.is_none()
        && objective.coordinates.problem.spec.loss.properties().convexity != Convexity::NonConvex
}

/// Visits, in order and with its place within the output, each weight that is not zero or whose
/// gradient comes within `margin` of `share` times its L1 weight. It is quick where those are few.
pub(super) fn for_each_near_active(
    objective: &Objective,
    point: &[f64],
    gradient: &[f64],
    share: f64,
    margin: f64,
    mut visit: impl FnMut(usize, usize),
) {
    const CHUNK: usize = 16;

    let (scales, l1) = (&objective.coordinates.penalty_scale, share * objective.penalty.l1);
    let is_near = |value: f64, slope: f64, scale: f64| {
        (scale > 0.0) & ((value != 0.0) | (slope.abs() + margin > l1 * scale))
    };
    vectorized!(for first in (0..point.len()).step_by(scales.len()) {
        let [values, slopes] =
            [point, gradient].map(|all| all[first..][..scales.len()].as_chunks::<CHUNK>().0);
        for (index, scale) in scales.as_chunks::<CHUNK>().0.iter().enumerate() {
            let near = |at: usize| is_near(values[index][at], slopes[index][at], scale[at]);
            if (0..CHUNK).fold(false, |any, at| any | near(at)) {
                (0..CHUNK)
                    .filter(|&at| near(at))
                    .for_each(|at| visit(first + index * CHUNK + at, index * CHUNK + at));
            }
        }
        let tail = scales.len() - scales.len() % CHUNK..scales.len();
        tail.filter(|&at| is_near(point[first + at], gradient[first + at], scales[at]))
            .for_each(|at| visit(first + at, at));
    });
}

/// The penalty's term, over the weights that are not `solved` (sorted), where the loss and the L2 penalty
/// have this `gradient`, give or take `rounding` times each column's size, and `shift`.
pub(super) fn penalty_term(
    objective: &Objective,
    at: &Iterate,
    gradient: &[f64],
    solved: &[usize],
    rounding: f64,
    shift: f64,
) -> f64 {
    let (Coordinates { problem, penalty_scale, .. }, Penalty { l2, l1 }) =
        (objective.coordinates, objective.penalty);
    let positive = problem.settings.positive;
    // Summed over all entries, the squares of the outputs' errors add up to that of one.
    let rounding = if l1 == 0.0 { rounding / (problem.spec.outputs as f64).sqrt() } else { rounding };
    if l1 == 0.0 && l2 > 0.0 && !positive && solved.is_empty() {
        return gradient_square(objective, gradient, rounding, shift) / (2.0 * l2);
    }
    // With `a` an entry's L1 weight: the sum of squared distances from the optimality conditions, in the
    // penalty's units; the sum of |θ| a + θ g; and the largest |g| / a, times `l1`.
    let (mut squares, mut linear, mut largest) = (0.0, 0.0, l1);
    let mut solved = solved.iter().peekable();
    for_each_near_active(
        objective,
        &at.point,
        gradient,
        1.0,
        MOST_COLUMN_SIZE * rounding + shift,
        |entry, place| {
            while solved.next_if(|&&done| done < entry).is_some() {}
            if solved.peek() == Some(&&entry) {
                return;
            }
            let (value, slope, inverse) = (at.point[entry], gradient[entry], 1.0 / penalty_scale[place]);
            let (weight, error) =
                (l1 * penalty_scale[place], rounding * column_size(objective, place) + shift);
            let (pull, residual) =
                (error + if positive { -slope } else { slope.abs() }, slope + weight.copysign(value));
            let distance =
                inverse * if value == 0.0 { (pull - weight).max(0.0) } else { residual.abs() + error };
            squares += distance * distance;
            linear += value * residual + value.abs() * error;
            largest = largest.max(pull * inverse);
        },
    );
    // An L2 penalty is strongly convex. Under L1 alone, the residuals are scaled down until |v| ≤ a,
    // which costs that share of the objective, since the dual is concave and not negative at 0.
    let shrunk = 1.0 - l1 / largest;
    let by_l1 = if l1 > 0.0 { ((1.0 - shrunk) * linear + shrunk * at.value).max(0.0) } else { f64::INFINITY };
    if squares == 0.0 { 0.0 } else { by_l1.min(squares / (2.0 * l2)) }
}

/// The square of the weights' gradient in the penalty's units, with the errors of [`penalty_term`].
fn gradient_square(objective: &Objective, gradient: &[f64], rounding: f64, shift: f64) -> f64 {
    const CHUNK: usize = 1024;

    let (scales, mut total) = (&objective.coordinates.penalty_scale[1..], 0.0);
    let (mut errors, mut inverses, mut distances) = ([0.0; CHUNK], [0.0; CHUNK], [0.0; CHUNK]);
    vectorized!(for (first, scales) in (1..).step_by(CHUNK).zip(scales.chunks(CHUNK)) {
        for (entry, error) in (first..).zip(&mut errors[..scales.len()]) {
            *error = rounding * column_size(objective, entry) + shift;
        }
        inverses
            .iter_mut()
            .zip(scales)
            .for_each(|(inverse, &scale)| *inverse = if scale > 0.0 { 1.0 / scale } else { 0.0 });
        for slopes in gradient.chunks(objective.coordinates.per_output()) {
            let distances = &mut distances[..scales.len()];
            for ((distance, slope), (error, inverse)) in
                distances.iter_mut().zip(&slopes[first..]).zip(errors.iter().zip(&inverses))
            {
                *distance = (slope.abs() + error) * inverse;
            }
            total += dot(distances, distances);
        }
    });
    total
}

/// What the outputs whose best bias is infinite still add to the objective: about their mean prediction.
pub(super) fn absent_share(objective: &Objective, at: &Iterate) -> f64 {
    let biases = at.gradient.iter().step_by(objective.coordinates.per_output());
    biases
        .zip(objective.coordinates.problem.absent_outputs())
        .filter(|pair| pair.1)
        .map(|pair| pair.0.abs())
        .sum()
}

/// The bound that needs only the gradient. It is linear in the biases' gradient, except for least squares.
pub(super) fn from_gradient(objective: &Objective, at: &Iterate) -> Gap {
    let (problem, per_output) = (objective.coordinates.problem, objective.coordinates.per_output());
    let (loss, biases) = (problem.spec.loss, || at.gradient.iter().zip(&at.point).step_by(per_output));
    if !is_provable(objective) {
        return Gap::UNKNOWN;
    }
    let (means, absent) = (problem.mean_targets(), absent_share(objective, at));
    let bound = |rounding: f64| {
        let weights = |shift: f64| penalty_term(objective, at, &at.gradient, &[], rounding, shift);
        if !problem.settings.bias {
            return weights(0.0);
        } else if loss.is_quadratic() {
            // The columns are centred, so the bias is a problem of its own.
            return weights(0.0)
                + biases()
                    .map(|(slope, _)| 0.5 * (slope.abs() + rounding) * (slope.abs() + rounding))
                    .sum::<f64>();
        } else if !loss.properties().is_cross_entropy {
            let Mixture { share, pull, loss_term } = Mixture::new(objective, at, rounding);
            return if share < 1.0 { weights(share * pull) + share * loss_term } else { f64::INFINITY };
        }
        // Mix a share ε of one fixed distribution into every row's probabilities, so that their mean
        // is the targets'. That moves v by at most 2ε, and takes at most that share of the entropy.
        let (mut share, mut linear) = (0.0_f64, 0.0);
        for ((&slope, bias), &mean) in biases().zip(&means).filter(|(_, mean)| 0.0 < **mean && **mean < 1.0) {
            let rest =
                if loss.link() == Link::Softmax { 0.0 } else { (rounding - slope) / (1.0 - mean - slope) };
            share = share.max((slope + rounding) / (mean + slope)).max(rest);
            linear += (slope.abs() + rounding) * bias.abs();
        }
        let size = score_size(objective, at);
        weights(2.0 * share) + linear + share * (2.0 * size + problem.spec.outputs as f64)
    };
    Gap::between(bound(0.0), bound(at.rounding.in_gradient + absent), at.rounding.floor + 4.0 * absent)
}

/// A bound on the mean size of a score, added over the outputs.
fn score_size(objective: &Objective, at: &Iterate) -> f64 {
    monolayer_core::order::sum(&at.point, f64::abs) + objective.coordinates.problem.offset_size()
}

/// The residuals add up to zero once they are mixed with a share of fixed ones, whose sum has the other sign.
struct Mixture {
    share: f64,
    /// The most that the fixed residuals and the true ones differ in an entry of `v`.
    pull: f64,
    /// A bound on the gap's first term at the fixed residuals. It is convex, so the mixture has that share of it.
    loss_term: f64,
}

impl Mixture {
    fn new(objective: &Objective, at: &Iterate, rounding: f64) -> Self {
        let (problem, per_output) = (objective.coordinates.problem, objective.coordinates.per_output());
        let mut slopes = at.gradient.clone();
        objective.add_l2_gradient(-objective.penalty.l2, &at.point, &mut slopes);
        let steepest = slopes.iter().fold(0.0, |steepest: f64, slope| steepest.max(slope.abs()));
        if problem.spec.loss.link() == Link::Log {
            // They are ±yᵃ/2. With t = z − log y, a row's term is its loss, ∓yᵃ t/2, and under yᵃ/5.
            // By Fenchel's inequality the second is at most the other two.
            let (mean, squares) = (problem.loss_unit(), problem.sizes.curvatures[1] / problem.columns.weight);
            return Self {
                share: 2.0 * (slopes[0].abs() + rounding) / mean,
                pull: 0.5 * squares.sqrt().max(mean) + steepest,
                loss_term: 2.0 * at.loss + 0.4 * mean,
            };
        }
        // For the squared hinge they are those of the score 0 in one class, and 0 in the other.
        let outputs = slopes.iter().step_by(per_output).zip(problem.mean_targets());
        let shares = outputs
            .filter(|(_, mean)| 0.0 < *mean && *mean < 1.0)
            .map(|(slope, mean)| (slope.abs() + rounding) / (2.0 * mean.min(1.0 - mean)));
        Self {
            share: shares.fold(0.0, f64::max),
            pull: 1.0 + steepest,
            loss_term: at.loss + 2.0 * score_size(objective, at),
        }
    }
}

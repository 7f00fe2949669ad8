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
use super::rounding::column_size;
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
    const LANES: usize = 8;

    let (Coordinates { problem, penalty_scale, .. }, Penalty { l2, l1 }) =
        (objective.coordinates, objective.penalty);
    let (per_output, positive) = (penalty_scale.len(), problem.settings.positive);
    // Summed over all entries, the squares of the outputs' errors add up to that of one.
    let rounding = if l1 == 0.0 { rounding / (problem.spec.outputs as f64).sqrt() } else { rounding };
    // For each entry, with `a` its L1 weight: the square of its distance from the optimality condition,
    // in the penalty's units; the L1 term |θ| a + θ g; and |g| / a.
    let mut terms = [vec![0.0; per_output], vec![0.0; per_output], vec![0.0; per_output + LANES]];
    let (mut squares, mut linear, mut largest) = (0.0, 0.0, [0.0; LANES]);
    let errors: Vec<f64> =
        (0..per_output).map(|entry| rounding * column_size(objective, entry) + shift).collect();
    vectorized!(for (output, (point, gradient)) in
        at.point.chunks(per_output).zip(gradient.chunks(per_output)).enumerate()
    {
        let [distances, slacks, pulls] = terms.each_mut().map(|terms| &mut terms[..per_output]);
        let (point, gradient, errors) =
            (&point[..per_output], &gradient[..per_output], &errors[..per_output]);
        for j in 0..per_output {
            let (inverse, weight) =
                (if penalty_scale[j] > 0.0 { 1.0 / penalty_scale[j] } else { 0.0 }, l1 * penalty_scale[j]);
            let pull = errors[j] + if positive { -gradient[j] } else { gradient[j].abs() };
            let residual = gradient[j] + weight.copysign(point[j]);
            distances[j] =
                inverse * if point[j] == 0.0 { (pull - weight).max(0.0) } else { residual.abs() + errors[j] };
            slacks[j] = point[j] * residual + point[j].abs() * errors[j];
            pulls[j] = pull * inverse;
        }
        let own = solved.partition_point(|&entry| entry < output * per_output);
        for entry in solved[own..]
            .iter()
            .map(|entry| entry - output * per_output)
            .take_while(|&entry| entry < per_output)
            .chain([0])
        {
            (distances[entry], slacks[entry], pulls[entry]) = (0.0, 0.0, 0.0);
        }
        squares += dot(distances, distances);
        linear += monolayer_core::order::sum(slacks, |slack| slack);
        for pulls in terms[2].as_chunks::<LANES>().0 {
            largest =
                std::array::from_fn(
                    |lane| if pulls[lane] > largest[lane] { pulls[lane] } else { largest[lane] },
                );
        }
    });
    // An L2 penalty is strongly convex. Under L1 alone, the residuals are scaled down until |v| ≤ a,
    // which costs that share of the objective, since the dual is concave and not negative at 0.
    let shrunk = 1.0 - (l1 / largest.into_iter().fold(l1, f64::max));
    let by_l1 = if l1 > 0.0 { ((1.0 - shrunk) * linear + shrunk * at.value).max(0.0) } else { f64::INFINITY };
    if squares == 0.0 { 0.0 } else { by_l1.min(squares / (2.0 * l2)) }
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
            return f64::INFINITY;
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
        let size = monolayer_core::order::sum(&at.point, f64::abs);
        weights(2.0 * share) + linear + share * (2.0 * size + problem.spec.outputs as f64)
    };
    Gap::between(bound(0.0), bound(at.rounding.in_gradient + absent), at.rounding.floor + 4.0 * absent)
}

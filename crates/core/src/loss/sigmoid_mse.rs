//! A sigmoid with squared error: `p = σ(z)`, and the loss is `½ (p − y)²`, which is not convex in `z`.

use super::definition::{Convexity, Curved, Definition, Properties, Response, Targets, diagonal_product};
use super::link::{Link, Sigmoid};
use super::outputs::{Outputs, sum_over_outputs};
use crate::float::Float;
use crate::math::Lanes;

#[derive(Clone, Copy)]
pub(super) struct SigmoidMse;

impl Definition for SigmoidMse {
    const PROPERTIES: Properties = Properties {
        name: "sigmoid-mse",
        link: Link::Sigmoid,
        targets: Targets::UnitInterval,
        convexity: Convexity::NonConvex,
        greatest_curvature: 0.08,
        is_cross_entropy: false,
        can_separate: false,
        is_penalised: false,
    };

    #[inline(always)]
    #[allow(clippy::redundant_closure, reason = "a function passed by name is not inlined")]
    fn residuals<V: Lanes, O: Outputs<V> + ?Sized>(self, scores: &mut O, targets: &O, weight: V) -> V {
        sum_over_outputs(
            scores,
            targets,
            weight,
            #[inline(always)]
            |z, y| one_output(z, y),
        )
    }

    #[inline(always)]
    fn curvature<T: Float>(self, z: T, _: T) -> T {
        let p = Sigmoid::of(z).minus(T::ZERO);
        p * (T::ONE - p) * (p * (T::ONE - p))
    }

    #[inline(always)]
    fn hessian(self, scores: &mut [f64], targets: &[f64]) {
        for (z, &y) in scores.iter_mut().zip(targets) {
            // σ′² + (p − y) σ″, where σ″ = −2 σ′ (p − ½).
            let sigmoid = Sigmoid::of(*z);
            *z = sigmoid.slope() * (sigmoid.slope() - 2.0 * sigmoid.minus(y) * sigmoid.minus(0.5));
        }
    }

    /// Without convexity there is no dual point to keep feasible.
    #[inline(always)]
    fn hessian_product(self, row: Curved, step: &mut [f64]) -> Response {
        diagonal_product(row.hessian, step)
    }
}

#[inline(always)]
fn one_output<V: Lanes>(z: V, y: V) -> (V, V) {
    let sigmoid = Sigmoid::of(z);
    let error = sigmoid.minus(y);
    (z.constant(0.5) * error * error, error * sigmoid.slope())
}

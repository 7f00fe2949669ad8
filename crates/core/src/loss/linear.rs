//! Least squares: `p = z`, and the loss is `½ (p − y)²`.

use super::definition::{Convexity, Curved, Definition, Properties, Response, Targets, diagonal_product};
use super::link::Link;
use super::outputs::{Outputs, sum_over_outputs};
use crate::float::Float;
use crate::math::Lanes;

#[derive(Clone, Copy)]
pub(super) struct Linear;

impl Definition for Linear {
    const PROPERTIES: Properties = Properties {
        name: "linear",
        link: Link::Identity,
        targets: Targets::Real,
        convexity: Convexity::Quadratic,
        greatest_curvature: 1.0,
        is_cross_entropy: false,
        can_separate: false,
        is_penalised: false,
    };

    #[inline(always)]
    fn residuals<V: Lanes, O: Outputs<V> + ?Sized>(self, scores: &mut O, targets: &O, weight: V) -> V {
        sum_over_outputs(
            scores,
            targets,
            weight,
            #[inline(always)]
            |z, y| (z.constant(0.5) * (z - y) * (z - y), z - y),
        )
    }

    #[inline(always)]
    fn curvature<T: Float>(self, _: T, _: T) -> T {
        T::ONE
    }

    #[inline(always)]
    fn hessian(self, scores: &mut [f64], _: &[f64]) {
        scores.fill(1.0);
    }

    /// The conjugate is finite everywhere.
    #[inline(always)]
    fn hessian_product(self, row: Curved, step: &mut [f64]) -> Response {
        diagonal_product(row.hessian, step)
    }
}

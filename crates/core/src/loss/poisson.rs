//! Counts: `p = exp(z)`, and the loss is half the Poisson deviance, `y log(y / p) − y + p`.

use super::definition::{
    Convexity, Curved, Definition, Properties, Response, Targets, diagonal_hessian, diagonal_product, longest,
};
use super::link::Link;
use super::outputs::{Outputs, sum_over_outputs};
use crate::float::Float;
use crate::math::{Lanes, exp_remainder, log, saturating_exp};

#[derive(Clone, Copy)]
pub(super) struct Poisson;

impl Definition for Poisson {
    const PROPERTIES: Properties = Properties {
        name: "poisson",
        link: Link::Log,
        targets: Targets::NonNegative,
        convexity: Convexity::Convex,
        greatest_curvature: f64::INFINITY,
        is_cross_entropy: false,
        can_separate: true,
        is_penalised: false,
    };

    #[inline(always)]
    fn residuals<V: Lanes, O: Outputs<V> + ?Sized>(self, scores: &mut O, targets: &O, weight: V) -> V {
        sum_over_outputs(
            scores,
            targets,
            weight,
            #[inline(always)]
            |z, y| {
                let p = saturating_exp(z);
                (exp_remainder(z - log(y), y, p), p - y)
            },
        )
    }

    #[inline(always)]
    fn curvature<T: Float>(self, z: T, _: T) -> T {
        saturating_exp(z)
    }

    #[inline(always)]
    fn hessian(self, scores: &mut [f64], targets: &[f64]) {
        diagonal_hessian(self, scores, targets);
    }

    /// The conjugate is that of the mean `p (1 + δ)`, which must not be negative.
    #[inline(always)]
    fn hessian_product(self, row: Curved, step: &mut [f64]) -> Response {
        Response { reach: longest(step), ..diagonal_product(row.hessian, step) }
    }
}

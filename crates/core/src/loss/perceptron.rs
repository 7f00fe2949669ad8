//! Rosenblatt's perceptron: with `s = ±1` for the class, a row is a mistake unless `s z > 0`.
//!
//! The loss counts the mistakes. Each has the residual `−s`, so a step of descent on one row is his rule.

use super::definition::{
    Convexity, Curved, Definition, Properties, Response, Targets, diagonal_hessian, diagonal_product,
};
use super::link::{Link, sign};
use super::outputs::{Outputs, sum_over_outputs};
use crate::float::Float;
use crate::math::Lanes;

#[derive(Clone, Copy)]
pub(super) struct Perceptron;

impl Definition for Perceptron {
    const PROPERTIES: Properties = Properties {
        name: "perceptron",
        link: Link::Sign,
        targets: Targets::AgainstRest,
        convexity: Convexity::Count,
        greatest_curvature: 0.0,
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
            |z, y| {
                let zero = z.constant(0.0);
                let mistake = zero.if_less(sign(y) * z, zero, z.constant(1.0));
                (mistake, -sign(y) * mistake)
            },
        )
    }

    #[inline(always)]
    fn curvature<T: Float>(self, _: T, _: T) -> T {
        T::ZERO
    }

    #[inline(always)]
    fn hessian(self, scores: &mut [f64], targets: &[f64]) {
        diagonal_hessian(self, scores, targets);
    }

    /// It has no dual problem.
    #[inline(always)]
    fn hessian_product(self, row: Curved, step: &mut [f64]) -> Response {
        diagonal_product(row.hessian, step)
    }
}

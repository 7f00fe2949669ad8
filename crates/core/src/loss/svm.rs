//! A support vector machine: with `s = ±1` for the class, the loss is the squared hinge, `max(0, 1 − s z)²`.

use super::definition::{
    Convexity, Curved, Definition, Properties, Response, Targets, diagonal_hessian, diagonal_product,
};
use super::link::{Link, sign};
use super::outputs::{Outputs, sum_over_outputs};
use crate::float::Float;
use crate::math::Lanes;

#[derive(Clone, Copy)]
pub(super) struct Svm;

impl Definition for Svm {
    const PROPERTIES: Properties = Properties {
        name: "svm",
        link: Link::Sign,
        targets: Targets::AgainstRest,
        convexity: Convexity::Convex,
        greatest_curvature: 2.0,
        is_cross_entropy: false,
        can_separate: false,
        is_penalised: true,
    };

    #[inline(always)]
    fn residuals<V: Lanes, O: Outputs<V> + ?Sized>(self, scores: &mut O, targets: &O, weight: V) -> V {
        sum_over_outputs(
            scores,
            targets,
            weight,
            #[inline(always)]
            |z, y| {
                let shortfall = shortfall(z, y);
                (shortfall * shortfall, z.constant(-2.0) * sign(y) * shortfall)
            },
        )
    }

    #[inline(always)]
    fn curvature<T: Float>(self, z: T, y: T) -> T {
        T::ZERO.if_less(shortfall(z, y), T::narrow(2.0), T::ZERO)
    }

    #[inline(always)]
    fn hessian(self, scores: &mut [f64], targets: &[f64]) {
        diagonal_hessian(self, scores, targets);
    }

    /// The conjugate is quadratic for as long as a residual keeps its sign. So a row inside the margin may
    /// use up its shortfall, and one outside, whose residual stays 0, may move anywhere.
    #[inline(always)]
    fn hessian_product(self, row: Curved, step: &mut [f64]) -> Response {
        let mut reach = 0.0_f64;
        for ((&z, &y), step) in row.scores.iter().zip(row.targets).zip(&*step) {
            let shortfall = shortfall(z, y);
            reach = if shortfall > 0.0 { reach.max(sign(y) * step / shortfall) } else { reach };
        }
        Response { reach, ..diagonal_product(row.hessian, step) }
    }
}

/// How far a score falls short of the margin.
#[inline(always)]
fn shortfall<V: Lanes>(z: V, y: V) -> V {
    let (short, zero) = (z.constant(1.0) - sign(y) * z, z.constant(0.0));
    short.if_less(zero, zero, short)
}

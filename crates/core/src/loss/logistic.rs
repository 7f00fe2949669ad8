//! Logistic regression: `p = σ(z)`, and the loss is `−y log p − (1 − y) log(1 − p)`.

use super::definition::{
    Convexity, Curved, Definition, Properties, Response, Targets, diagonal_product, longest,
};
use super::link::{Link, Sigmoid};
use super::outputs::{Outputs, sum_over_outputs};
use crate::float::Float;
use crate::math::{Lanes, log};

#[derive(Clone, Copy)]
pub(super) struct Logistic;

impl Definition for Logistic {
    const PROPERTIES: Properties = Properties {
        name: "logistic",
        link: Link::Sigmoid,
        targets: Targets::UnitInterval,
        convexity: Convexity::Convex,
        greatest_curvature: 0.25,
        is_cross_entropy: true,
        can_separate: true,
        is_penalised: true,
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
        p * (T::ONE - p)
    }

    #[inline(always)]
    fn hessian(self, scores: &mut [f64], _: &[f64]) {
        scores.iter_mut().for_each(|z| *z = Sigmoid::of(*z).slope());
    }

    /// The conjugate is the negative entropy of `p + H δ`, in which neither `p` nor `1 − p` has
    /// changed by more than `|δ|` of itself.
    #[inline(always)]
    fn hessian_product(self, row: Curved, step: &mut [f64]) -> Response {
        Response { reach: longest(step), ..diagonal_product(row.hessian, step) }
    }
}

#[inline(always)]
fn one_output<V: Lanes>(z: V, y: V) -> (V, V) {
    let (sigmoid, one) = (Sigmoid::of(z), y.constant(1.0));
    let sum = one + sigmoid.e;
    // The product puts back what rounding `sum` lost.
    let log_sum = (sigmoid.e - (sum - one)).fma(sigmoid.large, log(sum));
    (z.if_less(y.constant(0.0), -y, one - y).fma(z, log_sum), sigmoid.minus(y))
}

//! Logistic regression: `p = σ(z)`, and the loss is `−y log p − (1 − y) log(1 − p)`.

use super::definition::{Convexity, Definition, Properties, Response, Targets, diagonal_product};
use super::link::{Link, Sigmoid};
use super::outputs::{Outputs, sum_over_outputs};
use crate::float::Float;
use crate::math::{Lanes, log};

pub(super) struct Logistic;

impl Definition for Logistic {
    const PROPERTIES: Properties = Properties {
        name: "logistic",
        link: Link::Sigmoid,
        targets: Targets::UnitInterval,
        convexity: Convexity::Convex,
        greatest_curvature: 0.25,
        is_cross_entropy: true,
    };

    #[inline(always)]
    #[allow(clippy::redundant_closure, reason = "a function passed by name is not inlined")]
    fn residuals<V: Lanes, O: Outputs<V> + ?Sized>(scores: &mut O, targets: &O, weight: V) -> V {
        sum_over_outputs(
            scores,
            targets,
            weight,
            #[inline(always)]
            |z, y| one_output(z, y),
        )
    }

    #[inline(always)]
    fn curvature<T: Float>(p: T) -> T {
        p * (T::ONE - p)
    }

    #[inline(always)]
    fn hessian(scores: &mut [f64], _: &[f64]) {
        scores.iter_mut().for_each(|z| *z = Sigmoid::of(*z).slope());
    }

    /// The conjugate is the negative entropy of `p + H δ`, in which neither `p` nor `1 − p` has
    /// changed by more than `|δ|` of itself.
    #[inline(always)]
    fn hessian_product(hessian: &[f64], step: &mut [f64]) -> Response {
        let reach = step.iter().fold(0.0, |reach: f64, step| reach.max(step.abs()));
        Response { reach, ..diagonal_product(hessian, step) }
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

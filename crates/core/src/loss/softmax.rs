//! Softmax regression: `pₖ = exp(zₖ) / Σⱼ exp(zⱼ)`, and the loss is `−log p` of the right class.

use super::definition::{Convexity, Curved, Definition, Properties, Response, Targets};
use super::link::Link;
use super::outputs::{Outputs, largest};
use crate::float::Float;
use crate::math::{Lanes, exp, log};

#[derive(Clone, Copy)]
pub(super) struct Softmax;

impl Definition for Softmax {
    const PROPERTIES: Properties = Properties {
        name: "softmax",
        link: Link::Softmax,
        targets: Targets::Classes,
        convexity: Convexity::Convex,
        greatest_curvature: 0.5,
        is_cross_entropy: true,
        can_separate: true,
        is_penalised: true,
    };

    /// The wrong classes are summed apart from the right one, so a nearly sure row keeps its digits.
    #[inline(always)]
    fn residuals<V: Lanes, O: Outputs<V> + ?Sized>(self, scores: &mut O, targets: &O, weight: V) -> V {
        let (class, top) = (targets.at(0), largest(scores));
        let (zero, one) = (class.constant(0.0), class.constant(1.0));
        let (mut right_score, mut index) = (scores.at(0), zero);
        for output in 1..scores.count() {
            index = index + one;
            right_score = index.if_equal(class, scores.at(output), right_score);
        }
        // In a loop of its own, `exp` has the registers to itself, and one row's outputs are vectorised.
        for output in 0..scores.count() {
            scores.set(output, exp(scores.at(output) - top));
        }
        let (mut wrong, mut right, mut index) = (zero, zero, zero);
        for output in 0..scores.count() {
            let e = scores.at(output);
            wrong = wrong + index.if_equal(class, zero, e);
            right = index.if_equal(class, e, right);
            index = index + one;
        }
        let sum = wrong + right;
        let inverse = one / sum;
        index = zero;
        for output in 0..scores.count() {
            scores.set(output, index.if_equal(class, -wrong, scores.at(output)) * inverse * weight);
            index = index + one;
        }
        ((wrong - (sum - right)).fma(inverse, log(sum)) - (right_score - top)) * weight
    }

    #[inline(always)]
    fn curvature<T: Float>(self, p: T, _: T) -> T {
        p * (T::ONE - p)
    }

    #[inline(always)]
    fn hessian(self, scores: &mut [f64], _: &[f64]) {
        Link::Softmax.predict(scores);
    }

    /// `(H δ)ₖ = pₖ (δₖ − p·δ)`. The conjugate is the negative entropy of `p + H δ`.
    #[inline(always)]
    fn hessian_product(self, Curved { hessian: p, .. }: Curved, step: &mut [f64]) -> Response {
        // Measured from the likeliest class, a nearly sure row's mean step keeps its digits.
        let likeliest = (1..p.len()).fold(0, |best, class| if p[class] > p[best] { class } else { best });
        let origin = step[likeliest];
        let mean: f64 = step.iter().zip(p).map(|(step, p)| p * (step - origin)).sum();
        let mut response = Response::default();
        for (step, p) in step.iter_mut().zip(p) {
            let relative = *step - origin - mean;
            *step = p * relative;
            response.quadratic += *step * relative;
            response.reach = response.reach.max(-relative);
        }
        response
    }
}

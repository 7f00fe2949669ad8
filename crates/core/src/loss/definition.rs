//! All that a loss must say about itself. Nothing here has a default, so a new loss leaves nothing out.

use super::link::Link;
use super::outputs::Outputs;
use crate::float::Float;
use crate::math::Lanes;

/// The targets that a loss is defined for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Targets {
    /// Any finite numbers.
    Real,
    /// One number of at least 0 for each row.
    NonNegative,
    /// One number above 0 for each row.
    Positive,
    /// Numbers from 0 to 1; or classes, each against the rest.
    UnitInterval,
    /// Classes, each against the rest.
    AgainstRest,
    /// One class for each row.
    Classes,
}

/// What a solver may assume of a loss, as a function of the scores.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Convexity {
    /// Least squares: the Hessian is the same everywhere, and the targets may be shifted and scaled.
    Quadratic,
    /// Every stationary point is a minimum.
    Convex,
    /// A stationary point is all that can be promised.
    NonConvex,
    /// It counts mistakes, and its residuals are a rule for mending them, not its gradient.
    Count,
}

/// The facts about a loss that need no row.
#[derive(Clone, Copy, Debug)]
pub struct Properties {
    /// What settings and model files call it.
    pub name: &'static str,
    /// How its scores become predictions.
    pub link: Link,
    /// The targets that it takes.
    pub targets: Targets,
    /// Its shape.
    pub convexity: Convexity,
    /// A bound on the eigenvalues of a row's Hessian in the scores; infinite if there is none.
    pub greatest_curvature: f64,
    /// Whether it is the negative log-likelihood of classes.
    pub is_cross_entropy: bool,
    /// Whether a row's loss can fall for ever, so that separation leaves an unpenalised fit without a minimum.
    pub can_separate: bool,
    /// Whether it has an L2 penalty by default.
    pub is_penalised: bool,
}

/// How the residuals respond to a step `δ` in one row's scores, to first order.
#[derive(Clone, Copy, Debug, Default)]
pub struct Response {
    /// `δᵀ H δ`.
    pub quadratic: f64,
    /// The largest share of its distance to the edge of the conjugate's domain that `r + H δ` has
    /// used. Up to 1, it is a dual point whose Fenchel-Young gap is at most `(1 + reach) δᵀ H δ / 2`.
    pub reach: f64,
}

/// One row, at some scores.
#[derive(Clone, Copy, Debug)]
pub struct Curved<'a> {
    /// The scores, with any offset added.
    pub scores: &'a [f64],
    /// One for each score, or under the softmax link one class.
    pub targets: &'a [f64],
    /// What [`Loss::hessian`](super::Loss::hessian) made of those.
    pub hessian: &'a [f64],
}

pub(super) trait Definition: Copy {
    const PROPERTIES: Properties;

    /// Replaces scores by the residuals `∂loss/∂z` and returns the loss, all times the row's weight.
    fn residuals<V: Lanes, O: Outputs<V> + ?Sized>(self, scores: &mut O, targets: &O, weight: V) -> V;

    /// `∂²loss/∂z²` for an output with this target and score, or under the softmax link this
    /// probability. If the loss is not convex, it is the Gauss-Newton part.
    fn curvature<T: Float>(self, score: T, target: T) -> T;

    /// Replaces scores by the numbers `h` that give the row's Hessian `H`: `diag(h)`, or under the
    /// softmax link `diag(h) − h hᵀ`. They keep their digits where a prediction is nearly 1.
    /// There is a target for each score, or under the softmax link one class.
    fn hessian(self, scores: &mut [f64], targets: &[f64]);

    /// Replaces a step `δ` in the scores by `H δ`.
    fn hessian_product(self, row: Curved, step: &mut [f64]) -> Response;
}

/// [`Definition::hessian`] for a convex loss that is a sum over outputs.
#[inline(always)]
pub(super) fn diagonal_hessian(loss: impl Definition, scores: &mut [f64], targets: &[f64]) {
    for (z, &y) in scores.iter_mut().zip(targets) {
        *z = loss.curvature(*z, y);
    }
}

/// The largest size of a step in any output.
#[inline(always)]
pub(super) fn longest(step: &[f64]) -> f64 {
    step.iter().fold(0.0, |longest: f64, step| longest.max(step.abs()))
}

/// [`Definition::hessian_product`] for `H = diag(h)`, without its reach.
#[inline(always)]
pub(super) fn diagonal_product(hessian: &[f64], step: &mut [f64]) -> Response {
    let mut quadratic = 0.0;
    for (step, h) in step.iter_mut().zip(hessian) {
        quadratic += h * *step * *step;
        *step *= h;
    }
    Response { quadratic, reach: 0.0 }
}

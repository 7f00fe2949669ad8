//! The four models. Each is one file that implements `Definition`; this one only lists them.

mod definition;
mod linear;
mod link;
mod logistic;
mod outputs;
mod sigmoid_mse;
mod softmax;

use serde::{Deserialize, Serialize};

use self::definition::Definition;
pub use self::definition::{Convexity, Properties, Response, Targets};
pub use self::link::Link;
pub use self::outputs::Outputs;
use crate::float::Float;
use crate::math::Lanes;

/// A model, named for how it turns scores `z = W x + b` into a prediction `p` and a loss.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Loss {
    /// `p = z`, loss `½ (p − y)²`.
    Linear,
    /// `p = σ(z)`, cross-entropy.
    Logistic,
    /// `p = σ(z)`, loss `½ (p − y)²`.
    SigmoidMse,
    /// `p = softmax(z)`, cross-entropy.
    Softmax,
}

/// An item of a loss's `Definition`.
macro_rules! defined {
    ($loss:expr, $($item:tt)*) => {
        match $loss {
            Loss::Linear => linear::Linear::$($item)*,
            Loss::Logistic => logistic::Logistic::$($item)*,
            Loss::SigmoidMse => sigmoid_mse::SigmoidMse::$($item)*,
            Loss::Softmax => softmax::Softmax::$($item)*,
        }
    };
}

impl Loss {
    /// Every model.
    pub const ALL: [Self; 4] = [Self::Linear, Self::Logistic, Self::SigmoidMse, Self::Softmax];

    /// What to ask a kernel to predict with, to get the scores themselves.
    pub const IDENTITY_LINK: Self = Self::Linear;

    /// The default model for a target of so many classes; 0 stands for numbers.
    pub const fn for_classes(classes: usize) -> Self {
        match classes {
            0 => Self::Linear,
            2 => Self::Logistic,
            _ => Self::Softmax,
        }
    }

    /// The facts about it that need no row.
    #[inline(always)]
    pub const fn properties(self) -> Properties {
        defined!(self, PROPERTIES)
    }

    /// How its scores become predictions.
    #[inline(always)]
    pub const fn link(self) -> Link {
        self.properties().link
    }

    /// The targets that it takes.
    pub const fn targets(self) -> Targets {
        self.properties().targets
    }

    /// Whether it is least squares.
    pub const fn is_quadratic(self) -> bool {
        matches!(self.properties().convexity, Convexity::Quadratic)
    }

    /// Its outputs for a target of so many classes. Against the rest, one output tells two classes apart.
    pub const fn outputs(self, classes: usize) -> usize {
        if classes == 2 && matches!(self.targets(), Targets::UnitInterval) { 1 } else { classes }
    }

    /// Replaces scores by predictions.
    #[inline(always)]
    pub fn predict<V: Lanes, O: Outputs<V> + ?Sized>(self, scores: &mut O) {
        self.link().predict(scores);
    }

    /// Replaces scores by the residuals `∂loss/∂z` and returns the loss, all times the row's weight.
    #[inline(always)]
    pub fn residuals<V: Lanes, O: Outputs<V> + ?Sized>(self, scores: &mut O, targets: &O, weight: V) -> V {
        defined!(self, residuals(scores, targets, weight))
    }

    /// The mean eigenvalue of a row's Hessian at its predictions, leaving out the direction that
    /// softmax ignores. For a loss that is not convex, the Hessian is its Gauss-Newton part.
    #[inline(always)]
    pub fn curvature<T: Float>(self, predictions: &[T]) -> T {
        let rank = predictions.len() - usize::from(self.link() == Link::Softmax);
        predictions.iter().map(|&p| defined!(self, curvature(p))).sum::<T>() / T::narrow(rank as f64)
    }

    /// Replaces a row's scores by the numbers `h` that give its Hessian `H`: `diag(h)`, or under the
    /// softmax link `diag(h) − h hᵀ`. There is a target for each score, or under that link one class.
    #[inline(always)]
    pub fn hessian(self, scores: &mut [f64], targets: &[f64]) {
        defined!(self, hessian(scores, targets))
    }

    /// Replaces a step `δ` in a row's scores by `H δ`, given what [`Self::hessian`] wrote.
    #[inline(always)]
    pub fn hessian_product(self, hessian: &[f64], step: &mut [f64]) -> Response {
        defined!(self, hessian_product(hessian, step))
    }
}

//! The models. Each is one file that implements `Definition`; this one only lists them.

mod definition;
mod gamma;
mod linear;
mod link;
mod logistic;
mod outputs;
mod perceptron;
mod poisson;
mod sigmoid_mse;
mod softmax;
mod svm;
mod tweedie;

use serde::{Deserialize, Serialize};

use self::definition::Definition;
pub use self::definition::{Convexity, Curved, Properties, Response, Targets};
pub use self::link::Link;
pub use self::outputs::Outputs;
use self::outputs::target;
pub use self::tweedie::Power;
use crate::float::Float;
use crate::math::Lanes;

/// A model, named for how it turns scores `z = W x + b` into a prediction `p` and a loss.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case", tag = "model", content = "power")]
pub enum Loss {
    /// `p = z`, loss `½ (p − y)²`.
    Linear,
    /// `p = σ(z)`, cross-entropy.
    Logistic,
    /// `p = σ(z)`, loss `½ (p − y)²`.
    SigmoidMse,
    /// `p = softmax(z)`, cross-entropy.
    Softmax,
    /// `p = exp(z)`, half the Poisson deviance.
    Poisson,
    /// `p = exp(z)`, half the gamma deviance.
    Gamma,
    /// `p = exp(z)`, half the Tweedie deviance.
    Tweedie(Power),
    /// The sign of `z` is the class; the squared hinge.
    Svm,
    /// The sign of `z` is the class; Rosenblatt's rule.
    Perceptron,
}

/// Evaluates an expression with a loss's `Definition`.
macro_rules! defined {
    ($loss:expr, $definition:ident => $body:expr) => {
        match $loss {
            Loss::Linear => defined!(@with linear::Linear, $definition => $body),
            Loss::Logistic => defined!(@with logistic::Logistic, $definition => $body),
            Loss::SigmoidMse => defined!(@with sigmoid_mse::SigmoidMse, $definition => $body),
            Loss::Softmax => defined!(@with softmax::Softmax, $definition => $body),
            Loss::Poisson => defined!(@with poisson::Poisson, $definition => $body),
            Loss::Gamma => defined!(@with gamma::Gamma, $definition => $body),
            Loss::Tweedie(power) => defined!(@with power, $definition => $body),
            Loss::Svm => defined!(@with svm::Svm, $definition => $body),
            Loss::Perceptron => defined!(@with perceptron::Perceptron, $definition => $body),
        }
    };
    (@with $value:expr, $definition:ident => $body:expr) => {{
        let $definition = $value;
        $body
    }};
}

#[inline(always)]
const fn properties<D: Definition>(_: D) -> Properties {
    D::PROPERTIES
}

impl Loss {
    /// Every model, Tweedie's with its default power.
    pub const ALL: [Self; 9] = [
        Self::Linear,
        Self::Logistic,
        Self::SigmoidMse,
        Self::Softmax,
        Self::Poisson,
        Self::Gamma,
        Self::Tweedie(Power::DEFAULT),
        Self::Svm,
        Self::Perceptron,
    ];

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
        defined!(self, loss => properties(loss))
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
        let is_against_rest = matches!(self.targets(), Targets::UnitInterval | Targets::AgainstRest);
        if classes == 2 && is_against_rest { 1 } else { classes }
    }

    /// Whether its predictions for classes are probabilities.
    pub const fn has_probabilities(self) -> bool {
        matches!(self.link(), Link::Sigmoid | Link::Softmax)
    }

    /// The model with a log link whose variance is this power of its mean, which must be from 1 to 2.
    pub fn of_power(power: f64) -> Option<Self> {
        match power {
            1.0 => Some(Self::Poisson),
            2.0 => Some(Self::Gamma),
            _ => power.try_into().ok().map(Self::Tweedie),
        }
    }

    /// That power, under a log link.
    pub const fn power(self) -> Option<f64> {
        match self {
            Self::Poisson => Some(1.0),
            Self::Gamma => Some(2.0),
            Self::Tweedie(power) => Some(power.get()),
            _ => None,
        }
    }

    /// Replaces scores by predictions.
    #[inline(always)]
    pub fn predict<V: Lanes, O: Outputs<V> + ?Sized>(self, scores: &mut O) {
        self.link().predict(scores);
    }

    /// Replaces scores by the residuals `∂loss/∂z` and returns the loss, all times the row's weight.
    /// A second target for one score is an offset, which is added to it first.
    #[inline(always)]
    pub fn residuals<V: Lanes, O: Outputs<V> + ?Sized>(self, scores: &mut O, targets: &O, weight: V) -> V {
        add_offset(scores, targets);
        defined!(self, loss => loss.residuals(scores, targets, weight))
    }

    /// [`Self::residuals`] without an offset, for a loss that may have several outputs. A kernel that
    /// inlines this many times over is spared the code of the others.
    #[inline(always)]
    pub fn residuals_of_several<V: Lanes, O: Outputs<V> + ?Sized>(
        self,
        scores: &mut O,
        targets: &O,
        weight: V,
    ) -> V {
        match self {
            Self::Linear => linear::Linear.residuals(scores, targets, weight),
            Self::Logistic => logistic::Logistic.residuals(scores, targets, weight),
            Self::SigmoidMse => sigmoid_mse::SigmoidMse.residuals(scores, targets, weight),
            Self::Softmax => softmax::Softmax.residuals(scores, targets, weight),
            Self::Svm => svm::Svm.residuals(scores, targets, weight),
            Self::Perceptron => perceptron::Perceptron.residuals(scores, targets, weight),
            Self::Poisson | Self::Gamma | Self::Tweedie(_) => unreachable!("a log link has one output"),
        }
    }

    /// The mean eigenvalue of a row's Hessian, leaving out the direction that softmax ignores. For a
    /// loss that is not convex, the Hessian is its Gauss-Newton part. It overwrites the scores, and
    /// takes the targets as [`Self::residuals`] does.
    #[inline(always)]
    pub fn curvature<T: Float>(self, scores: &mut [T], targets: &[T]) -> T {
        let is_softmax = self.link() == Link::Softmax;
        add_offset(scores, targets);
        if is_softmax {
            Link::Softmax.predict(scores);
        }
        let mut sum = T::ZERO;
        defined!(self, loss => for (output, &score) in scores.iter().enumerate() {
            sum += loss.curvature(score, target(targets, output, scores.len()));
        });
        sum / T::narrow((scores.len() - usize::from(is_softmax)) as f64)
    }

    /// Replaces a row's scores by the numbers `h` that give its Hessian `H`: `diag(h)`, or under the
    /// softmax link `diag(h) − h hᵀ`. There is a target for each score, or under that link one class.
    #[inline(always)]
    pub fn hessian(self, scores: &mut [f64], targets: &[f64]) {
        defined!(self, loss => loss.hessian(scores, targets))
    }

    /// Replaces a step `δ` in a row's scores by `H δ`.
    #[inline(always)]
    pub fn hessian_product(self, row: Curved, step: &mut [f64]) -> Response {
        defined!(self, loss => loss.hessian_product(row, step))
    }
}

#[inline(always)]
fn add_offset<V: Lanes, O: Outputs<V> + ?Sized>(scores: &mut O, targets: &O) {
    if targets.count() > scores.count() {
        scores.set(0, scores.at(0) + targets.at(1));
    }
}

//! From scores to predictions, and back.

use super::outputs::{Outputs, largest};
use crate::math::{Lanes, exp, log};

/// How scores `z` become predictions `p`: the inverse of the link function.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Link {
    /// `p = z`.
    Identity,
    /// `p = σ(z)`, for each output alone.
    Sigmoid,
    /// `p = softmax(z)`. Adding one number to all of a row's scores changes nothing.
    Softmax,
}

impl Link {
    /// Replaces scores by predictions.
    #[inline(always)]
    pub fn predict<V: Lanes, O: Outputs<V> + ?Sized>(self, scores: &mut O) {
        match self {
            Self::Identity => {}
            Self::Sigmoid => {
                for output in 0..scores.count() {
                    scores.set(output, Sigmoid::of(scores.at(output)).minus(scores.at(0).constant(0.0)));
                }
            }
            Self::Softmax => {
                let top = largest(scores);
                let mut sum = top.constant(0.0);
                for output in 0..scores.count() {
                    let e = exp(scores.at(output) - top);
                    scores.set(output, e);
                    sum = sum + e;
                }
                let inverse = top.constant(1.0) / sum;
                for output in 0..scores.count() {
                    scores.set(output, scores.at(output) * inverse);
                }
            }
        }
    }

    /// Replaces predictions by finite scores that give them. Softmax's sum to zero.
    pub fn invert(self, predictions: &mut [f64]) {
        let log = |probability: f64| log(probability.max(1e-12));
        match self {
            Self::Identity => {}
            Self::Sigmoid => predictions.iter_mut().for_each(|p| *p = log(*p) - log(1.0 - *p)),
            Self::Softmax => {
                predictions.iter_mut().for_each(|p| *p = log(*p));
                let mean = predictions.iter().sum::<f64>() / predictions.len() as f64;
                predictions.iter_mut().for_each(|score| *score -= mean);
            }
        }
    }
}

/// `σ(z)` and `1 − σ(z)`, kept as the smaller and the larger so that neither loses digits.
pub(super) struct Sigmoid<V> {
    z: V,
    /// `exp(−|z|)`.
    pub e: V,
    pub small: V,
    pub large: V,
}

impl<V: Lanes> Sigmoid<V> {
    #[inline(always)]
    pub fn of(z: V) -> Self {
        let one = z.constant(1.0);
        let e = exp(z.if_less(-z, z, -z));
        let large = one / (one + e);
        Self { z, e, small: e * large, large }
    }

    /// `σ(z) − y`.
    #[inline(always)]
    pub fn minus(&self, y: V) -> V {
        self.z.if_less(y.constant(0.0), self.small - y, (y.constant(1.0) - y) - self.small)
    }

    /// `σ′(z)`.
    #[inline(always)]
    pub fn slope(&self) -> V {
        self.small * self.large
    }
}

//! From scores to predictions, and back.

use super::outputs::{Outputs, largest};
use crate::math::{Lanes, exp, log, saturating_exp};

/// How scores `z` become predictions `p`: the inverse of the link function.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Link {
    /// `p = z`.
    Identity,
    /// `p = σ(z)`, for each output alone.
    Sigmoid,
    /// `p = softmax(z)`. Adding one number to all of a row's scores changes nothing.
    Softmax,
    /// `p = exp(z)`, for one output.
    Log,
    /// The scores are left as they are. The sign of one, or the largest of several, names the class.
    Sign,
}

impl Link {
    /// Replaces scores by predictions.
    #[inline(always)]
    pub fn predict<V: Lanes, O: Outputs<V> + ?Sized>(self, scores: &mut O) {
        match self {
            Self::Identity | Self::Sign => {}
            Self::Log => {
                for output in 0..scores.count() {
                    scores.set(output, saturating_exp(scores.at(output)));
                }
            }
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

    /// Replaces mean targets by the finite scores that suit them. Softmax's sum to zero.
    pub fn invert(self, predictions: &mut [f64]) {
        let of_share = |share: f64| log(share.max(1e-12));
        match self {
            Self::Identity => {}
            Self::Log => predictions.iter_mut().for_each(|p| *p = log(*p)),
            Self::Sign => predictions.iter_mut().for_each(|p| *p = sign(*p)),
            Self::Sigmoid => predictions.iter_mut().for_each(|p| *p = of_share(*p) - of_share(1.0 - *p)),
            Self::Softmax => {
                predictions.iter_mut().for_each(|p| *p = of_share(*p));
                let mean = predictions.iter().sum::<f64>() / predictions.len() as f64;
                predictions.iter_mut().for_each(|score| *score -= mean);
            }
        }
    }
}

/// −1 for the target 0, and +1 for 1.
#[inline(always)]
pub(super) fn sign<V: Lanes>(y: V) -> V {
    y + y - y.constant(1.0)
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

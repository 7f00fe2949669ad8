//! Amounts that are often zero: `p = exp(z)`, and the loss is half the Tweedie deviance.
//!
//! With `a = 2 − power`, `b = power − 1`, `t = log(p / y)` and `E(x) = eˣ − 1 − x`, that is
//! `yᵃ (E(a t) / a + E(−b t) / b)`, or `pᵃ / a` for `y = 0`. Unlike the usual form, it cancels no digits
//! near a good fit or near either end of the powers.

use std::hash::{Hash, Hasher};

use serde::{Deserialize, Serialize};

use super::definition::{
    Convexity, Curved, Definition, Properties, Response, Targets, diagonal_hessian, diagonal_product, longest,
};
use super::link::Link;
use super::outputs::{Outputs, sum_over_outputs};
use crate::float::Float;
use crate::math::{Lanes, exp_remainder, log, saturating_exp};

/// The power of the mean to which a Tweedie model's variance is proportional: above 1 and below 2.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "f64")]
pub struct Power(f64);

impl Eq for Power {}

impl Hash for Power {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.0.to_bits().hash(hasher);
    }
}

impl TryFrom<f64> for Power {
    type Error = &'static str;

    fn try_from(power: f64) -> Result<Self, Self::Error> {
        if 1.0 < power && power < 2.0 { Ok(Self(power)) } else { Err("the power must be between 1 and 2") }
    }
}

impl Power {
    /// Half way from Poisson to gamma.
    pub const DEFAULT: Self = Self(1.5);

    /// The number.
    pub const fn get(self) -> f64 {
        self.0
    }

    /// `2 − power` and `power − 1`.
    #[inline(always)]
    pub const fn exponents(self) -> [f64; 2] {
        [2.0 - self.0, self.0 - 1.0]
    }

    /// The arithmetic of one output, with the [exponents](Self::exponents) as values, for kernels
    /// that are compiled before the power is known.
    #[inline(always)]
    pub fn loss_and_residual<V: Lanes>([a, b]: [V; 2], z: V, y: V) -> (V, V) {
        let (zero, one, log_y) = (z.constant(0.0), z.constant(1.0), log(y));
        let (rising, falling) = (saturating_exp(a * z), y * saturating_exp(-b * z));
        let (base, t) = (zero.if_less(y, saturating_exp(a * log_y), zero), z - log_y);
        let loss =
            exp_remainder(a * t, base, rising) * (one / a) + exp_remainder(-b * t, base, falling) * (one / b);
        // A row without weight has the target 0, and its loss must stay finite to be cancelled.
        let most = z.constant(V::MATH.largest);
        let of_zero = rising * (one / a);
        (zero.if_less(y, loss, of_zero.if_less(most, of_zero, most)), rising - falling)
    }
}

impl Definition for Power {
    const PROPERTIES: Properties = Properties {
        name: "tweedie",
        link: Link::Log,
        targets: Targets::NonNegative,
        convexity: Convexity::Convex,
        greatest_curvature: f64::INFINITY,
        is_cross_entropy: false,
        can_separate: true,
        is_penalised: false,
    };

    #[inline(always)]
    fn residuals<V: Lanes, O: Outputs<V> + ?Sized>(self, scores: &mut O, targets: &O, weight: V) -> V {
        let [a, b] = self.exponents();
        sum_over_outputs(
            scores,
            targets,
            weight,
            #[inline(always)]
            |z, y| Self::loss_and_residual([z.constant(a), z.constant(b)], z, y),
        )
    }

    #[inline(always)]
    fn curvature<T: Float>(self, z: T, y: T) -> T {
        let [a, b] = self.exponents().map(T::narrow);
        a * saturating_exp(a * z) + b * y * saturating_exp(-b * z)
    }

    #[inline(always)]
    fn hessian(self, scores: &mut [f64], targets: &[f64]) {
        diagonal_hessian(self, scores, targets);
    }

    /// The residual's two terms change by the shares `a δ` and `−b δ` of themselves, and must keep their signs.
    #[inline(always)]
    fn hessian_product(self, row: Curved, step: &mut [f64]) -> Response {
        let [a, b] = self.exponents();
        Response { reach: a.max(b) * longest(step), ..diagonal_product(row.hessian, step) }
    }
}

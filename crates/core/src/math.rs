//! The operations that a loss may use, and `exp` and `log` built on them: within 2 ulp, and with the
//! same bits on every machine, which the platform's are not.

use std::f64::consts::{LN_2, LOG2_E, SQRT_2};
use std::ops::{Add, Div, Mul, Neg, Sub};

/// One float, or a vector of them. Every operation is exactly specified by IEEE 754, so code
/// written over this trait gives the same bits in each lane at any width.
pub trait Lanes:
    Copy + Add<Output = Self> + Sub<Output = Self> + Mul<Output = Self> + Div<Output = Self> + Neg<Output = Self>
{
    /// The constants of `exp` and `log` for the type of a lane.
    const MATH: Constants;

    /// `value`, rounded to the lane type, in every lane. `self` only proves the CPU's features.
    fn constant(self, value: f64) -> Self;
    /// `self * factor + term`, rounded once.
    fn fma(self, factor: Self, term: Self) -> Self;
    /// `if self < other { then } else { otherwise }`.
    fn if_less(self, other: Self, then: Self, otherwise: Self) -> Self;
    /// `if self == other { then } else { otherwise }`.
    fn if_equal(self, other: Self, then: Self, otherwise: Self) -> Self;
    /// The bits moved left by the width of the mantissa.
    fn low_bits_to_exponent(self) -> Self;
    /// The bits moved right by the width of the mantissa, or-ed with those of `base`.
    fn exponent_to_low_bits(self, base: Self) -> Self;
}

/// What `exp` and `log` need to know about a float type. Each value is rounded to that type on use.
#[derive(Clone, Copy, Debug)]
pub struct Constants {
    /// Stored bits of the mantissa.
    pub mantissa_bits: u32,
    /// The stored exponent of 1.
    pub exponent_bias: f64,
    /// What rounding `ln 2` to the type leaves over.
    pub ln_2_rest: f64,
    /// Below this, `exp` returns 0, since subnormal numbers are slow.
    pub exp_floor: f64,
    /// Above this, [`saturating_exp`] grows no more.
    pub exp_ceiling: f64,
    /// The largest finite number.
    pub largest: f64,
    /// Chebyshev fit of `(exp r − 1 − r) / r²` for `|r| ≤ ln 2 / 2`, highest power first.
    pub exp_series: &'static [f64],
    /// Chebyshev fit of `(2 atanh(s) / s − 2) / s²` in `s²`, for `|s| ≤ 0.172`, highest power first.
    pub log_series: &'static [f64],
}

impl Constants {
    /// Floats from here to twice this are whole numbers, held in the low bits.
    #[inline(always)]
    pub const fn whole(&self) -> f64 {
        (1_u64 << self.mantissa_bits) as f64
    }

    /// Adding this rounds a number to a whole `n` and leaves the stored exponent of `2ⁿ` in the low bits.
    #[inline(always)]
    pub const fn rounder(&self) -> f64 {
        1.5 * self.whole() + self.exponent_bias
    }
}

/// The constants for `f32`.
pub const F32: Constants = Constants {
    mantissa_bits: 23,
    exponent_bias: 127.0,
    ln_2_rest: -1.9046542e-9,
    exp_floor: -87.0,
    exp_ceiling: 88.0,
    largest: f32::MAX as f64,
    exp_series: &[0.0013926927, 0.008363774, 0.04166655, 0.16666573, 0.5],
    log_series: &[0.29580986, 0.3998876, 0.66666687],
};

/// The constants for `f64`.
pub const F64: Constants = Constants {
    mantissa_bits: 52,
    exponent_bias: 1023.0,
    ln_2_rest: 2.3190468138462996e-17,
    exp_floor: -708.0,
    exp_ceiling: 709.0,
    largest: f64::MAX,
    exp_series: &[
        2.510134692835034e-8,
        2.7621338669142925e-7,
        2.75572664186123e-6,
        2.4801518641395993e-5,
        0.00019841269864380513,
        0.0013888888918939168,
        0.008333333333329793,
        0.04166666666662064,
        0.16666666666666669,
        0.5000000000000001,
    ],
    log_series: &[
        0.14617807153417325,
        0.15331611722055008,
        0.1818289243253687,
        0.22222211089379496,
        0.28571428626253836,
        0.3999999999989889,
        0.666666666666667,
    ],
};

#[inline(always)]
fn polynomial<V: Lanes>(x: V, series: &[f64]) -> V {
    let mut value = x.constant(series[0]);
    for &coefficient in &series[1..] {
        value = value.fma(x, x.constant(coefficient));
    }
    value
}

/// `eˣ`, for `x` up to 88 in `f32` and 709 in `f64`. Past that its exponent wraps around.
#[inline(always)]
pub fn exp<V: Lanes>(x: V) -> V {
    // x = n ln 2 + r, so eˣ = 2ⁿ eʳ.
    let rounder = x.constant(V::MATH.rounder());
    let rounded = x.fma(x.constant(LOG2_E), rounder);
    let n = rounded - rounder;
    let r = n.fma(x.constant(-V::MATH.ln_2_rest), n.fma(x.constant(-LN_2), x));
    let exp_r = polynomial(r, V::MATH.exp_series).fma(r * r, r) + x.constant(1.0);
    x.if_less(x.constant(V::MATH.exp_floor), x.constant(0.0), exp_r * rounded.low_bits_to_exponent())
}

/// `eˣ` for any `x`. Where that would overflow it stays huge and finite, so a weight of zero still cancels it.
#[inline(always)]
pub fn saturating_exp<V: Lanes>(x: V) -> V {
    let ceiling = x.constant(V::MATH.exp_ceiling);
    exp(ceiling.if_less(x, ceiling, x))
}

/// `base (eˣ − 1 − x)`, given `grown = base eˣ`. Near `x = 0` a series takes the place of the subtraction.
#[inline(always)]
pub(crate) fn exp_remainder<V: Lanes>(x: V, base: V, grown: V) -> V {
    let square = x * x;
    let near = polynomial(x, V::MATH.exp_series) * square * base;
    square.if_less(x.constant(0.25 * LN_2 * LN_2), near, (-base).fma(x, grown - base))
}

/// The natural logarithm of a positive normal number below an eighth of the type's largest. For 0 and
/// subnormal numbers it is finite, and near that of the least normal one.
#[inline(always)]
pub fn log<V: Lanes>(x: V) -> V {
    // x = 2ⁿ (1 + f) with 1 + f between √½ and √2, and log(1 + f) = 2 atanh(s).
    let stored = (x * x.constant(SQRT_2)).exponent_to_low_bits(x.constant(V::MATH.whole()));
    let n = stored - x.constant(V::MATH.whole() + V::MATH.exponent_bias);
    let f = x.fma((x.constant(V::MATH.rounder()) - n).low_bits_to_exponent(), x.constant(-1.0));
    let s = f / (f + x.constant(2.0));
    let square = s * s;
    // 2s = f − s f, and f is exact, so only the small correction carries rounding error.
    let log_f = s.fma(polynomial(square, V::MATH.log_series).fma(square, -f), f);
    n.fma(x.constant(LN_2), n.fma(x.constant(V::MATH.ln_2_rest), log_f))
}

//! The two float types.

use fearless_simd::SimdFloatElement;

use crate::math::{self, Constants, Lanes};

/// `f32` or `f64`.
pub trait Float: SimdFloatElement + Lanes + Send + Sync + 'static {
    /// `"f32"` or `"f64"`.
    const NAME: &'static str;
    /// Positive zero.
    const ZERO: Self;
    /// One.
    const ONE: Self;
    /// A one for each row of a block.
    const ONES: &[Self];
    /// The distance from 1 to the next float.
    const EPSILON: f64;

    /// The nearest value of this type.
    fn narrow(value: f64) -> Self;
    /// The same value as an `f64`.
    fn widen(self) -> f64;
    /// Whether no value is infinite or NaN.
    fn all_finite(values: &[Self]) -> bool;

    /// The nearest value to each.
    fn narrow_all(values: &[f64]) -> Vec<Self> {
        values.iter().map(|&value| Self::narrow(value)).collect()
    }
}

macro_rules! implement {
    ($float:ident, $constants:expr) => {
        impl Lanes for $float {
            const MATH: Constants = $constants;

            #[inline(always)]
            fn constant(self, value: f64) -> Self {
                Self::narrow(value)
            }
            #[inline(always)]
            fn fma(self, factor: Self, term: Self) -> Self {
                self.mul_add(factor, term)
            }
            #[inline(always)]
            fn if_less(self, other: Self, then: Self, otherwise: Self) -> Self {
                std::hint::select_unpredictable(self < other, then, otherwise)
            }
            #[inline(always)]
            fn if_equal(self, other: Self, then: Self, otherwise: Self) -> Self {
                std::hint::select_unpredictable(self == other, then, otherwise)
            }
            #[inline(always)]
            fn low_bits_to_exponent(self) -> Self {
                Self::from_bits(self.to_bits() << Self::MATH.mantissa_bits)
            }
            #[inline(always)]
            fn exponent_to_low_bits(self, base: Self) -> Self {
                Self::from_bits(self.to_bits() >> Self::MATH.mantissa_bits | base.to_bits())
            }
        }

        impl Float for $float {
            const NAME: &'static str = stringify!($float);
            const ZERO: Self = 0.0;
            const ONE: Self = 1.0;
            const ONES: &[Self] = &[1.0; 256];
            const EPSILON: f64 = $float::EPSILON as f64;

            #[inline(always)]
            fn narrow(value: f64) -> Self {
                value as Self
            }
            #[inline(always)]
            fn widen(self) -> f64 {
                self.into()
            }
            #[inline(always)]
            fn all_finite(values: &[Self]) -> bool {
                // Without an early exit, this is vectorised.
                values.iter().fold(true, |all, value| all & value.is_finite())
            }
        }
    };
}

implement!(f32, math::F32);
implement!(f64, math::F64);

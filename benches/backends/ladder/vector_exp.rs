//! Vector `exp`: the loss of a tile's rows at once, one row in each lane.
//!
//! The loss is the same code as ever. It is written over [`Lanes`], whose few operations round the
//! same in a vector as in a scalar, so all that this rung adds is a type that is wider.

use std::ops::{Add, Div, Mul, Neg, Sub};

use monolayer_core::math::Constants;
use monolayer_core::{Lanes, Loss, Outputs};

use super::tiles::{HEIGHT, Line};

/// Replaces scores by residuals, and returns the losses.
#[inline(always)]
pub fn residuals(loss: Loss, lines: &mut [Line], targets: Line) -> Line {
    loss.residuals(&mut Lines(lines), &Lines(&mut [targets]), Wide([1.0; HEIGHT])).0
}

/// The compiler turns each loop over the lanes into an instruction or two.
#[derive(Clone, Copy)]
struct Wide(Line);

macro_rules! lane_by_lane {
    ($($method:ident($($argument:ident),*))*) => {$(
        #[inline(always)]
        fn $method(mut self, $($argument: Self),*) -> Self {
            for lane in 0..HEIGHT {
                self.0[lane] = self.0[lane].$method($($argument.0[lane]),*);
            }
            self
        }
    )*};
}

macro_rules! operators {
    ($($name:ident $method:ident $arguments:tt)*) => {$(
        impl $name for Wide {
            type Output = Self;
            lane_by_lane!($method $arguments);
        }
    )*};
}
operators!(Add add(other) Sub sub(other) Mul mul(other) Div div(other) Neg neg());

impl Lanes for Wide {
    const MATH: Constants = f32::MATH;

    #[inline(always)]
    fn constant(self, value: f64) -> Self {
        Self([value as f32; HEIGHT])
    }

    lane_by_lane! {
        fma(factor, term)
        if_less(other, then, otherwise)
        if_equal(other, then, otherwise)
        low_bits_to_exponent()
        exponent_to_low_bits(base)
    }
}

struct Lines<'a>(&'a mut [Line]);

impl Outputs<Wide> for Lines<'_> {
    #[inline(always)]
    fn count(&self) -> usize {
        self.0.len()
    }
    #[inline(always)]
    fn at(&self, output: usize) -> Wide {
        Wide(self.0[output])
    }
    #[inline(always)]
    fn set(&mut self, output: usize, value: Wide) {
        self.0[output] = value.0;
    }
}

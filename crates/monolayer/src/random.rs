//! Seeded random numbers that are the same on every machine.
//!
//! Only raw bits come from `rand`, whose ranges and shuffles may change between its releases.

use monolayer_core::math::log;
use rand::rngs::Xoshiro256PlusPlus;
use rand::{Rng, SeedableRng};

/// A stream of random numbers.
pub struct Random(Xoshiro256PlusPlus);

/// What a stream is for. One seed gives each purpose its own, so none disturbs another.
#[derive(Clone, Copy)]
pub(crate) enum Purpose {
    Split = 1,
    Folds,
    Start,
    Epochs,
}

impl Random {
    /// The stream of `seed`.
    pub fn new(seed: u64) -> Self {
        Self(Xoshiro256PlusPlus::seed_from_u64(seed))
    }

    pub(crate) fn stream(seed: u64, purpose: Purpose) -> Self {
        Self::new(seed ^ (purpose as u64) << 60)
    }

    /// A whole number below `count`. The bias is under `count / 2⁶⁴`.
    #[inline]
    pub fn below(&mut self, count: usize) -> usize {
        ((u128::from(self.0.next_u64()) * count as u128) >> 64) as usize
    }

    /// A number from 0 up to, but without, 1.
    #[inline]
    pub fn uniform(&mut self) -> f64 {
        (self.0.next_u64() >> 11) as f64 / (1_u64 << 53) as f64
    }

    /// A standard normal number, by Marsaglia's polar method.
    pub fn normal(&mut self) -> f64 {
        loop {
            let (u, v) = (2.0 * self.uniform() - 1.0, 2.0 * self.uniform() - 1.0);
            let square = u * u + v * v;
            if 0.0 < square && square < 1.0 {
                return u * (-2.0 * log(square) / square).sqrt();
            }
        }
    }

    /// Fisher-Yates.
    pub fn shuffle<T>(&mut self, items: &mut [T]) {
        for last in (1..items.len()).rev() {
            items.swap(last, self.below(last + 1));
        }
    }
}

//! Prefetching the next tile, a little at each step of the work on this one.

use monolayer_core::hardware::{CACHE_LINE, prefetch};

/// A cursor that crosses the next tile in the time that this one takes.
#[derive(Clone, Copy)]
pub(crate) struct Ahead {
    address: *const u8,
    /// How often the work goes over the tile: the cursor moves that much slower than it reads.
    pub sweeps: usize,
}

impl Ahead {
    #[inline(always)]
    pub fn new<T>(next_tile: *const T, sweeps: usize) -> Self {
        Self { address: next_tile.cast(), sweeps }
    }

    /// A cursor that stays on something already in cache.
    #[inline(always)]
    pub fn idle<T>(cached: *const T) -> Self {
        Self::new(cached, usize::MAX)
    }

    /// How far each prefetch moves, when a step of the work reads `bytes` of this tile.
    #[inline(always)]
    pub fn pace(&self, bytes: usize) -> usize {
        let whole = bytes / prefetches(bytes);
        // Past this, a byte a step would run far beyond the next tile, and memory is no limit anyway.
        if self.sweeps > 2 * whole { 0 } else { (whole as u32).div_ceil(self.sweeps as u32) as usize }
    }

    #[inline(always)]
    pub fn step(&mut self, bytes: usize, pace: usize) {
        for _ in 0..prefetches(bytes) {
            prefetch(self.address);
            self.address = self.address.wrapping_add(pace);
        }
    }
}

/// Enough for each of the two products to ask for half of the lines.
#[inline(always)]
const fn prefetches(bytes: usize) -> usize {
    bytes.div_ceil(2 * CACHE_LINE)
}

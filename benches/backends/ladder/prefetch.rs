//! Prefetch: ask for the next tile, a little at each step of the work on this one.
//!
//! The hardware only fetches ahead of loads that it sees. While the gradient works on rows that are
//! already in cache it sees none, so memory idles, and the next scores wait for it.

use monolayer_core::hardware::prefetch;

/// A cursor that crosses the next tile, half in each product. It does nothing unless `ON`.
pub struct Ahead<const ON: bool>(*const f32);

impl<const ON: bool> Ahead<ON> {
    #[inline(always)]
    pub fn after(tile: &[f32]) -> Self {
        Self(tile.as_ptr_range().end)
    }

    #[inline(always)]
    pub fn step<const BYTES: usize>(&mut self) {
        if ON {
            prefetch(self.0);
            self.0 = self.0.wrapping_byte_add(BYTES);
        }
    }
}

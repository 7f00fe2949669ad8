//! Prefetching the next tile, a little at each step of the work on this one.
//!
//! Memory only works while requests are under way, and a core can have only a few dozen. So every
//! phase asks for its share, in proportion to its work, which is counted in vector multiply-adds.

use monolayer_core::hardware::{CACHE_LINE, prefetch};
use monolayer_core::{Features, Float, Rows};

/// The denominator of [`Prefetcher::rate`].
const FINE: usize = 1024;

/// Bytes by which consecutive rows are asked for early, so that the next tile's first are there in time.
const LEAD: usize = 1024;
const PAGE: usize = 4096;

/// A cursor that crosses the next tile in the time that this one takes.
#[derive(Clone, Copy)]
pub(crate) struct Prefetcher<'a> {
    address: usize,
    /// Bytes per multiply-add.
    rate: usize,
    /// Where it leaves its row for the next of `picked`.
    end: usize,
    picked: &'a [u32],
    matrix: usize,
    row_bytes: usize,
}

impl<'a> Prefetcher<'a> {
    /// A cursor over the `coming` rows, for rows that each take so much `work`.
    #[inline(always)]
    pub fn new<T: Float>(features: &Features<T>, outputs: usize, coming: Rows<'a>, work: f32) -> Self {
        let (idle, row_bytes) = (Self::idle(features.values), features.width * size_of::<T>());
        let rate = |bytes: usize| (bytes as f32 * (FINE as f32 / work)) as u32 as usize;
        match coming {
            // One output reads each row straight through. Once a row fills a page, the hardware
            // follows that better than a cursor which is a whole tile away.
            Rows::Span(..) if outputs == 1 && row_bytes > PAGE => idle,
            // With no end, it runs on into what is most likely the next block.
            Rows::Span(start, _) => {
                Self { address: idle.matrix + start * row_bytes + LEAD, rate: rate(row_bytes), ..idle }
            }
            Rows::Picked([]) => idle,
            Rows::Picked(picked) => {
                Self { rate: rate(row_bytes + CACHE_LINE), end: 0, picked, row_bytes, ..idle }
            }
        }
    }

    /// A cursor that stays on something already in cache.
    #[inline(always)]
    pub fn idle<T>(cached: &[T]) -> Self {
        let address = cached.as_ptr().addr();
        Self { address, rate: 0, end: usize::MAX, picked: &[], matrix: address, row_bytes: 0 }
    }

    /// How far each prefetch moves, when a step reads `bytes` of this tile and does so much `work`.
    #[inline(always)]
    pub fn pace(&self, bytes: usize, work: usize) -> usize {
        let fine = work * self.rate / prefetches(bytes);
        // With so much work, a byte a step would run far past the next tile, and memory is no limit anyway.
        if fine < FINE / 2 { 0 } else { fine.div_ceil(FINE).min(2 * CACHE_LINE) }
    }

    #[inline(always)]
    pub fn step(&mut self, bytes: usize, pace: usize) {
        for _ in 0..prefetches(bytes) {
            prefetch(std::ptr::without_provenance::<u8>(self.address));
            self.address += pace;
        }
        if self.address >= self.end {
            cold();
            // Past the last picked row, it goes round the first of the matrix.
            let start =
                self.matrix + self.picked.split_off_first().map_or(0, |&row| row as usize * self.row_bytes);
            (self.address, self.end) =
                (start - start % CACHE_LINE, (start + self.row_bytes).next_multiple_of(CACHE_LINE));
        }
    }

    /// Asks at once for the share of some `work` that reads nothing.
    #[inline(always)]
    pub fn leap(&mut self, work: usize) {
        let mut ahead = *self;
        for _ in 0..work * self.rate / (FINE * 2 * CACHE_LINE) {
            ahead.step(4 * CACHE_LINE, CACHE_LINE);
        }
        ahead.hand_back(self);
    }

    /// Moves `original` to where this copy, which a loop kept in registers, has come.
    #[inline(always)]
    pub fn hand_back(self, original: &mut Self) {
        (original.address, original.end, original.picked) = (self.address, self.end, self.picked);
    }
}

/// Marks a path as rare.
#[cold]
pub(crate) fn cold() {}

/// Enough for each of the two products to ask for half of the lines.
#[inline(always)]
const fn prefetches(bytes: usize) -> usize {
    bytes.div_ceil(2 * CACHE_LINE)
}

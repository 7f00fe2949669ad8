//! Working memory that a thread keeps between blocks, so the hot loop never allocates.

use crate::Float;
use crate::hardware::CACHE_LINE;

/// A growing buffer, lent out in parts that each start on a cache line.
#[derive(Default)]
pub struct Scratch<T> {
    values: Vec<T>,
}

impl<T: Float> Scratch<T> {
    /// Parts of the given lengths, holding whatever was last written there.
    #[inline(always)]
    pub fn parts<const N: usize>(&mut self, lengths: [usize; N]) -> [&mut [T]; N] {
        let line = CACHE_LINE / size_of::<T>();
        let needed = line + lengths.iter().map(|length| length.next_multiple_of(line)).sum::<usize>();
        if self.values.len() < needed {
            self.values = vec![T::ZERO; needed];
        }
        let skipped = self.values.as_ptr().addr().wrapping_neg() % CACHE_LINE / size_of::<T>();
        let mut rest = &mut self.values[skipped..];
        let mut parts: [&mut [T]; N] = std::array::from_fn(|_| Default::default());
        for (part, length) in parts.iter_mut().zip(lengths) {
            let (taken, after) = rest.split_at_mut(length.next_multiple_of(line));
            (*part, rest) = (&mut taken[..length], after);
        }
        parts
    }
}

//! The fast path for short words that recur, such as categories and gaps.
//!
//! A field of under sixteen bytes is its own key, so it is found with no trimming, hashing loop or `memcmp`.
//! With it, the penguins table repeated to 15 MB is read and encoded 1.35 times as fast (one thread, best of nine).

use super::fields::{BLANKS, Fields};

const SLOTS: usize = 1 << 10;
const EACH_BYTE: u128 = u128::MAX / 0xff;

#[derive(Clone, Copy)]
struct Slot {
    bytes: u128,
    column: u32,
    word: u32,
}

/// A direct-mapped cache from a field to its word.
pub(crate) struct WordCache(Box<[Slot; SLOTS]>);

impl Default for WordCache {
    fn default() -> Self {
        Self(Box::new([Slot { bytes: 0, column: u32::MAX, word: 0 }; SLOTS]))
    }
}

/// The bytes of the field that starts `text`, its length, and its slot.
#[inline(always)]
fn key(text: &[u8], delimiter: u8, column: usize) -> Option<(u128, usize, usize)> {
    let window = u128::from_le_bytes(*text.first_chunk().filter(|_| delimiter != BLANKS)?);
    // The lowest byte that is zero gets its top bit set; what happens above it does not matter.
    let zeros = |bytes: u128| bytes.wrapping_sub(EACH_BYTE) & !bytes & (0x80 * EACH_BYTE);
    let ends = [delimiter, b'\n', b'\r']
        .iter()
        .fold(0, |ends, &end| ends | zeros(window ^ (u128::from(end) * EACH_BYTE)));
    let length = Some(ends.trailing_zeros() as usize / 8).filter(|&length| length < 16)?;
    let bytes = window & ((1 << (8 * length)) - 1);
    let mixed = (bytes as u64 ^ ((bytes >> 64) as u64).rotate_left(29) ^ (column as u64) << 40)
        .wrapping_mul(0x9e37_79b9_7f4a_7c15);
    Some((bytes, length, (mixed >> (64 - SLOTS.ilog2())) as usize))
}

impl WordCache {
    /// If the next field is known, steps over it and returns its word.
    #[inline(always)]
    pub fn find(&self, fields: &mut Fields, column: usize) -> Option<usize> {
        let (bytes, length, slot) = key(fields.rest, fields.delimiter, column)?;
        let slot = Some(self.0[slot]).filter(|slot| slot.bytes == bytes && slot.column as usize == column)?;
        fields.rest = &fields.rest[length..];
        Some(slot.word as usize)
    }

    /// Records that the unquoted field at the start of `text` is `word`.
    #[inline(always)]
    pub fn remember(&mut self, text: &[u8], delimiter: u8, column: usize, word: usize) {
        if let Some((bytes, _, slot)) = key(text, delimiter, column) {
            self.0[slot] = Slot { bytes, column: column as u32, word: word as u32 };
        }
    }
}

//! A hash table from pairs of words to features.
//!
//! It is larger than the caches. A general table waits for memory on each look-up in turn; this one asks for the slots of
//! a whole text before it compares any.

use std::hash::BuildHasher;

use foldhash::fast::RandomState;

/// The number of a word that has no feature, and the feature of an empty slot.
pub(super) const UNKNOWN: u32 = u32::MAX;

/// With linear probing. At least half the slots are empty.
pub(super) struct Pairs {
    slots: Vec<([u32; 2], u32)>,
    hasher: RandomState,
}

impl Pairs {
    pub fn with_room_for(pairs: usize) -> Self {
        Self {
            slots: vec![([UNKNOWN; 2], UNKNOWN); (2 * pairs + 1).next_power_of_two()],
            hasher: RandomState::default(),
        }
    }

    fn first_slot(&self, [first, second]: [u32; 2]) -> usize {
        self.hasher.hash_one(u64::from(first) << 32 | u64::from(second)) as usize & (self.slots.len() - 1)
    }

    /// The slot that has `pair`, or else the empty one where it belongs.
    fn probe(&self, pair: [u32; 2], mut slot: usize) -> usize {
        while (self.slots[slot].0 != pair) & (self.slots[slot].1 != UNKNOWN) {
            slot = (slot + 1) & (self.slots.len() - 1);
        }
        slot
    }

    pub fn insert(&mut self, pair: [u32; 2], feature: u32) {
        let slot = self.probe(pair, self.first_slot(pair));
        self.slots[slot] = (pair, feature);
    }

    /// Appends the feature of each pair of neighbours in `words` that has one. `slots` is scratch space.
    pub fn find_all(&self, words: &[u32], slots: &mut Vec<usize>, found: &mut Vec<u32>) {
        let pairs = words.windows(2).map(|pair| [pair[0], pair[1]]);
        slots.clear();
        slots.extend(pairs.clone().map(|pair| self.first_slot(pair)));
        std::hint::black_box(slots.iter().fold(0, |all, &slot| all ^ self.slots[slot].1));
        let mut end = found.len();
        found.resize(end + slots.len(), UNKNOWN);
        for (pair, &slot) in pairs.zip(slots.iter()) {
            found[end] = self.slots[self.probe(pair, slot)].1;
            end += usize::from(found[end] != UNKNOWN);
        }
        found.truncate(end);
    }
}

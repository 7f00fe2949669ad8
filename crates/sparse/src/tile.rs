//! A tile: some columns of a panel of rows, arranged so that sums down its columns need no branch.
//!
//! A column's sum is a chain for each block, and then the tree. Here each (block, column) pair with
//! an entry has a **slot** for its chain, and the tree's additions between slots are listed ahead.
//! A block without an entry would add zero, so it has no slot. A column's first slot is its own
//! number within the tile, and the total ends there.

use std::ops::Range;

use monolayer_core::hardware::prefetch;
use monolayer_core::order::BLOCK;
use monolayer_core::{Float, Running, Spread};

use crate::shift::convert;
use crate::stream::stream;

/// The rows of a panel are numbered in 16 bits. Its blocks are a node of the tree.
pub const PANEL: usize = 1 << 16;
/// The height of that node.
const LEVELS: usize = (PANEL / BLOCK).ilog2() as usize;
/// The most slots in a tile, which should stay in cache. It changes no bit.
pub(crate) const SLOTS: usize = 1 << 15;

pub(crate) struct Tile<T> {
    pub columns: Range<usize>,
    slots: usize,
    /// The row and the slot of each entry, row after row.
    places: Vec<[u16; 2]>,
    /// Empty for a matrix of ones.
    values: Vec<T>,
    /// The slot that is added to, and the slot that is added, from the leaves up.
    additions: Vec<[u16; 2]>,
}

pub(crate) struct Filler<'a, T> {
    first: usize,
    count: usize,
    places: &'a mut [[u16; 2]],
    values: &'a mut [T],
}

impl<T: Float> Filler<'_, T> {
    #[inline(always)]
    pub fn push(&mut self, row: usize, column: usize, value: T) {
        let count = self.count;
        self.count = count + 1;
        self.places[count] = [row as u16, (column - self.first) as u16];
        if let Some(stored) = self.values.get_mut(count) {
            // The tiles are too many for the hardware's prefetcher to follow.
            prefetch((&raw const *stored).wrapping_add(16));
            *stored = value;
        }
    }
}

impl<T: Float> Tile<T> {
    /// An empty tile. It is to be filled, and then linked.
    pub fn new(columns: Range<usize>) -> Self {
        Self { slots: columns.len(), columns, places: Vec::new(), values: Vec::new(), additions: Vec::new() }
    }

    /// Makes room for so many entries, which are to be written row after row.
    pub fn filler(&mut self, entries: usize, has_values: bool) -> Filler<'_, T> {
        (self.places, self.values) =
            (vec![[0; 2]; entries], vec![T::ZERO; if has_values { entries } else { 0 }]);
        Filler { first: self.columns.start, count: 0, places: &mut self.places, values: &mut self.values }
    }

    /// Gives each entry the slot of its block and column, and lists the additions.
    pub fn link(&mut self) {
        const NO_BLOCK: u16 = u16::MAX;

        let width = self.columns.len();
        // For each column, the last block that had it, and that block's slot.
        let mut latest: Vec<[u16; 2]> = (0..width as u16).map(|column| [NO_BLOCK, column]).collect();
        // For each slot, the level of the tree at which it is added to one on its left, and which.
        let mut links = vec![[LEVELS as u16, 0]; SLOTS.min(width + self.places.len()) + 1];
        let mut slots = width;
        for [row, slot] in &mut self.places {
            let (block, column) = (*row / BLOCK as u16, usize::from(*slot));
            let [last_block, last_slot] = latest[column];
            let is_new = (last_block != block) & (last_block != NO_BLOCK);
            links[slots] = [(last_block ^ block | 1).ilog2() as u16, last_slot];
            *slot = std::hint::select_unpredictable(is_new, slots as u16, last_slot);
            latest[column] = [block, *slot];
            slots += usize::from(is_new);
        }
        let mut firsts = [0; LEVELS + 1];
        for slot in width..slots {
            // By this level, the slot before may itself have been added to another.
            let [level, mut left] = links[slot];
            while links[usize::from(left)][0] < level {
                left = links[usize::from(left)][1];
            }
            links[slot][1] = left;
            firsts[usize::from(level) + 1] += 1;
        }
        (0..LEVELS).for_each(|level| firsts[level + 1] += firsts[level]);
        self.additions = vec![[0; 2]; slots - width];
        for (slot, &[level, left]) in (width..slots).zip(&links[width..]) {
            self.additions[firsts[usize::from(level)]] = [left, slot as u16];
            firsts[usize::from(level)] += 1;
        }
        self.slots = slots;
    }

    /// Visits the row, the slot and the value of each entry.
    #[inline(always)]
    fn for_each(&self, mut visit: impl FnMut(usize, usize, T)) {
        stream(
            &self.places,
            Some(&self.values[..]).filter(|values| !values.is_empty()),
            #[inline(always)]
            |[row, slot], value| visit(row.into(), slot.into(), value),
        );
    }

    /// For each column, the sum of its values times their rows' `factors`, `L` sums at a time.
    #[inline(always)]
    pub fn products<'s, U: Float, const L: usize>(
        &self,
        factors: &[[U; L]],
        stride: usize,
        slots: &'s mut [[U; L]],
    ) -> &'s [[U; L]] {
        let slots = &mut slots[..self.slots];
        slots.fill([U::ZERO; L]);
        self.for_each(
            #[inline(always)]
            |row, slot, value| {
                let (factors, mut sums) = (factors[row * stride], slots[slot]);
                for lane in 0..L {
                    sums[lane] = factors[lane].fma(convert(value), sums[lane]);
                }
                slots[slot] = sums;
            },
        );
        for &[to, from] in &self.additions {
            let (mut sums, right) = (slots[usize::from(to)], slots[usize::from(from)]);
            for lane in 0..L {
                sums[lane] += right[lane];
            }
            slots[usize::from(to)] = sums;
        }
        &slots[..self.columns.len()]
    }

    pub fn slots(&self) -> usize {
        self.slots
    }

    /// Overwrites `out` with the statistics of each column's values other than zero.
    #[inline(always)]
    pub fn spreads(
        &self,
        weights: &[f64],
        (running, spreads): &mut (Vec<Running>, Vec<Spread>),
        out: &mut [Spread],
    ) {
        running.clear();
        running.resize(self.slots, Running::default());
        let slots = &mut running[..];
        self.for_each(
            #[inline(always)]
            |row, slot, value| match weights[row] > 0.0 {
                true => slots[slot].add(value.widen(), weights[row]),
                false => slots[slot].check(value.widen()),
            },
        );
        spreads.resize(self.slots, Spread::default());
        for (spread, running) in spreads.iter_mut().zip(slots) {
            *spread = running.finish();
        }
        for &[to, from] in &self.additions {
            spreads[usize::from(to)] = spreads[usize::from(to)].merged(spreads[usize::from(from)]);
        }
        out.copy_from_slice(&spreads[..out.len()]);
    }
}

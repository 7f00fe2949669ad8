//! The plan for some rows: panels of rows, each cut into tiles of columns.

use std::num::NonZero;

use monolayer_core::order::BLOCK;
use monolayer_core::{Float, Rows};
use monolayer_parallel::Threads;

use crate::compressed::Compressed;
use crate::tile::{PANEL, SLOTS, Tile};

/// Tiles take columns in groups of this many, which keeps the tables that cut them in cache.
const GROUP: usize = 8;
const _: () = assert!(GROUP * (PANEL / BLOCK + 1) <= SLOTS);

pub(crate) struct Plan<T> {
    /// The rows that it was made for.
    span: (usize, usize),
    picked: Vec<u32>,
    /// The tiles of each panel, which cover every column.
    pub panels: Vec<Vec<Tile<T>>>,
}

impl<T: Float> Plan<T> {
    pub fn new(matrix: &Compressed<T>, rows: Rows, threads: &Threads) -> Self {
        let mut panels: Vec<Vec<Tile<T>>> = (0..rows.count().div_ceil(PANEL)).map(|_| Vec::new()).collect();
        // Threads take whole panels if there are enough of them, and otherwise share each.
        let alone = Threads::new(NonZero::new(1));
        let (across, within) =
            if panels.len() >= 4 * threads.count() { (threads, &alone) } else { (&alone, threads) };
        across.deal(&mut vec![(); across.count()], panels.iter_mut().enumerate(), |(), (index, panel)| {
            *panel = tiles(matrix, rows.part(index * PANEL, PANEL), within);
        });
        match rows {
            Rows::Span(start, end) => Self { span: (start, end), picked: Vec::new(), panels },
            Rows::Picked(picked) => Self { span: (0, 0), picked: picked.to_vec(), panels },
        }
    }

    pub fn is_for(&self, rows: Rows) -> bool {
        match rows {
            Rows::Span(start, end) => self.span == (start, end),
            Rows::Picked(picked) => self.picked == picked,
        }
    }
}

fn tiles<T: Float>(matrix: &Compressed<T>, rows: Rows, threads: &Threads) -> Vec<Tile<T>> {
    let width = matrix.width();
    let mut counts = vec![0_u32; width.div_ceil(GROUP)];
    rows.iter().for_each(|row| matrix.for_each(matrix.span(row), |column, _| counts[column / GROUP] += 1));

    // Each tile with its number of entries. A group's count makes way for the index of its tile.
    let (mut tiles, mut first, mut slots, mut entries) = (Vec::new(), 0, 0, 0);
    for (group, count) in counts.iter_mut().enumerate() {
        let most_slots = GROUP + (*count as usize).min(GROUP * rows.blocks());
        if slots + most_slots > SLOTS {
            tiles.push((Tile::new(first..group * GROUP), entries));
            (first, slots, entries) = (group * GROUP, 0, 0);
        }
        (slots, entries) = (slots + most_slots, entries + *count as usize);
        *count = tiles.len() as u32;
    }
    tiles.push((Tile::new(first..width), entries));
    let (tile_of, total) = (&counts[..], tiles.iter().map(|tile| tile.1).sum::<usize>());

    // Each thread fills the tiles of a range of columns, with about as many entries as the others.
    let useful = threads.useful(4 * total);
    let (mut shares, mut rest) = (Vec::new(), &mut tiles[..]);
    while !rest.is_empty() {
        let mut taken = 0;
        let full = rest.iter().position(|tile| {
            taken += tile.1;
            taken > total / useful
        });
        shares.extend(rest.split_off_mut(..full.map_or(rest.len(), |last| last + 1)));
    }
    threads.deal(&mut vec![(); useful], shares.into_iter(), |(), share: &mut [(Tile<T>, usize)]| {
        let (columns, has_values) =
            (share[0].0.columns.start..share[share.len() - 1].0.columns.end, matrix.values.is_some());
        let first = tile_of[columns.start / GROUP];
        let mut fillers: Vec<_> =
            share.iter_mut().map(|(tile, entries)| tile.filler(*entries, has_values)).collect();
        let fillers = &mut fillers[..];
        for (position, row) in rows.iter().enumerate() {
            matrix.for_each(
                matrix.narrowed(matrix.span(row), &columns),
                #[inline(always)]
                |column, value| {
                    fillers[(tile_of[column / GROUP] - first) as usize].push(position, column, value)
                },
            );
        }
        share.iter_mut().for_each(|(tile, _)| tile.link());
    });
    tiles.into_iter().map(|(tile, _)| tile).collect()
}

//! A tile's rows, which kernels read in whole vectors, and so past their ends.

use std::ops::Range;

use fearless_simd::Simd;
use monolayer_core::{Features, Float, Rows, SLACK, Tile};

use crate::prefetcher::cold;
use crate::vector::{MOST_LANES, lanes, unrolled};

/// Rows that can each be read to a multiple of [`SLACK`] values.
#[derive(Clone, Copy)]
pub(crate) struct Window<'a, T> {
    pub tile: Tile<'a, T>,
    pub rows: usize,
    /// The last row. Where it ends the matrix, this is a copy with room after it.
    pub last: &'a [T],
    /// How many rows can be read from `tile`: all, or all but the last.
    pub in_place: usize,
}

impl<'a, T: Float> Window<'a, T> {
    #[inline(always)]
    pub fn of(tile: Tile<'a, T>, rows: usize) -> Self {
        Self { tile, rows, last: &tile.values[(rows - 1) * tile.stride..], in_place: rows }
    }

    /// As [`Features::tile`], but without copying a whole tile of long rows for the sake of its last.
    #[inline(always)]
    pub fn new(features: &'a Features<T>, rows: Rows, columns: Range<usize>, room: &'a mut [T]) -> Self {
        // Of rows that are at least `SLACK` long, only the last can run off the matrix.
        let (Rows::Span(start, _), None, SLACK..) = (rows, &features.shift, features.width) else {
            return Self::of(features.tile(rows, columns, room), rows.count());
        };
        let values = &features.values[start * features.width + columns.start..];
        let mut window = Self::of(Tile { values, stride: features.width }, rows.count());
        if window.last.len() < columns.len().next_multiple_of(SLACK) {
            room[..columns.len()].copy_from_slice(&window.last[..columns.len()]);
            (window.last, window.in_place) = (room, window.rows - 1);
        }
        window
    }

    /// Up to `count` rows from row `first`, each from `column` on.
    #[inline(always)]
    pub fn part(self, first: usize, count: usize, column: usize) -> Self {
        let tile = Tile { values: &self.tile.values[first * self.tile.stride + column..], ..self.tile };
        if first + count < self.rows {
            return Self::of(tile, count);
        }
        Self { tile, rows: self.rows - first, last: &self.last[column..], in_place: self.in_place - first }
    }

    /// Where a row for each lane starts, from row `first`, with `length` values readable. Past the
    /// last row, that one stands in.
    #[inline(always)]
    pub fn starts<S: Simd>(self, first: usize, length: usize) -> [*const T; MOST_LANES] {
        let (Tile { values, stride }, end) = (self.tile, first + lanes::<T, S>());
        let mut starts = [values.as_ptr(); MOST_LANES];
        if end <= self.rows && (end - 1) * stride + length <= values.len() {
            unrolled!(lane < lanes::<T, S>() => {
                starts[lane] = values.as_ptr().wrapping_add((first + lane) * stride);
            });
        } else {
            cold();
            unrolled!(lane < lanes::<T, S>() => {
                let row = if first + lane + 1 < self.rows { &values[(first + lane) * stride..] } else { self.last };
                starts[lane] = row[..length].as_ptr();
            });
        }
        starts
    }
}

//! The scores of a tile, before the bias: a line of rows for each output.
#![allow(unsafe_code)]

use fearless_simd::prelude::*;
use monolayer_core::order::{self, RUN, STRANDS};
use monolayer_core::{Float, Product, Strided, Tile};

use crate::ahead::Ahead;
use crate::product::{Chains, multiply, tile_columns};
use crate::vector::{MOST_LANES, Register, lanes, load, load_from, splat, store, sum_each, transpose};

pub(crate) fn tune(name: usize, default: usize) -> usize {
    static V: std::sync::LazyLock<[usize; 8]> = std::sync::LazyLock::new(|| {
        std::array::from_fn(|i| std::env::var(format!("T{i}")).map_or(0, |v| v.parse().unwrap()))
    });
    if V[name] == 0 { default } else { V[name] }
}

/// A model's weights, and the room to work out its scores.
pub(crate) struct Scorer<'a, T> {
    pub weights: &'a [T],
    pub features: usize,
    pub outputs: usize,
    pub room: &'a mut [T],
}

/// Rows transposed at a time. Few outputs want them in the first-level cache; many want each panel
/// of weights used on more rows than that.
#[inline(always)]
fn strip_rows<T: Float, S: Simd>(outputs: usize) -> usize {
    tile_columns::<T, S>(outputs) * tune(0, if outputs > 24 { 4 } else { 1 })
}

impl<T: Float> Scorer<'_, T> {
    #[inline(always)]
    pub fn room_needed<S: Simd>(features: usize, outputs: usize) -> usize {
        let transposed = features.min(RUN).next_multiple_of(MOST_LANES) * strip_rows::<T, S>(outputs);
        if order::scores_in_strands(features, outputs) { 0 } else { transposed }
    }

    /// Writes whole vectors of scores, so up to a vector more than `rows` in each line of `out`.
    #[inline(always)]
    pub fn scores<S: Simd>(
        &mut self,
        simd: S,
        x: Tile<T>,
        rows: usize,
        out: &mut [T],
        stride: usize,
        ahead: &mut Ahead,
    ) {
        if order::scores_in_strands(self.features, self.outputs) {
            return in_strands(simd, self.weights, x, rows, out, ahead);
        }
        let strip = strip_rows::<T, S>(self.outputs);
        for first in (0..rows).step_by(strip) {
            let rows = strip.min(rows - first);
            let columns = rows.next_multiple_of(lanes::<T, S>());
            for feature in (0..self.features).step_by(RUN) {
                let depth = RUN.min(self.features - feature);
                let run = Tile { values: &x.values[first * x.stride + feature..], stride: x.stride };
                transpose_run(simd, run, rows, depth, self.room);
                let left =
                    Strided { values: &self.weights[feature..], row_stride: self.features, column_stride: 1 };
                let right = Tile { values: &*self.room, stride: columns };
                let chains = if feature == 0 { Chains::Store } else { Chains::Add };
                let product = Product { left, right, rows: self.outputs, columns, depth };
                multiply(simd, &product, chains, &mut out[first..], stride, ahead);
            }
        }
    }
}

/// Where each row of a vector of rows starts, with `length` values readable. Past the tile's end,
/// its last row stands in.
#[inline(always)]
fn row_starts<T: Float, S: Simd>(
    x: Tile<T>,
    first: usize,
    rows: usize,
    length: usize,
) -> [*const T; MOST_LANES] {
    let values = &x.values[..(rows - 1) * x.stride + length];
    let mut starts = [values.as_ptr(); MOST_LANES];
    for (lane, start) in starts[..lanes::<T, S>()].iter_mut().enumerate() {
        *start = start.wrapping_add((first + lane).min(rows - 1) * x.stride);
    }
    starts
}

/// Writes a line of rows, padded to whole vectors, for each of `features` features.
#[inline(always)]
fn transpose_run<T: Float, S: Simd>(simd: S, x: Tile<T>, rows: usize, features: usize, out: &mut [T]) {
    let lanes = lanes::<T, S>();
    let (stride, features) = (rows.next_multiple_of(lanes), features.next_multiple_of(lanes));
    let out = &mut out[..features * stride];
    for first in (0..rows).step_by(lanes) {
        let starts = row_starts::<T, S>(x, first, rows, features);
        for feature in (0..features).step_by(lanes) {
            let mut square = [splat(simd, T::ZERO); MOST_LANES];
            for lane in 0..lanes {
                // SAFETY: `row_starts` checked `features` values of each row.
                square[lane] = unsafe { load_from(simd, starts[lane].add(feature)) };
            }
            transpose::<T, S>(&mut square);
            for (lane, &line) in square[..lanes].iter().enumerate() {
                // SAFETY: `out` was cut to `features` lines of `stride`, both multiples of `lanes`.
                store::<T, S>(line, unsafe {
                    out.get_unchecked_mut((feature + lane) * stride + first..).get_unchecked_mut(..lanes)
                });
            }
        }
    }
}

/// One output: lanes are strands, so the rows are read in place.
#[inline(always)]
fn in_strands<T: Float, S: Simd>(
    simd: S,
    weights: &[T],
    x: Tile<T>,
    rows: usize,
    out: &mut [T],
    ahead: &mut Ahead,
) {
    /// Two multiply-adds start per cycle and take four, so this many chains keep them busy.
    const CHAINS: usize = 8;

    let lanes = lanes::<T, S>();
    let per_row = STRANDS / lanes;
    let together = CHAINS / per_row;
    let bytes = CHAINS * size_of::<Register<T, S>>();
    let pace = ahead.pace(bytes);
    let (whole, tail) = weights.as_chunks::<STRANDS>();
    let (mut padded, mut present) = ([T::ZERO; STRANDS], [T::ZERO; STRANDS]);
    if !tail.is_empty() {
        padded[..tail.len()].copy_from_slice(tail);
        present[..tail.len()].fill(T::ONE);
    }

    for first in (0..rows).step_by(lanes) {
        let starts = row_starts::<T, S>(x, first, rows, weights.len().next_multiple_of(STRANDS));
        let mut halved = [splat(simd, T::ZERO); MOST_LANES];
        for group in 0..lanes.div_ceil(together) {
            let together = together.min(lanes);
            let mut chains = [splat(simd, T::ZERO); CHAINS];
            let term = |chain: usize, chunk: usize| {
                starts[group * together + chain / per_row]
                    .wrapping_add(chunk * STRANDS + chain % per_row * lanes)
            };
            for (chunk, weights) in whole.iter().enumerate() {
                ahead.step(bytes, pace);
                for (chain, sum) in chains[..together * per_row].iter_mut().enumerate() {
                    // SAFETY: `row_starts` checked every chunk of each row.
                    let x = unsafe { load_from(simd, term(chain, chunk)) };
                    *sum = load(simd, &weights[chain % per_row * lanes..]).mul_add_precise(x, *sum);
                }
            }
            if !tail.is_empty() {
                ahead.step(bytes, pace);
                for (chain, sum) in chains[..together * per_row].iter_mut().enumerate() {
                    // SAFETY: as above. Lanes that run on into the next row keep their old sum.
                    let x = unsafe { load_from(simd, term(chain, whole.len())) };
                    let longer = load(simd, &padded[chain % per_row * lanes..]).mul_add_precise(x, *sum);
                    *sum =
                        load(simd, &present[chain % per_row * lanes..]).simd_eq(T::ONE).select(longer, *sum);
                }
            }
            for row in 0..together {
                for round in 1..=per_row.ilog2() {
                    for chain in row * per_row..row * per_row + (per_row >> round) {
                        let upper = chains[chain + (per_row >> round)];
                        chains[chain] += upper;
                    }
                }
                halved[group * together + row] = chains[row * per_row];
            }
        }
        store::<T, S>(sum_each::<T, S>(halved), &mut out[first..]);
    }
}

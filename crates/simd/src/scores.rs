//! The scores of a tile, before the bias: a line of rows for each output.
#![allow(unsafe_code)]

use fearless_simd::prelude::*;
use monolayer_core::hardware::prefetch;
use monolayer_core::order::{self, RUN, STRANDS};
use monolayer_core::{Float, Product, Strided, Tile};

use crate::ahead::Ahead;
use crate::product::{Chains, multiply, tile_columns};
use crate::square::{load_transposed, row_starts, sum_each};
use crate::vector::{MOST_LANES, Register, lanes, load, load_from, splat, store, unrolled};

/// Up to this many outputs, tiles are sized for memory; past it, for arithmetic.
pub(crate) const FEW_OUTPUTS: usize = 24;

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
    tile_columns::<T, S>(outputs) * if outputs > FEW_OUTPUTS { 4 } else { 1 }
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
                let values = if x.stride == 1 {
                    // A single column is its own transpose.
                    run.values
                } else if self.outputs > FEW_OUTPUTS {
                    transpose::<T, S, true>(simd, run, rows, depth, self.room, columns);
                    &*self.room
                } else {
                    transpose::<T, S, false>(simd, run, rows, depth, self.room, columns);
                    &*self.room
                };
                let left =
                    Strided { values: &self.weights[feature..], row_stride: self.features, column_stride: 1 };
                let right = Tile { values, stride: columns };
                let chains = if feature == 0 { Chains::Store } else { Chains::Add };
                let product = Product { left, right, rows: self.outputs, columns, depth };
                multiply(simd, &product, chains, &mut out[first..], stride, ahead);
            }
        }
    }
}

/// Writes a line of rows, padded to whole vectors, for each of `features` features, padded likewise.
/// A tile that `IS_FAR` has outgrown the near caches, so the next rows are asked for meanwhile.
#[inline(never)]
pub(crate) fn transpose<T: Float, S: Simd, const IS_FAR: bool>(
    simd: S,
    x: Tile<T>,
    rows: usize,
    features: usize,
    out: &mut [T],
    stride: usize,
) {
    simd.vectorize(
        #[inline(always)]
        || {
            let width = lanes::<T, S>();
            let features = features.next_multiple_of(width);
            assert!(stride >= rows.next_multiple_of(width));
            let out = &mut out[..features * stride];
            for first in (0..rows).step_by(width) {
                let starts = row_starts::<T, S>(x, first, rows, features);
                for feature in (0..features).step_by(width) {
                    // SAFETY: `row_starts` checked `features` values of each row.
                    let square = unsafe { load_transposed(simd, &starts, feature) };
                    unrolled!(lane < lanes::<T, S>() => {
                        if IS_FAR {
prefetch(starts[lane].wrapping_add(width * x.stride + feature));
}
                    let start = (feature + lane) * stride + first;
                        // SAFETY: `out` was cut to `features` lines, each long enough for whole vectors of rows.
                        store::<T, S>(square[lane], unsafe { out.get_unchecked_mut(start..start + width) });
                    });
                }
            }
        },
    );
}

/// Two multiply-adds start per cycle and take four, so this many chains keep them busy.
const CHAINS: usize = 8;

/// Registers that hold one row's strands.
const fn per_row<T: Float, S: Simd>() -> usize {
    STRANDS / lanes::<T, S>()
}

/// Rows whose strands make up [`CHAINS`] registers.
const fn together<T: Float, S: Simd>() -> usize {
    CHAINS / per_row::<T, S>()
}

/// One output: lanes are strands, so the rows are read in place.
#[inline(never)]
fn in_strands<T: Float, S: Simd>(
    simd: S,
    weights: &[T],
    x: Tile<T>,
    rows: usize,
    out: &mut [T],
    ahead: &mut Ahead,
) {
    simd.vectorize(
        #[inline(always)]
        || {
            let (width, bytes) = (lanes::<T, S>(), CHAINS * size_of::<Register<T, S>>());
            let (mut cursor, pace) = (*ahead, ahead.pace(bytes));
            let (whole, tail) = weights.as_chunks::<STRANDS>();
            let (mut padded, mut present) = ([T::ZERO; STRANDS], [T::ZERO; STRANDS]);
            if !tail.is_empty() {
                padded[..tail.len()].copy_from_slice(tail);
                present[..tail.len()].fill(T::ONE);
            }
            for first in (0..rows).step_by(width) {
                let starts = row_starts::<T, S>(x, first, rows, weights.len().next_multiple_of(STRANDS));
                let mut halved = [splat(simd, T::ZERO); MOST_LANES];
                unrolled!(group < lanes::<T, S>() / together::<T, S>() => {
                    let first = group * together::<T, S>();
                    let mut chains = [splat(simd, T::ZERO); CHAINS];
                    for (chunk, weights) in whole.iter().enumerate() {
                        cursor.step(bytes, pace);
                        // SAFETY: `row_starts` checked every chunk of each row.
                        chains = unsafe { longer(simd, &chains, weights, &starts[first..], chunk) };
                    }
                    if !tail.is_empty() {
                        cursor.step(bytes, pace);
                        // SAFETY: as above.
                        let longer = unsafe { longer(simd, &chains, &padded, &starts[first..], whole.len()) };
                        // Lanes that ran on into the next row keep their old sum.
                        for (chain, sum) in chains.iter_mut().enumerate() {
                            let present = load(simd, &present[chain % per_row::<T, S>() * width..]);
                            *sum = present.simd_eq(T::ONE).select(longer[chain], *sum);
                        }
                    }
                    halve::<T, S>(chains, &mut halved[first..]);
                });
                store::<T, S>(sum_each::<T, S>(halved), &mut out[first..]);
            }
            *ahead = cursor;
        },
    );
}

/// The chains of a few rows, after one more chunk of features.
///
/// # Safety
/// That chunk must be readable in each of the rows.
#[inline(always)]
unsafe fn longer<T: Float, S: Simd>(
    simd: S,
    chains: &[Register<T, S>; CHAINS],
    weights: &[T; STRANDS],
    starts: &[*const T],
    chunk: usize,
) -> [Register<T, S>; CHAINS] {
    let mut longer = *chains;
    unrolled!(chain < CHAINS => {
        let (row, strand) = (chain / per_row::<T, S>(), chain % per_row::<T, S>() * lanes::<T, S>());
        // SAFETY: the caller's promise.
        let x = unsafe { load_from(simd, starts[row].add(chunk * STRANDS + strand)) };
        longer[chain] = load(simd, &weights[strand..]).mul_add_precise(x, chains[chain]);
    });
    longer
}

/// Braids each row's strands down to one register.
#[inline(always)]
fn halve<T: Float, S: Simd>(mut chains: [Register<T, S>; CHAINS], rows: &mut [Register<T, S>]) {
    unrolled!(round < per_row::<T, S>().ilog2() => {
        let half = per_row::<T, S>() >> (round + 1);
        unrolled!(chain < CHAINS => {
            if chain % per_row::<T, S>() < half {
                let upper = chains[chain + half];
                chains[chain] += upper;
            }
        });
    });
    unrolled!(row < together::<T, S>() => {
        rows[row] = chains[row * per_row::<T, S>()];
    });
}

//! The products that the fixed order forbids. Weights and their sums are padded to whole vectors.
#![allow(unsafe_code)]

use fearless_simd::prelude::*;
use monolayer_core::hardware::{CACHE_LINE, odd_multiple, prefetch};
use monolayer_core::{Float, Product, ROWS_AHEAD, Strided, Tile};

use crate::prefetcher::Prefetcher;
use crate::product::{Chains, Layout, multiply, panel_columns};
use crate::square::sum_each;
use crate::vector::{MOST_LANES, Register, lanes, load, load_from, splat, store};
use crate::window::Window;

/// Lines of values, and the distance between them.
type Out<'a, T> = (&'a mut [T], usize);

/// Scores with lanes across the features, so that nothing is transposed.
#[inline(always)]
pub fn dots<T: Float, S: Simd>(
    simd: S,
    x: Window<T>,
    (weights, outputs): (&[T], usize),
    together: usize,
    (lines, stride): Out<T>,
    ahead: &mut Prefetcher,
) {
    let panel = if outputs % 5 == 0 { 5 } else { 3 };
    assert_eq!(outputs % panel, 0, "no shape needs another panel");
    let tiles = match (together.min(lanes::<T, S>()), panel) {
        (2, 3) => dot_tiles::<T, S, 2, 3>,
        (2, _) => dot_tiles::<T, S, 2, 5>,
        (_, 3) => dot_tiles::<T, S, 4, 3>,
        _ => dot_tiles::<T, S, 4, 5>,
    };
    for (weights, lines) in
        weights.chunks(weights.len() / outputs * panel).zip(lines.chunks_mut(panel * stride))
    {
        tiles(simd, x, weights, (lines, stride), ahead);
    }
}

#[inline(never)]
fn dot_tiles<T: Float, S: Simd, const ROWS: usize, const OUTPUTS: usize>(
    simd: S,
    x: Window<T>,
    weights: &[T],
    (lines, stride): Out<T>,
    ahead: &mut Prefetcher,
) {
    simd.vectorize(
        #[inline(always)]
        || {
            let (lanes, features) = (lanes::<T, S>(), weights.len() / OUTPUTS);
            let bytes = ROWS * size_of::<Register<T, S>>();
            let (mut cursor, pace) = (*ahead, ahead.pace(bytes, ROWS * OUTPUTS));
            let mut squares = [[splat(simd, T::ZERO); MOST_LANES]; OUTPUTS];
            for first in (0..x.rows).step_by(lanes) {
                let starts = x.starts::<S>(first, features);
                for (group, starts) in starts[..lanes].as_chunks::<ROWS>().0.iter().enumerate() {
                    let mut tile = [[splat(simd, T::ZERO); OUTPUTS]; ROWS];
                    for feature in (0..features / lanes).map(|vector| vector * lanes) {
                        cursor.step(bytes, pace);
                        for (sums, start) in tile.iter_mut().zip(starts) {
                            for (output, sum) in sums.iter_mut().enumerate() {
                                // SAFETY: `Window::starts` checked each row, and `weights` has `OUTPUTS` as long.
                                let (x, weights) = unsafe {
                                    let weights = weights.as_ptr().add(output * features + feature);
                                    (load_from(simd, start.add(feature)), load_from(simd, weights))
                                };
                                *sum = x.mul_add_precise(weights, *sum);
                            }
                        }
                    }
                    for (row, sums) in tile.into_iter().enumerate() {
                        for (square, sum) in squares.iter_mut().zip(sums) {
                            square[group * ROWS + row] = sum;
                        }
                    }
                }
                for (output, square) in squares.iter().enumerate() {
                    store::<T, S>(sum_each::<T, S>(*square), &mut lines[output * stride + first..]);
                }
            }
            cursor.hand_back(ahead);
        },
    );
}

/// The product that adds `depth` rows to the gradient, from row `first` of the residuals.
#[inline(always)]
fn product<'a, T>(
    residuals: Tile<'a, T>,
    first: usize,
    right: Tile<'a, T>,
    [rows, columns, depth]: [usize; 3],
) -> Product<'a, T> {
    let left = Strided { values: &residuals.values[first..], row_stride: residuals.stride, column_stride: 1 };
    Product { left, right, rows, columns, depth }
}

/// `simd`'s gradient of few outputs, with chains that never start again.
#[inline(always)]
pub fn in_place<T: Float, S: Simd>(
    simd: S,
    x: Window<T>,
    residuals: Tile<T>,
    (sums, columns): Out<T>,
    ahead: &mut Prefetcher,
) {
    for (first, values, depth) in [(0, x.tile.values, x.in_place), (x.in_place, x.last, x.rows - x.in_place)]
    {
        if depth > 0 {
            let product =
                product(residuals, first, Tile { values, ..x.tile }, [sums.len() / columns, columns, depth]);
            multiply(simd, &product, Layout::Rows, Chains::Continue, sums, columns, ahead);
        }
    }
}

/// The same for `simd`'s gradient of many outputs.
#[inline(always)]
pub fn packed<T: Float, S: Simd>(
    simd: S,
    x: Window<T>,
    residuals: Tile<T>,
    room: &mut [T],
    (sums, columns): Out<T>,
    ahead: &mut Prefetcher,
) {
    let (height, width, outputs) = (odd_multiple(x.rows, 1), panel_columns::<T, S>(), sums.len() / columns);
    assert_eq!(columns % width, 0, "no shape needs a ragged panel");
    let slab = room.len() / (height * width) * width;
    for first in (0..columns).step_by(slab) {
        let slab = slab.min(columns - first);
        for row in 0..x.rows {
            for (panel, piece) in
                x.tile.values[row * x.tile.stride + first..][..slab].chunks_exact(width).enumerate()
            {
                for line in (0..width).step_by(CACHE_LINE / size_of::<T>()) {
                    prefetch(piece.as_ptr().wrapping_add(line + ROWS_AHEAD * x.tile.stride));
                }
                room[(panel * height + row) * width..][..width].copy_from_slice(piece);
            }
        }
        let product = product(residuals, 0, Tile { values: room, stride: width }, [outputs, slab, x.rows]);
        multiply(
            simd,
            &product,
            Layout::Panels(height),
            Chains::Continue,
            &mut sums[first..],
            columns,
            ahead,
        );
    }
}

/// A gradient with too few weights to hide the latency deals its rows among several sets of sums.
/// Says whether this one was so narrow.
#[inline(always)]
pub fn dealt<T: Float, S: Simd>(
    simd: S,
    x: Window<T>,
    residuals: Tile<T>,
    (sums, columns): Out<T>,
    ahead: &mut Prefetcher,
) -> bool {
    let add = match (sums.len() / columns, columns / lanes::<T, S>()) {
        (1, 2) => deal::<T, S, 1, 2, 4>,
        (1, 4) => deal::<T, S, 1, 4, 2>,
        (3, 1) => deal::<T, S, 3, 1, 4>,
        _ => return false,
    };
    add(simd, x, residuals, sums, ahead);
    true
}

#[inline(never)]
fn deal<T: Float, S: Simd, const OUTPUTS: usize, const VECTORS: usize, const SETS: usize>(
    simd: S,
    x: Window<T>,
    residuals: Tile<T>,
    sums: &mut [T],
    ahead: &mut Prefetcher,
) {
    simd.vectorize(
        #[inline(always)]
        || {
            let (lanes, bytes) = (lanes::<T, S>(), SETS * VECTORS * size_of::<Register<T, S>>());
            let (mut cursor, pace) = (*ahead, ahead.pace(bytes, SETS * OUTPUTS * VECTORS));
            let mut sets = [[[splat(simd, T::ZERO); VECTORS]; OUTPUTS]; SETS];
            let values = &x.tile.values[..(x.in_place.max(1) - 1) * x.tile.stride + VECTORS * lanes];
            let factors = &residuals.values[..(OUTPUTS - 1) * residuals.stride + x.rows];
            let whole = x.in_place / SETS * SETS;
            for first in (0..whole / SETS).map(|step| step * SETS) {
                cursor.step(bytes, pace);
                for (offset, set) in sets.iter_mut().enumerate() {
                    let row = first + offset;
                    for (output, chains) in set.iter_mut().enumerate() {
                        for (vector, chain) in chains.iter_mut().enumerate() {
                            // SAFETY: `values` and `factors` were cut to end with the last row's.
                            let (factor, x) = unsafe {
                                let x = load_from(
                                    simd,
                                    values.as_ptr().add(row * x.tile.stride + vector * lanes),
                                );
                                (*factors.get_unchecked(output * residuals.stride + row), x)
                            };
                            *chain = splat(simd, factor).mul_add_precise(x, *chain);
                        }
                    }
                }
            }
            for output in 0..OUTPUTS {
                for vector in 0..VECTORS {
                    let sums = &mut sums[(output * VECTORS + vector) * lanes..];
                    let mut sum = load(simd, sums);
                    for set in &sets {
                        sum += set[output][vector];
                    }
                    for row in whole..x.rows {
                        let values = if row < x.in_place { &values[row * x.tile.stride..] } else { x.last };
                        let factor = splat(simd, factors[output * residuals.stride + row]);
                        sum = factor.mul_add_precise(load(simd, &values[vector * lanes..]), sum);
                    }
                    store::<T, S>(sum, sums);
                }
            }
            cursor.hand_back(ahead);
        },
    );
}

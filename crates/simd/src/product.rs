//! The one matrix product behind scores, gradients and Gram matrices.
//!
//! ```text
//! for each panel of up to 6 rows of the result:
//!     for each tile of as many vectors of columns as the registers hold:
//!         for each term:   tile[row][vector] += left[row][term] * right[term][vector]
//! ```
//!
//! A step loads `rows + vectors` values for `rows × vectors` multiply-adds, so arithmetic and not
//! loading is the limit. The shape of a tile changes no bit.
#![allow(unsafe_code)]

use fearless_simd::prelude::*;
use monolayer_core::{Float, Product};

use crate::prefetcher::Prefetcher;
use crate::vector::{MOST_LANES, Register, copy_short, lanes, load, load_from, splat, store, store_first};

/// What a product's chains have to do with what is already in the result.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Chains {
    /// They start at zero and replace it.
    Store,
    /// They start at zero and are added to it, as a score's later runs are.
    Add,
    /// They go on from it, as a gradient's do from tile to tile.
    Continue,
}

/// How the right side of a product is stored.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Layout {
    /// Row by row.
    Rows,
    /// In panels of [`tile_columns`], one after another, each with room for so many rows.
    Panels(usize),
}

/// Whether fused multiply-add is emulated. Then it is the only cost, and large tiles only bloat.
pub(crate) const fn emulated<T: Float, S: Simd>() -> bool {
    size_of::<Register<T, S>>() == 16 && !cfg!(target_arch = "aarch64")
}

const fn most_rows<T: Float, S: Simd>() -> usize {
    if emulated::<T, S>() { 1 } else { 6 }
}

/// The widest tile of `rows` rows that fits: AVX2 has 16 registers, AVX-512 and NEON have 32.
const fn most_vectors<T: Float, S: Simd>(rows: usize) -> usize {
    match rows {
        _ if emulated::<T, S>() => 2,
        1 => 8,
        4.. if size_of::<Register<T, S>>() == 32 => 2,
        _ => 4,
    }
}

/// How many columns the tiles of a product with `rows` rows take at once.
#[inline(always)]
pub(crate) fn tile_columns<T: Float, S: Simd>(rows: usize) -> usize {
    most_vectors::<T, S>(rows.min(most_rows::<T, S>())) * lanes::<T, S>()
}

/// The columns of the tallest tile.
#[inline(always)]
pub(crate) fn panel_columns<T: Float, S: Simd>() -> usize {
    tile_columns::<T, S>(usize::MAX)
}

/// Computes `product` into the rows of `out`, which are `stride` apart.
#[inline(always)]
pub(crate) fn multiply<T: Float, S: Simd>(
    simd: S,
    product: &Product<T>,
    layout: Layout,
    chains: Chains,
    out: &mut [T],
    stride: usize,
    ahead: &mut Prefetcher,
) {
    let vectors = product.columns.div_ceil(lanes::<T, S>());
    let mut panels = product.rows.div_ceil(most_rows::<T, S>());
    let spread = if let Layout::Panels(rows) = layout { rows } else { 1 };
    let mut job = Job { product, spread, chains, out, stride, ahead };
    let mut row = 0;
    while panels > 0 {
        // Even panels: 10 rows are 5 + 5, since 6 + 4 would leave the second short of chains.
        let remaining = product.rows - row;
        let rows = if panels == 1 { remaining } else { remaining.div_ceil(panels) };
        let widest = most_vectors::<T, S>(if layout == Layout::Rows {
            rows
        } else {
            product.rows.min(most_rows::<T, S>())
        });
        let whole = vectors & !(widest - 1);
        job.panel(simd, (rows, widest), row, 0, whole);
        job.panel(simd, (rows, vectors - whole), row, whole, vectors);
        (row, panels) = (row + rows, panels - 1);
    }
}

struct Job<'a, 'r, T> {
    product: &'a Product<'a, T>,
    /// A tile's terms start at its first column times this.
    spread: usize,
    chains: Chains,
    out: &'a mut [T],
    stride: usize,
    ahead: &'a mut Prefetcher<'r>,
}

impl<T: Float> Job<'_, '_, T> {
    /// Turns a tile's shape into constants, for only the shapes that this instruction set uses.
    #[inline(always)]
    fn panel<S: Simd>(&mut self, simd: S, shape: (usize, usize), row: usize, first: usize, end: usize) {
        macro_rules! shapes {
            ($($rows:literal: $($vectors:literal)*;)*) => {
                match shape {
                    $($(($rows, $vectors) => {
                        if const { $rows <= most_rows::<T, S>() && $vectors <= most_vectors::<T, S>($rows) } {
                            self.tiles::<S, $rows, $vectors>(simd, row, first, end);
                        }
                    })*)*
                    _ => unreachable!("no tile is larger than the registers"),
                }
            };
        }
        if first < end {
            shapes!(1: 1 2 3 4 5 6 7 8; 2: 1 2 3 4; 3: 1 2 3 4; 4: 1 2 3 4; 5: 1 2 3 4; 6: 1 2 3 4;);
        }
    }

    /// The tiles of `ROWS` rows from `row`, over the vectors `first..end`.
    #[inline(never)]
    fn tiles<S: Simd, const ROWS: usize, const VECTORS: usize>(
        &mut self,
        simd: S,
        row: usize,
        first: usize,
        end: usize,
    ) {
        simd.vectorize(
            #[inline(always)]
            || {
                let Product { left, right, columns, depth, .. } = *self.product;
                let (lanes, bytes) = (lanes::<T, S>(), VECTORS * size_of::<Register<T, S>>());
                let (mut cursor, pace) = (*self.ahead, self.ahead.pace(bytes, ROWS * VECTORS));
                let factors = &left.values[row * left.row_stride..];
                let factors = &factors[..=(ROWS - 1) * left.row_stride + (depth - 1) * left.column_stride];
                // Hidden from the compiler, which would otherwise work each out from the last at every step.
                let factors = std::hint::black_box(std::array::from_fn(|row| {
                    factors.as_ptr().wrapping_add(row * left.row_stride)
                }));
                for column in (first * lanes..end * lanes).step_by(VECTORS * lanes) {
                    let terms =
                        &right.values[column * self.spread..][..(depth - 1) * right.stride + VECTORS * lanes];
                    let width = (columns - column).min(VECTORS * lanes);
                    let out = &mut self.out[row * self.stride + column..];
                    let mut tile = [[splat(simd, T::ZERO); VECTORS]; ROWS];
                    if self.chains == Chains::Continue {
                        tile = read(simd, out, self.stride, width);
                    }
                    let (mut factor, mut term) = (0, terms.as_ptr());
                    for _ in 0..depth {
                        cursor.step(bytes, pace);
                        // SAFETY: `factors` and `terms` were cut to end with the last step's values.
                        unsafe { step(simd, &mut tile, &factors, factor, term) };
                        (factor, term) = (factor + left.column_stride, term.wrapping_add(right.stride));
                    }
                    if self.chains == Chains::Add {
                        let earlier: Registers<T, S, ROWS, VECTORS> = read(simd, out, self.stride, width);
                        for (sum, earlier) in tile.as_flattened_mut().iter_mut().zip(earlier.as_flattened()) {
                            *sum += *earlier;
                        }
                    }
                    write::<T, S, ROWS, VECTORS>(&tile, out, self.stride, width);
                }
                cursor.hand_back(self.ahead);
            },
        );
    }
}

type Registers<T, S, const ROWS: usize, const VECTORS: usize> = [[Register<T, S>; VECTORS]; ROWS];

/// Adds one term to every chain of a tile.
///
/// # Safety
/// A value must be readable `offset` after each of `factors`, and `VECTORS` registers at `terms`.
#[inline(always)]
unsafe fn step<T: Float, S: Simd, const ROWS: usize, const VECTORS: usize>(
    simd: S,
    tile: &mut Registers<T, S, ROWS, VECTORS>,
    factors: &[*const T; ROWS],
    offset: usize,
    terms: *const T,
) {
    // The inner loop's values stay in registers, so it goes over the shorter side.
    for outer in 0..ROWS.max(VECTORS) {
        for inner in 0..ROWS.min(VECTORS) {
            let (row, vector) = if ROWS < VECTORS { (inner, outer) } else { (outer, inner) };
            // SAFETY: the caller's promise. The compiler loads each value once.
            let (factor, term) =
                unsafe { (*factors[row].add(offset), load_from(simd, terms.add(vector * lanes::<T, S>()))) };
            tile[row][vector] = splat(simd, factor).mul_add_precise(term, tile[row][vector]);
        }
    }
}

/// A tile of the result, whose last vector may reach past the `width` that belongs to it.
#[inline(always)]
fn read<T: Float, S: Simd, const ROWS: usize, const VECTORS: usize>(
    simd: S,
    out: &[T],
    stride: usize,
    width: usize,
) -> Registers<T, S, ROWS, VECTORS> {
    let mut tile = [[splat(simd, T::ZERO); VECTORS]; ROWS];
    if let Some(out) = out.get(..(ROWS - 1) * stride + VECTORS * lanes::<T, S>()) {
        for (row, sums) in tile.iter_mut().enumerate() {
            for (vector, sum) in sums.iter_mut().enumerate() {
                // SAFETY: `out` ends with the tile's last vector.
                *sum = unsafe { load_from(simd, out.as_ptr().add(row * stride + vector * lanes::<T, S>())) };
            }
        }
        return tile;
    }
    for (row, sums) in tile.iter_mut().enumerate() {
        let (whole, last) = out[row * stride..].split_at((VECTORS - 1) * lanes::<T, S>());
        for vector in 0..VECTORS - 1 {
            sums[vector] = load(simd, &whole[vector * lanes::<T, S>()..]);
        }
        sums[VECTORS - 1] = if last.len() >= lanes::<T, S>() {
            load(simd, last)
        } else {
            let mut padded = [T::ZERO; MOST_LANES];
            copy_short(&mut padded, &last[..width - whole.len()]);
            load(simd, &padded)
        };
    }
    tile
}

#[inline(always)]
fn write<T: Float, S: Simd, const ROWS: usize, const VECTORS: usize>(
    tile: &Registers<T, S, ROWS, VECTORS>,
    out: &mut [T],
    stride: usize,
    width: usize,
) {
    let out = &mut out[..(ROWS - 1) * stride + width];
    assert!(width > (VECTORS - 1) * lanes::<T, S>());
    for (row, sums) in tile.iter().enumerate() {
        // SAFETY: `out` ends with the last row.
        let line = unsafe { out.get_unchecked_mut(row * stride..row * stride + width) };
        let (whole, last) = line.split_at_mut((VECTORS - 1) * lanes::<T, S>());
        for vector in 0..VECTORS - 1 {
            store::<T, S>(sums[vector], &mut whole[vector * lanes::<T, S>()..]);
        }
        store_first::<T, S>(sums[VECTORS - 1], last);
    }
}

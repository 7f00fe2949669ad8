//! The gradient of many outputs, which go over the rows often enough to repay copying them first.
//!
//! ```text
//! for each slab of features that fills a part of the second-level cache:
//!     copy it into panels, each as wide as a register tile and in the order that the tile reads it
//!     for each 6 lines of residuals, which stay in the first level:
//!         stream all the panels past them
//! ```
//!
//! Read in place, a tile takes one cache line from each row, which the hardware fetches badly.

use fearless_simd::Simd;
use monolayer_core::hardware::{CACHE_LINE, odd_multiple, prefetch};
use monolayer_core::order::BLOCK;
use monolayer_core::{Float, Product, ROWS_AHEAD, Tile};

use crate::prefetcher::Prefetcher;
use crate::product::{Chains, Layout, multiply, panel_columns};
use crate::vector::{MOST_LANES, Register};

/// Up to this many outputs, tiles are sized for memory; past it, for arithmetic.
pub(crate) const FEW_OUTPUTS: usize = 24;

/// Rows in a tile. With few outputs memory is the limit, and a small tile stays in the nearest
/// cache. With many, each tile costs a trip over the weights and the gradient, so it should be large.
#[inline(always)]
pub(crate) fn tile_rows<T: Float, S: Simd>(features: usize, outputs: usize) -> usize {
    if outputs > FEW_OUTPUTS {
        return BLOCK;
    }
    let fitting = (8192 * outputs).ilog2().saturating_sub((features * size_of::<T>()).ilog2());
    let least = if outputs == 1 { MOST_LANES } else { panel_columns::<T, S>().max(MOST_LANES) };
    (1_usize << fitting).clamp(least, BLOCK)
}

/// Values packed at a time, here and for the scores. Processors with AVX-512 have twice the cache.
/// Like [`FEW_OUTPUTS`], it changes no bit.
#[inline(always)]
pub(crate) const fn piece<T: Float, S: Simd>() -> usize {
    (if size_of::<Register<T, S>>() == 64 { 256 << 10 } else { 128 << 10 }) / size_of::<T>()
}

#[inline(always)]
pub(crate) fn room_needed<T: Float, S: Simd>(outputs: usize) -> usize {
    if outputs > FEW_OUTPUTS { piece::<T, S>() / BLOCK * (BLOCK + 1) } else { 0 }
}

/// The gradient of a whole block.
#[inline(never)]
pub(crate) fn gradient<T: Float, S: Simd>(
    simd: S,
    product: &Product<T>,
    room: &mut [T],
    out: &mut [T],
    ahead: &mut Prefetcher,
) {
    simd.vectorize(
        #[inline(always)]
        || {
            // An odd height, or a row would go to the same cache set in every panel.
            let (x, height, width) = (product.right, odd_multiple(product.depth, 1), panel_columns::<T, S>());
            let slab = room.len() / (height * width) * width;
            for first in (0..product.columns).step_by(slab) {
                let columns = slab.min(product.columns - first);
                for row in 0..product.depth {
                    let values = &x.values[row * x.stride + first..][..columns];
                    let (mut pieces, mut at) = (values.chunks_exact(width), row * width);
                    for piece in &mut pieces {
                        for line in (0..width).step_by(CACHE_LINE / size_of::<T>()) {
                            prefetch(piece.as_ptr().wrapping_add(line + ROWS_AHEAD * x.stride));
                        }
                        room[at..at + width].copy_from_slice(piece);
                        at += height * width;
                    }
                    if let rest @ [_, ..] = pieces.remainder() {
                        room[at..][..rest.len()].copy_from_slice(rest);
                    }
                }
                let piece = Product { right: Tile { values: room, stride: width }, columns, ..*product };
                multiply(
                    simd,
                    &piece,
                    Layout::Panels(height),
                    Chains::Store,
                    &mut out[first..],
                    product.columns,
                    ahead,
                );
            }
        },
    );
}

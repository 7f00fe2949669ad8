//! The weights' gradient: a chain for each weight, taken through one tile after another.

use std::ops::Range;

use fearless_simd::Simd;
use monolayer_core::{Features, Float, Product, Rows, Scratch, Strided, Tile};

use crate::packed::tile_rows;
use crate::packed::{self, FEW_OUTPUTS};
use crate::prefetcher::Prefetcher;
use crate::product::{Chains, Layout, multiply};
use crate::vector::lanes;
use crate::window::Window;

/// The sums of a block so far.
pub(crate) struct Gradient<'a, T> {
    /// A line of `columns` for each output.
    sums: &'a mut [T],
    outputs: usize,
    columns: usize,
    /// What the next rows do with the sums.
    chains: Chains,
}

impl<'a, T: Float> Gradient<'a, T> {
    #[inline(always)]
    pub fn new(sums: &'a mut [T], outputs: usize, columns: usize) -> Self {
        Self { sums, outputs, columns, chains: Chains::Store }
    }

    /// The work on one row, in vector multiply-adds.
    #[inline(always)]
    pub fn work<S: Simd>(&self) -> f32 {
        (self.columns.div_ceil(lanes::<T, S>()) * self.outputs) as f32
    }

    /// Takes in the next tile, given a line of its residuals for each output.
    #[inline(always)]
    pub fn add<S: Simd>(
        &mut self,
        simd: S,
        x: Window<T>,
        residuals: Tile<T>,
        room: &mut [T],
        ahead: &mut Prefetcher,
    ) {
        let from = |row: usize| Strided {
            values: &residuals.values[row..],
            row_stride: residuals.stride,
            column_stride: 1,
        };
        let whole = Product {
            left: from(0),
            right: x.tile,
            rows: self.outputs,
            columns: self.columns,
            depth: x.rows,
        };
        if self.outputs > FEW_OUTPUTS {
            // Here a tile is the whole block.
            return packed::gradient(simd, &whole, room, self.sums, ahead);
        }
        for (first, values, depth) in
            [(0, x.tile.values, x.in_place), (x.in_place, x.last, x.rows - x.in_place)]
        {
            if depth > 0 {
                let product = Product { left: from(first), right: Tile { values, ..x.tile }, depth, ..whole };
                multiply(simd, &product, Layout::Rows, self.chains, self.sums, self.columns, ahead);
                self.chains = Chains::Continue;
            }
        }
    }
}

/// The gradient of some columns of a block, whose residuals are known.
#[inline(always)]
pub(crate) fn of_columns<T: Float, S: Simd>(
    simd: S,
    features: &Features<T>,
    rows: Rows,
    columns: Range<usize>,
    residuals: Tile<T>,
    scratch: &mut Scratch<T>,
    out: &mut [T],
) {
    let (width, outputs) = (columns.len(), out.len() / columns.len());
    let (height, mut gradient) = (tile_rows::<T, S>(width, outputs), Gradient::new(out, outputs, width));
    let [copy, room] = scratch.parts([
        Features::<T>::tile_room(height.min(rows.count()), width),
        packed::room_needed::<T, S>(outputs),
    ]);
    // The rows were read for the scores, so they are in a shared cache already.
    let ahead = &mut Prefetcher::idle(residuals.values);
    for first in (0..rows.count()).step_by(height) {
        let x = Window::new(features, rows.part(first, height), columns.clone(), copy);
        gradient.add(simd, x, Tile { values: &residuals.values[first..], ..residuals }, room, ahead);
    }
}

//! Three rungs between `batch` and `simd`: the tuned kernel's own parts, switched on one at a time.
//!
//! The scores have their lanes across the outputs, which reads the rows in place. Apart from that, the
//! last of these rungs is `crates/simd/src/block.rs`.

use fearless_simd::Simd;
use monolayer_core::hardware::odd_multiple;
use monolayer_core::order::{self, BLOCK, RUN};
use monolayer_core::tree::Tree;
use monolayer_core::{Data, Features, Float, Product, Rows, Scratch, Strided, Sums, Tile, vectorized};
use monolayer_suite::{Case, Pass};

use crate::gradient::Gradient;
use crate::lines::{self, Lines};
use crate::machine::level;
use crate::packed::tile_rows;
use crate::prefetcher::Prefetcher;
use crate::product::{Chains, Layout, multiply};
use crate::scores::{Scorer, sum_lines};
use crate::square::transpose;
use crate::vector::{MOST_LANES, lanes};
use crate::window::Window;

/// How far up the ladder to go. Each includes those before it.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Ideas {
    RegisterTiles,
    VectorExp,
    Prefetch,
}

/// The distance between the lines of a block.
const STRIDE: usize = odd_multiple(BLOCK, MOST_LANES);

pub fn rung<T: Float>(pass: &Pass<T>, ideas: Ideas) -> impl FnMut(&mut Sums<T>) {
    let Case { features, outputs, .. } = pass.case;
    assert!(outputs <= MOST_LANES && features % MOST_LANES == 0);
    let (data, rows) = (pass.data(), pass.rows());
    let (mut tree, mut scratch, mut room) = (Tree::default(), Scratch::default(), Scratch::default());
    move |total| {
        let (weights, biases) = pass.parameters.split_at(outputs * features);
        // A vector of outputs for each feature.
        let [by_feature] = room.parts([features * MOST_LANES]);
        for (index, &weight) in weights.iter().enumerate() {
            by_feature[index % features * MOST_LANES + index / features] = weight;
        }
        let rung = Rung { data: &data, weights, by_feature, biases, ideas };
        tree.fold(0..rows.blocks(), total, |block, sums: &mut Sums<T>| {
            sums.gradient.resize(data.parameters(), T::ZERO);
            vectorized!(level(), simd => rung.block(simd, rows.block(block), &mut scratch, sums));
        });
    }
}

struct Rung<'a, T> {
    data: &'a Data<'a, T>,
    weights: &'a [T],
    by_feature: &'a [T],
    biases: &'a [T],
    ideas: Ideas,
}

impl<T: Float> Rung<'_, T> {
    #[inline(always)]
    fn block<S: Simd>(&self, simd: S, rows: Rows, scratch: &mut Scratch<T>, sums: &mut Sums<T>) {
        let (data, features, outputs) = (self.data, self.data.features.width, self.data.outputs);
        let height = tile_rows::<T, S>(features, outputs);
        let [copy, z, lines, gathered] = scratch.parts([
            Features::<T>::tile_room(height, features),
            height * MOST_LANES,
            (MOST_LANES + 2) * STRIDE,
            lines::room_needed::<T, S>(data),
        ]);
        let (weight_sums, bias_sums) = sums.gradient.split_at_mut(outputs * features);
        let mut gradient = Gradient::new(weight_sums, outputs, features);
        let scoring = if outputs == 1 { 1 } else { outputs.next_multiple_of(lanes::<T, S>()) };
        let work =
            (features * scoring + lines::work(data)) as f32 / lanes::<T, S>() as f32 + gradient.work::<S>();
        for first in (0..rows.count()).step_by(height) {
            let (tile, lines) = (rows.part(first, height), &mut lines[first..]);
            let x = Window::new(&data.features, tile, 0..features, copy);
            let ahead = &mut match self.ideas {
                Ideas::Prefetch => Prefetcher::new(&data.features, outputs, rows.after(first + height), work),
                _ => Prefetcher::idle(self.biases),
            };
            self.scores(simd, x, z, lines, ahead);
            if self.ideas >= Ideas::VectorExp {
                Lines { lines, stride: STRIDE, rows: tile, gathered }.residuals(
                    simd,
                    data,
                    self.biases,
                    ahead,
                );
            } else {
                self.row_by_row(tile, lines);
            }
            gradient.add(simd, x, Tile { values: lines, stride: STRIDE }, &mut [], ahead);
        }
        sums.loss = order::sum_on(simd, &lines[outputs * STRIDE..][..rows.count()], T::widen);
        sum_lines(simd, Tile { values: lines, stride: STRIDE }, rows.count(), bias_sums);
    }

    /// Writes a line of scores for each output.
    #[inline(always)]
    fn scores<S: Simd>(&self, simd: S, x: Window<T>, z: &mut [T], lines: &mut [T], ahead: &mut Prefetcher) {
        let (weights, features, outputs) = (self.weights, self.data.features.width, self.data.outputs);
        if outputs == 1 {
            let mut scorer = Scorer { weights, features, outputs, room: z, live_chunks: None };
            return scorer.scores(simd, x, lines, STRIDE, ahead);
        }
        let columns = outputs.next_multiple_of(lanes::<T, S>());
        for feature in (0..features).step_by(RUN) {
            let left = Strided { values: &x.tile.values[feature..], row_stride: features, column_stride: 1 };
            let right = Tile { values: &self.by_feature[feature * MOST_LANES..], stride: MOST_LANES };
            let product = Product { left, right, rows: x.rows, columns, depth: RUN.min(features - feature) };
            let chains = if feature == 0 { Chains::Store } else { Chains::Add };
            multiply(simd, &product, Layout::Rows, chains, z, MOST_LANES, ahead);
        }
        let z = Window::of(Tile { values: z, stride: MOST_LANES }, x.rows);
        transpose(simd, z, outputs, lines, STRIDE, |row| row, &mut Prefetcher::idle(weights));
    }

    /// Replaces scores by residuals and writes the losses, with scalar arithmetic.
    #[inline(always)]
    fn row_by_row(&self, tile: Rows, lines: &mut [T]) {
        let z = &mut [T::ZERO; MOST_LANES][..self.biases.len()];
        for (position, row) in tile.iter().enumerate() {
            for (output, z) in z.iter_mut().enumerate() {
                *z = lines[output * STRIDE + position] + self.biases[output];
            }
            lines[z.len() * STRIDE + position] =
                self.data.loss.residuals_of_several(z, self.data.target(row), T::ONE);
            for (output, &residual) in z.iter().enumerate() {
                lines[output * STRIDE + position] = residual;
            }
        }
    }
}

//! `crates/simd/src/block.rs` without its order. The tiles, the loss and the prefetching are `simd`'s own.
//!
//! There are no blocks and no tree: one gradient takes every row, and the loss and the biases' sums stay
//! in vectors of `T` until the end. Where the order forbids a better product, [`Choices`] has that too.

use fearless_simd::prelude::*;
use monolayer_core::hardware::odd_multiple;
use monolayer_core::{Data, Features, Float, Scratch, Sums, Tile, vectorized};
use monolayer_suite::Case;

use super::products;
use crate::lines::{self, Lines};
use crate::machine::level;
use crate::packed::{self, FEW_OUTPUTS, tile_rows};
use crate::prefetcher::Prefetcher;
use crate::scores::Scorer;
use crate::vector::{MOST_LANES, lanes, load, store};
use crate::window::Window;

#[derive(Clone, Copy, Debug)]
pub struct Choices {
    /// Scores are dot products, so many rows at a time, and not `simd`'s.
    dot_rows: Option<usize>,
    /// A narrow gradient deals its rows among several sets of sums.
    deals_rows: bool,
    /// A tile's rows, in quarters of `simd`'s.
    quarters: usize,
}

impl Choices {
    pub const AS_SIMD: Self = Self { dot_rows: None, deals_rows: false, quarters: 4 };

    pub fn other_products(self, Case { features, outputs, .. }: Case) -> Vec<Self> {
        let dots = [None, Some(2), Some(4)].into_iter().take(if outputs == 1 { 1 } else { 3 });
        let deals = [false, true].into_iter().take(if features * outputs <= 64 { 2 } else { 1 });
        dots.flat_map(|dot_rows| deals.clone().map(move |deals_rows| Self { dot_rows, deals_rows, ..self }))
            .collect()
    }

    pub fn other_heights(self, _: Case) -> Vec<Self> {
        [1, 2, 4, 8].map(|quarters| Self { quarters, ..self }).into()
    }
}

pub fn pass<T: Float>(
    data: &Data<T>,
    parameters: &[T],
    choices: Choices,
    scratch: &mut Scratch<T>,
    sums: &mut Sums<T>,
) {
    vectorized!(level(), simd => all_rows(simd, data, parameters, choices, scratch, sums));
}

#[inline(always)]
fn all_rows<T: Float, S: Simd>(
    simd: S,
    data: &Data<T>,
    parameters: &[T],
    choices: Choices,
    scratch: &mut Scratch<T>,
    sums: &mut Sums<T>,
) {
    let (rows, features, outputs, lanes) =
        (data.features.rows(), data.features.width, data.outputs, lanes::<T, S>());
    let height = (tile_rows::<T, S>(features, outputs) * choices.quarters / 4).max(MOST_LANES);
    let (stride, padded) = (odd_multiple(height, MOST_LANES), features.next_multiple_of(lanes));
    let [copy, room, lines, gathered, aligned, weight_sums, totals] = scratch.parts([
        Features::<T>::tile_room(height, features),
        Scorer::<T>::room_needed::<S>(features, outputs).max(packed::room_needed::<T, S>(outputs)),
        (outputs + 1) * stride,
        lines::room_needed::<T, S>(data),
        outputs * padded,
        outputs * padded,
        (outputs + 1) * lanes,
    ]);
    weight_sums.fill(T::ZERO);
    totals.fill(T::ZERO);
    let (weights, biases) = parameters.split_at(outputs * features);
    let mut scorer = Scorer { weights, features, outputs, room, live_chunks: None };
    let mut scoring = scorer.work::<S>();
    if choices.dot_rows.is_some() {
        for (to, from) in aligned.chunks_mut(padded).zip(weights.chunks(features)) {
            to[..features].copy_from_slice(from);
            to[features..].fill(T::ZERO);
        }
        scoring = (outputs * padded / lanes) as f32;
    }
    let work = scoring + (lines::work(data) + outputs * padded) as f32 / lanes as f32;

    for first in (0..rows.count()).step_by(height) {
        let tile = rows.part(first, height);
        let x = Window::new(&data.features, tile, 0..features, copy);
        let ahead = &mut Prefetcher::new(&data.features, outputs, rows.after(first + height), work);
        match choices.dot_rows {
            Some(together) => products::dots(simd, x, (aligned, outputs), together, (lines, stride), ahead),
            None => scorer.scores(simd, x, lines, stride, ahead),
        }
        Lines { lines, stride, rows: tile, gathered }.residuals(simd, data, biases, ahead);

        let residuals = Tile { values: lines, stride };
        if outputs > FEW_OUTPUTS {
            products::packed(simd, x, residuals, scorer.room, (weight_sums, padded), ahead);
        } else if !(choices.deals_rows && products::dealt(simd, x, residuals, (weight_sums, padded), ahead)) {
            products::in_place(simd, x, residuals, (weight_sums, padded), ahead);
        }
        for (line, total) in lines.chunks_exact_mut(stride).zip(totals.chunks_exact_mut(lanes)) {
            let line = &mut line[..x.rows.next_multiple_of(lanes)];
            line[x.rows..].fill(T::ZERO);
            let mut sum = load(simd, line);
            for vector in line[lanes..].chunks_exact(lanes) {
                sum += load(simd, vector);
            }
            store::<T, S>(sum + load(simd, total), total);
        }
    }

    sums.gradient.clear();
    weight_sums.chunks(padded).for_each(|line| sums.gradient.extend_from_slice(&line[..features]));
    for total in totals.chunks_exact(lanes) {
        sums.gradient.push(load(simd, total).reduce_sum());
    }
    sums.loss = sums.gradient.pop().expect("the last line is the losses'").widen();
}

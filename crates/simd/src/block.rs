//! A block, tile by tile: scores, residuals and gradient while the rows are in cache.

use fearless_simd::Simd;
use monolayer_core::hardware::odd_multiple;
use monolayer_core::order;
use monolayer_core::{Data, Features, Float, Rows, Scratch, Sums, Tile, Want};

use crate::gradient::Gradient;
use crate::lines::{self, Lines};
use crate::packed::{self, tile_rows};
use crate::prefetcher::Prefetcher;
use crate::scores::{Scorer, live_chunks, sum_lines};
use crate::vector::{MOST_LANES, lanes};
use crate::window::Window;

/// The rows of a block, and those that will be asked for after it.
#[derive(Clone, Copy)]
pub(crate) struct Route<'a> {
    pub rows: Rows<'a>,
    /// How many of them are the block's.
    pub count: usize,
}

impl<'a> From<Rows<'a>> for Route<'a> {
    fn from(rows: Rows<'a>) -> Self {
        Self { rows, count: rows.count() }
    }
}

#[inline(always)]
pub(crate) fn sums<T: Float, S: Simd>(
    simd: S,
    data: &Data<T>,
    parameters: &[T],
    route: Route,
    want: Want,
    scratch: &mut Scratch<T>,
    sums: &mut Sums<T>,
) {
    let (weight_sums, bias_sums) = sums.gradient.split_at_mut(data.outputs * data.features.width);
    let gradient = Gradient::new(weight_sums, data.outputs, data.features.width);
    let lines = sweep(simd, data, parameters, route, scratch, (want != Want::Loss).then_some(gradient));
    if want != Want::Gradient {
        sums.loss =
            order::sum_on(simd, &lines.values[data.outputs * lines.stride..][..route.count], T::widen);
    }
    if want != Want::Loss {
        sum_lines(simd, lines, route.count, bias_sums);
    }
}

/// Returns a line of residuals for each output, then a line of losses.
#[inline(never)]
pub(crate) fn sweep<'s, T: Float, S: Simd>(
    simd: S,
    data: &Data<T>,
    parameters: &[T],
    route: Route,
    scratch: &'s mut Scratch<T>,
    mut gradient: Option<Gradient<T>>,
) -> Tile<'s, T> {
    let (count, features, outputs) = (route.count, data.features.width, data.outputs);
    let rows = route.rows.part(0, count);
    let (height, stride) = (tile_rows::<T, S>(features, outputs), odd_multiple(count, MOST_LANES));
    let [copy, room, lines, gathered] = scratch.parts([
        Features::<T>::tile_room(height.min(count), features),
        // The two products take turns in this.
        Scorer::<T>::room_needed::<S>(features, outputs).max(packed::room_needed::<T, S>(outputs)),
        (outputs + 1) * stride,
        lines::room_needed::<T, S>(data),
    ]);
    let (weights, biases) = parameters.split_at(outputs * features);
    let mut scorer = Scorer { weights, features, outputs, room, live_chunks: live_chunks(weights, outputs) };
    let work = scorer.work::<S>()
        + lines::work::<T>(data) as f32 / lanes::<T, S>() as f32
        + gradient.as_ref().map_or(0.0, Gradient::work::<S>);
    simd.vectorize(
        #[inline(always)]
        || {
            for first in (0..count).step_by(height) {
                let (tile, lines) = (rows.part(first, height), &mut lines[first..]);
                if let Rows::Picked(rows) = tile {
                    rows.iter().for_each(|&row| data.prefetch_target(row as usize));
                }
                let x = Window::new(&data.features, tile, 0..features, copy);
                let ahead = &mut Prefetcher::new(
                    &data.features,
                    outputs,
                    route.rows.after(first + tile.count()),
                    work,
                );
                scorer.scores(simd, x, lines, stride, ahead);
                Lines { lines, stride, rows: tile, gathered }.residuals(simd, data, biases, ahead);
                if let Some(gradient) = &mut gradient {
                    gradient.add(simd, x, Tile { values: lines, stride }, scorer.room, ahead);
                }
            }
        },
    );
    Tile { values: lines, stride }
}

//! Predictions, tile by tile.

use fearless_simd::Simd;
use monolayer_core::hardware::odd_multiple;
use monolayer_core::{Features, Float, Loss, Rows, Scratch};

use crate::packed::tile_rows;
use crate::prefetcher::Prefetcher;
use crate::scores::Scorer;
use crate::vector::{Column, MOST_LANES, lanes};
use crate::window::Window;

#[inline(always)]
pub(crate) fn predict<T: Float, S: Simd>(
    simd: S,
    features: &Features<T>,
    loss: Loss,
    parameters: &[T],
    rows: Rows,
    scratch: &mut Scratch<T>,
    out: &mut [T],
) -> bool {
    let (count, width, outputs) = (rows.count(), features.width, out.len() / rows.count());
    let height = tile_rows::<T, S>(width, outputs).min(count);
    let stride = odd_multiple(height, MOST_LANES);
    let [copy, room, lines] = scratch.parts([
        Features::<T>::tile_room(height, width),
        Scorer::<T>::room_needed::<S>(width, outputs),
        outputs * stride,
    ]);
    let (weights, biases) = parameters.split_at(outputs * width);
    // Every value is read, so that one which is not finite shows in the scores.
    let mut scorer = Scorer { weights, features: width, outputs, room, live_chunks: None };
    let mut finite = true;
    for (first, out) in (0..count).step_by(height).zip(out.chunks_mut(height * outputs)) {
        let tile = rows.part(first, height);
        let x = Window::new(features, tile, 0..width, copy);
        let ahead = &mut Prefetcher::new(features, outputs, rows.after(first + height), scorer.work::<S>());
        scorer.scores(simd, x, lines, stride, ahead);
        for (line, &bias) in lines.chunks_exact_mut(stride).zip(biases) {
            line[..tile.count()].iter_mut().for_each(|score| *score += bias);
            finite &= T::all_finite(&line[..tile.count()]);
        }
        for row in (0..tile.count()).step_by(lanes::<T, S>()) {
            loss.predict(&mut Column::<T, S, 1>::new(simd, &mut lines[row..], stride, outputs));
        }
        if outputs == 1 {
            out.copy_from_slice(&lines[..out.len()]);
            continue;
        }
        for (row, out) in out.chunks_exact_mut(outputs).enumerate() {
            for (out, line) in out.iter_mut().zip(lines.chunks_exact(stride)) {
                *out = line[row];
            }
        }
    }
    finite
}

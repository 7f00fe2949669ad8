//! A block, tile by tile: scores, residuals and gradient while the rows are in cache.

use fearless_simd::Simd;
use monolayer_core::order::{self, BLOCK};
use monolayer_core::{
    Data, Features, Float, Loss, Outputs, Product, Rows, SLACK, Scratch, Strided, Sums, Tile, Want,
};

use crate::ahead::Ahead;
use crate::product::{Chains, emulated, multiply, tile_columns};
use crate::scores::{FEW_OUTPUTS, Scorer, transpose};
use crate::vector::{Column, MOST_LANES, Vector, lanes};

/// Bytes by which the prefetch runs ahead of the next tile, to cover the residuals, which fetch nothing.
const LEAD: usize = 4096;
/// Features packed at a time for the gradient of many outputs; an odd number of cache lines in `f32`.
const SLAB: usize = 144;

/// Rows in a tile. With few outputs memory is the limit, and a small tile stays in the nearest
/// cache. With many, each tile costs a trip over the weights and the gradient, so it should be large.
#[inline(always)]
fn tile_rows<T: Float, S: Simd>(features: usize, outputs: usize) -> usize {
    let fitting = 8192 * outputs / (features * size_of::<T>());
    let least = if outputs == 1 { MOST_LANES } else { tile_columns::<T, S>(outputs).max(outputs.min(64)) };
    (1 << fitting.max(least).max(MOST_LANES).ilog2()).min(BLOCK)
}

/// The distance between lines of `rows` scores: whole vectors, and never a power of two, which
/// would crowd the outputs of a row into a few cache sets.
#[inline(always)]
fn line_stride(rows: usize) -> usize {
    (rows.div_ceil(MOST_LANES) | 1) * MOST_LANES
}

/// The prefetch for the tile after `tile`. Picked rows are fetched as they are gathered.
#[inline(always)]
fn after<T: Float>(features: &Features<T>, tile: Rows, sweeps: usize) -> Ahead {
    match tile {
        Rows::Span(_, end) => Ahead::new(
            features.values.as_ptr().wrapping_add(end * features.width + LEAD / size_of::<T>()),
            sweeps,
        ),
        Rows::Picked(rows) => Ahead::idle(rows.as_ptr()),
    }
}

#[inline(always)]
pub(crate) fn sums<T: Float, S: Simd>(
    simd: S,
    data: &Data<T>,
    parameters: &[T],
    rows: Rows,
    want: Want,
    scratch: &mut Scratch<T>,
    sums: &mut Sums<T>,
) {
    let (count, features, outputs) = (rows.count(), data.features.width, data.outputs);
    let (height, stride) = (tile_rows::<T, S>(features, outputs), line_stride(count));
    let [packed, copy, room, lines, targets, losses] = scratch.parts([
        if outputs > FEW_OUTPUTS { height * SLAB + SLACK } else { 0 },
        Features::<T>::tile_room(height.min(count), features),
        Scorer::<T>::room_needed::<S>(features, outputs),
        outputs * stride,
        data.target_width.next_multiple_of(MOST_LANES) * stride,
        stride,
    ]);
    let (weights, biases) = parameters.split_at(outputs * features);
    let (weight_sums, bias_sums) = sums.gradient.split_at_mut(outputs * features);
    let mut scorer = Scorer { weights, features, outputs, room };
    gather(simd, &data.targets, data.target_width, rows, targets, stride);
    match &data.weights {
        Some(weights) => gather(simd, weights, 1, rows, losses, stride),
        None => losses.fill(T::ONE),
    }

    for first in (0..count).step_by(height) {
        let tile = rows.part(first, height);
        let mut ahead = after(&data.features, tile, if want == Want::Loss { 1 } else { 2 });
        let x = data.features.tile(tile, 0..features, copy);
        scorer.scores(simd, x, tile.count(), &mut lines[first..], stride, &mut ahead);
        let (lines, targets, losses) = (&mut lines[first..], &mut targets[first..], &mut losses[first..]);
        let lines = Lines { scores: lines, targets, losses, stride, rows: tile.count() };
        // Several registers at a time hide the long latency of `exp` and `log`.
        let lines = if const { lanes::<T, S>() == 4 && size_of::<T>() == 8 } {
            lines.residuals::<S, 4>(simd, data, biases)
        } else if const { 2 * lanes::<T, S>() <= MOST_LANES && !emulated::<T, S>() } {
            lines.residuals::<S, 2>(simd, data, biases)
        } else {
            lines.residuals::<S, 1>(simd, data, biases)
        };
        if want != Want::Loss {
            let left = Strided { values: lines, row_stride: stride, column_stride: 1 };
            let chains = if first == 0 { Chains::Store } else { Chains::Continue };
            let product = Product { left, right: x, rows: outputs, columns: features, depth: tile.count() };
            if outputs > FEW_OUTPUTS {
                multiply_in_slabs(simd, &product, chains, packed, weight_sums, &mut ahead);
            } else {
                multiply(simd, &product, chains, weight_sums, features, &mut ahead);
            }
        }
    }

    sums.loss = order::sum_on(simd, &losses[..count], T::widen);
    for (output, sum) in bias_sums.iter_mut().enumerate() {
        *sum = order::sum_on(simd, &lines[output * stride..][..count], |residual| residual);
    }
}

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
    let stride = line_stride(height);
    let [copy, room, lines] = scratch.parts([
        Features::<T>::tile_room(height, width),
        Scorer::<T>::room_needed::<S>(width, outputs),
        outputs * stride,
    ]);
    let (weights, biases) = parameters.split_at(outputs * width);
    let mut scorer = Scorer { weights, features: width, outputs, room };
    let mut finite = true;
    for (first, out) in (0..count).step_by(height).zip(out.chunks_mut(height * outputs)) {
        let tile = rows.part(first, height);
        let x = features.tile(tile, 0..width, copy);
        scorer.scores(simd, x, tile.count(), lines, stride, &mut after(features, tile, 1));
        for output in 0..outputs {
            finite &= T::all_finite(&lines[output * stride..][..tile.count()]);
        }
        for row in (0..tile.count()).step_by(lanes::<T, S>()) {
            loss.predict(&mut biased::<T, S, 1>(simd, &mut lines[row..], stride, biases));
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

/// The gradient's product for many outputs, which go over the rows often enough to repay a copy
/// that is aligned, compact, and spread over all cache sets.
#[inline(always)]
fn multiply_in_slabs<T: Float, S: Simd>(
    simd: S,
    product: &Product<T>,
    chains: Chains,
    packed: &mut [T],
    out: &mut [T],
    ahead: &mut Ahead,
) {
    for first in (0..product.columns).step_by(SLAB) {
        let columns = SLAB.min(product.columns - first);
        for row in 0..product.depth {
            packed[row * SLAB..][..columns]
                .copy_from_slice(&product.right.values[row * product.right.stride + first..][..columns]);
        }
        let slab = Product { right: Tile { values: packed, stride: SLAB }, columns, ..*product };
        multiply(simd, &slab, chains, &mut out[first..], product.columns, ahead);
    }
}

/// Writes a line of rows for each of the `width` columns of a row-major matrix.
#[inline(always)]
fn gather<T: Float, S: Simd>(
    simd: S,
    matrix: &[T],
    width: usize,
    rows: Rows,
    lines: &mut [T],
    stride: usize,
) {
    match rows {
        Rows::Span(start, end) if width == 1 => {
            return lines[..end - start].copy_from_slice(&matrix[start..end]);
        }
        Rows::Span(start, end) if end * width + SLACK <= matrix.len() => {
            return transpose::<T, S, false>(
                simd,
                Tile { values: &matrix[start * width..], stride: width },
                end - start,
                width,
                lines,
                stride,
            );
        }
        _ => {}
    }
    for (position, row) in rows.iter().enumerate() {
        for (column, &value) in matrix[row * width..][..width].iter().enumerate() {
            lines[column * stride + position] = value;
        }
    }
}

/// The first vector of each line, with its bias added.
#[inline(always)]
fn biased<'a, T: Float, S: Simd, const N: usize>(
    simd: S,
    values: &'a mut [T],
    stride: usize,
    biases: &[T],
) -> Column<'a, T, S, N> {
    let mut scores = Column { simd, values, stride, count: biases.len() };
    for (output, &bias) in biases.iter().enumerate() {
        scores.set(output, scores.at(output) + Vector::splat(simd, bias));
    }
    scores
}

/// A tile's numbers between the two products, each kind a line of rows.
struct Lines<'a, T> {
    scores: &'a mut [T],
    targets: &'a mut [T],
    /// The row weights, until the losses replace them.
    losses: &'a mut [T],
    stride: usize,
    rows: usize,
}

impl<'a, T: Float> Lines<'a, T> {
    /// Replaces the scores by residuals, and returns them.
    #[inline(never)]
    fn residuals<S: Simd, const N: usize>(self, simd: S, data: &Data<T>, biases: &[T]) -> &'a [T] {
        let Self { scores, targets, losses, stride, rows } = self;
        simd.vectorize(
            #[inline(always)]
            || {
                for row in (0..rows).step_by(Vector::<T, S, N>::ROWS) {
                    let weight = Vector::<T, S, N>::load(simd, &losses[row..]);
                    let loss = if let &[bias] = biases {
                        let mut score =
                            Vector::<T, S, N>::load(simd, &scores[row..]) + Vector::splat(simd, bias);
                        let loss =
                            data.loss.residuals(&mut score, &Vector::load(simd, &targets[row..]), weight);
                        score.store(&mut scores[row..]);
                        loss
                    } else {
                        let targets =
                            Column { simd, values: &mut targets[row..], stride, count: data.target_width };
                        data.loss.residuals(
                            &mut biased::<T, S, N>(simd, &mut scores[row..], stride, biases),
                            &targets,
                            weight,
                        )
                    };
                    loss.store(&mut losses[row..]);
                }
            },
        );
        scores
    }
}

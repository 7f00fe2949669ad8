//! Between the two products: scores, targets and losses, each kept as lines of rows.

use std::ops::Range;

use fearless_simd::Simd;
use monolayer_core::{Data, Float, Link, Outputs, Rows, SLACK, Tile};

use crate::prefetcher::Prefetcher;
use crate::product::emulated;
use crate::square::transpose;
use crate::vector::{Column, MOST_LANES, Vector, lanes};
use crate::window::Window;

/// Roughly how many multiply-adds would take as long as the residuals of a register of rows.
#[inline(always)]
pub(crate) fn work<T: Float>(data: &Data<T>) -> usize {
    let exp = 20 + 4 * size_of::<T>();
    match data.loss.link() {
        Link::Identity | Link::Sign => 8 * data.outputs,
        Link::Softmax => exp * (data.outputs + 1),
        Link::Sigmoid | Link::Log => 3 * exp * data.outputs,
    }
}

/// The most registers of rows that go through the loss together, to hide the latency of `exp` and `log`.
const WIDE: usize = 4;

/// The room for the targets and weights of that many rows.
#[inline(always)]
pub(crate) fn room_needed<T: Float, S: Simd>(data: &Data<T>) -> usize {
    (1 + data.target_width.next_multiple_of(lanes::<T, S>())) * Vector::<T, S, WIDE>::ROWS
}

/// One value for each of `rows`, read in place if it can be.
#[inline(always)]
fn column<T: Float, S: Simd, const N: usize>(
    simd: S,
    values: &[T],
    rows: Rows,
    room: &mut [T],
) -> Vector<T, S, N> {
    match rows {
        Rows::Span(start, _) if start + Vector::<T, S, N>::ROWS <= values.len() => {
            Vector::load(simd, &values[start..])
        }
        _ => {
            room.iter_mut().zip(rows.iter()).for_each(|(value, row)| *value = values[row]);
            Vector::load(simd, room)
        }
    }
}

/// Writes a line of `rows`, `stride` from the last, for each of the `width` columns of a row-major matrix.
#[inline(never)]
fn gather<T: Float, S: Simd>(simd: S, matrix: &[T], width: usize, rows: Rows, out: &mut [T], stride: usize) {
    match rows {
        Rows::Span(start, end) if end * width + SLACK <= matrix.len() => simd.vectorize(
            #[inline(always)]
            || {
                let x = Window::of(Tile { values: &matrix[start * width..], stride: width }, end - start);
                transpose(simd, x, width, out, stride, |row| row, &mut Prefetcher::idle(matrix));
            },
        ),
        _ => {
            for (position, row) in rows.iter().enumerate() {
                for (column, &value) in matrix[row * width..][..width].iter().enumerate() {
                    out[column * stride + position] = value;
                }
            }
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
    let mut scores = Column::new(simd, values, stride, biases.len());
    for (output, &bias) in biases.iter().enumerate() {
        scores.set(output, scores.at(output) + Vector::splat(simd, bias));
    }
    scores
}

/// A tile's numbers between the two products.
pub(crate) struct Lines<'a, T> {
    /// A line of scores for each output, then one for the losses.
    pub lines: &'a mut [T],
    pub stride: usize,
    pub rows: Rows<'a>,
    pub gathered: &'a mut [T],
}

impl<T: Float> Lines<'_, T> {
    /// Replaces the scores by residuals, and writes the losses.
    #[inline(always)]
    pub fn residuals<S: Simd>(&mut self, simd: S, data: &Data<T>, biases: &[T], ahead: &mut Prefetcher) {
        let (count, mut done) = (self.rows.count(), 0);
        if data.loss.link() == Link::Log || data.target_width > data.outputs {
            let (scores, losses) = self.lines.split_at_mut(self.stride);
            scores[..count].iter_mut().for_each(|score| *score += biases[0]);
            ahead.leap(count.div_ceil(lanes::<T, S>()) * work(data));
            return data.single_output_losses(self.rows, &mut scores[..count], &mut losses[..count]);
        }
        if const { !emulated::<T, S>() } && count >= Vector::<T, S, WIDE>::ROWS {
            done = count - count % Vector::<T, S, WIDE>::ROWS;
            self.by_vectors::<S, WIDE>(simd, data, biases, 0..done, ahead);
        }
        if done == count {
            return;
        }
        // The rest may run over, as far as the lines are padded.
        if const { 2 * lanes::<T, S>() <= MOST_LANES && !emulated::<T, S>() } {
            self.by_vectors::<S, 2>(simd, data, biases, done..count, ahead);
        } else {
            self.by_vectors::<S, 1>(simd, data, biases, done..count, ahead);
        }
    }

    #[inline(never)]
    fn by_vectors<S: Simd, const N: usize>(
        &mut self,
        simd: S,
        data: &Data<T>,
        biases: &[T],
        positions: Range<usize>,
        ahead: &mut Prefetcher,
    ) {
        simd.vectorize(
            #[inline(always)]
            || {
                let (rows, stride, count, work) =
                    (self.rows, self.stride, Vector::<T, S, N>::ROWS, N * work(data));
                let (scores, losses) = self.lines.split_at_mut(biases.len() * stride);
                let (weights, targets) = self.gathered.split_at_mut(count);
                for first in positions.step_by(count) {
                    ahead.leap(work);
                    let rows = rows.part(first, count);
                    let weight = match &data.weights {
                        Some(given) => column::<T, S, N>(simd, given, rows, weights),
                        None => Vector::splat(simd, T::ONE),
                    };
                    let loss = if let &[bias] = biases {
                        let mut score = Vector::load(simd, &scores[first..]) + Vector::splat(simd, bias);
                        let loss = data.loss.residuals_of_several(
                            &mut score,
                            &column(simd, &data.targets, rows, targets),
                            weight,
                        );
                        score.store(&mut scores[first..]);
                        loss
                    } else {
                        match data.target_width {
                            1 => column::<T, S, N>(simd, &data.targets, rows, targets).store(targets),
                            width => gather(simd, &data.targets, width, rows, targets, count),
                        }
                        let mut scores = biased::<T, S, N>(simd, &mut scores[first..], stride, biases);
                        data.loss.residuals_of_several(
                            &mut scores,
                            &Column::new(simd, targets, count, data.target_width),
                            weight,
                        )
                    };
                    loss.store(&mut losses[first..]);
                }
            },
        );
    }
}

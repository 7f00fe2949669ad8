//! The scores of a single row, as each step of SGD at batch size 1 needs them.
//!
//! There are no other rows to fill the lanes, so the lanes go across outputs, and it is the weights
//! that are transposed, in registers.
#![allow(unsafe_code)]

use fearless_simd::prelude::*;
use monolayer_core::order::{self, RUN};
use monolayer_core::{Features, Float, Loss, Rows, Scratch, Tile};

use crate::square::{load_transposed, row_starts};
use crate::vector::{MOST_LANES, lanes, splat, store, unrolled};

#[inline(always)]
pub(crate) fn predict<T: Float, S: Simd>(
    simd: S,
    features: &Features<T>,
    loss: Loss,
    parameters: &[T],
    row: Rows,
    scratch: &mut Scratch<T>,
    out: &mut [T],
) -> bool {
    let x = features.row(row.at(0), scratch);
    let (weights, biases) = parameters.split_at(out.len() * x.len());
    if order::scores_in_strands(x.len(), out.len()) {
        out[0] = order::dot_on(simd, weights, x);
    } else {
        for (weights, out) in
            weights.chunks(2 * lanes::<T, S>() * x.len()).zip(out.chunks_mut(2 * lanes::<T, S>()))
        {
            if out.len() > lanes::<T, S>() {
                scores::<T, S, 2>(simd, weights, x, out);
            } else {
                scores::<T, S, 1>(simd, weights, x, out);
            }
        }
    }
    out.iter_mut().zip(biases).for_each(|(score, &bias)| *score += bias);
    let finite = T::all_finite(out);
    loss.predict(out);
    finite
}

/// The scores of up to `GROUPS` vectors of outputs, whose chains overlap in time.
#[inline(always)]
fn scores<T: Float, S: Simd, const GROUPS: usize>(simd: S, weights: &[T], x: &[T], out: &mut [T]) {
    let (width, outputs) = (lanes::<T, S>(), out.len());
    let mut starts = [[weights.as_ptr(); MOST_LANES]; GROUPS];
    for (group, starts) in starts.iter_mut().enumerate() {
        *starts =
            row_starts::<T, S>(Tile { values: weights, stride: x.len() }, group * width, outputs, x.len());
    }
    let mut totals = [splat(simd, T::ZERO); GROUPS];
    for (run, x_run) in x.chunks(RUN).enumerate() {
        let (mut chains, mut feature) = ([splat(simd, T::ZERO); GROUPS], run * RUN);
        let squares = x_run.chunks_exact(width);
        let tail = squares.remainder();
        for x in squares {
            unrolled!(group < GROUPS => {
                // SAFETY: `row_starts` checked every feature, and these are a whole vector of them.
                let square = unsafe { load_transposed(simd, &starts[group], feature) };
                unrolled!(lane < lanes::<T, S>() => {
                    chains[group] = square[lane].mul_add_precise(x[lane], chains[group]);
                });
            });
            feature += width;
        }
        for (feature, &value) in (feature..).zip(tail) {
            for (chain, starts) in chains.iter_mut().zip(&starts) {
                let mut column = *chain;
                unrolled!(lane < lanes::<T, S>() => {
                    // SAFETY: as above, for one feature.
                    column[lane] = unsafe { *starts[lane].add(feature) };
                });
                *chain = column.mul_add_precise(value, *chain);
            }
        }
        for (total, chain) in totals.iter_mut().zip(chains) {
            *total += chain;
        }
    }
    let mut padded = [T::ZERO; 2 * MOST_LANES];
    for (group, &total) in totals.iter().enumerate() {
        store::<T, S>(total, &mut padded[group * width..]);
    }
    out.copy_from_slice(&padded[..outputs]);
}

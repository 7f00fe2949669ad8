//! The scores of a tile, before the bias: a line of rows for each output.
#![allow(unsafe_code)]

use fearless_simd::prelude::*;
use monolayer_core::order::{self, BLOCK, RUN, STRANDS};
use monolayer_core::{Float, Product, Strided, Tile};

use crate::packed::{self, FEW_OUTPUTS};
use crate::prefetcher::Prefetcher;
use crate::product::{Chains, Layout, multiply, tile_columns};
use crate::square::{TRANSPOSE_WORK, sum_each, transpose};
use crate::vector::{MOST_LANES, Register, copy_short, lanes, load, load_from, splat, store_first, unrolled};
use crate::window::Window;

/// A model's weights, and the room to work out its scores.
pub(crate) struct Scorer<'a, T> {
    pub weights: &'a [T],
    pub features: usize,
    pub outputs: usize,
    pub room: &'a mut [T],
    /// See [`live_chunks`].
    pub live_chunks: Option<Vec<usize>>,
}

/// If one output's weights are many and mostly zero, as under L1, the chunks of [`STRANDS`] that are
/// not. On finite rows the others add nothing, so a pass need not read them.
#[inline(always)]
pub(crate) fn live_chunks<T: Float>(weights: &[T], outputs: usize) -> Option<Vec<usize>> {
    const WIDE: usize = 64;

    let chunks = weights.as_chunks::<STRANDS>().0;
    if outputs > 1 || chunks.len() < WIDE {
        return None;
    }
    let mut live = Vec::new();
    for (index, chunk) in chunks.iter().enumerate() {
        if chunk.iter().fold(false, |any, &weight| any | (weight != T::ZERO)) {
            live.push(index);
            if 2 * live.len() > index + WIDE {
                return None;
            }
        }
    }
    Some(live)
}

/// Rows transposed at a time, in whole panels. Few outputs want them in the first-level cache; many
/// want each panel of weights used on more rows than that.
#[inline(always)]
fn strip_rows<T: Float, S: Simd>(features: usize, outputs: usize) -> usize {
    let values = if outputs > FEW_OUTPUTS { packed::piece::<T, S>() } else { 8192 / size_of::<T>() };
    (values >> features.min(RUN).next_power_of_two().ilog2()).clamp(tile_columns::<T, S>(outputs), BLOCK)
}

/// So few rows left over join the last strip, since they would not repay a trip over many weights.
#[inline(always)]
fn spare_rows<T: Float, S: Simd>(outputs: usize) -> usize {
    if outputs > FEW_OUTPUTS { packed::piece::<T, S>() / RUN / 2 } else { 0 }
}

impl<T: Float> Scorer<'_, T> {
    #[inline(always)]
    pub fn room_needed<S: Simd>(features: usize, outputs: usize) -> usize {
        let transposed = features.min(RUN).next_multiple_of(lanes::<T, S>())
            * (strip_rows::<T, S>(features, outputs) + spare_rows::<T, S>(outputs));
        if order::scores_in_strands(features, outputs) { 0 } else { transposed }
    }

    /// The work on one row, in vector multiply-adds.
    #[inline(always)]
    pub fn work<S: Simd>(&self) -> f32 {
        let transposing =
            if order::scores_in_strands(self.features, self.outputs) { 0 } else { TRANSPOSE_WORK };
        (self.features * (self.outputs + transposing)) as f32 / lanes::<T, S>() as f32
    }

    /// Writes whole vectors of scores, so up to a vector more than `rows` in each line of `out`.
    #[inline(always)]
    pub fn scores<S: Simd>(
        &mut self,
        simd: S,
        x: Window<T>,
        out: &mut [T],
        stride: usize,
        ahead: &mut Prefetcher,
    ) {
        let Self { weights, features, outputs, .. } = *self;
        if order::scores_in_strands(features, outputs) {
            return match &self.live_chunks {
                Some(live) => in_strands(simd, weights, live.iter().copied(), x, out, ahead),
                None => in_strands(simd, weights, 0..features / STRANDS, x, out, ahead),
            };
        }
        let (strip, panel) = (strip_rows::<T, S>(features, outputs), tile_columns::<T, S>(outputs));
        let (mut first, spare) = (0, spare_rows::<T, S>(outputs));
        while first < x.rows {
            let strip = if x.rows - first <= strip + spare { strip + spare } else { strip };
            for feature in (0..features).step_by(RUN) {
                let depth = RUN.min(features - feature);
                let run = x.part(first, strip, feature);
                let columns = run.rows.next_multiple_of(lanes::<T, S>());
                let (values, layout) = if features == 1 {
                    // A single column is its own transpose.
                    (run.tile.values, Layout::Panels(1))
                } else {
                    let transpose = match panel / lanes::<T, S>() {
                        2 => transpose_to_panels::<T, S, 2>,
                        4 => transpose_to_panels::<T, S, 4>,
                        _ => transpose_to_panels::<T, S, 8>,
                    };
                    transpose(simd, run, depth, self.room, ahead);
                    (&*self.room, Layout::Panels(depth.next_multiple_of(lanes::<T, S>())))
                };
                let left = Strided { values: &weights[feature..], row_stride: features, column_stride: 1 };
                let product =
                    Product { left, right: Tile { values, stride: panel }, rows: outputs, columns, depth };
                let chains = if feature == 0 { Chains::Store } else { Chains::Add };
                multiply(simd, &product, layout, chains, &mut out[first..], stride, ahead);
            }
            first += strip;
        }
    }
}

/// Writes a panel for each `VECTORS` registers of rows: a line of them for each feature, padded to a register.
#[inline(never)]
fn transpose_to_panels<T: Float, S: Simd, const VECTORS: usize>(
    simd: S,
    x: Window<T>,
    features: usize,
    out: &mut [T],
    ahead: &mut Prefetcher,
) {
    simd.vectorize(
        #[inline(always)]
        || {
            let (panel, lines) = (VECTORS * lanes::<T, S>(), features.next_multiple_of(lanes::<T, S>()));
            transpose(simd, x, features, out, panel, |row| (row - row % panel) * lines + row % panel, ahead);
        },
    );
}

/// The sum by strands of each line's first `count` values: its score, if every weight is 1.
#[inline(always)]
pub(crate) fn sum_lines<T: Float, S: Simd>(simd: S, lines: Tile<T>, count: usize, sums: &mut [T]) {
    if let [sum] = sums {
        *sum = order::sum_on(simd, &lines.values[..count], |value| value);
    } else {
        let ones = &T::ONES[..count];
        in_strands(
            simd,
            ones,
            0..count / STRANDS,
            Window::of(lines, sums.len()),
            sums,
            &mut Prefetcher::idle(ones),
        );
    }
}

/// Two multiply-adds start per cycle and take four, so this many chains keep them busy.
const CHAINS: usize = 8;

/// Registers that hold one row's strands.
const fn per_row<T: Float, S: Simd>() -> usize {
    STRANDS / lanes::<T, S>()
}

/// Rows whose strands make up [`CHAINS`] registers.
const fn together<T: Float, S: Simd>() -> usize {
    CHAINS / per_row::<T, S>()
}

/// One output: lanes are strands, so the rows are read in place.
#[inline(never)]
fn in_strands<T: Float, S: Simd>(
    simd: S,
    weights: &[T],
    chunks: impl Iterator<Item = usize> + Clone,
    x: Window<T>,
    out: &mut [T],
    ahead: &mut Prefetcher,
) {
    simd.vectorize(
        #[inline(always)]
        || {
            let (width, bytes) = (lanes::<T, S>(), CHAINS * size_of::<Register<T, S>>());
            let (mut cursor, pace) = (*ahead, ahead.pace(bytes, CHAINS));
            let (whole, tail) = weights.as_chunks::<STRANDS>();
            let (mut padded, mut present) = ([T::ZERO; STRANDS], [T::ZERO; STRANDS]);
            copy_short(&mut present, &T::ONES[..tail.len()]);
            copy_short(&mut padded, tail);
            for first in (0..x.rows).step_by(width) {
                let starts = x.starts::<S>(first, weights.len().next_multiple_of(STRANDS));
                let mut halved = [splat(simd, T::ZERO); MOST_LANES];
                unrolled!(group < lanes::<T, S>() / together::<T, S>() => {
                    let first = group * together::<T, S>();
                    let mut chains = [splat(simd, T::ZERO); CHAINS];
                    for chunk in chunks.clone() {
                        let weights = &whole[chunk];
                        cursor.step(bytes, pace);
                        // SAFETY: `Window::starts` checked every chunk of each row.
                        chains = unsafe { longer(simd, &chains, weights, &starts[first..], chunk) };
                    }
                    if !tail.is_empty() {
                        cursor.step(bytes, pace);
                        // SAFETY: as above.
                        let longer = unsafe { longer(simd, &chains, &padded, &starts[first..], whole.len()) };
                        // Lanes that ran on into the next row keep their old sum.
                        for (chain, sum) in chains.iter_mut().enumerate() {
                            let present = load(simd, &present[chain % per_row::<T, S>() * width..]);
                            *sum = present.simd_eq(T::ONE).select(longer[chain], *sum);
                        }
                    }
                    halve::<T, S>(chains, &mut halved[first..]);
                });
                store_first::<T, S>(sum_each::<T, S>(halved), &mut out[first..]);
            }
            cursor.hand_back(ahead);
        },
    );
}

/// The chains of a few rows, after one more chunk of features.
///
/// # Safety
/// That chunk must be readable in each of the rows.
#[inline(always)]
unsafe fn longer<T: Float, S: Simd>(
    simd: S,
    chains: &[Register<T, S>; CHAINS],
    weights: &[T; STRANDS],
    starts: &[*const T],
    chunk: usize,
) -> [Register<T, S>; CHAINS] {
    let mut longer = *chains;
    unrolled!(chain < CHAINS => {
        let (row, strand) = (chain / per_row::<T, S>(), chain % per_row::<T, S>() * lanes::<T, S>());
        // SAFETY: the caller's promise.
        let x = unsafe { load_from(simd, starts[row].add(chunk * STRANDS + strand)) };
        longer[chain] = load(simd, &weights[strand..]).mul_add_precise(x, chains[chain]);
    });
    longer
}

/// Braids each row's strands down to one register.
#[inline(always)]
fn halve<T: Float, S: Simd>(mut chains: [Register<T, S>; CHAINS], rows: &mut [Register<T, S>]) {
    unrolled!(round < per_row::<T, S>().ilog2() => {
        let half = per_row::<T, S>() >> (round + 1);
        unrolled!(chain < CHAINS => {
            if chain % per_row::<T, S>() < half {
                let upper = chains[chain + half];
                chains[chain] += upper;
            }
        });
    });
    unrolled!(row < together::<T, S>() => {
        rows[row] = chains[row * per_row::<T, S>()];
    });
}

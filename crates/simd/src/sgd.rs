//! Descent at batch size 1, where there are no other rows to fill the lanes.
//!
//! ```text
//! for each row:
//!     for each register of weights:
//!         weights += the last row's step
//!         chains  += weights × this row
//!     residuals from the chains
//! ```
//!
//! 1. **Fused step.** A row's step and the next row's scores share each load of the weights.
//! 2. **Lanes across outputs.** The weights stay transposed until the last row is done. With one
//!    output, lanes are strands.
//! 3. **Prefetch.** The loop asks for a row that is still a few steps off.

use fearless_simd::prelude::*;
use monolayer_core::hardware::{CACHE_LINE, prefetch};
use monolayer_core::order::{self, RUN, STRANDS};
use monolayer_core::{Data, Float, Lanes, ROWS_AHEAD, Scratch, Step, shrink};

use crate::vector::{Vector, lanes};

/// Registers of outputs in one sweep over the features: enough chains to hide their latency.
const PANEL: usize = 4;

#[inline(always)]
pub(crate) fn row_steps<T: Float, S: Simd>(
    simd: S,
    data: &Data<T>,
    parameters: &mut [T],
    order: &[u32],
    step: &Step<T>,
) {
    let (features, outputs) = (data.features.width, data.outputs);
    let in_strands = order::scores_in_strands(features, outputs);
    let (long, tall) = (features.next_multiple_of(STRANDS), outputs.next_multiple_of(lanes::<T, S>()));
    // Padding starts as zero, so it never moves and adds nothing to a score, until a fit diverges.
    let mut scratch = Scratch::default();
    let [packed, shift, scale, x, mut direction, mut last_direction, cuts, scores, lengths] =
        scratch.parts([
            if in_strands { long } else { features * tall },
            features,
            features,
            long,
            long,
            long,
            long,
            tall,
            tall,
        ]);
    let (weights, biases) = parameters.split_at_mut(outputs * features);
    let width = if in_strands { 1 } else { tall };
    each_weight::<T, S>(weights, packed, features, width, |weight, packed| *packed = *weight);
    data.features.shift.iter().for_each(|given| shift.copy_from_slice(given));
    scale.copy_from_slice(&step.scale);
    cuts.iter_mut().zip(&step.scale).for_each(|(cut, &scale)| *cut = step.threshold * scale);

    let Some(&last) = order.last() else { return };
    let (rate, row_at) = (step.factor(1), |position| *order.get(position).unwrap_or(&last) as usize);
    // The first sweep has no step to take, and the last no row to score.
    for position in 0..=order.len() {
        let (row, coming) = (row_at(position), row_at(position + ROWS_AHEAD));
        data.prefetch_target(coming);
        let coming = data.features.stored(coming);
        prefetch(&coming[features - 1]);
        read_row(simd, data.features.stored(row), shift, scale, x, direction);
        let keep = if position == 0 { T::ONE } else { step.keep };
        let fused = FusedStep { simd, x, direction: last_direction, keep, cuts, coming };
        if position > 0 && step.threshold > T::ZERO {
            fused.run::<true>(in_strands, packed, lengths, scores);
        } else {
            fused.run::<false>(in_strands, packed, lengths, scores);
        }
        if position == order.len() {
            break;
        }
        // With its length known, one output stays in a register.
        if outputs == 1 {
            finish_row(data, step, row, rate, &mut scores[..1], &mut biases[..1], &mut lengths[..1]);
        } else {
            finish_row(data, step, row, rate, &mut scores[..outputs], biases, lengths);
        }
        std::mem::swap(&mut direction, &mut last_direction);
    }
    each_weight::<T, S>(weights, packed, features, width, |weight, packed| *weight = *packed);
}

/// Visits each weight and its place in `packed`, which has `width` lanes for each feature: a panel
/// of outputs after another, and within one, a feature after another.
fn each_weight<T: Float, S: Simd>(
    weights: &mut [T],
    packed: &mut [T],
    features: usize,
    width: usize,
    visit: impl Fn(&mut T, &mut T),
) {
    let size = width.min(PANEL * lanes::<T, S>()) * features;
    for (weights, panel) in weights.chunks_mut(size).zip(packed.chunks_mut(size)) {
        let lanes = panel.len() / features;
        for (feature, packed) in panel.chunks_exact_mut(lanes).take(features).enumerate() {
            let column = weights[feature..].iter_mut().step_by(features);
            column.zip(packed).for_each(|(weight, packed)| visit(weight, packed));
        }
    }
}

/// Writes a row as the scores read it, and the direction of its step.
#[inline(always)]
fn read_row<T: Float, S: Simd>(
    simd: S,
    stored: &[T],
    shift: &[T],
    scale: &[T],
    x: &mut [T],
    direction: &mut [T],
) {
    let (count, width) = (stored.len(), lanes::<T, S>());
    let (shift, scale, x, direction) =
        (&shift[..count], &scale[..count], &mut x[..count], &mut direction[..count]);
    if count < width {
        for feature in 0..count {
            x[feature] = stored[feature] - shift[feature];
            direction[feature] = Step::<T>::direction(x[feature], scale[feature]);
        }
        return;
    }
    let mut next = 0;
    while next < count {
        // The last vector may go over a part of the one before.
        let first = next.min(count - width);
        let shifted = Vector::<T, S, 1>::load(simd, &stored[first..]) - Vector::load(simd, &shift[first..]);
        shifted.store(&mut x[first..]);
        Step::<T>::direction(shifted, Vector::load(simd, &scale[first..])).store(&mut direction[first..]);
        next += width;
    }
}

/// From a row's scores, moves the biases and writes the length of each output's step.
#[inline(always)]
fn finish_row<T: Float>(
    data: &Data<T>,
    step: &Step<T>,
    row: usize,
    rate: T,
    scores: &mut [T],
    biases: &mut [T],
    lengths: &mut [T],
) {
    scores.iter_mut().zip(&*biases).for_each(|(score, &bias)| *score += bias);
    data.loss.residuals(scores, data.target(row), data.weight(row));
    lengths.iter_mut().zip(&*scores).for_each(|(length, &residual)| *length = residual * rate);
    step.move_biases(biases, scores, rate);
}

/// One sweep over the weights: the last row's step, and this row's scores.
#[derive(Clone, Copy)]
struct FusedStep<'a, T, S> {
    simd: S,
    x: &'a [T],
    direction: &'a [T],
    keep: T,
    /// What the L1 penalty takes from each feature's weights, if the sweep `SHRINKS`.
    cuts: &'a [T],
    coming: &'a [T],
}

impl<'a, T: Float, S: Simd> FusedStep<'a, T, S> {
    #[inline(always)]
    fn run<const SHRINKS: bool>(
        &self,
        in_strands: bool,
        mut weights: &mut [T],
        lengths: &[T],
        scores: &mut [T],
    ) {
        if in_strands {
            scores[0] = match STRANDS / lanes::<T, S>() {
                1 => self.in_strands::<1, SHRINKS>(weights, lengths[0]),
                2 => self.in_strands::<2, SHRINKS>(weights, lengths[0]),
                4 => self.in_strands::<4, SHRINKS>(weights, lengths[0]),
                _ => self.in_strands::<8, SHRINKS>(weights, lengths[0]),
            };
            return;
        }
        let width = PANEL * lanes::<T, S>();
        for (lengths, scores) in lengths.chunks(width).zip(scores.chunks_mut(width)) {
            let panel;
            (panel, weights) = weights.split_at_mut(lengths.len() * self.coming.len());
            match lengths.len() / lanes::<T, S>() {
                1 => self.panel::<1, SHRINKS>(panel, lengths, scores),
                2 => self.panel::<2, SHRINKS>(panel, lengths, scores),
                3 => self.panel::<3, SHRINKS>(panel, lengths, scores),
                _ => self.panel::<PANEL, SHRINKS>(panel, lengths, scores),
            }
        }
    }

    /// One output, whose strands are `N` registers.
    #[inline(always)]
    fn in_strands<const N: usize, const SHRINKS: bool>(&self, weights: &mut [T], length: T) -> T {
        let Self { simd, x, direction, keep, cuts, coming } = *self;
        let (keep, length) = (Vector::<T, S, N>::splat(simd, keep), Vector::splat(simd, length));
        let mut chains = Vector::splat(simd, T::ZERO);
        let (weights, _) = weights.as_chunks_mut::<STRANDS>();
        let chunks = |line: &'a [T]| &line.as_chunks::<STRANDS>().0[..weights.len()];
        let (x, direction, cuts) = (chunks(x), chunks(direction), chunks(cuts));
        for (chunk, weights) in weights.iter_mut().enumerate() {
            for line in (0..STRANDS).step_by(CACHE_LINE / size_of::<T>()) {
                prefetch(coming.as_ptr().wrapping_add(chunk * STRANDS + line));
            }
            let direction = Vector::load(simd, &direction[chunk]);
            let mut moved = Step::<T>::moved(Vector::load(simd, weights), keep, length, direction);
            if SHRINKS {
                moved = shrink(moved, Vector::load(simd, &cuts[chunk]));
            }
            moved.store(weights);
            chains = moved.fma(Vector::load(simd, &x[chunk]), chains);
        }
        let mut strands = [T::ZERO; STRANDS];
        chains.store(&mut strands);
        order::braid(strands)
    }

    /// `N` registers of outputs.
    #[inline(never)]
    fn panel<const N: usize, const SHRINKS: bool>(&self, weights: &mut [T], lengths: &[T], scores: &mut [T]) {
        self.simd.vectorize(
            #[inline(always)]
            || {
                let Self { simd, x, direction, keep, cuts, coming } = *self;
                let (keep, lengths) = (Vector::<T, S, N>::splat(simd, keep), Vector::load(simd, lengths));
                let (zero, width) = (Vector::splat(simd, T::ZERO), Vector::<T, S, N>::ROWS);
                let mut total = zero;
                for (run, weights) in weights.chunks_mut(RUN * width).enumerate() {
                    let (mut chains, first, depth) = (zero, run * RUN, weights.len() / width);
                    let (x, direction, cuts) =
                        (&x[first..][..depth], &direction[first..][..depth], &cuts[first..][..depth]);
                    for (feature, weights) in (0..depth).zip(weights.chunks_exact_mut(width)) {
                        prefetch(coming.as_ptr().wrapping_add(first + feature));
                        let direction = Vector::splat(simd, direction[feature]);
                        let mut moved =
                            Step::<T>::moved(Vector::load(simd, weights), keep, lengths, direction);
                        if SHRINKS {
                            moved = shrink(moved, Vector::splat(simd, cuts[feature]));
                        }
                        moved.store(weights);
                        chains = moved.fma(Vector::splat(simd, x[feature]), chains);
                    }
                    total = total + chains;
                }
                total.store(scores);
            },
        );
    }
}

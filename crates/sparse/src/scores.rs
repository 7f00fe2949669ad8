//! Scores, row by row. With many outputs the weights are transposed, so that a feature's fill a vector.

use fearless_simd::prelude::*;
use monolayer_core::hardware::prefetch_all;
use monolayer_core::order::{self, RUN, STRANDS};
use monolayer_core::{Float, Level, Loss, Rows, SLACK, Scratch, vectorized};
use monolayer_parallel::Threads;

use crate::compressed::Compressed;
use crate::shift::Shift;

/// Weights of up to so many bytes stay in cache unasked.
const CACHED: usize = 1 << 19;
/// Up to so many entries, clearing and braiding a row's strands in memory costs more than its products.
const SHORT_ROW: usize = 16;
/// Features that one thread transposes at a time.
const STRETCH: usize = 128;

/// A model's parameters, arranged for the scores of sparse rows. The arithmetic is in `U`.
pub struct Scorer<'a, U> {
    level: Level,
    shift: &'a Shift<U>,
    /// For one output in strands, as given. Otherwise whole vectors for each feature.
    weights: &'a [U],
    biases: &'a [U],
}

impl<'a, U: Float> Scorer<'a, U> {
    /// `parameters` has a row of weights for each of the `outputs`, then a bias for each.
    pub fn new(
        parameters: &'a [U],
        outputs: usize,
        shift: &'a Shift<U>,
        (level, threads): (Level, &Threads),
        room: &'a mut Scratch<U>,
    ) -> Self {
        let (weights, biases) = parameters.split_at(parameters.len() - outputs);
        let width = weights.len() / outputs;
        if order::scores_in_strands(width, outputs) {
            return Self { level, shift, weights, biases };
        }
        let padded = outputs.next_multiple_of(vectorized!(level, simd => lanes::<U, _>(simd)));
        let [transposed] = room.parts([padded * width]);
        let stretches = transposed.chunks_mut(STRETCH * padded).zip((0..).step_by(STRETCH));
        threads.deal(&mut vec![(); threads.useful(weights.len())], stretches, |(), (to, first)| {
            to.fill(U::ZERO);
            for (output, from) in weights.chunks(width).enumerate() {
                to.chunks_exact_mut(padded).zip(&from[first..]).for_each(|(to, &weight)| to[output] = weight);
            }
        });
        Self { level, shift, weights: transposed, biases }
    }

    /// Overwrites `out` with a row of scores for each of `rows`.
    pub fn scores<T: Float>(&self, matrix: &Compressed<T>, rows: Rows, out: &mut [U]) {
        match order::scores_in_strands(matrix.width(), self.biases.len()) {
            true if matrix.entries_per_row() <= SHORT_ROW => {
                vectorized!(self.level, simd => self.in_registers(simd, matrix, rows, out))
            }
            true => vectorized!(self.level, _ => self.in_strands(matrix, rows, out)),
            false => vectorized!(self.level, simd => self.in_runs(simd, matrix, rows, out)),
        }
    }

    /// The same with the link of `loss` applied. Says whether every score was finite.
    pub fn predict<T: Float>(&self, matrix: &Compressed<T>, loss: Loss, rows: Rows, out: &mut [U]) -> bool {
        self.scores(matrix, rows, out);
        let are_finite = U::all_finite(out);
        vectorized!(self.level, _ => for scores in out.chunks_mut(self.biases.len()) {
            loss.predict(scores);
        });
        are_finite
    }

    #[inline(always)]
    fn in_strands<T: Float>(&self, matrix: &Compressed<T>, rows: Rows, out: &mut [U]) {
        /// A vector cannot be loaded from values that were just stored one by one, so rows wait their turn.
        const WAITING: usize = 16;

        let weights = self.weights;
        for (first, out) in (0..).step_by(WAITING).zip(out.chunks_mut(WAITING)) {
            let mut strands = [[U::ZERO; STRANDS]; WAITING];
            for (row, strands) in rows.part(first, WAITING).iter().zip(&mut strands) {
                self.shift.for_each(
                    matrix,
                    row,
                    #[inline(always)]
                    |column, value| {
                        strands[column % STRANDS] = weights[column].fma(value, strands[column % STRANDS]);
                    },
                );
            }
            for (score, strands) in out.iter_mut().zip(&strands) {
                *score = order::braid(*strands) + self.biases[0];
            }
        }
    }

    /// The same strands as whole vectors. Each entry adds a zero to all but its own.
    #[inline(always)]
    fn in_registers<T: Float, S: Simd>(&self, simd: S, matrix: &Compressed<T>, rows: Rows, out: &mut [U]) {
        let (lanes, weights, splat) = (lanes::<U, S>(simd), self.weights, <U::Native<S>>::splat);
        let mut own = [[U::ZERO; STRANDS]; STRANDS];
        (0..STRANDS).for_each(|strand| own[strand][strand] = U::ONE);
        for (row, score) in rows.iter().zip(out) {
            let mut strands = [splat(simd, U::ZERO); STRANDS / 2];
            self.shift.for_each(
                matrix,
                row,
                #[inline(always)]
                |column, value| {
                    for register in 0..STRANDS / lanes {
                        let own = <U::Native<S>>::from_slice(
                            simd,
                            &own[column % STRANDS][register * lanes..][..lanes],
                        );
                        strands[register] =
                            (own * weights[column]).mul_add_precise(splat(simd, value), strands[register]);
                    }
                },
            );
            let mut stored = [U::ZERO; STRANDS];
            for register in 0..STRANDS / lanes {
                strands[register].store_slice(&mut stored[register * lanes..][..lanes]);
            }
            *score = order::braid(stored) + self.biases[0];
        }
    }

    #[inline(always)]
    fn in_runs<T: Float, S: Simd>(&self, simd: S, matrix: &Compressed<T>, rows: Rows, out: &mut [U]) {
        let (lanes, outputs) = (lanes::<U, S>(simd), self.biases.len());
        let (padded, zeros) = (outputs.next_multiple_of(lanes), <U::Native<S>>::splat(simd, U::ZERO));
        // Hidden, so that they are loaded. The selection that the compiler prefers is slower.
        let factors = std::hint::black_box([[U::ONE, U::ZERO], [U::ZERO, U::ONE]]);
        for (position, (row, out)) in rows.iter().zip(out.chunks_mut(outputs)).enumerate() {
            if position + 1 < rows.count() && size_of_val(self.weights) > CACHED {
                for (column, _) in matrix.row(rows.at(position + 1)) {
                    prefetch_all(&self.weights[column * padded..][..padded]);
                }
            }
            for first in (0..outputs).step_by(lanes) {
                let (weights, mut score, mut chain, mut run) = (&self.weights[first..], zeros, zeros, 0);
                self.shift.for_each(
                    matrix,
                    row,
                    #[inline(always)]
                    |column, value| {
                        // No branch could predict where a run ends. Products with 0 and 1 are exact.
                        let [ended, kept] = factors[usize::from(column / RUN == run)];
                        let weights = <U::Native<S>>::from_slice(simd, &weights[column * padded..][..lanes]);
                        score = chain.mul_add_precise(<U::Native<S>>::splat(simd, ended), score);
                        chain = weights.mul_add_precise(<U::Native<S>>::splat(simd, value), chain * kept);
                        run = column / RUN;
                    },
                );
                let mut scores = [U::ZERO; SLACK];
                (score + chain).store_slice(&mut scores[..lanes]);
                for ((out, &bias), &score) in
                    out[first..].iter_mut().zip(&self.biases[first..]).zip(&scores[..lanes])
                {
                    *out = score + bias;
                }
            }
        }
    }
}

#[inline(always)]
fn lanes<U: Float, S: Simd>(_: S) -> usize {
    <U::Native<S>>::LEN
}

//! Scores, row by row. With many outputs the weights are transposed, so that a feature's fill a vector.

use monolayer_core::order::{self, RUN, STRANDS};
use monolayer_core::{Float, Level, Rows, Scratch, vectorized};
use monolayer_parallel::Threads;

use crate::compressed::Compressed;
use crate::shift::Shift;

/// Outputs that are computed together. It changes no bit.
pub(crate) const LANES: usize = 8;
/// Features that one thread transposes at a time.
const STRETCH: usize = 4096;

/// A model's parameters, arranged for the scores of sparse rows. The arithmetic is in `U`.
pub struct Scorer<'a, U> {
    level: Level,
    shift: &'a Shift<U>,
    /// For one output in strands, as given. Otherwise, for each group of outputs, a vector per feature.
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
        let [transposed] = room.parts([outputs.next_multiple_of(LANES) * width]);
        let groups =
            transposed.as_chunks_mut::<LANES>().0.chunks_mut(width).zip(weights.chunks(LANES * width));
        let stretches =
            groups.flat_map(|(to, from)| to.chunks_mut(STRETCH).enumerate().map(move |to| (to, from)));
        threads.deal(&mut vec![(); threads.useful(weights.len())], stretches, |(), ((index, to), from)| {
            for (column, vector) in (index * STRETCH..).zip(to) {
                *vector = std::array::from_fn(|lane| from.get(lane * width + column).map_or(U::ZERO, |&w| w));
            }
        });
        Self { level, shift, weights: transposed, biases }
    }

    /// Overwrites `out` with a row of scores for each of `rows`.
    pub fn scores<T: Float>(&self, matrix: &Compressed<T>, rows: Rows, out: &mut [U]) {
        match order::scores_in_strands(matrix.width(), self.biases.len()) {
            true => vectorized!(self.level, _ => self.in_strands(matrix, rows, out)),
            false => vectorized!(self.level, _ => self.in_runs(matrix, rows, out)),
        }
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

    #[inline(always)]
    fn in_runs<T: Float>(&self, matrix: &Compressed<T>, rows: Rows, out: &mut [U]) {
        let groups = self.weights.as_chunks::<LANES>().0.chunks(matrix.width());
        for (weights, first) in groups.zip((0..).step_by(LANES)) {
            for (row, out) in rows.iter().zip(out.chunks_mut(self.biases.len())) {
                let (mut score, mut chain, mut run) = ([U::ZERO; LANES], [U::ZERO; LANES], 0);
                self.shift.for_each(
                    matrix,
                    row,
                    #[inline(always)]
                    |column, value| {
                        // No branch could predict where a run ends. Products with 0 and 1 are exact.
                        let goes_on = usize::from(column / RUN == run);
                        let (ended, kept) = ([U::ONE, U::ZERO][goes_on], [U::ZERO, U::ONE][goes_on]);
                        let weights = weights[column];
                        for lane in 0..LANES {
                            score[lane] = chain[lane].fma(ended, score[lane]);
                            chain[lane] = weights[lane].fma(value, chain[lane] * kept);
                        }
                        run = column / RUN;
                    },
                );
                for lane in 0..LANES {
                    score[lane] += chain[lane];
                }
                for ((out, &bias), &score) in out[first..].iter_mut().zip(&self.biases[first..]).zip(&score) {
                    *out = score + bias;
                }
            }
        }
    }
}

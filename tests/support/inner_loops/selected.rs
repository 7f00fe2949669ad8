//! Products with a copy of some sparse columns, against the same sums over the rows written out.

use monolayer::Engine;
use monolayer_core::gram::row_start;
use monolayer_core::vectorized;
use monolayer_sparse::{Occurrences, Selected, Selection, Shift};

use super::InnerLoop;
use super::sums::{Matrix, chain, normal};
use crate::Arrays;

/// Each row's scores, the rows' sum times their scores, and their Gram matrix.
pub struct SelectedProducts {
    arrays: Arrays<f64>,
    selection: Selection,
    /// A weight for each position, and a factor for each row.
    weights: Vec<f64>,
    factors: Vec<f64>,
}

impl SelectedProducts {
    /// Of seeded text, in which two columns of three are kept, and one of those is centred.
    pub fn new(rows: usize, width: usize, words: usize) -> Self {
        let positions: Vec<u32> = (0..width as u32)
            .map(|column| if column % 3 == 1 { 0 } else { column - (column + 1) / 3 + 1 })
            .collect();
        let size = positions.iter().max().map_or(1, |&last| last as usize + 1);
        let scale = normal(1, width, 1).concat();
        Self {
            arrays: Arrays::text(rows, width, words, 5),
            selection: Selection { constant: 1.0, positions, centre: Shift::of([(0, 0.25)]), scale },
            weights: normal(1, size, 2).concat(),
            factors: normal(1, rows, 3).concat(),
        }
    }

    fn written_out(&self) -> Matrix {
        let (matrix, Selection { positions, scale, .. }) = (self.arrays.compressed(), &self.selection);
        let row = |row: usize| {
            let mut x = matrix.written_out(row, 0..matrix.width());
            x[0] -= 0.25;
            let kept = (0..x.len()).filter(|&column| positions[column] > 0);
            [1.0].into_iter().chain(kept.map(|column| x[column] * scale[column])).collect()
        };
        (0..matrix.rows()).map(row).collect()
    }
}

impl InnerLoop for SelectedProducts {
    fn plain(&self) -> Vec<f64> {
        let (u, size, mut out) = (self.written_out(), self.weights.len(), Vec::new());
        vectorized!({
            // The values other than zero are dealt into four chains.
            for row in &u {
                let filled: Vec<usize> = (0..size).filter(|&j| row[j] != 0.0).collect();
                let [a, b, c, d] = [0, 1, 2, 3].map(|first| {
                    let terms = filled.len().saturating_sub(first).div_ceil(4);
                    chain(0..terms, |term| {
                        (row[filled[4 * term + first]], self.weights[filled[4 * term + first]])
                    })
                });
                out.push((a + c) + (b + d));
            }
            for j in 0..size {
                out.push(chain(0..u.len(), |i| (u[i][j], out[i])));
            }
            for j in 0..size {
                for m in 0..=j {
                    out.push(chain(0..u.len(), |i| (u[i][m], self.factors[i] * u[i][j])));
                }
            }
        });
        out.iter().map(|sum| sum + 0.0).collect()
    }

    fn tuned(&self, _: &Engine) -> Vec<f64> {
        let (matrix, size) = (self.arrays.compressed(), self.weights.len());
        let mut rows = Selected::<f64>::with_capacity(matrix.rows(), 0);
        for row in 0..matrix.rows() {
            match row % 16 {
                3 => rows.push_dense(&self.selection, &matrix.written_out(row, 0..matrix.width())),
                _ => rows.push_compressed(&self.selection, &matrix, row),
            }
        }
        let mut out = vec![0.0; matrix.rows() + size + row_start(size)];
        let (scores, rest) = out.split_at_mut(matrix.rows());
        let (sums, triangle) = rest.split_at_mut(size);
        vectorized!(for (row, score) in rows.rows().zip(scores) {
            [*score] = row.dot(self.weights.as_chunks().0, 1);
            row.add_to(sums.as_chunks_mut().0, 1, [*score]);
        });
        let (occurrences, (upper, lower)) =
            (Occurrences::new(&rows, size), triangle.split_at_mut(row_start(size / 2)));
        occurrences.gram(&rows, &self.factors, 0..size / 2, upper);
        occurrences.gram(&rows, &self.factors, size / 2..size, lower);
        out.iter().map(|sum| sum + 0.0).collect()
    }
}

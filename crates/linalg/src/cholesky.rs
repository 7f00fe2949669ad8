//! Cholesky's `A = Uᵀ U`, left-looking and by panels, and its triangular solves.
//!
//! A column whose pivot is too small is **dropped**: it counts as a combination of the earlier ones,
//! its row of `U` is zero, and every solve leaves 0 in its place. So the factor also reveals the rank.

use std::sync::Arc;

use monolayer_core::order::{add_scaled, dot};
use monolayer_core::{Kernel, Product, SLACK, Strided, Tile, vectorized};

/// Rows that are finished by plain loops, after one product has brought in all the earlier ones.
const PANEL: usize = 24;

/// The factor of a symmetric matrix, without its dropped columns.
pub struct Cholesky {
    kernel: Arc<dyn Kernel<f64>>,
    size: usize,
    /// `U` above the diagonal, `Uᵀ` below it, and the inverse of `U`'s diagonal on it.
    values: Vec<f64>,
    /// The dropped columns, in order.
    pub dropped: Vec<usize>,
}

impl Cholesky {
    /// Factors the matrix of which `fill(row, out)` writes a row from the diagonal on. A column is
    /// dropped unless its pivot exceeds `least_pivot(column, diagonal entry)`. The products of
    /// `kernel` must be chains of any depth, as those of `simd` and `per-sample` are.
    pub fn new(
        kernel: Arc<dyn Kernel<f64>>,
        size: usize,
        fill: impl Fn(usize, &mut [f64]),
        least_pivot: impl Fn(usize, f64) -> f64,
    ) -> Self {
        let (mut values, mut earlier) = (vec![0.0; size * size + SLACK], vec![0.0; PANEL.min(size) * size]);
        let mut dropped = Vec::new();
        for first in (0..size).step_by(PANEL) {
            let (rows, columns) = (PANEL.min(size - first), size - first);
            if first > 0 {
                let left = Strided { values: &values[first * size..], row_stride: size, column_stride: 1 };
                let right = Tile { values: &values[first..], stride: size };
                kernel.product(Product { left, right, rows, columns, depth: first }, &mut earlier, size);
            }
            vectorized!(for row in first..first + rows {
                let (above, rest) = values.split_at_mut(row * size);
                let own = &mut rest[row..size];
                fill(row, own);
                let least = least_pivot(row, own[0]).max(f64::MIN_POSITIVE);
                add_scaled(own, -1.0, &earlier[(row - first) * size + row - first..]);
                for upper in above[first * size..].chunks_exact(size) {
                    add_scaled(own, -upper[row], &upper[row..]);
                }
                if own[0] > least {
                    let inverse = 1.0 / own[0].sqrt();
                    own.iter_mut().for_each(|value| *value *= inverse);
                    own[0] = inverse;
                } else {
                    own.fill(0.0);
                    dropped.push(row);
                }
            });
            for row in first + 1..size {
                for column in first..row.min(first + rows) {
                    values[row * size + column] = values[column * size + row];
                }
            }
        }
        Self { kernel, size, values, dropped }
    }

    /// How many columns the matrix has.
    pub fn size(&self) -> usize {
        self.size
    }

    /// An entry of `U`'s diagonal; 0 for a dropped column.
    pub fn diagonal(&self, column: usize) -> f64 {
        let inverse = self.values[column * (self.size + 1)];
        if inverse == 0.0 { 0.0 } else { 1.0 / inverse }
    }

    /// A column of `U`, above the diagonal.
    pub fn column(&self, column: usize) -> &[f64] {
        &self.values[column * self.size..][..column]
    }

    /// A row of `U`, right of the diagonal.
    pub fn row(&self, row: usize) -> &[f64] {
        &self.values[row * self.size..][row + 1..self.size]
    }

    /// Replaces each vector `b` by `A⁻¹ b`.
    pub fn solve(&self, vectors: &mut [f64]) {
        self.forward(vectors);
        self.backward(vectors);
    }

    /// The sum of `bᵀ A⁻¹ b` over some vectors.
    pub fn inverse_square(&self, mut vectors: Vec<f64>) -> f64 {
        self.forward(&mut vectors);
        dot(&vectors, &vectors)
    }

    /// Hutchinson's estimate of the trace of `S A⁻¹ S`, where `S` is diagonal: what independent errors
    /// of those sizes in `b` add to `bᵀ A⁻¹ b`.
    pub fn inverse_trace(&self, size: impl Fn(usize) -> f64) -> f64 {
        self.inverse_square(self.probes(size))
    }

    /// The vectors for that estimate: fixed pseudo-random ones, whose squares add up to `S²` on average.
    pub fn probes(&self, size: impl Fn(usize) -> f64) -> Vec<f64> {
        const PROBES: usize = 4;

        let probe = |index: usize| {
            let bits = (index as u64 + 1).wrapping_mul(index as u64 + 7).wrapping_mul(0x9e37_79b9_7f4a_7c15);
            (bits as i64 as f64 / i64::MAX as f64) * (3.0 / PROBES as f64).sqrt() * size(index % self.size)
        };
        (0..PROBES * self.size).map(probe).collect()
    }

    /// For each of some dropped columns, the vector `v` with `A v ≈ 0` that has a 1 there and uses only kept ones.
    pub fn null_vectors(&self, dropped: &[usize]) -> Vec<f64> {
        let mut vectors = vec![0.0; dropped.len() * self.size];
        for (vector, &column) in vectors.chunks_mut(self.size.max(1)).zip(dropped) {
            add_scaled(vector, -1.0, self.column(column));
        }
        self.backward(&mut vectors);
        vectors.chunks_mut(self.size.max(1)).zip(dropped).for_each(|(vector, &column)| vector[column] = 1.0);
        vectors
    }

    /// Replaces each vector `b` by `U⁻ᵀ b`.
    pub fn forward(&self, vectors: &mut [f64]) {
        let size = self.size;
        for first in (0..size).step_by(PANEL) {
            let end = size.min(first + PANEL);
            self.subtract_solved(vectors, 0..first, first..end);
            vectorized!(for column in first..end {
                let factors = &self.values[column * size..][column..end];
                for vector in vectors.chunks_exact_mut(size) {
                    vector[column] *= factors[0];
                    let solved = vector[column];
                    add_scaled(&mut vector[column + 1..end], -solved, &factors[1..]);
                }
            });
        }
    }

    /// Replaces each vector `b` by `U⁻¹ b`.
    pub fn backward(&self, vectors: &mut [f64]) {
        let size = self.size;
        for first in (0..size).step_by(PANEL).rev() {
            let end = size.min(first + PANEL);
            self.subtract_solved(vectors, end..size, first..end);
            vectorized!(for column in (first..end).rev() {
                let factors = &self.values[column * size..][first..=column];
                for vector in vectors.chunks_exact_mut(size) {
                    vector[column] *= factors[column - first];
                    let solved = vector[column];
                    add_scaled(&mut vector[first..column], -solved, factors);
                }
            });
        }
    }

    fn subtract_solved(
        &self,
        vectors: &mut [f64],
        solved: std::ops::Range<usize>,
        panel: std::ops::Range<usize>,
    ) {
        if solved.is_empty() || vectors.is_empty() {
            return;
        }
        let (size, rows, columns) = (self.size, vectors.len() / self.size, panel.len());
        let mut known = vec![0.0; rows * columns];
        let left = Strided { values: &vectors[solved.start..], row_stride: size, column_stride: 1 };
        let right = Tile { values: &self.values[solved.start * size + panel.start..], stride: size };
        self.kernel.product(Product { left, right, rows, columns, depth: solved.len() }, &mut known, columns);
        for (vector, known) in vectors.chunks_exact_mut(size).zip(known.chunks_exact(columns)) {
            vector[panel.clone()].iter_mut().zip(known).for_each(|(value, known)| *value -= known);
        }
    }
}

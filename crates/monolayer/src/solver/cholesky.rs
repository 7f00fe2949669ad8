//! `A = Uᵀ U` and its triangular solves, with every sum in a fixed order.
//!
//! Libraries promise no order, so these run on the tuned kernel's product, panel by panel.

use monolayer_core::order::add_scaled;
use monolayer_core::{Kernel, Product, SLACK, Strided, Tile, vectorized};

/// Lines that are finished by plain loops, after one product has brought in all the earlier ones.
const PANEL: usize = 24;

pub(super) struct Cholesky {
    size: usize,
    /// `U` above the diagonal, `Uᵀ` below it, and the inverse of `U`'s diagonal on it.
    values: Vec<f64>,
}

impl Cholesky {
    /// Factors `scale × matrix` plus the diagonal `extra`. Fails if a pivot is below `least` times its
    /// diagonal entry: that column is a combination of the earlier ones, as far as rounding can tell.
    pub fn new(
        kernel: &dyn Kernel<f64>,
        matrix: &[f64],
        scale: f64,
        extra: &[f64],
        least: f64,
    ) -> Option<Self> {
        let size = extra.len();
        let mut values: Vec<f64> = matrix.iter().map(|entry| scale * entry).chain([0.0; SLACK]).collect();
        let diagonal: Vec<f64> = (0..size).map(|line| values[line * size + line] + extra[line]).collect();
        (0..size).for_each(|line| values[line * size + line] = diagonal[line]);
        let mut earlier = vec![0.0; PANEL * size];
        for first in (0..size).step_by(PANEL) {
            let (rows, columns) = (PANEL.min(size - first), size - first);
            if first > 0 {
                let left = Strided { values: &values[first * size..], row_stride: size, column_stride: 1 };
                let right = Tile { values: &values[first..], stride: size };
                kernel.product(Product { left, right, rows, columns, depth: first }, &mut earlier, size);
            }
            vectorized!('panel: {
                for line in first..first + rows {
                    let (above, rest) = values.split_at_mut(line * size);
                    let own = &mut rest[line..size];
                    add_scaled(own, -1.0, &earlier[(line - first) * size + line - first..]);
                    for upper in above[first * size..].chunks_exact(size) {
                        add_scaled(own, -upper[line], &upper[line..]);
                    }
                    if own[0].is_nan() || own[0] <= least * diagonal[line] {
                        break 'panel None;
                    }
                    let inverse = 1.0 / own[0].sqrt();
                    own.iter_mut().for_each(|value| *value *= inverse);
                    own[0] = inverse;
                }
                Some(())
            })?;
            for line in first + 1..size {
                for column in first..line.min(first + rows) {
                    values[line * size + column] = values[column * size + line];
                }
            }
        }
        Some(Self { size, values })
    }

    /// Replaces each line `b` by `b U⁻¹`. Its squared length is then `b A⁻¹ bᵀ`.
    pub fn forward(&self, kernel: &dyn Kernel<f64>, lines: &mut [f64]) {
        let size = self.size;
        for first in (0..size).step_by(PANEL) {
            let end = size.min(first + PANEL);
            self.subtract_solved(kernel, lines, 0..first, first..end);
            vectorized!(for column in first..end {
                let factors = &self.values[column * size..][column..end];
                for line in lines.chunks_exact_mut(size) {
                    line[column] *= factors[0];
                    let solved = line[column];
                    add_scaled(&mut line[column + 1..end], -solved, &factors[1..]);
                }
            });
        }
    }

    /// Replaces each line `b` by `b U⁻ᵀ`. After [`Self::forward`], that makes `b A⁻¹`.
    pub fn backward(&self, kernel: &dyn Kernel<f64>, lines: &mut [f64]) {
        let size = self.size;
        for first in (0..size).step_by(PANEL).rev() {
            let end = size.min(first + PANEL);
            self.subtract_solved(kernel, lines, end..size, first..end);
            vectorized!(for column in (first..end).rev() {
                let factors = &self.values[column * size..][first..=column];
                for line in lines.chunks_exact_mut(size) {
                    line[column] *= factors[column - first];
                    let solved = line[column];
                    add_scaled(&mut line[first..column], -solved, factors);
                }
            });
        }
    }

    fn subtract_solved(
        &self,
        kernel: &dyn Kernel<f64>,
        lines: &mut [f64],
        solved: std::ops::Range<usize>,
        panel: std::ops::Range<usize>,
    ) {
        if solved.is_empty() {
            return;
        }
        let (size, rows, columns) = (self.size, lines.len() / self.size, panel.len());
        let mut known = vec![0.0; rows * columns];
        let left = Strided { values: &lines[solved.start..], row_stride: size, column_stride: 1 };
        let right = Tile { values: &self.values[solved.start * size + panel.start..], stride: size };
        kernel.product(Product { left, right, rows, columns, depth: solved.len() }, &mut known, columns);
        for (line, known) in lines.chunks_exact_mut(size).zip(known.chunks_exact(columns)) {
            line[panel.clone()].iter_mut().zip(known).for_each(|(value, known)| *value -= known);
        }
    }
}

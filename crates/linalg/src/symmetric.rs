//! A symmetric matrix that can grow.

use monolayer_core::gram::row_start;
use monolayer_core::hardware::odd_multiple;

/// A symmetric matrix with both halves stored, so that a column is a contiguous row.
#[derive(Clone, Default)]
pub struct Symmetric {
    size: usize,
    stride: usize,
    values: Vec<f64>,
}

impl Symmetric {
    /// The matrix with this packed lower triangle.
    pub fn from_triangle(triangle: &[f64]) -> Self {
        let mut matrix = Self::default();
        matrix.extend(triangle);
        matrix
    }

    /// Appends the next rows of the packed lower triangle, and their columns.
    pub fn extend(&mut self, rows: &[f64]) {
        /// Rows that are mirrored together: a cache line of each column.
        const BAND: usize = 8;

        let (old, size) = (self.size, (2 * (row_start(self.size) + rows.len())).isqrt());
        if size > self.stride {
            let stride = odd_multiple(size.max(old + old / 2), BAND);
            let mut values = vec![0.0; stride * stride];
            (0..old).for_each(|row| values[row * stride..][..old].copy_from_slice(self.row(row)));
            (self.values, self.stride) = (values, stride);
        }
        let given = |row: usize| &rows[row_start(row) - row_start(old)..][..=row];
        for first in (old..size).step_by(BAND) {
            let end = size.min(first + BAND);
            (first..end).for_each(|row| self.values[row * self.stride..][..=row].copy_from_slice(given(row)));
            for column in 0..end {
                for row in first.max(column)..end {
                    self.values[column * self.stride + row] = self.values[row * self.stride + column];
                }
            }
        }
        self.size = size;
    }

    /// Keeps only some rows and their columns, which are given in ascending order.
    pub fn retain(&mut self, kept: &[usize]) {
        for (to_row, row) in kept.iter().enumerate() {
            for (to_column, column) in kept.iter().enumerate() {
                self.values[to_row * self.stride + to_column] = self.values[row * self.stride + column];
            }
        }
        self.size = kept.len();
    }

    /// How many rows it has.
    pub fn size(&self) -> usize {
        self.size
    }

    /// A row, which is also a column.
    #[inline(always)]
    pub fn row(&self, row: usize) -> &[f64] {
        &self.values[row * self.stride..][..self.size]
    }

    /// An entry of the diagonal.
    #[inline(always)]
    pub fn diagonal(&self, row: usize) -> f64 {
        self.row(row)[row]
    }

    /// Replaces an entry and its mirror image.
    pub fn set(&mut self, row: usize, column: usize, value: f64) {
        self.values[row * self.stride + column] = value;
        self.values[column * self.stride + row] = value;
    }
}

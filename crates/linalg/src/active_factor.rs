//! The Cholesky factor of a principal submatrix, updated as columns enter and leave, each in `O(n²)`.

use monolayer_core::hardware::odd_multiple;
use monolayer_core::order::{add_scaled, dot_on};
use monolayer_core::{Level, vectorized};

use crate::cholesky::Cholesky;

#[doc(hidden)]
#[derive(Default)]
pub struct ActiveFactor {
    /// The columns of the whole matrix, in the factor's order.
    pub members: Vec<usize>,
    /// The rows of `U`, `stride` apart. Left of the diagonal they hold anything.
    values: Vec<f64>,
    stride: usize,
}

impl ActiveFactor {
    /// The columns that `cholesky`, a factor over `columns`, has kept.
    pub fn assign(&mut self, cholesky: &Cholesky, columns: &[usize]) {
        let kept: Vec<usize> = (0..columns.len()).filter(|&column| cholesky.diagonal(column) > 0.0).collect();
        self.members.clear();
        self.reserve(kept.len());
        for (position, &row) in kept.iter().enumerate() {
            let (out, right) = (&mut self.values[position * self.stride + position..], cholesky.row(row));
            out[0] = cholesky.diagonal(row);
            out[1..]
                .iter_mut()
                .zip(&kept[position + 1..])
                .for_each(|(out, column)| *out = right[column - row - 1]);
        }
        self.members.extend(kept.iter().map(|&position| columns[position]));
    }

    fn reserve(&mut self, size: usize) {
        if size > self.stride {
            let (stride, count) = (odd_multiple(size + size / 4 + 16, 8), self.members.len());
            let mut values = vec![0.0; stride * stride];
            for row in 0..count {
                values[row * stride..][..count].copy_from_slice(&self.values[row * self.stride..][..count]);
            }
            (self.values, self.stride) = (values, stride);
        }
    }

    /// Replaces `b` by `U⁻ᵀ b`.
    pub fn forward(&self, b: &mut [f64]) {
        vectorized!(for row in 0..b.len() {
            let upper = &self.values[row * self.stride + row..];
            b[row] /= upper[0];
            let solved = b[row];
            add_scaled(&mut b[row + 1..], -solved, &upper[1..]);
        });
    }

    /// Replaces `b` by `U⁻¹ b`.
    pub fn backward(&self, b: &mut [f64]) {
        vectorized!(Level::new(), simd => for row in (0..b.len()).rev() {
            let upper = &self.values[row * self.stride..][row..b.len()];
            b[row] = (b[row] - dot_on(simd, &upper[1..], &b[row + 1..])) / upper[0];
        });
    }

    /// Appends a column, given as it stands in `U`.
    pub fn push(&mut self, member: usize, above: &[f64], diagonal: f64) {
        let last = self.members.len();
        self.reserve(last + 1);
        for (row, &value) in above.iter().chain([&diagonal]).enumerate() {
            self.values[row * self.stride + last] = value;
        }
        self.members.push(member);
    }

    /// Removes a column. Givens rotations make the rows below it triangular again.
    pub fn remove(&mut self, position: usize) {
        let (stride, count) = (self.stride, self.members.len());
        for row in 0..position {
            self.values[row * stride..].copy_within(position + 1..count, position);
        }
        let mut carried = self.values[position * stride..][..count].to_vec();
        vectorized!(for row in position + 1..count {
            let (above, below) = self.values.split_at_mut(row * stride);
            let (out, lower) = (&mut above[(row - 1) * stride + row - 1..], &below[row..count]);
            let length = (carried[row] * carried[row] + lower[0] * lower[0]).sqrt();
            let (cosine, sine) = (carried[row] / length, lower[0] / length);
            for ((out, upper), &lower) in out.iter_mut().zip(&mut carried[row..]).zip(lower) {
                (*out, *upper) =
                    (cosine.mul_add(*upper, sine * lower), cosine.mul_add(lower, -sine * *upper));
            }
        });
        self.members.remove(position);
    }
}

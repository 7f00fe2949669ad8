//! A Cholesky factor that columns enter and leave, and its solves.

use monolayer::Engine;
use monolayer::random::Random;
use monolayer_core::order::dot;
use monolayer_core::vectorized;
use monolayer_linalg::ActiveFactor;

use super::InnerLoop;
use super::sums::{Matrix, gram, normal, strands};

/// Appends every column of a matrix, and then toggles columns at random: a member leaves, and another enters.
pub struct Updates {
    matrix: Matrix,
    toggles: Vec<usize>,
    vector: Vec<f64>,
}

impl Updates {
    /// The first and the last column are toggled too.
    pub fn new(size: usize, toggles: usize) -> Self {
        let mut random = Random::new(3);
        let toggles =
            (0..size).chain([size - 1, 0]).chain((0..toggles).map(|_| random.below(size))).collect();
        Self { matrix: gram(&normal(size, size + 8, 4)), toggles, vector: normal(1, size, 5).concat() }
    }

    fn column(&self, column: usize, members: &[usize]) -> Vec<f64> {
        members.iter().map(|&member| self.matrix[column][member]).collect()
    }
}

#[inline(always)]
fn forward(u: &Matrix, b: &mut [f64]) {
    for j in 0..b.len() {
        for k in 0..j {
            b[j] = (-b[k]).mul_add(u[k][j], b[j]);
        }
        b[j] /= u[j][j];
    }
}

#[inline(always)]
fn backward(u: &Matrix, b: &mut [f64]) {
    for j in (0..b.len()).rev() {
        b[j] = (b[j] - strands(&u[j][j + 1..], &b[j + 1..])) / u[j][j];
    }
}

#[inline(always)]
fn append(u: &mut Matrix, mut column: Vec<f64>, diagonal: f64) {
    forward(u, &mut column);
    column.push((diagonal - strands(&column, &column)).sqrt());
    u.push(vec![0.0; u.len()]);
    u.iter_mut().zip(column).for_each(|(row, value)| row.push(value));
}

/// Without the column, each later row has one entry below the diagonal, which a rotation takes away.
#[inline(always)]
#[allow(clippy::needless_range_loop, reason = "two rows change together")]
fn remove(u: &mut Matrix, position: usize) {
    for row in u.iter_mut() {
        row.remove(position);
    }
    for j in position..u.len() - 1 {
        let length = (u[j][j] * u[j][j] + u[j + 1][j] * u[j + 1][j]).sqrt();
        let (cosine, sine) = (u[j][j] / length, u[j + 1][j] / length);
        for k in j..u.len() - 1 {
            let (upper, lower) = (u[j][k], u[j + 1][k]);
            u[j][k] = cosine.mul_add(upper, sine * lower);
            u[j + 1][k] = cosine.mul_add(lower, -sine * upper);
        }
    }
    u.pop();
}

/// The solution for one vector after each toggle.
impl InnerLoop for Updates {
    fn plain(&self) -> Vec<f64> {
        let (mut u, mut members, mut out) = (Matrix::new(), Vec::new(), Vec::new());
        vectorized!(for &column in &self.toggles {
            if let Some(position) = members.iter().position(|&member| member == column) {
                remove(&mut u, position);
                members.remove(position);
            } else {
                append(&mut u, self.column(column, &members), self.matrix[column][column]);
                members.push(column);
            }
            let mut b = self.vector[..members.len()].to_vec();
            forward(&u, &mut b);
            backward(&u, &mut b);
            out.extend(b);
        });
        out
    }

    fn tuned(&self, _: &Engine) -> Vec<f64> {
        let (mut factor, mut out) = (ActiveFactor::default(), Vec::new());
        for &column in &self.toggles {
            if let Some(position) = factor.members.iter().position(|&member| member == column) {
                factor.remove(position);
            } else {
                let mut above = self.column(column, &factor.members);
                factor.forward(&mut above);
                factor.push(column, &above, (self.matrix[column][column] - dot(&above, &above)).sqrt());
            }
            let mut b = self.vector[..factor.members.len()].to_vec();
            factor.forward(&mut b);
            factor.backward(&mut b);
            out.extend(b);
        }
        out
    }
}

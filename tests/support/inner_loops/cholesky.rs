//! Cholesky's `A = Uᵀ U` and its solves. Each entry subtracts one chain over the other panels, and then
//! its own panel's terms one by one.

use monolayer::Engine;
use monolayer_core::vectorized;
use monolayer_linalg::Cholesky;

use super::InnerLoop;
use super::sums::{Matrix, chain, gram, normal};

/// A column is dropped unless its pivot exceeds this share of its diagonal entry.
const LEAST_PIVOT: f64 = 1e-9;

/// Factors a matrix, and solves for some vectors.
pub struct Factoring {
    matrix: Matrix,
    vectors: Matrix,
}

impl Factoring {
    /// Rows in a panel. Changing it changes the bits.
    pub const PANEL: usize = 24;

    /// If `is_singular`, every seventh column repeats an earlier one, and is dropped.
    pub fn new(size: usize, vectors: usize, is_singular: bool) -> Self {
        let mut columns = normal(size, size + 8, 1);
        for column in (6..size).step_by(7).filter(|_| is_singular) {
            columns[column] = columns[column / 2].clone();
        }
        Self { matrix: gram(&columns), vectors: normal(vectors, size, 2) }
    }
}

/// `U`, with the inverse of its diagonal in the diagonal's place. A dropped column's row is zero.
#[inline(always)]
fn factor(a: &Matrix) -> Matrix {
    let mut u = vec![vec![0.0; a.len()]; a.len()];
    for row in 0..a.len() {
        let first = row - row % Factoring::PANEL;
        for column in row..a.len() {
            let mut value = a[row][column] - chain(0..first, |k| (u[k][row], u[k][column]));
            for above in &u[first..row] {
                value = (-above[row]).mul_add(above[column], value);
            }
            if column > row {
                u[row][column] = value * u[row][row];
            } else if value > LEAST_PIVOT * a[row][row] {
                u[row][row] = 1.0 / value.sqrt();
            } else {
                break;
            }
        }
    }
    u
}

#[inline(always)]
fn solve(u: &Matrix, b: &mut [f64]) {
    for j in 0..b.len() {
        let first = j - j % Factoring::PANEL;
        b[j] -= chain(0..first, |k| (b[k], u[k][j]));
        for k in first..j {
            b[j] = (-b[k]).mul_add(u[k][j], b[j]);
        }
        b[j] *= u[j][j];
    }
    for j in (0..b.len()).rev() {
        let end = b.len().min(j - j % Factoring::PANEL + Factoring::PANEL);
        b[j] -= chain(end..b.len(), |k| (b[k], u[j][k]));
        for k in (j + 1..end).rev() {
            b[j] = (-b[k]).mul_add(u[j][k], b[j]);
        }
        b[j] *= u[j][j];
    }
}

/// The rows of `U` from the diagonal on, and then the solutions.
impl InnerLoop for Factoring {
    fn plain(&self) -> Vec<f64> {
        let (u, mut solutions, mut out) =
            (vectorized!(factor(&self.matrix)), self.vectors.clone(), Vec::new());
        for (row, values) in u.iter().enumerate() {
            out.push(if values[row] == 0.0 { 0.0 } else { 1.0 / values[row] });
            out.extend(&values[row + 1..]);
        }
        vectorized!(for b in &mut solutions {
            solve(&u, b);
        });
        [out, solutions.concat()].concat()
    }

    fn tuned(&self, engine: &Engine) -> Vec<f64> {
        let (size, mut solutions, mut out) = (self.matrix.len(), self.vectors.concat(), Vec::new());
        let fill = |row: usize, out: &mut [f64]| out.copy_from_slice(&self.matrix[row][row..]);
        let cholesky = Cholesky::new(engine.kernels.get(), size, fill, |_, entry| LEAST_PIVOT * entry);
        for row in 0..size {
            out.push(cholesky.diagonal(row));
            out.extend(cholesky.row(row));
        }
        cholesky.solve(&mut solutions);
        [out, solutions].concat()
    }
}

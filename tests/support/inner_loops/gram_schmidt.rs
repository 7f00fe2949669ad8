//! Modified Gram-Schmidt, with pivoting and reorthogonalisation.

use monolayer::Engine;
use monolayer_core::vectorized;
use monolayer_linalg::Orthonormal;

use super::InnerLoop;
use super::sums::{Matrix, normal, strands};

const TOLERANCE: f64 = 1e-12;

/// Finds an orthonormal basis for some rows.
pub struct GramSchmidt {
    rows: Matrix,
    inverse_sizes: Vec<f64>,
}

impl GramSchmidt {
    /// The columns' sizes span eight orders, and every fifth row repeats an earlier one.
    pub fn new(count: usize, width: usize) -> Self {
        let sizes: Vec<f64> = [1.0, 1e-4, 1e4, 0.3].into_iter().cycle().take(width).collect();
        let mut rows = normal(count, width, 6);
        rows.iter_mut().flat_map(|row| row.iter_mut().zip(&sizes)).for_each(|(value, size)| *value *= size);
        for row in (4..count).step_by(5) {
            rows[row] = rows[row / 2].clone();
        }
        Self { rows, inverse_sizes: sizes.iter().map(|size| 1.0 / size).collect() }
    }

    #[inline(always)]
    fn scaled_square(&self, row: &[f64]) -> f64 {
        let scaled: Vec<f64> = row.iter().zip(&self.inverse_sizes).map(|(x, factor)| x * factor).collect();
        strands(&scaled, &scaled)
    }

    /// The basis, and each row's coordinates in it.
    #[inline(always)]
    fn orthonormalise(&self) -> (Matrix, Matrix) {
        let (mut rows, count) = (self.rows.clone(), self.rows.len());
        let (mut basis, mut coordinates) = (Matrix::new(), vec![vec![0.0; count]; count]);
        let (mut open, mut squares, mut negligible) = (Vec::from_iter(0..count), vec![0.0; count], 0.0_f64);
        for (row, square) in rows.iter().zip(&mut squares) {
            *square = strands(row, row);
            negligible = negligible.max(TOLERANCE * TOLERANCE * self.scaled_square(row));
        }
        // Of equally long rows the last is taken, and the last open row moves into its place.
        while let Some(longest) =
            (0..open.len()).max_by(|&a, &b| squares[open[a]].total_cmp(&squares[open[b]]))
        {
            let pivot = open.swap_remove(longest);
            let mut has_halved = true;
            while has_halved && self.scaled_square(&rows[pivot]) > negligible {
                for (q, coordinate) in basis.iter().zip(&mut coordinates[pivot]) {
                    *coordinate += project_out(&mut rows[pivot], q);
                }
                let left = strands(&rows[pivot], &rows[pivot]);
                (has_halved, squares[pivot]) = (left <= 0.25 * squares[pivot], left);
            }
            if self.scaled_square(&rows[pivot]) > negligible {
                let length = squares[pivot].sqrt();
                let q: Vec<f64> = rows[pivot].iter().map(|x| x / length).collect();
                coordinates[pivot][basis.len()] = length;
                for &other in &open {
                    coordinates[other][basis.len()] = project_out(&mut rows[other], &q);
                    squares[other] = strands(&rows[other], &rows[other]);
                }
                basis.push(q);
            }
        }
        coordinates.iter_mut().for_each(|row| row.truncate(basis.len()));
        (basis, coordinates)
    }
}

/// Takes from `row` its part along `q`, and returns how much that was.
#[inline(always)]
fn project_out(row: &mut [f64], q: &[f64]) -> f64 {
    let along = strands(row, q);
    for (value, q) in row.iter_mut().zip(q) {
        *value = (-along).mul_add(*q, *value);
    }
    along
}

impl InnerLoop for GramSchmidt {
    fn plain(&self) -> Vec<f64> {
        let (basis, coordinates) = vectorized!(self.orthonormalise());
        [basis.concat(), coordinates.concat()].concat()
    }

    fn tuned(&self, _: &Engine) -> Vec<f64> {
        let Orthonormal { basis, coordinates, .. } =
            Orthonormal::new(self.rows.concat(), &self.inverse_sizes, TOLERANCE);
        [basis, coordinates].concat()
    }
}

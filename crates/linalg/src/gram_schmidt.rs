//! `A = C Q` with orthonormal rows in `Q`: modified Gram-Schmidt, with pivoting and reorthogonalisation.
//!
//! It never squares the condition number, and a column's error stays in proportion to that column,
//! so columns of very different sizes all keep their digits.

use monolayer_core::order::{add_scaled, dot, dot_on};
use monolayer_core::{Level, vectorized};

/// A basis of the space that some rows span.
pub struct Orthonormal {
    /// The rows of `Q`.
    pub basis: Vec<f64>,
    /// `C`: for each of the given rows, its coordinate along each row of the basis.
    pub coordinates: Vec<f64>,
    /// The row that gave each row of the basis. Taken in this order, their coordinates are lower triangular.
    pub pivots: Vec<usize>,
}

impl Orthonormal {
    /// `rows` have a value for each entry of `inverse_sizes`, the factors that make the columns alike in
    /// size. A row adds nothing to the basis if, in those units, no more than `tolerance` of it is left.
    pub fn new(mut rows: Vec<f64>, inverse_sizes: &[f64], tolerance: f64) -> Self {
        let (width, count) = (inverse_sizes.len(), rows.len() / inverse_sizes.len());
        let (mut basis, mut coordinates, mut pivots) =
            (Vec::<f64>::new(), vec![0.0; count * count], Vec::new());
        let mut scaled = vec![0.0; width];
        vectorized!(Level::new(), simd => {
            let mut scaled_square = |row: &[f64]| {
                scaled.iter_mut().zip(row.iter().zip(inverse_sizes)).for_each(|(out, (x, factor))| *out = x * factor);
                dot(&scaled, &scaled)
            };
            let negligible = tolerance * tolerance * rows.chunks(width).map(&mut scaled_square).fold(0.0, f64::max);
            // The rows that are still to be taken, each with the square of what is left of it.
            let mut open: Vec<(usize, f64)> = rows.chunks(width).map(|row| dot_on(simd, row, row)).enumerate().collect();
            while let Some(longest) = (0..open.len()).max_by(|&a, &b| open[a].1.total_cmp(&open[b].1)) {
                let (pivot, mut square) = open.swap_remove(longest);
                let row = &mut rows[pivot * width..][..width];
                while scaled_square(row) > negligible {
                    for (q, coordinate) in basis.chunks(width).zip(&mut coordinates[pivot * count..]) {
                        let along = dot_on(simd, row, q);
                        add_scaled(row, -along, q);
                        *coordinate += along;
                    }
                    let before = std::mem::replace(&mut square, dot_on(simd, row, row));
                    if square > 0.25 * before {
                        break;
                    }
                }
                if scaled_square(row) <= negligible {
                    continue;
                }
                let (length, rank) = (square.sqrt(), pivots.len());
                basis.extend(row.iter().map(|x| x / length));
                coordinates[pivot * count + rank] = length;
                for (other, square) in &mut open {
                    let (row, q) = (&mut rows[*other * width..][..width], &basis[rank * width..]);
                    let along = dot_on(simd, row, q);
                    add_scaled(row, -along, q);
                    (coordinates[*other * count + rank], *square) = (along, dot_on(simd, row, row));
                }
                pivots.push(pivot);
            }
        });
        Self {
            basis,
            coordinates: coordinates.chunks(count).flat_map(|row| &row[..pivots.len()]).copied().collect(),
            pivots,
        }
    }
}

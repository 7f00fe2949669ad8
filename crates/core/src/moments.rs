//! Column statistics in one pass, summed in the block tree so that they too are the same everywhere.

use serde::{Deserialize, Serialize};

use crate::data::ROWS_AHEAD;
use crate::hardware::prefetch_all;
use crate::order::BLOCK;
use crate::tree::{Partial, Schedule};
use crate::{Float, Lanes, Rows, Scratch, vectorized};

/// Rows narrower than this share cache lines, which the hardware fetches well enough.
const WIDE: usize = 16;

/// The weighted mean and spread of each column. A value that is not finite makes its mean so.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Moments {
    /// The sum of the row weights.
    pub weight: f64,
    /// The mean of each column.
    pub mean: Vec<f64>,
    /// Its weighted sum of squared distances from the mean; exactly 0 for a constant column.
    pub squares: Vec<f64>,
    /// Whether it holds only 0 and 1, in the rows that have weight.
    pub binary: Vec<bool>,
}

impl Moments {
    /// The statistics of one or more `rows` of a row-major matrix.
    pub fn of<T: Float, W: Float>(
        values: &[T],
        width: usize,
        weights: Option<&[W]>,
        rows: Rows,
        schedule: &impl Schedule,
    ) -> Self {
        schedule.fold(rows.blocks(), BLOCK * (width / 4 + 2), |index, scratch, moments: &mut Self| {
            vectorized!(moments.of_block(values, width, weights, rows.block(index), scratch));
        })
    }

    /// The population standard deviation of a column.
    pub fn deviation(&self, column: usize) -> f64 {
        (self.squares[column] / self.weight).sqrt()
    }

    /// Sums distances from one of the block's own rows, so a large offset cancels nothing.
    #[inline(always)]
    fn of_block<T: Float, W: Float>(
        &mut self,
        values: &[T],
        width: usize,
        weights: Option<&[W]>,
        rows: Rows,
        scratch: &mut Scratch<f64>,
    ) {
        let stored = |row: usize| &values[row * width..][..width];
        let weight = |row: usize| weights.map_or(1.0, |weights| weights[row].widen());
        let counted = rows.iter().filter(|&row| weight(row) > 0.0);
        let [origin, sums, squares] = scratch.parts([width; 3]);
        for (origin, x) in origin.iter_mut().zip(stored(counted.clone().next().unwrap_or(rows.at(0)))) {
            *origin = x.widen();
        }
        sums.fill(0.0);
        squares.fill(0.0);
        self.weight = 0.0;
        for (position, row) in rows.iter().enumerate() {
            if position + ROWS_AHEAD < rows.count() && width >= WIDE {
                prefetch_all(stored(rows.at(position + ROWS_AHEAD)));
            }
            let weight = weight(row);
            self.weight += weight;
            for ((sum, square), (x, origin)) in
                sums.iter_mut().zip(&mut *squares).zip(stored(row).iter().zip(&*origin))
            {
                let distance = x.widen() - origin;
                *sum += weight * distance;
                *square = (weight * distance).fma(distance, *square);
            }
        }
        self.mean.clear();
        self.squares.clear();
        self.binary.clear();
        let inverse = if self.weight > 0.0 { 1.0 / self.weight } else { 0.0 };
        for column in 0..width {
            let offset = sums[column] * inverse;
            let spread = (-offset).fma(sums[column], squares[column]);
            self.mean.push(origin[column] + offset);
            self.squares.push(spread.if_less(0.0, 0.0, spread));
            // Distances between zeros and ones are their own squares, which spares most columns the scan.
            let is_bit = |x: f64| x == 0.0 || x == 1.0;
            let may_be = squares[column] == sums[column].abs() && is_bit(origin[column]);
            let all_are =
                || squares[column] == 0.0 || counted.clone().all(|row| is_bit(stored(row)[column].widen()));
            self.binary.push(self.weight == 0.0 || may_be && all_are());
        }
    }
}

impl Partial for Moments {
    /// The pairwise update of Chan, Golub and LeVeque.
    fn merge(&mut self, right: &Self) {
        let total = self.weight + right.weight;
        let share = if total > 0.0 { right.weight / total } else { 0.0 };
        for column in 0..self.mean.len() {
            let distance = right.mean[column] - self.mean[column];
            let (from, by) =
                if self.weight > 0.0 { (self.mean[column], share) } else { (right.mean[column], 0.0) };
            self.mean[column] = from + distance * by;
            self.squares[column] += right.squares[column] + distance * distance * (self.weight * share);
            self.binary[column] &= right.binary[column];
        }
        self.weight = total;
    }
}

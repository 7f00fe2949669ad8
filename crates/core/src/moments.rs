//! Column statistics in one pass, summed in the block tree so that they too are the same everywhere.
//!
//! The sums cover a column's values other than zero, and the zeros join them at the end. So a zero
//! adds nothing, and a matrix that does not store its zeros has the same statistics to the bit.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::hardware::prefetch_all;
use crate::order::BLOCK;
use crate::tree::{Partial, Schedule, Tree};
use crate::{Float, Lanes, Rows, Scratch, vectorized};

/// Rows narrower than this share cache lines, which the hardware fetches well enough.
const WIDE: usize = 16;
/// Rows that are added while a column's sums are in registers.
const TOGETHER: usize = 4;
/// With too few blocks to share out, threads take this many columns at a time.
const STRIP: usize = 1024;

/// One column's sums within a block. They are of distances from its first value, so a large offset
/// cancels nothing.
#[derive(Clone, Copy, Debug, Default)]
pub struct Running {
    weight: f64,
    origin: f64,
    sum: f64,
    squares: f64,
}

impl Running {
    /// Takes in the value of a row whose weight is positive.
    #[inline(always)]
    pub fn add(&mut self, x: f64, weight: f64) {
        let weight = x.if_equal(0.0, 0.0, weight);
        self.origin = self.weight.if_equal(0.0, x, self.origin);
        let distance = x - self.origin;
        self.weight += weight;
        self.sum += weight * distance;
        self.squares = (weight * distance).fma(distance, self.squares);
    }

    /// Takes in the value of a row without weight, which only counts if it is not finite.
    #[inline(always)]
    pub fn check(&mut self, x: f64) {
        self.sum += x * 0.0;
    }

    /// The statistics of the block.
    #[inline(always)]
    pub fn finish(self) -> Spread {
        let offset = self.sum / self.weight.if_equal(0.0, 1.0, self.weight);
        let squares = (-offset).fma(self.sum, self.squares);
        Spread {
            weight: self.weight,
            mean: self.origin + offset,
            squares: squares.if_less(0.0, 0.0, squares),
        }
    }
}

/// The statistics of some values of one column. The default, of no values, changes nothing in a merge.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Spread {
    /// The sum of their weights.
    pub weight: f64,
    /// Their weighted mean.
    pub mean: f64,
    /// Their weighted sum of squared distances from it.
    pub squares: f64,
}

impl Spread {
    /// The pairwise update of Chan, Golub and LeVeque.
    #[inline(always)]
    #[must_use]
    pub fn merged(self, right: Self) -> Self {
        let (weight, distance) = (self.weight + right.weight, right.mean - self.mean);
        let share = right.weight / weight.if_equal(0.0, 1.0, weight);
        let squares = self.squares + (right.squares + distance * (self.weight * share) * distance);
        Self { weight, mean: self.mean + distance * share, squares }
    }
}

/// The statistics of each column's values other than zero.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct NonZeros {
    /// The sum of the weights of all the rows.
    pub weight: f64,
    /// One for each column.
    pub columns: Vec<Spread>,
}

impl NonZeros {
    /// Overwrites these with the statistics of some `columns` of one block.
    #[inline(always)]
    fn of_block<T: Float, W: Float>(
        &mut self,
        (values, width): (&[T], usize),
        columns: Range<usize>,
        weights: Option<&[W]>,
        rows: Rows,
        scratch: &mut Scratch<f64>,
    ) {
        let stored = |row: usize| &values[row * width..][columns.clone()];
        let mut sums = scratch.parts([columns.len(); 4]);
        sums.iter_mut().for_each(|sums| sums.fill(0.0));
        let [counted, origin, sum, squares] = sums;
        let (mut waiting, mut count) = ([(stored(rows.at(0)), 0.0); TOGETHER], 0);
        self.weight = 0.0;
        for (position, row) in rows.iter().enumerate() {
            if position + 2 * TOGETHER < rows.count() && (WIDE..STRIP).contains(&width) {
                prefetch_all(stored(rows.at(position + 2 * TOGETHER)));
            }
            let weight = weights.map_or(1.0, |weights| weights[row].widen());
            self.weight += weight;
            if weight > 0.0 {
                waiting[count] = (stored(row), weight);
                count += 1;
            } else {
                sum.iter_mut().zip(stored(row)).for_each(|(sum, x)| *sum += x.widen() * 0.0);
            }
            if count == TOGETHER {
                add_rows(counted, origin, sum, squares, waiting);
                count = 0;
            }
        }
        for &row in &waiting[..count] {
            add_rows(counted, origin, sum, squares, [row]);
        }
        self.columns.resize(columns.len(), Spread::default());
        let sums = counted.iter().zip(&*origin).zip(sum.iter().zip(&*squares));
        for (column, ((&weight, &origin), (&sum, &squares))) in self.columns.iter_mut().zip(sums) {
            *column = Running { weight, origin, sum, squares }.finish();
        }
    }
}

/// [`Running::add`] for each column of some rows with their weights. Each field has a list of its
/// own, so that the columns fill vectors.
#[inline(always)]
fn add_rows<T: Float, const N: usize>(
    weight: &mut [f64],
    origin: &mut [f64],
    sum: &mut [f64],
    squares: &mut [f64],
    mut rows: [(&[T], f64); N],
) {
    let width = weight.len();
    let (origin, sum, squares) = (&mut origin[..width], &mut sum[..width], &mut squares[..width]);
    rows.iter_mut().for_each(|(row, _)| *row = &row[..width]);
    for j in 0..width {
        let mut running = Running { weight: weight[j], origin: origin[j], sum: sum[j], squares: squares[j] };
        for (row, weight) in &rows {
            running.add(row[j].widen(), *weight);
        }
        Running { weight: weight[j], origin: origin[j], sum: sum[j], squares: squares[j] } = running;
    }
}

impl Partial for NonZeros {
    fn merge(&mut self, right: &Self) {
        self.weight += right.weight;
        vectorized!(for (left, &right) in self.columns.iter_mut().zip(&right.columns) {
            *left = left.merged(right);
        });
    }
}

/// The weighted mean and spread of each column. A value that is not finite makes its mean so.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(from = "NonZeros", into = "NonZeros")]
pub struct Moments {
    /// The sum of the row weights.
    pub weight: f64,
    /// The mean of each column.
    pub mean: Vec<f64>,
    /// Its weighted sum of squared distances from the mean; exactly 0 for a constant column.
    pub squares: Vec<f64>,
    /// Whether it holds only 0 and 1, in the rows that have weight.
    pub binary: Vec<bool>,
    /// The statistics of its values other than zero. With equal weights, their `weight` counts them.
    pub non_zeros: Vec<Spread>,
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
        let block = |columns: Range<usize>, index, scratch: &mut Scratch<f64>, sums: &mut NonZeros| {
            vectorized!(sums.of_block((values, width), columns, weights, rows.block(index), scratch));
        };
        if rows.blocks() > 8 || width <= STRIP {
            let leaf =
                |index, scratch: &mut Scratch<f64>, sums: &mut _| block(0..width, index, scratch, sums);
            return schedule.fold::<_, NonZeros>(rows.blocks(), BLOCK * (width / 4 + 2), leaf).into();
        }
        let strip = |strip: usize, scratch: &mut Scratch<f64>, Beside(sums): &mut Beside| {
            let columns = strip * STRIP..width.min((strip + 1) * STRIP);
            let leaf = |index, sums: &mut _| block(columns.clone(), index, scratch, sums);
            Tree::default().fold(0..rows.blocks(), sums, leaf);
        };
        schedule.fold(width.div_ceil(STRIP), rows.count() * STRIP / 4, strip).0.into()
    }

    /// The population standard deviation of a column.
    pub fn deviation(&self, column: usize) -> f64 {
        (self.squares[column] / self.weight).sqrt()
    }

    /// The share of the rows' weight in which a column is not zero.
    pub fn density(&self, column: usize) -> f64 {
        self.non_zeros[column].weight / self.weight
    }
}

/// Strips of columns over the same rows, which merge by joining.
#[derive(Default)]
struct Beside(NonZeros);

impl Partial for Beside {
    fn merge(&mut self, right: &Self) {
        self.0.columns.extend_from_slice(&right.0.columns);
    }
}

impl From<NonZeros> for Moments {
    fn from(NonZeros { weight, columns }: NonZeros) -> Self {
        let (mut mean, mut squares) = (vec![0.0; columns.len()], vec![0.0; columns.len()]);
        vectorized!(for ((mean, squares), &column) in mean.iter_mut().zip(&mut squares).zip(&columns) {
            // Both weights were summed in one order, so a column without zeros leaves exactly none.
            let all = Spread { weight: weight - column.weight, ..Spread::default() }.merged(column);
            (*mean, *squares) = (all.mean, all.squares);
        });
        let is_binary =
            |column: &Spread| (column.weight == 0.0) | (column.mean == 1.0) & (column.squares == 0.0);
        Self { weight, mean, squares, binary: columns.iter().map(is_binary).collect(), non_zeros: columns }
    }
}

impl From<Moments> for NonZeros {
    fn from(moments: Moments) -> Self {
        Self { weight: moments.weight, columns: moments.non_zeros }
    }
}

impl Partial for Moments {
    fn merge(&mut self, right: &Self) {
        let mut sums = NonZeros::from(std::mem::take(self));
        sums.merge(&NonZeros { weight: right.weight, columns: right.non_zeros.clone() });
        *self = sums.into();
    }
}

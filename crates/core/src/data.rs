//! What a back end is given: the matrix, the targets, and which rows a request covers.

use std::ops::Range;
use std::sync::Arc;

use crate::hardware::{prefetch, prefetch_all};
use crate::order::{self, BLOCK};
use crate::{Float, Loss, Scratch, vectorized};

/// A [`Tile`]'s rows may be read to a multiple of this many values, so kernels can load whole vectors.
pub const SLACK: usize = 16;

/// Picked rows defeat the hardware's prefetcher, so each is asked for this many rows early.
pub const ROWS_AHEAD: usize = 6;

/// The rows of a request, in the order that they are summed.
#[derive(Clone, Copy, Debug)]
pub enum Rows<'a> {
    /// The rows from the first index up to, but without, the second.
    Span(usize, usize),
    /// Any rows, in any order.
    Picked(&'a [u32]),
}

impl Rows<'_> {
    /// How many rows there are.
    #[inline(always)]
    pub fn count(self) -> usize {
        match self {
            Self::Span(start, end) => end - start,
            Self::Picked(rows) => rows.len(),
        }
    }

    /// The row of the matrix that stands at `position`.
    #[inline(always)]
    pub fn at(self, position: usize) -> usize {
        match self {
            Self::Span(start, _) => start + position,
            Self::Picked(rows) => rows[position] as usize,
        }
    }

    /// Every row, in order.
    #[inline(always)]
    pub fn iter(self) -> impl ExactSizeIterator<Item = usize> + Clone {
        (0..self.count()).map(move |position| self.at(position))
    }

    /// Up to `count` rows, from position `first`.
    #[inline(always)]
    pub fn part(self, first: usize, count: usize) -> Self {
        let end = self.count().min(first + count);
        match self {
            Self::Span(start, _) => Self::Span(start + first, start + end),
            Self::Picked(rows) => Self::Picked(&rows[first..end]),
        }
    }

    /// The rows past the first `count`.
    #[inline(always)]
    pub fn after(self, count: usize) -> Self {
        self.part(count.min(self.count()), self.count())
    }

    /// How many blocks the rows make.
    #[inline(always)]
    pub fn blocks(self) -> usize {
        self.count().div_ceil(BLOCK)
    }

    /// The rows of one block.
    #[inline(always)]
    pub fn block(self, index: usize) -> Self {
        self.part(index * BLOCK, BLOCK)
    }
}

/// Rows that start `stride` values apart, each readable to a multiple of [`SLACK`] values.
#[derive(Clone, Copy)]
pub struct Tile<'a, T> {
    /// The values, from the first row's first.
    pub values: &'a [T],
    /// The distance between rows.
    pub stride: usize,
}

/// A row-major matrix, read as `x − shift`.
#[derive(Clone)]
pub struct Features<'a, T> {
    /// The rows, one after another.
    pub values: &'a [T],
    /// Features in a row; at least one.
    pub width: usize,
    /// Subtracted from each row. Folding a large mean into the bias would cancel a column's digits.
    pub shift: Option<Arc<[T]>>,
}

impl<'a, T: Float> Features<'a, T> {
    /// Every row.
    pub fn rows(&self) -> Rows<'static> {
        Rows::Span(0, self.values.len() / self.width)
    }

    /// A row as it is stored, without the shift.
    #[inline(always)]
    pub fn stored(&self, row: usize) -> &'a [T] {
        &self.values[row * self.width..][..self.width]
    }

    /// Overwrites `copy` with the shifted values of part of a row, which starts at column `first`.
    #[inline(always)]
    pub fn shift_row(&self, stored: &[T], first: usize, copy: &mut [T]) {
        let Some(shift) = &self.shift else { return copy.copy_from_slice(stored) };
        for ((copy, &x), &shift) in copy.iter_mut().zip(stored).zip(&shift[first..]) {
            *copy = x - shift;
        }
    }

    /// One shifted row: in place, or in `scratch` if there is a shift.
    #[inline(always)]
    pub fn row<'t>(&'t self, row: usize, scratch: &'t mut Scratch<T>) -> &'t [T] {
        if self.shift.is_none() {
            return self.stored(row);
        }
        let [copy] = scratch.parts([self.width]);
        self.shift_row(self.stored(row), 0, copy);
        copy
    }

    /// The length of the buffer that [`Self::tile`] needs.
    #[inline(always)]
    pub const fn tile_room(rows: usize, columns: usize) -> usize {
        rows * columns + SLACK
    }

    /// Some columns of one or more shifted rows: in place where that can be, else copied to `room`.
    #[inline(always)]
    pub fn tile<'t>(&'t self, rows: Rows, columns: Range<usize>, room: &'t mut [T]) -> Tile<'t, T> {
        let count = rows.count();
        let in_sequence = matches!(rows, Rows::Span(..)) || count == 1;
        let values = &self.values[rows.at(0) * self.width + columns.start..];
        if in_sequence
            && self.shift.is_none()
            && values.len() >= (count - 1) * self.width + columns.len().next_multiple_of(SLACK)
        {
            return Tile { values, stride: self.width };
        }
        if in_sequence && self.shift.is_none() && columns.len() == self.width {
            room[..count * self.width].copy_from_slice(&values[..count * self.width]);
            return Tile { values: room, stride: self.width };
        }
        for position in 0..count {
            if !in_sequence && position + ROWS_AHEAD < count {
                prefetch_all(&self.stored(rows.at(position + ROWS_AHEAD))[columns.clone()]);
            }
            let stored = &self.stored(rows.at(position))[columns.clone()];
            let copy = &mut room[position * columns.len()..][..columns.len()];
            self.shift_row(stored, columns.start, copy);
        }
        Tile { values: room, stride: columns.len() }
    }
}

/// Everything that a back end holds. Cloning copies no rows.
///
/// Parameters and gradients are flat: a row of weights per output, then a bias per output.
#[derive(Clone)]
pub struct Data<'a, T> {
    /// The matrix, which must be finite.
    pub features: Features<'a, T>,
    /// The model.
    pub loss: Loss,
    /// Scores per row; at least two for softmax.
    pub outputs: usize,
    /// `target_width` values per row.
    pub targets: Arc<[T]>,
    /// `outputs`; or 1, for a class index that stands for one-hot values. Softmax needs the latter.
    /// One output may have 2: its target, and an offset that is added to its score.
    pub target_width: usize,
    /// A factor on each row's loss; 1 if absent.
    pub weights: Option<Arc<[T]>>,
}

impl<T: Float> Data<'_, T> {
    /// How many weights and biases there are.
    #[inline(always)]
    pub fn parameters(&self) -> usize {
        self.outputs * (self.features.width + 1)
    }

    /// A row's stored targets.
    #[inline(always)]
    pub fn target(&self, row: usize) -> &[T] {
        &self.targets[row * self.target_width..][..self.target_width]
    }

    /// A row's weight.
    #[inline(always)]
    pub fn weight(&self, row: usize) -> T {
        self.weights.as_ref().map_or(T::ONE, |weights| weights[row])
    }

    /// Asks for all of a row that a step will read.
    #[inline(always)]
    pub fn prefetch(&self, row: usize) {
        prefetch_all(self.features.stored(row));
        self.prefetch_target(row);
    }

    /// Asks for a row's targets and weight.
    #[inline(always)]
    pub fn prefetch_target(&self, row: usize) {
        prefetch(self.target(row).as_ptr());
        if let Some(weights) = &self.weights {
            prefetch(&weights[row]);
        }
    }

    /// Replaces a block's row-major `scores` by residuals, sums those into `bias_sums`, and returns
    /// the block's loss: the step between the two products, for code that keeps them apart.
    pub fn residuals(&self, rows: Rows, scores: &mut [T], bias_sums: &mut [T]) -> f64 {
        let losses = &mut [T::ZERO; BLOCK][..rows.count()];
        self.row_losses(rows, scores, losses);
        order::sum_columns(scores, bias_sums);
        order::sum(losses, T::widen)
    }

    /// The part of [`Self::residuals`] in which rows are independent.
    pub fn row_losses(&self, rows: Rows, scores: &mut [T], losses: &mut [T]) {
        if self.outputs == 1 {
            return self.single_output_losses(rows, scores, losses);
        }
        vectorized!(for (position, (z, loss)) in scores.chunks_mut(self.outputs).zip(losses).enumerate() {
            let row = rows.at(position);
            *loss = self.loss.residuals(z, self.target(row), self.weight(row));
        });
    }

    /// [`Self::row_losses`] for one output. The rows of up to a block are lined up, so that they fill vectors.
    #[inline(never)]
    pub fn single_output_losses(&self, rows: Rows, scores: &mut [T], losses: &mut [T]) {
        let mut targets = [T::ZERO; BLOCK];
        for (row, (target, weight)) in rows.iter().zip(targets.iter_mut().zip(&mut *losses)) {
            (*target, *weight) = (self.targets[row * self.target_width], self.weight(row));
        }
        if self.target_width > 1 {
            rows.iter().zip(&mut *scores).for_each(|(row, score)| *score += self.target(row)[1]);
        }
        let lines = scores.iter_mut().zip(&targets[..rows.count()]).zip(losses);
        // A loop is only vectorised if it knows its loss.
        macro_rules! lined_up {
            ($loss:expr) => {
                vectorized!(for ((score, &target), loss) in lines {
                    *loss = $loss.residuals(std::slice::from_mut(score), &[target][..], *loss);
                })
            };
        }
        match self.loss {
            Loss::Logistic => lined_up!(Loss::Logistic),
            Loss::Poisson => lined_up!(Loss::Poisson),
            Loss::Gamma => lined_up!(Loss::Gamma),
            Loss::Tweedie(power) => lined_up!(Loss::Tweedie(power)),
            Loss::Svm => lined_up!(Loss::Svm),
            other => lined_up!(other),
        }
    }
}

//! Compressed sparse rows over borrowed slices, checked once.

use std::ops::Range;

use monolayer_core::{Float, vectorized};

use crate::stream::stream;

/// Column indices or row pointers of 32 or 64 bits, signed or not, read in place.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs)]
pub enum Indices<'a> {
    Narrow(&'a [u32]),
    Wide(&'a [u64]),
}

macro_rules! indices_from {
    ($($integer:ty),*) => {$(
        impl<'a> From<&'a [$integer]> for Indices<'a> {
            fn from(indices: &'a [$integer]) -> Self {
                match size_of::<$integer>() {
                    4 => Self::Narrow(bytemuck::cast_slice(indices)),
                    _ => Self::Wide(bytemuck::cast_slice(indices)),
                }
            }
        }
    )*};
}
indices_from!(i32, u32, i64, u64, usize);

/// Evaluates an expression with the slice inside [`Indices`], whichever its type.
macro_rules! either {
    ($indices:expr, $slice:ident => $body:expr) => {
        match $indices {
            Indices::Narrow($slice) => $body,
            Indices::Wide($slice) => $body,
        }
    };
}

impl Indices<'_> {
    #[inline(always)]
    fn len(self) -> usize {
        either!(self, indices => indices.len())
    }

    #[inline(always)]
    fn at(self, position: usize) -> usize {
        either!(self, indices => indices[position] as usize)
    }

    /// With its top bit set, a number is far likelier to be negative than huge.
    fn as_written(self, position: usize) -> i64 {
        match self {
            Self::Narrow(indices) => indices[position].cast_signed().into(),
            Self::Wide(indices) => indices[position].cast_signed(),
        }
    }
}

/// What is wrong with the arrays of a sparse matrix. Messages count rows from 1.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[allow(missing_docs)]
pub enum Malformed {
    #[error("a sparse matrix must have 1 to {} features, not {width}", i32::MAX)]
    Width { width: usize },
    #[error("the sparse matrix has {indices} column indices but {values} values")]
    Lengths { indices: usize, values: usize },
    #[error("the sparse matrix has no row pointers; it needs one more than it has rows")]
    NoPointers,
    #[error(
        "the row pointers of the sparse matrix are broken: row {} runs from {start} to {end}, of {entries} entries",
        row + 1
    )]
    Pointers { row: usize, start: i64, end: i64, entries: usize },
    #[error(
        "row {} of the sparse matrix has the column index {index}; it must be from 0 to {}",
        row + 1, width - 1
    )]
    Index { row: usize, index: i64, width: usize },
    /// All else is in order, so [`Owned::canonical`](crate::Owned::canonical) would succeed.
    #[error("the column indices in row {} of the sparse matrix are unsorted or repeated", row + 1)]
    Unsorted { row: usize },
}

/// A matrix in compressed sparse rows. Each row's columns ascend, and lie within the width.
#[derive(Clone, Copy, Debug)]
pub struct Compressed<'a, T> {
    pub(crate) values: Option<&'a [T]>,
    pub(crate) columns: Indices<'a>,
    pub(crate) starts: Indices<'a>,
    pub(crate) width: usize,
}

impl<'a, T: Float> Compressed<'a, T> {
    /// Row `i` has the entries from `starts[i]` up to `starts[i + 1]`. Without `values`, each is 1.
    pub fn new(
        values: Option<&'a [T]>,
        columns: Indices<'a>,
        starts: Indices<'a>,
        width: usize,
    ) -> Result<Self, Malformed> {
        let entries = columns.len();
        if !(1..=i32::MAX as usize).contains(&width) {
            return Err(Malformed::Width { width });
        } else if let Some(values) = values.filter(|values| values.len() != entries) {
            return Err(Malformed::Lengths { indices: entries, values: values.len() });
        }
        for row in 0..starts.len().checked_sub(1).ok_or(Malformed::NoPointers)? {
            if starts.at(row) > starts.at(row + 1) || starts.at(row + 1) > entries {
                let (start, end) = (starts.as_written(row), starts.as_written(row + 1));
                return Err(Malformed::Pointers { row, start, end, entries });
            }
        }
        let matrix = Self { values, columns, starts, width };
        vectorized!(matrix.check_columns()).map(|()| matrix.without_ones())
    }

    #[inline(always)]
    fn check_columns(&self) -> Result<(), Malformed> {
        let (Self { columns, width, .. }, mut outcome) = (*self, Ok(()));
        for row in 0..self.rows() {
            let is_canonical = either!(columns, columns => {
                let columns = &columns[self.span(row)];
                // Without an early exit, this is vectorised.
                (1..columns.len()).fold(true, |all, next| all & (columns[next - 1] < columns[next]))
                    && columns.last().is_none_or(|&last| (last as usize) < width)
            });
            if is_canonical {
                continue;
            } else if let Some(entry) = self.span(row).find(|&entry| columns.at(entry) >= width) {
                return Err(Malformed::Index { row, index: columns.as_written(entry), width });
            }
            outcome = outcome.and(Err(Malformed::Unsorted { row }));
        }
        outcome
    }

    /// Values that are all 1 need not be read again.
    pub(crate) fn without_ones(self) -> Self {
        let are_ones = |values: &[T]| values.iter().fold(true, |all, &value| all & (value == T::ONE));
        Self { values: self.values.filter(|values| !values.chunks(256).all(are_ones)), ..self }
    }

    /// Features in a row.
    pub fn width(&self) -> usize {
        self.width
    }

    /// How many rows there are.
    pub fn rows(&self) -> usize {
        self.starts.len() - 1
    }

    /// How many entries are stored.
    pub fn entries(&self) -> usize {
        self.starts.at(self.rows()) - self.starts.at(0)
    }

    /// The entries of an average row, rounded up.
    pub fn entries_per_row(&self) -> usize {
        self.entries().div_ceil(self.rows().max(1))
    }

    #[inline(always)]
    pub(crate) fn span(&self, row: usize) -> Range<usize> {
        self.starts.at(row)..self.starts.at(row + 1)
    }

    /// The part of a span whose columns are in a range.
    #[inline(always)]
    pub(crate) fn narrowed(&self, span: Range<usize>, columns: &Range<usize>) -> Range<usize> {
        let first = |bound: usize| match bound {
            0 => span.start,
            _ if bound >= self.width => span.end,
            _ => {
                span.start
                    + either!(self.columns, all => all[span.clone()].partition_point(|&j| (j as usize) < bound))
            }
        };
        first(columns.start)..first(columns.end)
    }

    #[inline(always)]
    pub(crate) fn entry(&self, entry: usize) -> (usize, T) {
        (self.columns.at(entry), self.values.map_or(T::ONE, |values| values[entry]))
    }

    /// The column and the value of each entry in a row.
    pub fn row(&self, row: usize) -> impl ExactSizeIterator<Item = (usize, T)> + Clone {
        self.span(row).map(|entry| self.entry(entry))
    }

    /// Some columns of a row, with their zeros.
    pub fn written_out(&self, row: usize, columns: Range<usize>) -> Vec<T> {
        let mut values = vec![T::ZERO; columns.len()];
        self.for_each(self.narrowed(self.span(row), &columns), |column, x| {
            values[column - columns.start] = x
        });
        values
    }

    /// The value at a place, stored or not.
    #[inline(always)]
    pub fn at(&self, row: usize, column: usize) -> T {
        let mut rest = self.narrowed(self.span(row), &(column..self.width)).map(|entry| self.entry(entry));
        rest.next().filter(|entry| entry.0 == column).map_or(T::ZERO, |entry| entry.1)
    }

    /// Visits a span of entries, with a loop of its own for each kind of storage.
    #[inline(always)]
    pub(crate) fn for_each(&self, span: Range<usize>, mut visit: impl FnMut(usize, T)) {
        either!(self.columns, columns => stream(
            &columns[span.clone()],
            self.values.map(|values| &values[span]),
            #[inline(always)]
            |column, value| visit(column as usize, value),
        ))
    }
}

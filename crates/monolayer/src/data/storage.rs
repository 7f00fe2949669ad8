//! The two layouts of a matrix. Whatever is computed from them has the same bits.

use std::borrow::Cow;
use std::ops::Range;

use monolayer_core::{Float, Level, Moments, Rows};
use monolayer_parallel::Threads;
use monolayer_sparse::{Compressed, Sparse};

#[derive(Clone, Copy, Debug)]
pub(crate) enum Storage<'a, T> {
    Dense { values: &'a [T], width: usize },
    Sparse(Compressed<'a, T>),
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Typed<'a> {
    F32(Storage<'a, f32>),
    F64(Storage<'a, f64>),
}

/// Evaluates an expression with the [`Storage`] inside [`Typed`], whichever its type.
macro_rules! typed {
    ($typed:expr, $storage:ident => $body:expr) => {
        match $typed {
            $crate::data::Typed::F32($storage) => $body,
            $crate::data::Typed::F64($storage) => $body,
        }
    };
}
pub(crate) use typed;

impl<'a, T: Float> Storage<'a, T> {
    pub fn width(&self) -> usize {
        match self {
            Self::Dense { width, .. } => *width,
            Self::Sparse(matrix) => matrix.width(),
        }
    }

    pub fn rows(&self) -> usize {
        match self {
            Self::Dense { values, width } => values.len() / width,
            Self::Sparse(matrix) => matrix.rows(),
        }
    }

    pub fn compressed(&self) -> Option<Compressed<'a, T>> {
        match self {
            Self::Dense { .. } => None,
            Self::Sparse(matrix) => Some(*matrix),
        }
    }

    /// The column and the value of each entry that a row stores.
    pub fn entries(&self, row: usize) -> impl Iterator<Item = (usize, T)> {
        let (dense, sparse) = match self {
            Self::Dense { values, width } => (&values[row * width..][..*width], None),
            Self::Sparse(matrix) => (&[][..], Some(matrix.row(row))),
        };
        dense.iter().copied().enumerate().chain(sparse.into_iter().flatten())
    }

    /// Some columns of a row, with their zeros.
    #[inline(always)]
    pub fn part(&self, row: usize, columns: Range<usize>) -> Cow<'a, [T]> {
        match self {
            Self::Dense { values, width } => Cow::Borrowed(&values[row * width..][columns]),
            Self::Sparse(matrix) => Cow::Owned(matrix.written_out(row, columns)),
        }
    }

    pub fn moments(&self, weights: Option<&[T]>, rows: Rows, threads: &Threads) -> Moments {
        match *self {
            Self::Dense { values, width } => Moments::of(values, width, weights, rows, threads),
            Self::Sparse(matrix) => Sparse::new(matrix, Level::new(), threads.clone()).moments(weights, rows),
        }
    }
}

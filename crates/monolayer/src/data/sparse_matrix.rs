//! A sparse matrix that owns its arrays.

use std::any::Any;

use monolayer_core::Float;
use monolayer_sparse::{Indices, Owned, Shift};

use super::matrix::Matrix;
use super::storage::{Storage, Typed, typed};
use crate::error::{Error, Result};

/// Compressed sparse rows, for a caller who has none that [`Matrix::sparse`] could borrow.
#[derive(Clone, Debug)]
pub struct SparseMatrix<T>(Owned<T>);

impl<T: Float> SparseMatrix<T> {
    /// No rows yet.
    pub fn new(width: usize) -> Result<Self> {
        Ok(Self(Owned::new(width)?))
    }

    /// A copy of arrays as [`Matrix::sparse`] takes them, but whose columns may be unsorted or repeated.
    pub fn canonical<'a>(
        values: &[T],
        columns: impl Into<Indices<'a>>,
        starts: impl Into<Indices<'a>>,
        width: usize,
    ) -> Result<Self> {
        Ok(Self(Owned::canonical(Some(values), columns.into(), starts.into(), width)?))
    }

    /// Appends a row of (column, value) in any order. Values in one column add up, in the order given.
    pub fn push_row(&mut self, entries: &mut [(usize, T)]) -> Result<()> {
        Ok(self.0.push_row(entries)?)
    }

    /// As a fit or a prediction takes it.
    pub fn matrix(&self) -> Matrix<'_> {
        let any: &dyn Any = &self.0;
        let single =
            any.downcast_ref::<Owned<f32>>().map(|owned| Typed::F32(Storage::Sparse(owned.borrowed())));
        let double =
            || any.downcast_ref::<Owned<f64>>().map(|owned| Typed::F64(Storage::Sparse(owned.borrowed())));
        Matrix { values: single.or_else(double).expect("a float is f32 or f64"), origin: None, offsets: None }
    }
}

impl SparseMatrix<f32> {
    /// What [`narrow`](crate::narrow) makes of the same values, without the zeros.
    pub fn narrow(matrix: Matrix) -> Result<(Self, Vec<f64>)> {
        Self::narrow_for(matrix, None)
    }

    /// The same for [`narrow_for`](crate::narrow_for).
    pub fn narrow_for(matrix: Matrix, training: Option<&[u32]>) -> Result<(Self, Vec<f64>)> {
        let (mut origin, mut narrowed) = (matrix.far_means(training)?, Self::new(matrix.width())?);
        let (shift, mut shifted, mut entries) = (Shift::new(&origin), Vec::new(), Vec::new());
        for row in 0..matrix.rows() {
            typed!(matrix.values, storage => match storage {
                Storage::Sparse(compressed) => shift.read(&compressed, row, &mut shifted),
                _ => shifted.extend(storage.entries(row).map(|(column, x)| (column, x.widen() - origin[column]))),
            });
            entries.clear();
            entries.extend(shifted.drain(..).map(|(column, value)| (column, value as f32)));
            if let Some(&(feature, _)) = entries.iter().find(|entry| !entry.1.is_finite()) {
                return Err(Error::OutOfRange { feature });
            }
            narrowed.push_row(&mut entries)?;
        }
        origin
            .iter_mut()
            .zip(matrix.origin.unwrap_or_default())
            .for_each(|(origin, earlier)| *origin += earlier);
        Ok((narrowed, origin))
    }
}

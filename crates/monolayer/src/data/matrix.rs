//! A borrowed matrix of either float type.

use std::num::NonZero;
use std::sync::Arc;

use monolayer_core::math::log;
use monolayer_core::{Float, Link, Moments, Rows, vectorized};
use monolayer_parallel::Threads;
use monolayer_sparse::{Compressed, Indices};

use super::storage::{Storage, Typed, typed};
use crate::error::{Error, Result, require};

/// Floats of either type. A fit computes its passes in the type of its matrix.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs)]
pub enum Values<'a> {
    F32(&'a [f32]),
    F64(&'a [f64]),
}

impl<'a> From<&'a [f32]> for Values<'a> {
    fn from(values: &'a [f32]) -> Self {
        Self::F32(values)
    }
}

impl<'a> From<&'a [f64]> for Values<'a> {
    fn from(values: &'a [f64]) -> Self {
        Self::F64(values)
    }
}

/// A matrix of features, dense or sparse. Both give the same model and the same predictions, to the bit.
#[derive(Clone, Copy, Debug)]
pub struct Matrix<'a> {
    pub(crate) values: Typed<'a>,
    pub(crate) origin: Option<&'a [f64]>,
    pub(super) offsets: Option<&'a [f64]>,
}

impl<'a> Matrix<'a> {
    /// Rows of `width` features, one after another.
    pub fn new(values: impl Into<Values<'a>>, width: usize) -> Result<Self> {
        let (length, values) = match values.into() {
            Values::F32(values) => (values.len(), Typed::F32(Storage::Dense { values, width })),
            Values::F64(values) => (values.len(), Typed::F64(Storage::Dense { values, width })),
        };
        require!(width > 0, "there are no features");
        require!(length % width == 0, "{length} values do not make whole rows of {width} features");
        Ok(Self { values, origin: None, offsets: None })
    }

    /// Compressed sparse rows: row `i` has the `values` and `columns` from `starts[i]` up to `starts[i + 1]`.
    /// Its columns must ascend; if they may not, see [`SparseMatrix::canonical`](crate::SparseMatrix::canonical).
    ///
    /// ```
    /// // 0 7 0
    /// // 5 0 6
    /// let matrix = monolayer::Matrix::sparse(&[7.0, 5.0, 6.0][..], &[1, 0, 2][..], &[0, 1, 3][..], 3)?;
    /// assert_eq!((matrix.rows(), matrix.sparse_entries()), (2, Some(3)));
    /// # Ok::<(), monolayer::Error>(())
    /// ```
    pub fn sparse(
        values: impl Into<Values<'a>>,
        columns: impl Into<Indices<'a>>,
        starts: impl Into<Indices<'a>>,
        width: usize,
    ) -> Result<Self> {
        let (columns, starts) = (columns.into(), starts.into());
        let values = match values.into() {
            Values::F32(values) => {
                Typed::F32(Storage::Sparse(Compressed::new(Some(values), columns, starts, width)?))
            }
            Values::F64(values) => {
                Typed::F64(Storage::Sparse(Compressed::new(Some(values), columns, starts, width)?))
            }
        };
        Ok(Self { values, origin: None, offsets: None })
    }

    /// A [sparse](Self::sparse) matrix whose every entry is a 1 of type `T`.
    pub fn sparse_ones<T: Float>(
        columns: impl Into<Indices<'a>>,
        starts: impl Into<Indices<'a>>,
        width: usize,
    ) -> Result<Self> {
        let (columns, starts) = (columns.into(), starts.into());
        let values = match size_of::<T>() {
            4 => Typed::F32(Storage::Sparse(Compressed::new(None, columns, starts, width)?)),
            _ => Typed::F64(Storage::Sparse(Compressed::new(None, columns, starts, width)?)),
        };
        Ok(Self { values, origin: None, offsets: None })
    }

    /// Says that `origin` was subtracted from each row, as [`narrow`] does. Models stay in the first units.
    pub fn with_origin(self, origin: &'a [f64]) -> Result<Self> {
        let fits = origin.len() == self.width() && origin.iter().all(|value| value.is_finite());
        require!(fits, "the origin must be {} finite numbers", self.width());
        Ok(Self { origin: Some(origin), ..self })
    }

    /// Adds a number to each row's score, after the bias: a feature whose weight is held at 1. It is for
    /// models with one output, in fits and predictions alike. An exposure goes in by its [logarithm](log_exposures).
    pub fn with_offsets(self, offsets: &'a [f64]) -> Result<Self> {
        require!(
            offsets.len() == self.rows(),
            "there are {} rows but {} offsets",
            self.rows(),
            offsets.len()
        );
        Ok(Self { offsets: Some(offsets), ..self })
    }

    pub(crate) fn without_offsets(self) -> Self {
        Self { offsets: None, ..self }
    }

    /// Each row's offset, if there are any.
    pub fn offsets(&self) -> Option<&'a [f64]> {
        self.offsets
    }

    /// Checks that any offsets of `rows` suit a model. Messages count from `first_row`.
    pub(crate) fn check_offsets(
        &self,
        rows: Rows,
        (link, outputs): (Link, usize),
        first_row: usize,
    ) -> Result<()> {
        let Some(offsets) = self.offsets else { return Ok(()) };
        require!(outputs == 1, "an offset or exposure needs a model with one output, and this has {outputs}");
        let (most, advice) = match link {
            Link::Log => (200.0, ", as it is added to the logarithm of the mean; is it an exposure?"),
            _ => (1e30, ""),
        };
        let Some(row) = rows.iter().find(|&row| !(-most..=most).contains(&offsets[row])) else {
            return Ok(());
        };
        let rule = format!("it must be from -{most:?} to {most:?}{advice}");
        Err(Error::InvalidValue { what: "offset", row: first_row + row, value: offsets[row], rule })
    }

    /// Features in a row.
    pub fn width(&self) -> usize {
        typed!(self.values, storage => storage.width())
    }

    /// How many rows there are.
    pub fn rows(&self) -> usize {
        typed!(self.values, storage => storage.rows())
    }

    /// How many entries it stores, if it is sparse.
    pub fn sparse_entries(&self) -> Option<usize> {
        typed!(self.values, storage => storage.compressed().map(|matrix| matrix.entries()))
    }

    /// Whether its floats are `f32`.
    pub fn is_f32(&self) -> bool {
        matches!(self.values, Typed::F32(_))
    }

    /// The first value among `rows` that is not finite, as an error.
    pub(crate) fn check_finite(&self, rows: Rows, first_row: usize) -> Result<()> {
        typed!(self.values, storage => for row in rows.iter() {
            if let Some((feature, value)) = storage.entries(row).find(|entry| !entry.1.is_finite()) {
                return Err(Error::NotFinite { row: first_row + row, feature, value: value.widen() });
            }
        });
        Ok(())
    }

    /// What narrowing subtracts: the mean of each column that is far from zero.
    pub(super) fn far_means(&self, rows: Option<&[u32]>) -> Result<Vec<f64>> {
        let are_rows = rows.unwrap_or_default().iter().all(|&row| (row as usize) < self.rows());
        require!(are_rows, "a row was asked for that is not among the {}", self.rows());
        let (rows, alone) =
            (rows.map_or(Rows::Span(0, self.rows()), Rows::Picked), Threads::new(NonZero::new(1)));
        if rows.count() == 0 {
            return Ok(vec![0.0; self.width()]);
        }
        let moments = typed!(self.values, storage => storage.moments(None, rows, &alone));
        if !f64::all_finite(&moments.mean) {
            self.check_finite(rows, 0)?;
        }
        Ok((0..self.width())
            .map(|column| if is_offset(&moments, column) { moments.mean[column] } else { 0.0 })
            .collect())
    }
}

/// The [offsets](Matrix::with_offsets) that make a model with a log link predict in proportion to each row's exposure.
pub fn log_exposures(exposures: &[f64]) -> Result<Vec<f64>> {
    if let Some(row) = exposures.iter().position(|exposure| !(1e-80..=1e80).contains(exposure)) {
        let value = exposures[row];
        let rule = if value > 0.0 { "it must be from 1e-80 to 1e80" } else { "it must be above 0" };
        return Err(Error::InvalidValue { what: "exposure", row, value, rule: rule.into() });
    }
    let mut offsets = exposures.to_vec();
    vectorized!(for offset in &mut offsets {
        *offset = log(*offset);
    });
    Ok(offsets)
}

/// Narrows a matrix to `f32`, and returns it with the origin for [`Matrix::with_origin`]. A column
/// far from zero has its mean subtracted first, or narrowing would keep the offset and lose the rest.
pub fn narrow(values: &[f64], width: usize) -> Result<(Vec<f32>, Vec<f64>)> {
    narrow_for(values, width, None)
}

/// [`narrow`], with the means of just the `training` rows, so that the others change no bit of a fit.
pub fn narrow_for(values: &[f64], width: usize, training: Option<&[u32]>) -> Result<(Vec<f32>, Vec<f64>)> {
    let origin = Matrix::new(values, width)?.far_means(training)?;
    let mut narrowed = Vec::with_capacity(values.len());
    for row in values.chunks(width) {
        narrowed.extend(row.iter().zip(&origin).map(|(value, origin)| (value - origin) as f32));
    }
    match narrowed.iter().position(|value| !value.is_finite()) {
        Some(index) => Err(Error::OutOfRange { feature: index % width }),
        None => Ok((narrowed, origin)),
    }
}

/// Whether a column is so far from zero that it is read with its mean subtracted.
pub(crate) fn is_offset(moments: &Moments, column: usize) -> bool {
    moments.mean[column] * moments.mean[column] * moments.weight > 64.0 * moments.squares[column]
}

/// A shift as a back end takes it: absent when there is nothing to subtract.
pub(crate) fn narrowed_shift<T: Float>(shift: &[f64]) -> Option<Arc<[T]>> {
    shift.iter().any(|&shift| shift != 0.0).then(|| T::narrow_all(shift).into())
}

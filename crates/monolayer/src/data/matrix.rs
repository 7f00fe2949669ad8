//! A borrowed matrix of either float type.

use std::sync::Arc;

use monolayer_core::tree::InOrder;
use monolayer_core::{Float, Moments, Rows};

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

/// Evaluates an expression with the slice inside [`Values`], whichever its type.
macro_rules! typed {
    ($values:expr, $slice:ident => $body:expr) => {
        match $values {
            $crate::data::Values::F32($slice) => $body,
            $crate::data::Values::F64($slice) => $body,
        }
    };
}
pub(crate) use typed;

/// A row-major matrix of features.
#[derive(Clone, Copy, Debug)]
pub struct Matrix<'a> {
    pub(crate) values: Values<'a>,
    pub(crate) origin: Option<&'a [f64]>,
    width: usize,
}

impl<'a> Matrix<'a> {
    /// Rows of `width` features, one after another.
    pub fn new(values: impl Into<Values<'a>>, width: usize) -> Result<Self> {
        let values = values.into();
        let length = typed!(values, values => values.len());
        require!(width > 0, "there are no features");
        require!(length % width == 0, "{length} values do not make whole rows of {width} features");
        Ok(Self { values, origin: None, width })
    }

    /// Says that `origin` was subtracted from each row, as [`narrow`] does. Models stay in the first units.
    pub fn with_origin(self, origin: &'a [f64]) -> Result<Self> {
        let fits = origin.len() == self.width && origin.iter().all(|value| value.is_finite());
        require!(fits, "the origin must be {} finite numbers", self.width);
        Ok(Self { origin: Some(origin), ..self })
    }

    /// Features in a row.
    pub fn width(&self) -> usize {
        self.width
    }

    /// How many rows there are.
    pub fn rows(&self) -> usize {
        typed!(self.values, values => values.len()) / self.width
    }

    /// The first value among `rows` that is not finite, as an error.
    pub(crate) fn check_finite(&self, rows: Rows, first_row: usize) -> Result<()> {
        for row in rows.iter() {
            for feature in 0..self.width {
                let value = typed!(self.values, values => values[row * self.width + feature].widen());
                if !value.is_finite() {
                    return Err(Error::NotFinite { row: first_row + row, feature, value });
                }
            }
        }
        Ok(())
    }
}

/// Narrows a matrix to `f32`, and returns it with the origin for [`Matrix::with_origin`]. A column
/// far from zero has its mean subtracted first, or narrowing would keep the offset and lose the rest.
pub fn narrow(values: &[f64], width: usize) -> Result<(Vec<f32>, Vec<f64>)> {
    let matrix = Matrix::new(values, width)?;
    let rows = Rows::Span(0, matrix.rows());
    let mut origin = vec![0.0; width];
    if rows.count() > 0 {
        let moments = Moments::of::<f64, f64>(values, width, None, rows, &InOrder);
        if moments.mean.iter().any(|mean| !mean.is_finite()) {
            matrix.check_finite(rows, 0)?;
        }
        for column in (0..width).filter(|&column| is_offset(&moments, column)) {
            origin[column] = moments.mean[column];
        }
    }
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
    moments.mean[column].abs() > 8.0 * moments.deviation(column)
}

/// A shift as a back end takes it: absent when there is nothing to subtract.
pub(crate) fn narrowed_shift<T: Float>(shift: &[f64]) -> Option<Arc<[T]>> {
    shift.iter().any(|&shift| shift != 0.0).then(|| T::narrow_all(shift).into())
}

//! The data of a fit, borrowed from the caller.

use std::fmt;

use monolayer_core::tree::InOrder;
use monolayer_core::{Float, Moments, Rows};
use serde::{Deserialize, Serialize};

use crate::error::require;
use crate::problem::is_offset;
use crate::{Error, Result};

/// The name of a class.
#[derive(Clone, Debug, PartialEq, PartialOrd, Serialize, Deserialize)]
#[serde(untagged)]
#[allow(missing_docs)]
pub enum Label {
    Bool(bool),
    Integer(i64),
    Number(f64),
    Text(String),
}

impl fmt::Display for Label {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Bool(value) => value.fmt(formatter),
            Self::Integer(value) => value.fmt(formatter),
            Self::Number(value) => value.fmt(formatter),
            Self::Text(value) => value.fmt(formatter),
        }
    }
}

impl From<&str> for Label {
    fn from(text: &str) -> Self {
        Self::Text(text.into())
    }
}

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
            $crate::Values::F32($slice) => $body,
            $crate::Values::F64($slice) => $body,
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

/// What each row should predict.
#[derive(Clone, Copy, Debug)]
pub enum Target<'a> {
    /// One class per row.
    Classes {
        /// Each row's index into `labels`.
        codes: &'a [u32],
        /// The classes, sorted.
        labels: &'a [Label],
    },
    /// Numbers. For the sigmoid models they must be between 0 and 1.
    Values {
        /// `width` numbers per row.
        values: &'a [f64],
        /// How many outputs the model has.
        width: usize,
    },
}

/// Features and targets.
#[derive(Clone, Copy, Debug)]
pub struct Dataset<'a> {
    /// The features, which are never copied.
    pub matrix: Matrix<'a>,
    /// A target for every row of the matrix.
    pub target: Target<'a>,
    /// A weight of at least 0 for every row of the matrix; 1 if absent.
    pub weights: Option<&'a [f64]>,
    /// The rows to use, in order; all if absent. The result is that of a matrix of just these.
    pub rows: Option<&'a [u32]>,
}

impl<'a> Dataset<'a> {
    /// The most rows of a matrix.
    pub const MOST_ROWS: usize = u32::MAX as usize;
    /// The most classes or outputs.
    pub const MOST_OUTPUTS: usize = 1 << 20;

    /// All rows, with equal weights.
    pub fn new(matrix: Matrix<'a>, target: Target<'a>) -> Self {
        Self { matrix, target, weights: None, rows: None }
    }

    pub(crate) fn selected(&self) -> Rows<'a> {
        self.rows.map_or(Rows::Span(0, self.matrix.rows()), Rows::Picked)
    }

    pub(crate) fn weight(&self, row: usize) -> f64 {
        self.weights.map_or(1.0, |weights| weights[row])
    }

    /// Checks all but the matrix, which the first pass over it checks. Messages count from `first_row`.
    pub(crate) fn check(&self, first_row: usize) -> Result<()> {
        let (count, rows) = (self.matrix.rows(), self.selected());
        let place = |row: usize| first_row + row + 1;
        require!(rows.count() > 0, "there are no rows");
        require!(count <= Self::MOST_ROWS, "{count} rows are more than the limit of {}", Self::MOST_ROWS);
        if let Some(row) = self.rows.and_then(|rows| rows.iter().find(|&&row| row as usize >= count)) {
            return Err(Error::Data(format!("row {} was asked for, of {count}", place(*row as usize))));
        }
        let (outputs, width, length) = match self.target {
            Target::Classes { codes, labels } => (labels.len(), 1, codes.len()),
            Target::Values { values, width } => (width, width, values.len()),
        };
        let most = Self::MOST_OUTPUTS;
        require!(
            (1..=most).contains(&outputs),
            "there are {outputs} classes or outputs; 1 to {most} are allowed"
        );
        require!(length == count * width, "there are {count} rows but {} targets", length / width);
        match self.target {
            Target::Classes { codes, .. } => {
                if let Some(row) = rows.iter().find(|&row| codes[row] as usize >= outputs) {
                    let code = codes[row];
                    return Err(Error::Data(format!(
                        "row {} has class code {code}, of {outputs}",
                        place(row)
                    )));
                }
            }
            Target::Values { values, .. } => {
                for row in rows.iter() {
                    for value in &values[row * width..][..width] {
                        require!(
                            value.is_finite(),
                            "the target of row {} is {value}; it must be finite",
                            place(row)
                        );
                    }
                }
            }
        }
        if let Some(weights) = self.weights {
            require!(weights.len() == count, "there are {count} rows but {} row weights", weights.len());
            for row in rows.iter() {
                let (weight, usable) = (weights[row], weights[row].is_finite() && weights[row] >= 0.0);
                require!(
                    usable,
                    "the weight of row {} is {weight}; it must be finite and not negative",
                    place(row)
                );
            }
        }
        Ok(())
    }
}

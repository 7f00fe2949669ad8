//! The command line's encoding of tables, for data frames.

use monolayer_table::{Error, Frame, Notes, ReadOptions, Roles, Setting, Values};
use numpy::{PyArray1, PyReadonlyArray1};
use pyo3::exceptions::{PyMemoryError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::error::OrRaise;
use crate::parameters::count;

/// A `_frames.Column`.
#[derive(FromPyObject)]
pub enum Column<'py> {
    Numbers(PyReadonlyArray1<'py, f64>),
    Texts(PyReadonlyArray1<'py, i32>, Vec<String>),
}

type Columns<'py> = Vec<(String, Option<Column<'py>>)>;

/// The parameters of `TableEncoder`.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct Choices {
    categorical: Vec<String>,
    text: Vec<String>,
    drop: Vec<String>,
    keep: Vec<String>,
    missing: Vec<String>,
    decimal: Option<String>,
}

/// What `TableEncoder` calls a setting.
fn parameter(setting: Setting) -> &'static str {
    match setting {
        Setting::DecimalPoint => "`decimal=\"point\"`",
        Setting::DecimalComma => "`decimal=\"comma\"`",
        other => other.rust_name(),
    }
}

impl<T> OrRaise<T> for monolayer_table::Result<T> {
    fn or_raise(self) -> PyResult<T> {
        self.map_err(|error| match error {
            Error::Invalid(message) => PyValueError::new_err(format!("in X, {}", message.spell(parameter))),
            Error::Memory { .. } => PyMemoryError::new_err(error.to_string()),
            Error::Io(error) => error.into(),
        })
    }
}

fn frame<'a>(columns: &'a Columns) -> PyResult<Frame<'a>> {
    let values = |column: &'a Column| -> PyResult<Values<'a>> {
        Ok(match column {
            Column::Numbers(numbers) => Values::Numbers(numbers.as_slice()?.into()),
            Column::Texts(codes, texts) => {
                Values::Texts { codes: codes.as_slice()?.into(), texts: texts.into() }
            }
        })
    };
    let named =
        columns.iter().map(|(name, column)| Ok((name.clone(), column.as_ref().map(values).transpose()?)));
    Frame::new(named.collect::<PyResult<_>>()?).or_raise()
}

fn options(threads: &Bound<PyAny>) -> PyResult<ReadOptions> {
    let defaults = ReadOptions::default();
    match count("n_threads", threads)? {
        Some(0) => Err(PyValueError::new_err("n_threads must be a positive integer, not 0")),
        threads => Ok(ReadOptions { threads: threads.unwrap_or(defaults.threads), ..defaults }),
    }
}

fn texts(notes: &Notes) -> Vec<String> {
    notes.iter().map(|note| note.spell(parameter)).collect()
}

/// The encoding as JSON, whether sparse rows suit it, and the notes.
#[pyfunction]
pub fn learn_encoding(
    py: Python,
    columns: Columns,
    choices: Choices,
    weights: Option<PyReadonlyArray1<f64>>,
    threads: &Bound<PyAny>,
) -> PyResult<(String, bool, Vec<String>)> {
    let Choices { categorical, text, drop, keep, missing, decimal } = choices;
    let decimal = decimal.map(|mark| mark.parse()).transpose();
    let decimal = decimal.map_err(|error| PyValueError::new_err(format!("decimal: {error}")))?;
    let options = ReadOptions { categorical, text, missing, decimal, ..options(threads)? };
    let (frame, weights) =
        (frame(&columns)?, weights.as_ref().map(|weights| weights.as_slice()).transpose()?);
    let (roles, mut notes) = (Roles { drop, keep, ..Roles::default() }, Vec::new());
    let (encoding, is_sparse) =
        py.detach(|| frame.learn_encoding(&roles, weights, &options, &mut notes)).or_raise()?;
    Ok((serde_json::to_string(&encoding).expect("plain data"), is_sparse, texts(&notes)))
}

/// An encoding, parsed from the JSON that a model file or `learn_encoding` gave.
#[pyclass(frozen, module = "monolayer._native")]
pub struct Encoding(monolayer_table::Encoding);

#[pymethods]
impl Encoding {
    #[new]
    fn new(json: &str) -> PyResult<Self> {
        let damaged = |error| PyValueError::new_err(format!("the model's encoding is damaged: {error}"));
        serde_json::from_str(json).map(Self).map_err(damaged)
    }

    #[getter]
    fn width(&self) -> usize {
        self.0.features()
    }

    fn feature_names(&self) -> Vec<String> {
        self.0.feature_names()
    }

    /// For each column of categories, the numbers of its features.
    fn categories(&self) -> Vec<Vec<usize>> {
        self.0.categories().into_iter().map(Vec::from_iter).collect()
    }

    fn left_out(&self) -> Vec<(&str, &str)> {
        self.0.left_out().collect()
    }

    fn takes_its_features(&self) -> bool {
        self.0.takes_its_features()
    }

    /// The notes, with the flat matrix or the three arrays of CSR.
    fn encode<'py>(
        &self,
        py: Python<'py>,
        columns: Columns,
        sparse: bool,
        threads: &Bound<PyAny>,
    ) -> PyResult<Bound<'py, PyDict>> {
        let (frame, options, mut notes) =
            (frame(&columns)?, ReadOptions { sparse, ..options(threads)? }, Vec::new());
        let block = py.detach(|| frame.encode(&self.0, &options, &mut notes)).or_raise()?;
        let parts = PyDict::new(py);
        parts.set_item("notes", texts(&notes))?;
        parts.set_item("offsets", block.offsets.map(|offsets| PyArray1::from_vec(py, offsets)))?;
        match block.sparse {
            Some(rows) => {
                parts.set_item("values", PyArray1::from_vec(py, rows.values))?;
                parts.set_item("columns", PyArray1::from_vec(py, rows.columns))?;
                parts.set_item("starts", PyArray1::from_vec(py, rows.starts))?;
            }
            None => parts.set_item("values", PyArray1::from_vec(py, block.matrix))?,
        }
        Ok(parts)
    }
}

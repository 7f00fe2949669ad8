//! What Dask carries between processes: the two ends of [`monolayer::source`], and sums for scores.
//! Messages are MessagePack.

use std::ops::Range;

use monolayer::source::{self, BLOCK, Question, Source};
use monolayer::{Error, ValueSums, fit_path, fit_source, threads_within_memory};
use numpy::{PyReadonlyArray1, PyReadonlyArray2, PyUntypedArrayMethods};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict};

use crate::arrays::{Rows, in_rows};
use crate::error::OrRaise;
use crate::fit::without_gil;
use crate::parameters::{count, named};

fn encode<'py>(py: Python<'py>, message: &impl serde::Serialize) -> PyResult<Bound<'py, PyBytes>> {
    let bytes = rmp_serde::to_vec(message).map_err(|error| PyValueError::new_err(error.to_string()))?;
    Ok(PyBytes::new(py, &bytes))
}

fn decode<T: serde::de::DeserializeOwned>(bytes: &[u8]) -> PyResult<T> {
    rmp_serde::from_slice(bytes).map_err(|error| PyValueError::new_err(format!("a damaged message: {error}")))
}

/// The sums over one node of the tree.
#[pyclass(frozen, module = "monolayer._native")]
pub struct Answer(source::Answer);

#[pymethods]
impl Answer {
    #[new]
    fn new(bytes: &[u8]) -> PyResult<Self> {
        decode(bytes).map(Self)
    }

    fn __getnewargs__<'py>(&self, py: Python<'py>) -> PyResult<(Bound<'py, PyBytes>,)> {
        Ok((encode(py, &self.0)?,))
    }

    /// The parent of this node and its right sibling.
    fn join(&self, right: &Self) -> Self {
        Self(source::Answer::total(vec![self.0.clone(), right.0.clone()]))
    }
}

/// Some rows, as the first and their number.
type Span = (usize, usize);

fn blocks((first, count): Span) -> Range<usize> {
    first / BLOCK..(first + count).div_ceil(BLOCK)
}

fn span(blocks: Range<usize>, rows: usize) -> Span {
    (blocks.start * BLOCK, (blocks.end * BLOCK).min(rows) - blocks.start * BLOCK)
}

/// The fewest nodes that make up a piece, in the tree over so many rows.
#[pyfunction]
pub fn cover(piece: Span, rows: usize) -> Vec<Span> {
    source::cover(blocks(piece), rows.div_ceil(BLOCK)).into_iter().map(|node| span(node, rows)).collect()
}

/// What a node is added to, in the tree over so many rows.
#[pyfunction]
pub fn sibling(node: Span, rows: usize) -> Option<Span> {
    source::sibling(&blocks(node), rows.div_ceil(BLOCK)).map(|node| span(node, rows))
}

/// The CRC-32 of a partition.
#[pyfunction]
pub fn checksum(bytes: PyReadonlyArray1<u8>) -> PyResult<u32> {
    let slice = in_rows(&bytes)?;
    Ok(bytes.py().detach(|| crc32fast::hash(slice)))
}

/// What R² is made from, for some rows.
#[pyclass(frozen, module = "monolayer._native")]
pub struct SquareSums(ValueSums);

#[pymethods]
impl SquareSums {
    #[new]
    fn new(bytes: &[u8]) -> PyResult<Self> {
        decode(bytes).map(Self)
    }

    fn __getnewargs__<'py>(&self, py: Python<'py>) -> PyResult<(Bound<'py, PyBytes>,)> {
        Ok((encode(py, &self.0)?,))
    }

    fn merge(&self, other: &Self) -> Self {
        let mut sums = self.0.clone();
        sums.merge(&other.0);
        Self(sums)
    }

    fn r2(&self) -> f64 {
        self.0.metrics().r2
    }
}

/// The caller has checked that the shapes agree.
#[pyfunction]
pub fn square_sums(
    predictions: PyReadonlyArray2<f64>,
    targets: PyReadonlyArray2<f64>,
    weights: Option<PyReadonlyArray1<f64>>,
) -> PyResult<SquareSums> {
    let (py, outputs) = (targets.py(), targets.shape()[1]);
    let (predictions, targets) = (in_rows(&predictions)?, in_rows(&targets)?);
    let weights = weights.as_ref().map(in_rows).transpose()?;
    Ok(SquareSums(py.detach(|| ValueSums::of(predictions, targets, outputs, weights))))
}

/// A worker's side: the answer of one piece.
#[pyfunction]
pub fn ask(
    question: &[u8],
    rows: Rows,
    first_row: usize,
    backend: &Bound<PyAny>,
    threads: &Bound<PyAny>,
) -> PyResult<Answer> {
    let (py, data) = (backend.py(), rows.dataset()?);
    let (backend, threads) = (named(backend)?, count("n_threads", threads)?);
    py.detach(|| {
        let question = decode(question)?;
        source::shard(&data, first_row, backend, threads)
            .and_then(|mut shard| shard.ask(&question))
            .or_raise()
    })
    .map(Answer)
}

/// Rows behind a Python function from a question's bytes to an [`Answer`].
struct Remote {
    ask: Py<PyAny>,
    raised: Option<PyErr>,
}

impl Source for Remote {
    fn ask(&mut self, question: &Question) -> monolayer::Result<source::Answer> {
        let answer = Python::attach(|py| -> PyResult<_> {
            let answer = self.ask.bind(py).call1((encode(py, question)?,))?;
            Ok(answer.cast::<Answer>()?.get().0.clone())
        });
        answer.map_err(|error| {
            self.raised = Some(error);
            Error::Cancelled
        })
    }
}

/// The client's side: as `fit`, on the rows that `ask` answers for. `shape` is that of the weights.
#[pyfunction]
pub fn fit_remote<'py>(
    ask: Py<PyAny>,
    settings: &Bound<'py, PyDict>,
    strengths: Option<Vec<f64>>,
    shape: (usize, usize),
) -> PyResult<Vec<Bound<'py, PyDict>>> {
    let (py, mut settings) = (settings.py(), crate::settings::settings(settings)?);
    let models = strengths.as_ref().map_or(1, Vec::len);
    settings.threads = threads_within_memory(0, shape.1, shape.0, models, &settings).or_raise()?;
    let mut remote = Remote { ask, raised: None };
    let fits = without_gil(py, None, |observer| match &strengths {
        None => Ok(vec![fit_source(&mut remote, &settings, observer)?]),
        Some(strengths) => fit_path(&mut remote, &settings, strengths, observer),
    });
    remote.raised.map_or(fits, Err)
}

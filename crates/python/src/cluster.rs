//! What Dask carries between processes: the two ends of [`monolayer::source`], and sums for scores.
//! Messages are MessagePack.

use std::ops::Range;
use std::sync::OnceLock;

use monolayer::source::{self, BLOCK, Question, Source};
use monolayer::{
    Error, NormalEquations, Observer, Settings, ValueSums, fit_source, source_path_points,
    threads_within_memory, validate_source,
};
use numpy::{PyArray1, PyReadonlyArray1, PyReadonlyArray2, PyUntypedArrayMethods};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict};

use crate::arrays::{Rows, in_rows};
use crate::error::OrRaise;
use crate::fit::{describe, without_gil};
use crate::parameters::{count, named};
use crate::paths::{describe_fold, describe_points, strongest};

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
struct Remote<'a> {
    ask: &'a Py<PyAny>,
    raised: &'a OnceLock<PyErr>,
}

impl Source for Remote<'_> {
    fn ask(&mut self, question: &Question) -> monolayer::Result<source::Answer> {
        let answer = Python::attach(|py| -> PyResult<_> {
            let answer = self.ask.bind(py).call1((encode(py, question)?,))?;
            Ok(answer.cast::<Answer>()?.get().0.clone())
        });
        answer.map_err(|error| {
            self.raised.get_or_init(|| error);
            Error::Cancelled
        })
    }
}

/// The fields of `_cluster.Remote`: what answers for some rows, and the shape of their weights.
#[derive(FromPyObject)]
pub struct RemoteRows {
    ask: Py<PyAny>,
    shape: (usize, usize),
}

impl RemoteRows {
    /// Runs `work`, which keeps so many `models`, on the client. An exception from a worker is raised as it is.
    fn solve<R: Send>(
        &self,
        settings: &Bound<PyDict>,
        models: usize,
        work: impl FnOnce(Remote, &Settings, &mut Observer) -> monolayer::Result<R> + Send,
    ) -> PyResult<R> {
        let (py, mut settings, raised) =
            (settings.py(), crate::settings::settings(settings)?, OnceLock::new());
        settings.threads =
            threads_within_memory(0, self.shape.1, self.shape.0, models, &settings).or_raise()?;
        let remote = Remote { ask: &self.ask, raised: &raised };
        let result = without_gil(py, None, |observer| work(remote, &settings, observer));
        raised.into_inner().map_or(result, Err)
    }
}

/// As `fit`.
#[pyfunction]
pub fn fit_remote<'py>(rows: RemoteRows, settings: &Bound<'py, PyDict>) -> PyResult<Bound<'py, PyDict>> {
    let fit = rows
        .solve(settings, 1, |mut remote, settings, observer| fit_source(&mut remote, settings, observer))?;
    describe(settings.py(), &fit)
}

/// As `path`.
#[pyfunction]
pub fn path_remote<'py>(
    rows: RemoteRows,
    settings: &Bound<'py, PyDict>,
    strengths: Vec<f64>,
) -> PyResult<Bound<'py, PyDict>> {
    let points = rows.solve(settings, strengths.len(), |mut remote, settings, observer| {
        source_path_points(&mut remote, settings, &strengths, observer)
    })?;
    describe_points(settings.py(), &points, rows.shape.0 * rows.shape.1)
}

/// As `strongest_penalty`.
#[pyfunction]
pub fn strongest_penalty_remote(rows: RemoteRows, settings: &Bound<PyDict>) -> PyResult<f64> {
    rows.solve(settings, 0, |mut remote, settings, _| strongest(&mut remote, settings))
}

/// As `validate`, for one split.
#[pyfunction]
pub fn validate_remote<'py>(
    rows: RemoteRows,
    settings: &Bound<'py, PyDict>,
    split: (RemoteRows, Option<RemoteRows>),
    strengths: Vec<f64>,
    keeps_fits: bool,
) -> PyResult<Bound<'py, PyDict>> {
    let models = if keeps_fits { strengths.len() } else { 0 };
    let path = rows.solve(settings, models, |mut whole, settings, observer| {
        let mut training = Remote { ask: &split.0.ask, ..whole };
        let mut test = split.1.as_ref().map(|test| Remote { ask: &test.ask, ..whole });
        let test = test.as_mut().map(|test| test as &mut dyn Source);
        validate_source((&mut whole, &mut training, test), settings, &strengths, keeps_fits, observer)
    })?;
    describe_fold(settings.py(), &path)
}

/// What `leave_one_out_of_piece` needs, as a message; `None` for wide data.
#[pyfunction]
pub fn normal_equations<'py>(
    rows: RemoteRows,
    settings: &Bound<'py, PyDict>,
    strengths: Vec<f64>,
) -> PyResult<Option<Bound<'py, PyBytes>>> {
    let equations = rows.solve(settings, 0, |mut remote, settings, _| {
        NormalEquations::of(&mut remote, settings, &strengths)
    })?;
    equations.map(|equations| encode(settings.py(), &equations)).transpose()
}

/// A worker's side of `leave_one_out`: the residuals of one piece.
#[pyfunction]
pub fn leave_one_out_of_piece<'py>(
    equations: &[u8],
    rows: Rows<'py>,
    threads: &Bound<'py, PyAny>,
) -> PyResult<Bound<'py, PyArray1<f64>>> {
    let (py, data, threads) = (threads.py(), rows.dataset()?, count("n_threads", threads)?);
    let equations: NormalEquations = decode(equations)?;
    let residuals = without_gil(py, None, |observer| equations.leave_one_out(&data, threads, observer))?;
    Ok(PyArray1::from_vec(py, residuals))
}

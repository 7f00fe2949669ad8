//! The two ends of [`monolayer::source`], for Dask to carry between. Messages are MessagePack.

use monolayer::source::{self, Question, Source};
use monolayer::{Error, fit_path, fit_source};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict};

use crate::arrays::Rows;
use crate::error::OrRaise;
use crate::fit::watched;
use crate::settings::{count, named};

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

/// The client's side: as `fit`, on the rows that `ask` answers for.
#[pyfunction]
pub fn fit_remote<'py>(
    ask: Py<PyAny>,
    settings: &Bound<'py, PyDict>,
    strengths: Option<Vec<f64>>,
) -> PyResult<Vec<Bound<'py, PyDict>>> {
    let (py, settings) = (settings.py(), crate::settings::settings(settings)?);
    let mut remote = Remote { ask, raised: None };
    let fits = watched(py, None, |observer| match &strengths {
        None => Ok(vec![fit_source(&mut remote, &settings, observer)?]),
        Some(strengths) => fit_path(&mut remote, &settings, strengths, observer),
    });
    remote.raised.map_or(fits, Err)
}

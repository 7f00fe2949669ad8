//! Running a fit without the GIL, while Python can still stop it.

use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use monolayer::{Fit, Loss, Named, Observer, Stop};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::arrays::Rows;
use crate::error::OrRaise;
use crate::model::to_parts;

/// Taking the GIL from a busy thread takes 5 ms, so it is not done after every pass.
const BETWEEN_POLLS: Duration = Duration::from_millis(100);

/// An exception from `poll` or a signal handler ends it.
#[pyfunction]
pub fn fit<'py>(
    rows: Rows<'py>,
    settings: &Bound<'py, PyDict>,
    poll: Option<Py<PyAny>>,
) -> PyResult<Bound<'py, PyDict>> {
    let (py, data, settings) = (settings.py(), rows.dataset()?, crate::settings::settings(settings)?);
    describe(py, &without_gil(py, poll, |observer| monolayer::fit_observed(&data, &settings, observer))?)
}

/// Runs `work` without the GIL, with an observer that lets Python stop it.
pub fn without_gil<R: Send>(
    py: Python<'_>,
    poll: Option<Py<PyAny>>,
    work: impl FnOnce(&mut Observer) -> monolayer::Result<R> + Send,
) -> PyResult<R> {
    let (mut polled, mut raised) = (Instant::now(), Ok(()));
    let mut observer = |_| {
        if polled.elapsed() >= BETWEEN_POLLS {
            raised = Python::try_attach(|py| {
                py.check_signals()?;
                poll.as_ref().map_or(Ok(()), |poll| poll.call0(py).map(drop))
            })
            .unwrap_or(Ok(()));
            polled = Instant::now();
        }
        if raised.is_ok() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    };
    let result = py.detach(|| work(&mut observer));
    raised?;
    result.or_raise()
}

/// The arguments of `_model.Fit`.
pub fn describe<'py>(py: Python<'py>, fit: &Fit) -> PyResult<Bound<'py, PyDict>> {
    let fields = PyDict::new(py);
    fields.set_item("model", to_parts(py, &fit.model)?)?;
    fields.set_item("objective", fit.objective)?;
    let has_set_length = fit.stop == Stop::Epochs && fit.model.loss != Loss::Perceptron;
    fields.set_item("finished", fit.stop == Stop::Converged || has_set_length)?;
    fields.set_item("penalised", fit.l1 > 0.0 || fit.l2 > 0.0)?;
    fields.set_item("passes", fit.passes)?;
    fields.set_item("gap", fit.gap)?;
    fields.set_item("separable", fit.separable)?;
    fields.set_item("losses", &fit.losses)?;
    fields.set_item("backend", fit.backend.name())?;
    fields.set_item("learning_rate", fit.learning_rate)?;
    fields.set_item("warnings", fit.warnings())?;
    Ok(fields)
}

//! Running a fit without the GIL, while Python can still stop it.

use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use monolayer::{Fit, Named, Observer, Stop};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::arrays::Rows;
use crate::error::OrRaise;
use crate::model::to_parts;

/// Taking the GIL from a busy thread takes 5 ms, so it is not done after every pass.
const BETWEEN_POLLS: Duration = Duration::from_millis(100);

/// One fit, or one for each of `strengths`. An exception from `poll` or a signal handler ends it.
#[pyfunction]
pub fn fit<'py>(
    rows: Rows<'py>,
    settings: &Bound<'py, PyDict>,
    strengths: Option<Vec<f64>>,
    poll: Option<Py<PyAny>>,
) -> PyResult<Vec<Bound<'py, PyDict>>> {
    let (py, data, settings) = (settings.py(), rows.dataset()?, crate::settings::settings(settings)?);
    without_gil(py, poll, |observer| match &strengths {
        None => Ok(vec![monolayer::fit_observed(&data, &settings, observer)?]),
        Some(strengths) => monolayer::path(&data, &settings, strengths, observer),
    })
}

/// Runs `work` without the GIL, and returns the arguments of a `_model.Fit` for each of its fits.
pub fn without_gil<'py>(
    py: Python<'py>,
    poll: Option<Py<PyAny>>,
    work: impl FnOnce(&mut Observer) -> monolayer::Result<Vec<Fit>> + Send,
) -> PyResult<Vec<Bound<'py, PyDict>>> {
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
    let fits = py.detach(|| work(&mut observer));
    raised?;
    fits.or_raise()?.iter().map(|fit| describe(py, fit)).collect()
}

fn describe<'py>(py: Python<'py>, fit: &Fit) -> PyResult<Bound<'py, PyDict>> {
    let fields = PyDict::new(py);
    fields.set_item("model", to_parts(py, &fit.model)?)?;
    fields.set_item("objective", fit.objective)?;
    fields.set_item("finished", matches!(fit.stop, Stop::Converged | Stop::Epochs))?;
    fields.set_item("passes", fit.passes)?;
    fields.set_item("gap", fit.gap)?;
    fields.set_item("separable", fit.separable)?;
    fields.set_item("losses", &fit.losses)?;
    fields.set_item("backend", fit.backend.name())?;
    fields.set_item("learning_rate", fit.learning_rate)?;
    fields.set_item("warnings", fit.warnings())?;
    Ok(fields)
}

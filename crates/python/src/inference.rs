//! The table of coefficients, as the columns that `_summary` makes a frame of.

use monolayer::{Estimate, Inference, Ratio};
use numpy::PyArray1;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::arrays::Rows;
use crate::error::OrRaise;
use crate::model::Parts;

/// Each of `groups` is the first feature of a category and one past its last.
#[pyfunction]
pub fn coefficients<'py>(
    rows: Rows<'py>,
    model: Parts<'py>,
    settings: &Bound<'py, PyDict>,
    robust: bool,
    groups: Vec<(usize, usize)>,
) -> PyResult<Bound<'py, PyDict>> {
    let (py, data, model) = (settings.py(), rows.dataset()?, model.model()?);
    let (settings, groups) =
        (crate::settings::settings(settings)?, groups.into_iter().map(|(start, end)| start..end));
    let inference = Inference { robust, groups: &Vec::from_iter(groups) };
    let table = py.detach(|| monolayer::coefficients(&model, &data, &settings, &inference)).or_raise()?;

    let (columns, rows) = (PyDict::new(py), || table.rows.iter());
    columns.set_item("output", Vec::from_iter(rows().map(|row| row.output)))?;
    columns.set_item("feature", Vec::from_iter(rows().map(|row| row.feature)))?;
    columns.set_item("reference", Vec::from_iter(rows().map(|row| row.reference)))?;
    columns.set_item("note", Vec::from_iter(rows().map(|row| row.status.note())))?;
    columns.set_item("weight", PyArray1::from_iter(py, rows().map(|row| row.weight)))?;
    let of_estimates = |part: fn(Estimate) -> f64| {
        PyArray1::from_iter(py, rows().map(|row| row.estimate().map_or(f64::NAN, part)))
    };
    columns.set_item("standard_error", of_estimates(|estimate| estimate.standard_error))?;
    columns.set_item("p_value", of_estimates(|estimate| estimate.p_value))?;
    columns.set_item("low", of_estimates(|estimate| estimate.low))?;
    columns.set_item("high", of_estimates(|estimate| estimate.high))?;
    columns.set_item("ratio", table.ratio.map(Ratio::column))?;
    columns.set_item("without_errors", &table.without_errors)?;
    Ok(columns)
}

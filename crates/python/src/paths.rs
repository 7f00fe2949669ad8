//! Paths of penalties, on all rows or on folds. A result has an array with an entry for each penalty.

use monolayer::source::{self, Source};
use monolayer::{HeldOut, PathPoint, Settings, Split, Stop, default_strengths};
use numpy::{PyArray1, PyArray2, PyArrayMethods, PyReadonlyArray1};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::arrays::{Rows, in_rows};
use crate::fit::{describe, without_gil};

/// The weights at each of `strengths`.
#[pyfunction]
pub fn path<'py>(
    rows: Rows<'py>,
    settings: &Bound<'py, PyDict>,
    strengths: Vec<f64>,
    poll: Option<Py<PyAny>>,
) -> PyResult<Bound<'py, PyDict>> {
    let (py, data, settings) = (settings.py(), rows.dataset()?, crate::settings::settings(settings)?);
    let points =
        without_gil(py, poll, |observer| monolayer::path_points(&data, &settings, &strengths, observer))?;
    describe_points(py, &points, data.matrix.width())
}

/// The arguments of `_model.Path`, for a model of so many weights.
pub fn describe_points<'py>(
    py: Python<'py>,
    points: &[PathPoint],
    count: usize,
) -> PyResult<Bound<'py, PyDict>> {
    // Pages that get no weight are never touched.
    let weights: Bound<PyArray2<f64>> =
        py.import("numpy")?.call_method1("zeros", ((count, points.len()),))?.cast_into()?;
    let mut borrowed = weights.readwrite();
    let out = borrowed.as_slice_mut()?;
    for (column, point) in points.iter().enumerate() {
        point.weights.iter().for_each(|&(row, weight)| out[row * points.len() + column] = weight);
    }
    let (fields, points) = (PyDict::new(py), || points.iter());
    fields.set_item("weights", &weights)?;
    fields.set_item("objectives", PyArray1::from_iter(py, points().map(|point| point.objective)))?;
    fields.set_item("gaps", PyArray1::from_iter(py, points().map(|point| point.gap.unwrap_or(f64::NAN))))?;
    fields.set_item("passes", PyArray1::from_iter(py, points().map(|point| point.passes as i64)))?;
    fields.set_item("unfinished", points().filter(|point| point.stop != Stop::Converged).count())?;
    Ok(fields)
}

/// The least L1 penalty that makes every weight zero.
#[pyfunction]
pub fn strongest_penalty(rows: Rows, settings: &Bound<PyDict>, poll: Option<Py<PyAny>>) -> PyResult<f64> {
    let (py, data, settings) = (settings.py(), rows.dataset()?, crate::settings::settings(settings)?);
    without_gil(py, poll, |_| {
        strongest(&mut *source::shard(&data, 0, settings.backend, settings.threads)?, &settings)
    })
}

pub fn strongest(source: &mut dyn Source, settings: &Settings) -> monolayer::Result<f64> {
    let strengths = default_strengths(source, &Settings { l1: 1.0, l2: None, ..settings.clone() })?;
    // A single strength stands for any: the weights are zero without a penalty.
    Ok(if strengths.len() > 1 { strengths[0] } else { 0.0 })
}

/// Ridge's leave-one-out residuals, by strength, row and output.
#[pyfunction]
pub fn leave_one_out<'py>(
    rows: Rows<'py>,
    settings: &Bound<'py, PyDict>,
    strengths: Vec<f64>,
    poll: Option<Py<PyAny>>,
) -> PyResult<Bound<'py, PyArray1<f64>>> {
    let (py, data, settings) = (settings.py(), rows.dataset()?, crate::settings::settings(settings)?);
    let residuals =
        without_gil(py, poll, |observer| monolayer::leave_one_out(&data, &settings, &strengths, observer))?;
    Ok(PyArray1::from_vec(py, residuals))
}

/// A path for each pair of training and test rows.
#[pyfunction]
pub fn validate<'py>(
    rows: Rows<'py>,
    settings: &Bound<'py, PyDict>,
    splits: Vec<(PyReadonlyArray1<u32>, PyReadonlyArray1<u32>)>,
    strengths: Vec<f64>,
    keeps_fits: bool,
    poll: Option<Py<PyAny>>,
) -> PyResult<Vec<Bound<'py, PyDict>>> {
    let (py, data, settings) = (settings.py(), rows.dataset()?, crate::settings::settings(settings)?);
    let splits = splits
        .iter()
        .map(|(train, test)| Ok(Split { train: in_rows(train)?.to_vec(), test: in_rows(test)?.to_vec() }))
        .collect::<PyResult<Vec<_>>>()?;
    let folds = without_gil(py, poll, |observer| {
        monolayer::validate(&data, &settings, &splits, &strengths, keeps_fits, observer)
    })?;
    folds.iter().map(|path| describe_fold(py, path)).collect()
}

/// The arguments of `_model.Fold`.
pub fn describe_fold<'py>(py: Python<'py>, path: &[HeldOut]) -> PyResult<Bound<'py, PyDict>> {
    let fits = path.iter().filter_map(|each| each.fit.as_ref()).map(|fit| describe(py, fit));
    let fields = PyDict::new(py);
    fields.set_item("fits", fits.collect::<PyResult<Vec<_>>>()?)?;
    fields.set_item("losses", PyArray1::from_iter(py, path.iter().map(|each| each.loss)))?;
    fields.set_item("passes", PyArray1::from_iter(py, path.iter().map(|each| each.passes as i64)))?;
    fields.set_item("unfinished", path.iter().filter(|each| each.stop != Stop::Converged).count())?;
    Ok(fields)
}

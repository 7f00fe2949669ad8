//! Models to and from `_model.Model`, and what is done with them.

use std::path::PathBuf;

use monolayer::{Float, Label, Loss, Model, Named, Output};
use numpy::{
    Element, PyArray1, PyArray2, PyArrayMethods, PyReadonlyArray1, PyReadonlyArray2, PyUntypedArrayMethods,
};
use pyo3::IntoPyObjectExt;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyDict, PyFloat};

use crate::arrays::{Floats, in_rows};
use crate::error::OrRaise;
use crate::settings::count;

/// Anything but a bool, a 64-bit integer or a float goes by its text.
pub fn labels(classes: &Bound<PyAny>) -> PyResult<Vec<Label>> {
    let label = |class: Bound<PyAny>| {
        Ok(if class.is_instance_of::<PyBool>() {
            Label::Bool(class.extract()?)
        } else if class.is_instance_of::<PyFloat>() {
            Label::Number(class.extract()?)
        } else if let Ok(integer) = class.extract() {
            Label::Integer(integer)
        } else {
            Label::Text(class.str()?.to_string())
        })
    };
    classes.try_iter()?.map(|class| label(class?)).collect()
}

/// The fields of `_model.Model`.
#[derive(FromPyObject)]
pub struct Parts<'py> {
    loss: String,
    #[pyo3(from_py_with = labels)]
    labels: Vec<Label>,
    weights: PyReadonlyArray2<'py, f64>,
    bias: PyReadonlyArray1<'py, f64>,
    shift: Vec<f64>,
}

impl Parts<'_> {
    pub fn model(self) -> PyResult<Model> {
        let width = self.weights.shape()[1];
        Ok(Model {
            loss: Loss::from_name(&self.loss).or_raise()?,
            // Only a file needs the names, and making them would slow a one-row prediction.
            features: vec![String::new(); width],
            weights: in_rows(&self.weights)?.chunks(width.max(1)).map(<[f64]>::to_vec).collect(),
            bias: in_rows(&self.bias)?.to_vec(),
            classes: self.labels,
            shift: self.shift,
            encoding: None,
        })
    }
}

/// The arguments of `_model.Model`.
pub fn to_parts<'py>(py: Python<'py>, model: &Model) -> PyResult<Bound<'py, PyDict>> {
    let labels = model.classes.iter().map(|label| match label {
        Label::Bool(value) => value.into_bound_py_any(py),
        Label::Integer(value) => value.into_bound_py_any(py),
        Label::Number(value) => value.into_bound_py_any(py),
        Label::Text(value) => value.into_bound_py_any(py),
    });
    let parts = PyDict::new(py);
    parts.set_item("loss", model.loss.name())?;
    parts.set_item("labels", labels.collect::<PyResult<Vec<_>>>()?)?;
    parts.set_item("weights", PyArray2::from_vec2(py, &model.weights)?)?;
    parts.set_item("bias", PyArray1::from_slice(py, &model.bias))?;
    parts.set_item("shift", &model.shift)?;
    Ok(parts)
}

#[pyfunction]
pub fn digest(model: Parts) -> PyResult<String> {
    Ok(model.model()?.digest())
}

/// `encoding` is the JSON that `load` gave, if the model came from a file.
#[pyfunction]
pub fn save(model: Parts, names: Option<Vec<String>>, encoding: Option<&str>, path: PathBuf) -> PyResult<()> {
    let Model { loss, classes, weights, bias, shift, .. } = model.model()?;
    let plain = Model::new(loss, classes, weights, bias).or_raise()?;
    let encoding = encoding.map(serde_json::from_str).transpose();
    let encoding = encoding.map_err(|error| PyValueError::new_err(error.to_string()))?;
    Model { features: names.unwrap_or(plain.features), shift, encoding, ..plain }.save(path).or_raise()
}

#[pyfunction]
pub fn load(py: Python<'_>, path: PathBuf) -> PyResult<(Bound<'_, PyDict>, Vec<String>, Option<String>)> {
    let model = Model::load(path).or_raise()?;
    Ok((to_parts(py, &model)?, model.features, model.encoding.map(|encoding| encoding.to_string())))
}

/// Scores, or else predictions, with a row for each of the matrix's.
#[pyfunction]
pub fn predict<'py>(
    model: Parts<'py>,
    matrix: Floats<'py>,
    scores: bool,
    single: bool,
    threads: &Bound<'py, PyAny>,
) -> PyResult<Bound<'py, PyAny>> {
    fn write<'py, O: Float + Element>(
        model: &Model,
        matrix: &Floats,
        output: Output,
        threads: &Bound<'py, PyAny>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let (py, matrix) = (threads.py(), matrix.matrix()?);
        let predictor = model.predictor().threads(count("n_threads", threads)?);
        // Through NumPy's own function, so that a lack of memory is an exception.
        let shape = (matrix.rows(), predictor.width(output));
        let array = py.import("numpy")?.call_method1("empty", (shape, O::get_dtype(py)))?;
        let mut borrowed = array.cast::<PyArray2<O>>()?.readwrite();
        let out = borrowed.as_slice_mut()?;
        py.detach(|| predictor.write(matrix, output, out)).or_raise()?;
        Ok(array)
    }
    let output = if scores { Output::Scores } else { Output::Predictions };
    (if single { write::<f32> } else { write::<f64> })(&model.model()?, &matrix, output, threads)
}

/// The index of each row's class.
#[pyfunction]
pub fn classify<'py>(
    model: Parts<'py>,
    matrix: Floats<'py>,
    threads: &Bound<'py, PyAny>,
) -> PyResult<Bound<'py, PyArray1<u32>>> {
    let (py, model, matrix) = (threads.py(), model.model()?, matrix.matrix()?);
    let predictor = model.predictor().threads(count("n_threads", threads)?);
    Ok(PyArray1::from_vec(py, py.detach(|| predictor.classes(matrix)).or_raise()?))
}

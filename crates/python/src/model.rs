//! Models to and from `_model.Model`, and what is done with them.

use std::path::PathBuf;

use monolayer::{FeatureNames, Label, Loss, Matrix, Model, Named, Output, Predictor, WithPower};
use numpy::{Element, PyArray1, PyArrayMethods, PyReadonlyArray1, PyReadonlyArray2, PyUntypedArrayMethods};
use pyo3::IntoPyObjectExt;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::arrays::{Features, Floats, empty, in_rows};
use crate::columns::Columns;
use crate::error::OrRaise;
use crate::labels::{exact_label, labels};
use crate::parameters::count;

/// The fields of `_model.Model`.
#[derive(FromPyObject)]
pub struct Parts<'py> {
    loss: String,
    #[pyo3(from_py_with = labels)]
    labels: Vec<Label>,
    weights: PyReadonlyArray2<'py, f64>,
    bias: PyReadonlyArray1<'py, f64>,
    shift: PyReadonlyArray1<'py, f64>,
    power: Option<f64>,
}

impl Parts<'_> {
    fn loss(&self) -> PyResult<Loss> {
        let loss = Loss::from_name(&self.loss).or_raise()?;
        self.power.map_or(Ok(loss), |power| loss.with_power(power).or_raise())
    }

    fn predictor(&self) -> PyResult<Predictor<'_>> {
        let (loss, weights, bias) = (self.loss()?, &self.weights, &self.bias);
        Ok(Predictor::borrowing(loss, &self.labels, in_rows(weights)?, in_rows(bias)?, in_rows(&self.shift)?))
    }

    pub fn model(self) -> PyResult<Model> {
        let width = self.weights.shape()[1];
        Ok(Model {
            loss: self.loss()?,
            features: FeatureNames::numbered(width),
            weights: in_rows(&self.weights)?.chunks(width.max(1)).map(<[f64]>::to_vec).collect(),
            bias: in_rows(&self.bias)?.to_vec(),
            classes: self.labels,
            shift: in_rows(&self.shift)?.to_vec(),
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
    parts.set_item(
        "weights",
        PyArray1::from_vec(py, model.weights.concat()).reshape([model.outputs(), model.width()])?,
    )?;
    parts.set_item("bias", PyArray1::from_slice(py, &model.bias))?;
    parts.set_item("shift", PyArray1::from_slice(py, &model.shift))?;
    parts.set_item("power", model.loss.power().filter(|_| matches!(model.loss, Loss::Tweedie(_))))?;
    Ok(parts)
}

#[pyfunction]
pub fn digest(model: Parts) -> PyResult<String> {
    Ok(model.model()?.digest())
}

/// `encoding` is the JSON that `load` gave, if the model came from a file.
#[pyfunction]
pub fn save(
    model: &Bound<PyAny>,
    names: Option<Vec<String>>,
    encoding: Option<&str>,
    path: PathBuf,
) -> PyResult<()> {
    for class in model.getattr("labels")?.try_iter()? {
        let class = class?;
        if exact_label(&class).is_none() {
            let problem =
                format!("A model file cannot hold the class {class:?}; pickle the estimator instead.");
            return Err(PyValueError::new_err(problem));
        }
    }
    let (py, plain) = (model.py(), model.extract::<Parts>()?.model()?);
    let encoding = encoding.map(serde_json::from_str).transpose();
    let encoding = encoding.map_err(|error| PyValueError::new_err(error.to_string()))?;
    let model = Model { features: names.map_or(plain.features, Into::into), encoding, ..plain };
    // The reader of a pipe may be another of this process's threads.
    py.detach(|| model.save(path)).or_raise()
}

#[pyfunction]
pub fn load(py: Python<'_>, path: PathBuf) -> PyResult<(Bound<'_, PyDict>, Vec<String>, Option<String>)> {
    let model = Model::load(path).or_raise()?;
    Ok((to_parts(py, &model)?, model.features.to_vec(), model.encoding.map(|encoding| encoding.to_string())))
}

/// Scores, or else predictions, with a row for each of the matrix's.
#[pyfunction]
pub fn predict<'py>(
    model: Parts<'py>,
    matrix: Features<'py>,
    offsets: Option<PyReadonlyArray1<'py, f64>>,
    scores: bool,
    single: bool,
    threads: &Bound<'py, PyAny>,
) -> PyResult<Bound<'py, PyAny>> {
    let (predictor, output) = (model.predictor()?, if scores { Output::Scores } else { Output::Predictions });
    let width = predictor.width(output);
    if single {
        fill::<f32>(predictor, (&matrix, offsets.as_ref()), threads, width, |predictor, rows, out| {
            predictor.write(rows, output, out)
        })
    } else {
        fill::<f64>(predictor, (&matrix, offsets.as_ref()), threads, width, |predictor, rows, out| {
            predictor.write(rows, output, out)
        })
    }
}

/// A column with the index of each row's class.
#[pyfunction]
pub fn classify<'py>(
    model: Parts<'py>,
    matrix: Features<'py>,
    offsets: Option<PyReadonlyArray1<'py, f64>>,
    threads: &Bound<'py, PyAny>,
) -> PyResult<Bound<'py, PyAny>> {
    fill(model.predictor()?, (&matrix, offsets.as_ref()), threads, 1, |predictor, rows, out| {
        predictor.classes(rows).map(|classes| out.copy_from_slice(&classes))
    })
}

/// A new array with `width` values for each row of a row-major, column-major or sparse matrix.
/// A column-major one takes no offsets.
fn fill<'py, O: Element>(
    predictor: Predictor,
    (matrix, offsets): (&Features<'py>, Option<&PyReadonlyArray1<'py, f64>>),
    threads: &Bound<'py, PyAny>,
    width: usize,
    write: impl Fn(Predictor, Matrix, &mut [O]) -> monolayer::Result<()> + Sync,
) -> PyResult<Bound<'py, PyAny>> {
    let (py, threads) = (threads.py(), count("n_threads", threads)?);
    let by_columns = match matrix {
        Features::Dense(floats) if offsets.is_none() && !floats.untyped().is_c_contiguous() => floats,
        _ => {
            let rows = matrix.with_offsets(offsets)?;
            return filled(py, rows.rows(), width, |out| {
                py.detach(|| write(predictor.threads(threads), rows, out)).or_raise()
            });
        }
    };
    let chunk = |rows: Matrix, out: &mut [O]| write(predictor.threads(Some(1)), rows, out);
    filled(py, by_columns.untyped().shape()[0], width, |out| {
        match by_columns {
            Floats::F64(array) => {
                Columns::new(array, threads).map(|all| py.detach(|| all.apply(out, chunk)))?
            }
            Floats::F32(array) => {
                Columns::new(array, threads).map(|all| py.detach(|| all.apply(out, chunk)))?
            }
        }
        .or_raise()
    })
}

fn filled<O: Element>(
    py: Python<'_>,
    rows: usize,
    width: usize,
    write: impl FnOnce(&mut [O]) -> PyResult<()>,
) -> PyResult<Bound<'_, PyAny>> {
    let array = empty::<O>(py, rows, width.max(1))?;
    write(array.readwrite().as_slice_mut()?)?;
    Ok(array.into_any())
}

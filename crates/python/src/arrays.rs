//! NumPy arrays and SciPy's sparse rows, borrowed as the library's data.

use monolayer::{Dataset, Error, Indices, Label, Malformed, Matrix, Target, Values};
use numpy::ndarray::Dimension;
use numpy::{
    Element, PyArray2, PyArrayMethods, PyReadonlyArray, PyReadonlyArray1, PyReadonlyArray2, PyUntypedArray,
    PyUntypedArrayMethods,
};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::error::OrRaise;

/// The values in row-major order. `as_slice` alone would also take a column-major array.
pub fn in_rows<'a, T: Element, D: Dimension>(array: &'a PyReadonlyArray<T, D>) -> PyResult<&'a [T]> {
    if !array.is_c_contiguous() {
        return Err(PyValueError::new_err("the array must be C-contiguous"));
    }
    Ok(array.as_slice()?)
}

/// Through NumPy's own function, so that a lack of memory is an exception.
pub fn empty<T: Element>(py: Python<'_>, rows: usize, width: usize) -> PyResult<Bound<'_, PyArray2<T>>> {
    Ok(py.import("numpy")?.call_method1("empty", ((rows, width), T::get_dtype(py)))?.cast_into()?)
}

#[derive(FromPyObject)]
pub enum Floats<'py> {
    F64(PyReadonlyArray2<'py, f64>),
    F32(PyReadonlyArray2<'py, f32>),
}

impl<'py> Floats<'py> {
    pub fn untyped(&self) -> &Bound<'py, PyUntypedArray> {
        match self {
            Self::F64(array) => array.as_untyped(),
            Self::F32(array) => array.as_untyped(),
        }
    }

    pub fn matrix(&self) -> PyResult<Matrix<'_>> {
        match self {
            Self::F64(array) => Matrix::new(in_rows(array)?, array.shape()[1]),
            Self::F32(array) => Matrix::new(in_rows(array)?, array.shape()[1]),
        }
        .or_raise()
    }
}

#[derive(FromPyObject)]
pub enum Integers<'py> {
    Narrow(PyReadonlyArray1<'py, i32>),
    Wide(PyReadonlyArray1<'py, i64>),
}

impl Integers<'_> {
    fn indices(&self) -> PyResult<Indices<'_>> {
        Ok(match self {
            Self::Narrow(array) => in_rows(array)?.into(),
            Self::Wide(array) => in_rows(array)?.into(),
        })
    }
}

#[derive(FromPyObject)]
enum Entries<'py> {
    F64(PyReadonlyArray1<'py, f64>),
    F32(PyReadonlyArray1<'py, f32>),
}

/// The fields of SciPy's compressed sparse rows.
#[derive(FromPyObject)]
pub struct Compressed<'py> {
    data: Entries<'py>,
    indices: Integers<'py>,
    indptr: Integers<'py>,
    shape: (usize, usize),
}

#[derive(FromPyObject)]
pub enum Features<'py> {
    Dense(Floats<'py>),
    Sparse(Compressed<'py>),
}

impl Features<'_> {
    pub fn matrix(&self) -> PyResult<Matrix<'_>> {
        let Compressed { data, indices, indptr, shape } = match self {
            Self::Dense(floats) => return floats.matrix(),
            Self::Sparse(compressed) => compressed,
        };
        let values: Values = match data {
            Entries::F64(array) => in_rows(array)?.into(),
            Entries::F32(array) => in_rows(array)?.into(),
        };
        Matrix::sparse(values, indices.indices()?, indptr.indices()?, shape.1).or_raise()
    }

    pub fn with_offsets<'a>(&'a self, offsets: Option<&'a PyReadonlyArray1<f64>>) -> PyResult<Matrix<'a>> {
        let matrix = self.matrix()?;
        offsets.map_or(Ok(matrix), |offsets| matrix.with_offsets(in_rows(offsets)?).or_raise())
    }
}

/// Whether each row's indices ascend. It raises if they or the row pointers are out of range.
#[pyfunction]
pub fn is_canonical(py: Python<'_>, indices: Integers, indptr: Integers, width: usize) -> PyResult<bool> {
    let (columns, starts) = (indices.indices()?, indptr.indices()?);
    match py.detach(|| Matrix::sparse_ones::<f64>(columns, starts, width)) {
        Err(Error::Sparse(Malformed::Unsorted { .. })) => Ok(false),
        checked => checked.map(|_| true).or_raise(),
    }
}

#[derive(FromPyObject)]
enum Targets<'py> {
    Codes(PyReadonlyArray1<'py, u32>),
    Values(PyReadonlyArray2<'py, f64>),
}

/// The fields of `_rows.Rows`.
#[derive(FromPyObject)]
pub struct Rows<'py> {
    matrix: Features<'py>,
    target: Targets<'py>,
    #[pyo3(from_py_with = crate::labels::labels)]
    labels: Vec<Label>,
    weights: Option<PyReadonlyArray1<'py, f64>>,
    offsets: Option<PyReadonlyArray1<'py, f64>>,
}

impl Rows<'_> {
    pub fn dataset(&self) -> PyResult<Dataset<'_>> {
        let target = match &self.target {
            Targets::Codes(codes) => Target::Classes { codes: in_rows(codes)?, labels: &self.labels },
            Targets::Values(values) => Target::Values { values: in_rows(values)?, width: values.shape()[1] },
        };
        Ok(Dataset {
            matrix: self.matrix.with_offsets(self.offsets.as_ref())?,
            target,
            weights: self.weights.as_ref().map(in_rows).transpose()?,
            rows: None,
        })
    }
}

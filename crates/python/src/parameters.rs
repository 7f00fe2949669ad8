//! Single parameters as Rust values, with errors that name them.

use monolayer::Named;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::error::{OrRaise, parameter};

pub fn typed<'py, T: FromPyObjectOwned<'py>>(
    name: &str,
    kind: &str,
    value: &Bound<'py, PyAny>,
) -> PyResult<T> {
    value.extract().map_err(|_| PyValueError::new_err(format!("{name} must be {kind}, not {value:?}")))
}

pub fn count(name: &str, value: &Bound<PyAny>) -> PyResult<Option<usize>> {
    typed(name, "a positive integer", value)
}

pub fn named<T: Named>(value: &Bound<PyAny>) -> PyResult<T> {
    T::from_name(&typed::<String>(&parameter(T::SETTING), "a string", value)?).or_raise()
}

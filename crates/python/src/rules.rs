//! Rules of the library that the estimators need before or beside a fit.

use monolayer::{Loss, Named};
use pyo3::prelude::*;

use crate::error::OrRaise;

/// The name of the usual model for so many classes.
#[pyfunction]
pub fn default_loss(classes: usize) -> &'static str {
    Loss::for_classes(classes).name()
}

/// How many outputs a model of so many classes has.
#[pyfunction]
pub fn outputs(loss: Option<&str>, classes: usize) -> PyResult<usize> {
    Ok(loss.map_or(Ok(Loss::for_classes(classes)), Loss::from_name).or_raise()?.outputs(classes))
}

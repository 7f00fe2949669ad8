//! Python's values as the names of classes.

use monolayer::Label;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyFloat};

/// The class as a model file holds it, if one can.
pub fn exact_label(class: &Bound<PyAny>) -> Option<Label> {
    if class.is_instance_of::<PyBool>() {
        class.extract().ok().map(Label::Bool)
    } else if class.is_instance_of::<PyFloat>() {
        class.extract().ok().map(Label::Number)
    } else {
        class.extract().map(Label::Integer).or_else(|_| class.extract().map(Label::Text)).ok()
    }
}

/// Anything but a bool, a 64-bit integer or a float goes by its text.
pub fn labels(classes: &Bound<PyAny>) -> PyResult<Vec<Label>> {
    let label = |class: Bound<PyAny>| exact_label(&class).unwrap_or_else(|| Label::Text(class.to_string()));
    classes.try_iter()?.map(|class| class.map(label)).collect()
}

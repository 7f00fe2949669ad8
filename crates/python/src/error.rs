//! The library's errors as Python exceptions.

use std::io;

use monolayer::{Error, Setting};
use pyo3::exceptions::{PyMemoryError, PyOSError, PyRuntimeError, PyValueError};
use pyo3::{PyErr, PyResult};

pub trait OrRaise<T> {
    fn or_raise(self) -> PyResult<T>;
}

impl<T> OrRaise<T> for monolayer::Result<T> {
    fn or_raise(self) -> PyResult<T> {
        self.map_err(exception)
    }
}

/// What the estimators call a setting.
pub fn parameter(setting: Setting) -> String {
    match setting {
        Setting::Threads => "n_threads".into(),
        Setting::MaxPasses => "max_iter".into(),
        Setting::Tolerance => "tol".into(),
        Setting::Model => "loss".into(),
        other => other.to_string().replace(' ', "_"),
    }
}

fn exception(error: Error) -> PyErr {
    match error {
        Error::Setting { name, problem } => PyValueError::new_err(format!("{} {problem}", parameter(name))),
        Error::OutOfMemory { .. } => PyMemoryError::new_err(error.to_string()),
        Error::NotFinite { .. } | Error::OutOfRange { .. } => {
            PyValueError::new_err(format!("in X, counting from 1, {error}"))
        }
        // Python picks the subclass, such as FileNotFoundError, from the number or the kind.
        Error::Io { path, error } => match error.raw_os_error() {
            Some(number) => PyOSError::new_err((number, error.to_string(), path.into_os_string())),
            None => io::Error::new(error.kind(), format!("{}: {error}", path.display())).into(),
        },
        Error::Backend(_) => PyRuntimeError::new_err(error.to_string()),
        _ => PyValueError::new_err(error.to_string()),
    }
}

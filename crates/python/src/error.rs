//! The library's errors as Python exceptions.

use monolayer::Error;
use pyo3::exceptions::{PyOSError, PyRuntimeError, PyValueError};
use pyo3::{PyErr, PyResult};

pub trait OrRaise<T> {
    fn or_raise(self) -> PyResult<T>;
}

impl<T> OrRaise<T> for monolayer::Result<T> {
    fn or_raise(self) -> PyResult<T> {
        self.map_err(exception)
    }
}

fn exception(error: Error) -> PyErr {
    match error {
        Error::Setting { name: monolayer::Setting::Threads, problem } => {
            PyValueError::new_err(format!("n_threads {problem}"))
        }
        Error::Setting { name: monolayer::Setting::MaxPasses, problem } => {
            PyValueError::new_err(format!("max_iter {problem}"))
        }
        Error::Setting { name, problem } => {
            PyValueError::new_err(format!("{} {problem}", name.to_string().replace(' ', "_")))
        }
        Error::NotFinite { .. } | Error::OutOfRange { .. } => {
            PyValueError::new_err(format!("in X, counting from 1, {error}"))
        }
        // Python picks the subclass, such as FileNotFoundError, from the number.
        Error::Io { path, error } => {
            PyOSError::new_err((error.raw_os_error(), error.to_string(), path.into_os_string()))
        }
        Error::Backend(_) => PyRuntimeError::new_err(error.to_string()),
        _ => PyValueError::new_err(error.to_string()),
    }
}

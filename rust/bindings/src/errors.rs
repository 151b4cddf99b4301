//! The core's errors as Python exceptions.

use covara::Error;
use pyo3::exceptions::{PyKeyboardInterrupt, PyMemoryError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::PyTuple;

pyo3::import_exception!(covara._errors, NotPositiveDefiniteError);
pyo3::import_exception!(covara._errors, ConvergenceError);

pub fn to_python(error: Error) -> PyErr {
    let message = error.to_string();
    match error {
        Error::Matrix { index, fault, .. } if fault.is_about_definiteness() => {
            Python::attach(|py| match PyTuple::new(py, index) {
                Ok(index) => NotPositiveDefiniteError::new_err((message, index.unbind())),
                Err(failure) => failure,
            })
        }
        Error::Invalid(_) | Error::Matrix { .. } => PyValueError::new_err(message),
        Error::NoConvergence(_) => ConvergenceError::new_err(message),
        Error::OutOfMemory { .. } => PyMemoryError::new_err(message),
        Error::Interrupted => PyKeyboardInterrupt::new_err(()),
    }
}

/// Lets `?` raise a core error.
pub trait OrRaise<T> {
    fn or_raise(self) -> PyResult<T>;
}

impl<T> OrRaise<T> for covara::Result<T> {
    fn or_raise(self) -> PyResult<T> {
        self.map_err(to_python)
    }
}

//! Turns the core's errors into Python's, and words those that adapters share.

use std::fmt::Display;

use opsmith_core::{Call, Error, ErrorKind, Op};
use pyo3::exceptions::{
    PyImportError, PyIndexError, PyMemoryError, PyRuntimeError, PyTypeError, PyValueError,
    PyZeroDivisionError,
};
use pyo3::prelude::*;

#[cold]
pub fn raise(error: Error) -> PyErr {
    let message = error.to_string();
    match error.kind() {
        ErrorKind::Type => PyTypeError::new_err(message),
        ErrorKind::Value => PyValueError::new_err(message),
        ErrorKind::Index => PyIndexError::new_err(message),
        ErrorKind::ZeroDivision => PyZeroDivisionError::new_err(message),
        ErrorKind::Memory => PyMemoryError::new_err(message),
        ErrorKind::Import => PyImportError::new_err(message),
        ErrorKind::Runtime => PyRuntimeError::new_err(message),
    }
}

/// For the argument that `call` is about to take.
#[cold]
pub fn unsupported_dtype(call: &Call, dtype: impl Display) -> PyErr {
    raise(call.refuse(ErrorKind::Type, format!("is {dtype}, which opsmith does not support")))
}

#[cold]
pub fn panicked(op: &Op) -> Error {
    op.error(ErrorKind::Runtime, "the runtime panicked, which is a bug in opsmith")
}

/// The name of an object's type, for an error.
#[cold]
pub fn type_name(object: &Bound<'_, PyAny>) -> String {
    if object.is_none() {
        return "None".to_owned();
    }
    let name = object.get_type().fully_qualified_name();
    name.map_or_else(|_| "an unknown type".to_owned(), |name| name.to_string())
}

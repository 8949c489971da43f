//! JAX arrays, which are refused.

use opsmith_core::ErrorKind;
use pyo3::prelude::*;

use super::descends_from;
use crate::errors::raise;
use crate::op::Op;

/// A user's call.
pub fn call<'py>(op: &Bound<'py, Op>, _args: &[Bound<'py, PyAny>]) -> PyResult<Bound<'py, PyAny>> {
    Err(unsupported(op.get()))
}

fn unsupported(op: &Op) -> PyErr {
    raise(op.core.error(ErrorKind::Type, "JAX arrays are not supported"))
}

/// The quick test, for a type that [`recognises`] has met before.
#[inline]
pub fn is_known(_object: &Bound<'_, PyAny>) -> bool {
    false
}

pub fn recognises(object: &Bound<'_, PyAny>) -> PyResult<bool> {
    descends_from(object, "jax", "Array")
}

/// Adds what the Python half needs to `opsmith._native`.
pub fn register(_module: &Bound<'_, PyModule>) -> PyResult<()> {
    Ok(())
}

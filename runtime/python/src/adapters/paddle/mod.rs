//! Paddle tensors, which are refused.

use opsmith_core::ErrorKind;
use pyo3::prelude::*;

use super::descends_from;
use crate::errors::raise;
use crate::op::Op;

/// A user's call.
pub fn call<'py>(op: &Bound<'py, Op>, _args: &[Bound<'py, PyAny>]) -> PyResult<Bound<'py, PyAny>> {
    Err(unsupported(op.get()))
}

/// Runs the kernel, and records nothing for gradients.
pub fn run<'py>(
    _py: Python<'py>,
    op: &Op,
    _args: &[Bound<'py, PyAny>],
    _mode: opsmith_core::Mode,
    _results: &mut crate::run::Results<'py>,
) -> PyResult<opsmith_signature::DType> {
    Err(unsupported(op))
}

fn unsupported(op: &Op) -> PyErr {
    raise(op.core.error(ErrorKind::Type, "Paddle tensors are not supported"))
}

/// The quick test, for a type that [`recognises`] has met before.
#[inline]
pub fn is_known(_object: &Bound<'_, PyAny>) -> bool {
    false
}

pub fn recognises(object: &Bound<'_, PyAny>) -> PyResult<bool> {
    descends_from(object, "paddle", "Tensor")
}

/// Adds what the Python half needs to `opsmith._native`.
pub fn register(_module: &Bound<'_, PyModule>) -> PyResult<()> {
    Ok(())
}

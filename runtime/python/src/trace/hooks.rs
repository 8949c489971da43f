//! Hands an op's call to the tracer, when an argument is lazy or symbolic.

use std::sync::OnceLock;

use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;
use pyo3::types::{PyTuple, PyType};

use super::lazy::Lazy;
use super::tape::Tape;
use crate::adapters;
use crate::op::Op;

/// It is unset until the tracer is imported, and until then a call has nothing to look for.
static HOOK: OnceLock<(Vec<Py<PyType>>, Py<PyAny>)> = OnceLock::new();

/// A user's call.
#[inline]
pub fn call_op<'py>(
    op: &Bound<'py, Op>,
    args: &[Bound<'py, PyAny>],
) -> PyResult<Bound<'py, PyAny>> {
    if let Some((classes, hook)) = HOOK.get() {
        for arg in args {
            let class = arg.get_type_ptr().cast();
            if classes.iter().any(|known| known.as_ptr() == class) {
                return trace(hook.bind(op.py()), op, args, arg);
            }
        }
    }
    adapters::call(op, args)
}

#[inline(never)]
fn trace<'py>(
    hook: &Bound<'py, PyAny>,
    op: &Bound<'py, Op>,
    args: &[Bound<'py, PyAny>],
    traced: &Bound<'py, PyAny>,
) -> PyResult<Bound<'py, PyAny>> {
    match Lazy::of(traced) {
        Some(lazy) => Tape::apply(lazy.tape.bind(op.py()), op, args, None),
        None => hook.call1((op, PyTuple::new(op.py(), args)?)),
    }
}

/// From now on, a call with an argument of exactly such a class is traced. A lazy value's tape
/// records it, and for any other it gives `hook(op, args)`.
#[pyfunction]
pub fn trace_ops(classes: Vec<Py<PyType>>, hook: Py<PyAny>) -> PyResult<()> {
    let twice = |_| PyRuntimeError::new_err("opsmith.jit cannot be imported twice");
    HOOK.set((classes, hook)).map_err(twice)
}

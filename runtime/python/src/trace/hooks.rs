//! Hands an op's call to the tracer, when an argument is one of its symbolic values.

use std::sync::OnceLock;

use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;
use pyo3::types::{PyTuple, PyType};

use crate::adapters;
use crate::op::Op;

static HOOKS: OnceLock<Vec<(Py<PyType>, Py<PyAny>)>> = OnceLock::new();

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(set_op_hooks, module)?)?;
    module.add_function(wrap_pyfunction!(call_from_python, module)?)
}

/// A user's call.
#[inline]
pub fn call_op<'py>(
    op: &Bound<'py, Op>,
    args: &[Bound<'py, PyAny>],
) -> PyResult<Bound<'py, PyAny>> {
    if let Some(hooks) = HOOKS.get() {
        for arg in args {
            let class = arg.get_type_ptr().cast();
            if let Some((_, hook)) = hooks.iter().find(|(known, _)| known.as_ptr() == class) {
                return call_hook(hook.bind(op.py()), op, args);
            }
        }
    }
    adapters::call(op, args)
}

#[inline(never)]
fn call_hook<'py>(
    hook: &Bound<'py, PyAny>,
    op: &Bound<'py, Op>,
    args: &[Bound<'py, PyAny>],
) -> PyResult<Bound<'py, PyAny>> {
    hook.call1((op, PyTuple::new(op.py(), args)?))
}

/// A call with an argument of exactly such a class gives `hook(op, args)`.
#[pyfunction]
fn set_op_hooks(hooks: Vec<(Py<PyType>, Py<PyAny>)>) -> PyResult<()> {
    HOOKS.set(hooks).map_err(|_| PyRuntimeError::new_err("opsmith.jit cannot be imported twice"))
}

/// Calls an op as its generated function does, with all arguments by position.
#[pyfunction(name = "call_op", signature = (op, /, *args))]
fn call_from_python<'py>(
    op: &Bound<'py, Op>,
    args: &Bound<'py, PyTuple>,
) -> PyResult<Bound<'py, PyAny>> {
    call_op(op, &args.iter().collect::<Vec<_>>())
}

//! The function that generated Python calls.
//!
//! It is a `METH_FASTCALL` builtin, the only callable of the 3.10 stable ABI that needs no tuple.

use std::ffi::CString;
use std::panic::{AssertUnwindSafe, catch_unwind};

use opsmith_core::ErrorKind;
use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::types::PyTuple;

use crate::errors::raise;
use crate::op::Op;
use crate::trace;

pub fn new<'py>(op: &Bound<'py, Op>) -> PyResult<Bound<'py, PyAny>> {
    // A function borrows its definition for ever. Like the library, that is never freed.
    let definition = Box::leak(Box::new(ffi::PyMethodDef {
        ml_name: CString::new(op.get().function_name())?.into_raw(),
        ml_meth: ffi::PyMethodDefPointer { PyCFunctionFast: call },
        ml_flags: ffi::METH_FASTCALL,
        ml_doc: std::ptr::null(),
    }));
    // SAFETY: the definition is static, and the result is a new reference or null.
    unsafe {
        let function = ffi::PyCFunction_NewEx(definition, op.as_ptr(), std::ptr::null_mut());
        Bound::from_owned_ptr_or_err(op.py(), function)
    }
}

unsafe extern "C" fn call(
    op: *mut ffi::PyObject,
    args: *mut *mut ffi::PyObject,
    count: ffi::Py_ssize_t,
) -> *mut ffi::PyObject {
    // SAFETY: Python holds the GIL when it calls a function.
    let py = unsafe { Python::assume_attached() };
    // SAFETY: `new` made an `Op` the function's receiver.
    let op = unsafe { Borrowed::from_ptr(py, op).cast_unchecked::<Op>() };
    let args: &[Bound<'_, PyAny>] = match count {
        0 => &[],
        // SAFETY: Python lends `count` objects for the call, and `Bound` is a transparent pointer.
        _ => unsafe { std::slice::from_raw_parts(args.cast(), count as usize) },
    };
    let outcome =
        catch_unwind(AssertUnwindSafe(|| trace::call_op(&op, args))).unwrap_or_else(|_| {
            let message = "the runtime panicked, which is a bug in opsmith";
            Err(raise(op.get().core.error(ErrorKind::Runtime, message)))
        });
    outcome.map_or_else(|error| fail(&op, args, error), Bound::into_ptr)
}

/// An argument that makes an op's function return the op and its arguments, with the defaults filled in.
#[pyclass(frozen, module = "opsmith._native")]
pub struct Intercept {
    #[pyo3(get)]
    value: Py<PyAny>,
}

#[pymethods]
impl Intercept {
    #[new]
    fn new(value: Py<PyAny>) -> Self {
        Self { value }
    }
}

/// No op accepts an [`Intercept`], so looking for one here costs other calls nothing.
#[cold]
fn fail(op: &Bound<'_, Op>, args: &[Bound<'_, PyAny>], error: PyErr) -> *mut ffi::PyObject {
    // PyO3 puts off dropping an error's objects unless it knows of the GIL.
    Python::attach(|py| {
        let outcome = if args.iter().any(|arg| arg.is_instance_of::<Intercept>()) {
            PyTuple::new(py, args).and_then(|args| (op, args).into_pyobject(py))
        } else {
            Err(error)
        };
        outcome.map(Bound::into_ptr).unwrap_or_else(|error| {
            error.restore(py);
            std::ptr::null_mut()
        })
    })
}

//! The function that generated Python calls.
//!
//! It is a `METH_FASTCALL` builtin, the only callable of the 3.10 stable ABI that needs no tuple.

use std::ffi::CString;
use std::panic::{AssertUnwindSafe, catch_unwind};

use pyo3::prelude::*;
use pyo3::types::PyTuple;
use pyo3::{ffi, get_trampoline_function};

use crate::adapters::raw::items;
use crate::errors::{panicked, raise};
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

/// PyO3 puts off dropping a `Py` or an error until it knows of the GIL, so a loop of calls would keep
/// them all. Its own trampoline tells it with a counter, where `Python::attach` would ask CPython.
unsafe extern "C" fn call(
    op: *mut ffi::PyObject,
    args: *mut *mut ffi::PyObject,
    count: ffi::Py_ssize_t,
) -> *mut ffi::PyObject {
    let trampoline = get_trampoline_function!(fastcall_cfunction_with_keywords, call_attached);
    // SAFETY: Python holds the GIL when it calls a function, and these are that call's arguments.
    unsafe { trampoline(op, args, count, std::ptr::null_mut()) }
}

/// # Safety
///
/// The arguments must be those that Python gave [`call`].
#[inline(always)]
unsafe fn call_attached(
    py: Python<'_>,
    op: *mut ffi::PyObject,
    args: *const *mut ffi::PyObject,
    count: ffi::Py_ssize_t,
    _keywords: *mut ffi::PyObject,
) -> PyResult<*mut ffi::PyObject> {
    // SAFETY: `new` made an `Op` the function's receiver.
    let op = unsafe { Borrowed::from_ptr(py, op).cast_unchecked::<Op>() };
    // SAFETY: Python lends `count` objects for the call, and `Bound` is a transparent pointer.
    let args: &[Bound<'_, PyAny>] = unsafe { items(args.cast(), count as usize) };
    catch_unwind(AssertUnwindSafe(|| trace::call_op(&op, args)))
        .unwrap_or_else(|_| Err(raise(panicked(op.get().core))))
        .or_else(|error| intercepted(&op, args, error))
        .map(Bound::into_ptr)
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
fn intercepted<'py>(
    op: &Bound<'py, Op>,
    args: &[Bound<'py, PyAny>],
    error: PyErr,
) -> PyResult<Bound<'py, PyAny>> {
    if !args.iter().any(|arg| arg.is_instance_of::<Intercept>()) {
        return Err(error);
    }
    Ok((op, PyTuple::new(op.py(), args)?).into_pyobject(op.py())?.into_any())
}

//! `Lazy.__array_ufunc__`. PyO3 would pack its arguments into two tuples on each call.

use std::panic::{AssertUnwindSafe, catch_unwind};

use pyo3::exceptions::{PyRuntimeError, PyTypeError};
use pyo3::prelude::*;
use pyo3::types::{IntoPyDict, PyString, PyTuple};
use pyo3::{ffi, intern};

use super::lazy::Lazy;
use super::tape::Tape;

pub fn add_method(py: Python<'_>) -> PyResult<()> {
    // A method borrows its definition for ever.
    let definition = Box::leak(Box::new(ffi::PyMethodDef {
        ml_name: c"__array_ufunc__".as_ptr(),
        ml_meth: ffi::PyMethodDefPointer { PyCFunctionFastWithKeywords: from_python },
        ml_flags: ffi::METH_FASTCALL | ffi::METH_KEYWORDS,
        ml_doc: std::ptr::null(),
    }));
    let class = py.get_type::<Lazy>();
    // SAFETY: the definition is static, and the result is a new reference or null.
    let method = unsafe {
        Bound::from_owned_ptr_or_err(py, ffi::PyDescr_NewMethod(class.as_type_ptr(), definition))
    };
    class.setattr("__array_ufunc__", method?)
}

fn array_ufunc<'py>(
    lazy: &Bound<'py, Lazy>,
    args: &[Bound<'py, PyAny>],
    names: Option<Bound<'py, PyTuple>>,
) -> PyResult<Bound<'py, PyAny>> {
    let py = lazy.py();
    let (args, values) = args.split_at(args.len() - names.as_ref().map_or(0, |names| names.len()));
    let [ufunc, method, inputs @ ..] = args else {
        return Err(PyTypeError::new_err("__array_ufunc__ takes a ufunc and a method's name"));
    };
    let kwargs = names.map(|names| names.iter().zip(values).into_py_dict(py)).transpose()?;
    let function = match method.cast::<PyString>()?.to_str()? {
        "__call__" => ufunc,
        _ => &lazy.call_method1(intern!(py, "_method_of"), (ufunc, method))?,
    };
    Tape::apply(lazy.get().tape.bind(py), function, inputs, kwargs.as_ref())
}

unsafe extern "C" fn from_python(
    lazy: *mut ffi::PyObject,
    args: *const *mut ffi::PyObject,
    count: ffi::Py_ssize_t,
    names: *mut ffi::PyObject,
) -> *mut ffi::PyObject {
    Python::attach(|py| {
        // SAFETY: Python has checked the receiver's class. `names` is null or a tuple, and Python
        // lends `count` objects and then one for each name. `Bound` is a transparent pointer.
        let (lazy, args, names) = unsafe {
            let names = Bound::from_borrowed_ptr_or_opt(py, names);
            let names = names.map(|names| names.cast_into_unchecked::<PyTuple>());
            let args = match count as usize + names.as_ref().map_or(0, |names| names.len()) {
                0 => &[],
                all => std::slice::from_raw_parts(args.cast(), all),
            };
            (Borrowed::from_ptr(py, lazy).cast_unchecked::<Lazy>(), args, names)
        };
        let panicked = |_| Err(PyRuntimeError::new_err("the tracer panicked, which is a bug"));
        let outcome = catch_unwind(AssertUnwindSafe(|| array_ufunc(&lazy, args, names)));
        outcome.unwrap_or_else(panicked).map(Bound::into_ptr).unwrap_or_else(|error| {
            error.restore(py);
            std::ptr::null_mut()
        })
    })
}

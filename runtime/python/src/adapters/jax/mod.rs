//! JAX. A call goes to `opsmith._jax`, which builds a custom call. XLA then runs that through
//! [`handler`], with no Python.

mod cuda;
mod denormals;
mod handler;
mod launch;
mod registry;
mod request;
mod site;
mod threads;
mod tickets;
mod xla;

use std::ffi::c_void;
use std::ptr;
use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};

use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyDict, PyTuple};
use pyo3::{ffi, intern};

use crate::op::Op;

/// The class of arrays that are not traced, once one has been seen.
static CONCRETE: AtomicPtr<ffi::PyTypeObject> = AtomicPtr::new(ptr::null_mut());

/// A user's call.
pub fn call<'py>(op: &Bound<'py, Op>, args: &[Bound<'py, PyAny>]) -> PyResult<Bound<'py, PyAny>> {
    static CALL: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    let py = op.py();
    CALL.import(py, "opsmith._jax.function", "call")?.call1((op, PyTuple::new(py, args)?))
}

/// The quick test, for a type that [`recognises`] has met before.
#[inline]
pub fn is_known(object: &Bound<'_, PyAny>) -> bool {
    object.get_type_ptr() == CONCRETE.load(Relaxed)
}

/// Whether it is an array or a tracer of one. Only JAX can tell, since neither descends from `jax.Array`.
pub fn recognises(object: &Bound<'_, PyAny>) -> PyResult<bool> {
    let py = object.py();
    let modules = py.import(intern!(py, "sys"))?.getattr(intern!(py, "modules"))?;
    let jax = modules.cast::<PyDict>()?.get_item(intern!(py, "jax"))?;
    let Some(array) = jax.and_then(|jax| jax.getattr(intern!(py, "Array")).ok()) else {
        return Ok(false);
    };
    let is_array = object.is_instance(&array)?;
    if is_array && object.get_type().name()? == "ArrayImpl" {
        // The reference is never given back, so no other class can take this address.
        CONCRETE.store(object.get_type().into_ptr().cast(), Relaxed);
    }
    Ok(is_array)
}

/// Adds what the Python half needs to `opsmith._native`.
pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(xla_handlers, module)?)?;
    module.add_function(wrap_pyfunction!(xla_name, module)?)
}

/// Capsules of the handlers that run an op on the CPU, run one on CUDA, and raise an error which was
/// put off.
#[pyfunction]
fn xla_handlers(py: Python<'_>) -> PyResult<[Bound<'_, PyAny>; 3]> {
    let capsule = |handler: xla::Handler| {
        // SAFETY: the pointer is not null, and the result is a new reference or null.
        unsafe {
            let capsule = ffi::PyCapsule_New(handler as *mut c_void, ptr::null(), None);
            Bound::from_owned_ptr_or_err(py, capsule)
        }
    };
    Ok([
        capsule(handler::run_op)?,
        capsule(handler::run_op_on_cuda)?,
        capsule(handler::raise_ticket)?,
    ])
}

/// The name by which a custom call finds the op from now on.
#[pyfunction]
fn xla_name(op: &Bound<'_, Op>) -> String {
    registry::add(op.get().library_name(), op.get().core)
}

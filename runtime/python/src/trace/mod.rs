//! The hot path of the tracer's default mode. `opsmith.jit._lazy` subclasses these classes.
//!
//! Python works out what an operation gives, once for each kind of operands, and keeps that as a
//! [`Step`] in the [`Memo`]. After that, a [`Tape`] records the operation with no Python rule.

mod hooks;
mod key;
mod tape;

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};

use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple, PyType};

pub use hooks::call_op;
use tape::Tape;

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<Lazy>()?;
    module.add_class::<Memo>()?;
    module.add_class::<Step>()?;
    module.add_class::<Tape>()?;
    hooks::register(module)
}

/// Stands for an array or a NumPy scalar, which may not have been computed yet.
#[pyclass(subclass, module = "opsmith._native")]
pub struct Lazy {
    #[pyo3(get, name = "_tape")]
    tape: Py<Tape>,
    #[pyo3(get, set, name = "_real")]
    real: Option<Py<PyAny>>,
    /// What a step says of its shape and dtype.
    #[pyo3(get, name = "_form")]
    form: Option<Py<PyAny>>,
    /// While it is pending: the batch that will compute it, and its position among the results.
    batch: u64,
    slot: i64,
    _census: Arc<()>,
}

#[pymethods]
impl Lazy {
    #[new]
    #[pyo3(signature = (tape, real = None, /))]
    fn new(tape: Bound<'_, Tape>, real: Option<Py<PyAny>>) -> Self {
        let _census = tape.borrow().census.clone();
        Self { tape: tape.unbind(), real, form: None, batch: u64::MAX, slot: 0, _census }
    }
}

/// One operation on one kind of operands.
#[pyclass(frozen, subclass, module = "opsmith._native")]
pub struct Step {
    id: i64,
    /// The class and the form of each new value.
    results: Vec<(Py<PyType>, Py<PyAny>)>,
    /// Whether the operation just gives its one new value, and may wait.
    is_simple: bool,
}

#[pymethods]
impl Step {
    #[new]
    fn new(results: Vec<(Py<PyType>, Py<PyAny>)>, is_simple: bool) -> Self {
        static COUNT: AtomicI64 = AtomicI64::new(0);
        Self { id: COUNT.fetch_add(1, Ordering::Relaxed), results, is_simple }
    }
}

/// What all tapes share.
#[pyclass(frozen, module = "opsmith._native")]
pub struct Memo {
    /// By a call's key: a `Step`, a function that makes the call in its place, or the positions of
    /// the operands whose values must be added to the key.
    #[pyo3(get)]
    entries: Py<PyDict>,
    /// The class of NumPy's scalars.
    scalar: Py<PyType>,
    /// The classes whose instances are part of a key as they are.
    constants: Py<PyTuple>,
    /// Gives an object that stands for NumPy's present way with floating-point errors.
    error_state: Py<PyAny>,
}

#[pymethods]
impl Memo {
    #[new]
    fn new(scalar: Bound<'_, PyType>, constants: Py<PyTuple>, error_state: Py<PyAny>) -> Self {
        let entries = PyDict::new(scalar.py()).unbind();
        Self { entries, scalar: scalar.unbind(), constants, error_state }
    }
}

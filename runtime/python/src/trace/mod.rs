//! The hot path of the tracer's default mode. `opsmith.jit._lazy` builds on these classes.
//!
//! Python works out what an operation gives, once for each kind of operands, and the memo keeps that
//! as a step. After that, a tape records the operation, and runs its graph, with no Python code.

mod batch;
mod direct;
mod hooks;
mod key;
mod lazy;
mod memo;
mod realize;
mod tape;
mod ufunc;

use pyo3::prelude::*;

pub use hooks::call_op;

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<direct::Direct>()?;
    module.add_class::<lazy::Lazy>()?;
    module.add_class::<lazy::LazyArray>()?;
    module.add_class::<lazy::LazyScalar>()?;
    module.add_class::<memo::Memo>()?;
    module.add_class::<memo::Step>()?;
    module.add_class::<tape::Tape>()?;
    module.add_function(wrap_pyfunction!(hooks::trace_ops, module)?)?;
    ufunc::add_method(module.py())
}

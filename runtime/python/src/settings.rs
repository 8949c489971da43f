//! The number of threads, and the switches that tests use.

use opsmith_core::settings;
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::PyBool;

use crate::adapters::torch;
use crate::errors::{raise, type_name};

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    settings::read_environment().map_err(raise)?;
    module.add_function(wrap_pyfunction!(set_num_threads, module)?)?;
    module.add_function(wrap_pyfunction!(get_num_threads, module)?)?;
    module.add_function(wrap_pyfunction!(current_isa, module)?)?;
    module.add_function(wrap_pyfunction!(set_max_isa, module)?)?;
    module.add_function(wrap_pyfunction!(allow_torch_shim, module)?)
}

/// Sets the most threads that a call may use. Results do not depend on it.
#[pyfunction]
fn set_num_threads(count: &Bound<'_, PyAny>) -> PyResult<()> {
    if count.is_instance_of::<PyBool>() || !count.hasattr("__index__")? {
        let message = format!("set_num_threads: count must be an int, not {}", type_name(count));
        return Err(PyTypeError::new_err(message));
    }
    settings::set_threads(count.extract().unwrap_or(0)).map_err(|error| {
        PyValueError::new_err(format!("set_num_threads: count is {count}, but {error}"))
    })
}

/// The most threads that a call may use.
#[pyfunction]
fn get_num_threads() -> usize {
    settings::threads()
}

/// The instruction set that calls use.
#[pyfunction]
fn current_isa() -> &'static str {
    settings::isa_name()
}

/// Caps the instruction set, and returns the one now in use, which is lower if the CPU lacks it.
#[pyfunction]
fn set_max_isa(name: &str) -> PyResult<&'static str> {
    settings::set_max_isa(name).map_err(raise)?;
    Ok(settings::isa_name())
}

/// With False, calls take the path for PyTorch versions that lack the C shim.
#[pyfunction]
fn allow_torch_shim(allowed: bool) {
    torch::allow_shim(allowed);
}

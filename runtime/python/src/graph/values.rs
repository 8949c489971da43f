//! A graph's inputs from Python objects, and its outputs as them.

use opsmith_graph::{Number, Value};
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyFloat, PyInt};

use super::Inputs;
use crate::adapters::numpy::NumPy;
use crate::errors::type_name;

/// Gives the position of the first object that no graph can take.
#[inline]
pub fn read_all(
    numpy: &NumPy,
    objects: &[Bound<'_, PyAny>],
    values: &mut Inputs,
) -> PyResult<Option<usize>> {
    for (position, object) in objects.iter().enumerate() {
        let Some(value) = read(numpy, object)? else { return Ok(Some(position)) };
        values.push(value);
    }
    Ok(None)
}

/// A tensor borrows from its array, which must outlive it.
#[inline]
pub fn read(numpy: &NumPy, object: &Bound<'_, PyAny>) -> PyResult<Option<Value>> {
    let number = if numpy.is_plain_array(object) {
        return Ok(numpy.borrow(object)?.map(Value::Tensor));
    } else if let Ok(float) = object.cast_exact::<PyFloat>() {
        Some(Number::Float(float.value()))
    } else if let Ok(flag) = object.cast::<PyBool>() {
        Some(Number::Bool(flag.is_true()))
    } else if object.is_exact_instance_of::<PyInt>() {
        object.extract().ok().map(Number::Int)
    } else {
        return Ok(numpy.copy_scalar(object)?.map(Value::Tensor));
    };
    Ok(number.map(Value::Number))
}

/// A tensor must be row-major, and share its memory with nothing.
#[inline]
pub fn present<'py>(
    py: Python<'py>,
    numpy: &NumPy,
    value: Value,
    as_scalar: bool,
) -> PyResult<Bound<'py, PyAny>> {
    match value {
        Value::None => py.None().into_bound_py_any(py),
        Value::Text(text) => text.into_bound_py_any(py),
        Value::Number(Number::Bool(value)) => value.into_bound_py_any(py),
        Value::Number(Number::Int(value)) => value.into_bound_py_any(py),
        Value::Number(Number::Float(value)) => value.into_bound_py_any(py),
        Value::Tensor(tensor) if as_scalar => numpy.scalar_if_no_axes(numpy.adopt(py, tensor)?),
        Value::Tensor(tensor) => numpy.adopt(py, tensor),
    }
}

#[cold]
pub fn describe(object: &Bound<'_, PyAny>) -> String {
    match object.getattr("dtype") {
        Ok(dtype) => format!("a {} of {dtype}", type_name(object)),
        Err(_) if object.is_exact_instance_of::<PyInt>() => "an int outside int64".to_owned(),
        Err(_) => format!("a {}", type_name(object)),
    }
}

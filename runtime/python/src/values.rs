//! Plain Python values: attributes, and the numbers and lists that stand for tensors.

use opsmith_core::{Call, ErrorKind, Number};
use opsmith_signature::{ArgType, MAX_RANK};
use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyBool, PyFloat, PyInt, PyList, PyString, PyTuple};

use crate::adapters::{numpy, paddle};
use crate::errors::{raise, type_name};

#[inline]
pub fn push_attribute(call: &mut Call, ty: &ArgType, object: &Bound<'_, PyAny>) -> PyResult<()> {
    if let (ArgType::Float, Ok(float)) = (ty, object.cast_exact::<PyFloat>()) {
        call.push_float(float.value());
        return Ok(());
    }
    if let ArgType::Literal(_) | ArgType::DType(_) = ty
        && let Ok(text) = object.cast::<PyString>()
    {
        return call.push_text(&text.to_string_lossy()).map_err(raise);
    }
    if let ArgType::DType(_) = ty {
        return push_dtype(call, object);
    }
    let number = match (ty, number(object)?) {
        (ArgType::Int, None) => index(object)?,
        (_, number) => number,
    };
    match (ty, number) {
        (ArgType::Float, Some(number)) => call.push_float(number.to_float()),
        (ArgType::Int, Some(Number::Int(value))) => call.push_int(value),
        (ArgType::Int, Some(Number::Bool(value))) => call.push_int(value.into()),
        (ArgType::Int, Some(Number::HugeInt(_))) => {
            return Err(raise(call.refuse(ErrorKind::Value, "does not fit in int64")));
        }
        (ArgType::Bool, Some(Number::Bool(value))) => call.push_bool(value),
        _ => return Err(raise(call.refuse_type(&type_name(object)))),
    }
    Ok(())
}

#[inline(never)]
fn push_dtype(call: &mut Call, object: &Bound<'_, PyAny>) -> PyResult<()> {
    static NAME_OF: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    let name = NAME_OF.import(object.py(), "opsmith._dtypes", "name_of")?.call1((object,))?;
    match name.cast::<PyString>() {
        Ok(name) => call.push_text(&name.to_string_lossy()).map_err(raise),
        Err(_) => Err(raise(call.refuse_type(&type_name(object)))),
    }
}

/// Python's `bool(object)`, with no call for the usual `False`.
#[inline]
pub fn is_true(object: &Bound<'_, PyAny>) -> PyResult<bool> {
    Ok(!object.is(PyBool::new(object.py(), false)) && object.is_truthy()?)
}

pub fn push_weak(call: &mut Call, object: &Bound<'_, PyAny>) -> PyResult<()> {
    if let Some(number) = number(object)? {
        return call.push_weak(&[], &[number]).map_err(raise);
    }
    if !is_list(object) {
        return Err(raise(call.refuse_type(&type_name(object))));
    }

    // The first element at each depth gives the shape. The limit also stops a list that holds itself.
    let mut shape = Vec::new();
    let mut first = Some(object.clone());
    while let Some(list) = first.filter(is_list) {
        if shape.len() == MAX_RANK {
            let problem = format!("is nested deeper than the limit of {MAX_RANK} axes");
            return Err(raise(call.refuse(ErrorKind::Value, problem)));
        }
        shape.push(list.len()? as i64);
        first = list.get_item(0).ok();
    }

    // A small list can repeat its rows until it stands for more numbers than fit in memory.
    let mut numbers = Vec::new();
    let count = shape.iter().try_fold(1usize, |count, &length| count.checked_mul(length as usize));
    if count.is_none_or(|count| numbers.try_reserve_exact(count).is_err()) {
        return Err(raise(call.refuse(ErrorKind::Memory, "is too large to hold in memory")));
    }
    flatten(call, object, &shape, &mut numbers)?;
    call.push_weak(&shape, &numbers).map_err(raise)
}

fn flatten(
    call: &Call,
    object: &Bound<'_, PyAny>,
    shape: &[i64],
    numbers: &mut Vec<Number>,
) -> PyResult<()> {
    let ragged = || raise(call.refuse(ErrorKind::Value, "is ragged: its lists differ in length"));
    match shape.split_first() {
        Some((&length, inner)) if is_list(object) && object.len()? as i64 == length => {
            (0..length).try_for_each(|at| flatten(call, &object.get_item(at)?, inner, numbers))
        }
        Some(_) => Err(ragged()),
        None if is_list(object) => Err(ragged()),
        None => {
            numbers.push(number(object)?.ok_or_else(|| {
                let problem = format!("must hold numbers, not {}", type_name(object));
                raise(call.refuse(ErrorKind::Type, problem))
            })?);
            Ok(())
        }
    }
}

fn is_list(object: &Bound<'_, PyAny>) -> bool {
    object.is_instance_of::<PyList>() || object.is_instance_of::<PyTuple>()
}

/// Reads a real number of Python or NumPy. A tensor is not one, since its gradient would be lost.
#[inline]
fn number(object: &Bound<'_, PyAny>) -> PyResult<Option<Number>> {
    if let Some(number) = python_number(object)? {
        return Ok(Some(number));
    }
    match numpy::real_scalar(object)? {
        Some(item) => python_number(&item),
        None => Ok(None),
    }
}

#[inline]
fn python_number(object: &Bound<'_, PyAny>) -> PyResult<Option<Number>> {
    Ok(Some(if let Ok(float) = object.cast_exact::<PyFloat>() {
        Number::Float(float.value())
    } else if let Ok(flag) = object.cast::<PyBool>() {
        Number::Bool(flag.is_true())
    } else if let Ok(int) = object.cast::<PyInt>() {
        let mut overflow = 0;
        // SAFETY: the object is an int, so this cannot raise.
        let value = unsafe { ffi::PyLong_AsLongLongAndOverflow(int.as_ptr(), &mut overflow) };
        match overflow {
            0 => Number::Int(value),
            sign => Number::HugeInt(int.extract().unwrap_or(f64::from(sign) * f64::INFINITY)),
        }
    } else if let Ok(float) = object.cast::<PyFloat>() {
        Number::Float(float.value())
    } else {
        return Ok(None);
    }))
}

/// Reads whatever Python accepts as an index, such as `ids.max() + 1`.
#[cold]
fn index(object: &Bound<'_, PyAny>) -> PyResult<Option<Number>> {
    match object.call_method0("__index__") {
        Ok(int) if !paddle::is_inexact(object)? => python_number(&int),
        _ => Ok(None),
    }
}

//! Binds a call with no data, for the tracers of frameworks.

use opsmith_core::{Call, Mode};
use opsmith_signature::DType;
use pyo3::prelude::*;

use crate::errors::{raise, unsupported_dtype};
use crate::op::Op;
use crate::run::push_args;

/// A tensor without its values. The dtype goes by its name.
#[pyclass(frozen, module = "opsmith._native")]
pub struct Shaped {
    shape: Vec<i64>,
    dtype: String,
}

#[pymethods]
impl Shaped {
    #[new]
    fn new(shape: Vec<i64>, dtype: String) -> Self {
        Self { shape, dtype }
    }
}

/// Something of each result that is not left out, and whether the call computes in float64.
pub type Inferred<T> = (Vec<Option<T>>, bool);

pub fn results(
    op: &Op,
    args: &[Bound<'_, PyAny>],
    mode: Mode,
) -> PyResult<Inferred<(Vec<i64>, &'static str)>> {
    let mut call = call(op, args)?;
    let bound = call.bind_as(mode).map_err(raise)?;
    if op.in_place {
        bound.check_destinations().map_err(raise)?;
    }
    let results = bound.results().map(|result| result.map(|it| (it.shape.into(), it.dtype.name())));
    Ok((results.collect(), bound.compute() == DType::Float64))
}

pub fn dtypes(op: &Op, args: &[Bound<'_, PyAny>], mode: Mode) -> PyResult<Inferred<&'static str>> {
    let (compute, dtypes) = call(op, args)?.bind_dtypes(mode).map_err(raise)?;
    Ok((dtypes.into_iter().map(|it| it.map(DType::name)).collect(), compute == DType::Float64))
}

fn call(op: &Op, args: &[Bound<'_, PyAny>]) -> PyResult<Call<'static>> {
    op.core.check_arg_count(args.len()).map_err(raise)?;
    let mut call = Call::new(op.core);
    push_args(&mut call, op, args, |call, _, object| {
        let Ok(shaped) = object.cast::<Shaped>() else { return Ok(false) };
        let Shaped { shape, dtype } = shaped.get();
        let dtype = DType::from_name(dtype).ok_or_else(|| unsupported_dtype(call, dtype))?;
        let axes = shape.iter().map(|&length| (length, 0));
        call.push_array(std::ptr::null(), dtype, axes).map(|()| true).map_err(raise)
    })?;
    Ok(call)
}

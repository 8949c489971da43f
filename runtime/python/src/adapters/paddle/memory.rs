//! Reads and allocates the tensors of dynamic mode.

use opsmith_core::{Call, ErrorKind, ResultType};
use pyo3::exceptions::PyMemoryError;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::PyList;

use super::{Paddle, is_instance};
use crate::adapters::placement::Place;
use crate::adapters::{Adapter, no_memory};
use crate::errors::raise;
use crate::op::Op;
use crate::values::is_true;

/// Paddle's own limit.
const MAX_RANK: usize = 9;

/// Paddle's memory at the place of one call.
pub struct Memory<'a> {
    pub paddle: &'a Paddle,
    pub place: Place,
    /// The same place, as a `paddle.CPUPlace` or a `paddle.CUDAPlace`.
    pub paddle_place: &'a Py<PyAny>,
}

impl Adapter for Memory<'_> {
    #[inline]
    fn push<'py>(
        &self,
        call: &mut Call,
        object: &Bound<'py, PyAny>,
        _: &mut Vec<Bound<'py, PyAny>>,
    ) -> PyResult<bool> {
        let Self { paddle, place, .. } = *self;
        if !is_instance(object, &paddle.tensor_type) {
            return Ok(false);
        }
        let Some(exchange) = paddle.exchange else {
            let problem = "is a tensor of a Paddle that is too old: opsmith needs 3.3 or later";
            return Err(raise(call.refuse(ErrorKind::Type, problem)));
        };
        // The exchange API takes any tensor for a dense one, and crashes on some that are not.
        if is_true(&object.call_method0(intern!(object.py(), "is_dense"))?)?
            && let Some(pushed) = exchange.push(call, object, place)
        {
            return pushed.map(|()| true).map_err(raise);
        }
        let problem =
            paddle.python_half.bind(object.py()).call_method1("problem_with", (object,))?;
        Err(raise(call.refuse(ErrorKind::Type, problem)))
    }

    /// Paddle has no read-only tensors.
    fn push_destination<'py>(
        &self,
        call: &mut Call,
        _: &Op,
        _: usize,
        object: &Bound<'py, PyAny>,
        temporaries: &mut Vec<Bound<'py, PyAny>>,
    ) -> PyResult<bool> {
        self.push(call, object, temporaries)
    }

    #[inline]
    fn allocate<'py>(
        &self,
        py: Python<'py>,
        op: &opsmith_core::Op,
        result: ResultType,
    ) -> PyResult<(Bound<'py, PyAny>, *mut u8)> {
        let Self { paddle, place, paddle_place } = *self;
        let rank = result.shape.len();
        if rank > MAX_RANK {
            let message = format!("a result has {rank} axes, but Paddle's limit is {MAX_RANK}");
            return Err(raise(op.error(ErrorKind::Value, message)));
        }
        // A tensor made through DLPack would be quicker. But Paddle hangs when it frees one that has
        // been through `paddle.from_dlpack` a second time.
        let arguments =
            (PyList::new(py, result.shape)?, &paddle.dtypes[result.dtype as usize], paddle_place);
        let tensor = paddle.empty.bind(py).call1(arguments).map_err(|error| {
            if error.is_instance_of::<PyMemoryError>(py) { no_memory(op, result) } else { error }
        })?;
        let data = match result.bytes() {
            0 => Some(std::ptr::dangling_mut::<u64>().cast()),
            _ => {
                let found = paddle.exchange.and_then(|exchange| exchange.locate(&tensor));
                found.filter(|found| found.0 == place).map(|found| found.1)
            }
        };
        Ok((tensor, data.ok_or_else(|| no_memory(op, result))?))
    }
}

//! The memory of PyTorch's tensors, and its threads.

use opsmith_core::{Call, ErrorKind, ResultType, settings};
use opsmith_signature::DType;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::PyString;

use super::Torch;
use crate::adapters::placement::Place;
use crate::adapters::{Adapter, no_memory};
use crate::errors::{raise, unsupported_dtype};
use crate::op::Op;
use crate::values::is_true;

/// Only [`Torch::run`] may use it, since it takes CUDA tensors too, and allocates on the CPU.
impl Adapter for Torch {
    #[inline]
    fn push<'py>(
        &self,
        call: &mut Call,
        object: &Bound<'py, PyAny>,
        temporaries: &mut Vec<Bound<'py, PyAny>>,
    ) -> PyResult<bool> {
        self.push_tensor(call, object, false, temporaries)
    }

    fn push_destination<'py>(
        &self,
        call: &mut Call,
        op: &Op,
        position: usize,
        object: &Bound<'py, PyAny>,
        temporaries: &mut Vec<Bound<'py, PyAny>>,
    ) -> PyResult<bool> {
        if !self.push_tensor(call, object, true, temporaries)? {
            return Ok(false);
        }
        let py = object.py();
        if is_true(&object.call_method0(intern!(py, "is_inference"))?)? {
            let problem =
                self.python_half.bind(py).call_method1(intern!(py, "why_read_only"), (object,))?;
            if let Some(problem) = problem.extract::<Option<String>>()? {
                return Err(raise(op.core.refuse_destination(
                    position,
                    ErrorKind::Runtime,
                    &problem,
                )));
            }
        }
        Ok(true)
    }

    #[inline]
    fn allocate<'py>(
        &self,
        py: Python<'py>,
        op: &opsmith_core::Op,
        result: ResultType,
    ) -> PyResult<(Bound<'py, PyAny>, *mut u8)> {
        let allocated = match self.shim() {
            Some(shim) => shim.empty(py, result, Place::Host),
            None => {
                let arguments = (result.shape, result.dtype.name());
                let allocated =
                    self.python_half.bind(py).call_method1(intern!(py, "empty"), arguments)?;
                let allocated: Option<(_, usize)> = allocated.extract()?;
                allocated.map(|(tensor, address)| {
                    (tensor, std::ptr::with_exposed_provenance_mut(address))
                })
            }
        };
        allocated.ok_or_else(|| no_memory(op, result))
    }

    /// Until the user chooses a number for opsmith, PyTorch's limit holds too.
    fn threads(&self) -> usize {
        match (settings::chosen_threads(), &self.pool) {
            (None, Some(pool)) => settings::threads().min(pool.threads()),
            _ => settings::threads(),
        }
    }

    fn run_workers(&self, count: usize, work: &(dyn Fn(usize) + Sync)) {
        match &self.pool {
            // In a forked child, OpenMP waits for ever for the parent's threads.
            Some(pool) if !opsmith_core::has_forked() && count <= pool.threads() => {
                pool.run(count, work)
            }
            _ => opsmith_core::run_on_pool(count, work),
        }
    }
}

impl Torch {
    #[inline(always)]
    fn push_tensor<'py>(
        &self,
        call: &mut Call,
        object: &Bound<'py, PyAny>,
        is_destination: bool,
        temporaries: &mut Vec<Bound<'py, PyAny>>,
    ) -> PyResult<bool> {
        if !self.is_plain_tensor(object) {
            if !self.is_tensor(object) {
                return Ok(false);
            }
        } else if let Some(shim) = self.shim() {
            // SAFETY: the object is a tensor.
            if let Some(pushed) = unsafe { shim.push(call, object, is_destination) } {
                return pushed.map(|()| true).map_err(raise);
            }
        }
        temporaries.push(self.push_by_python(call, object, is_destination)?);
        Ok(true)
    }

    fn push_by_python<'py>(
        &self,
        call: &mut Call,
        object: &Bound<'py, PyAny>,
        is_destination: bool,
    ) -> PyResult<Bound<'py, PyAny>> {
        let py = object.py();
        let described = self
            .python_half
            .bind(py)
            .call_method1(intern!(py, "describe"), (object, is_destination))?;
        if let Ok(problem) = described.cast::<PyString>() {
            return Err(raise(call.refuse(ErrorKind::Type, problem)));
        }
        let (owner, address, dtype, shape, strides): (_, usize, String, Vec<i64>, Vec<i64>) =
            described.extract()?;
        let Some(dtype) = DType::from_name(&dtype) else {
            return Err(unsupported_dtype(call, dtype));
        };
        let strides = strides.iter().map(|stride| stride.wrapping_mul(dtype.bytes() as i64));
        let data = std::ptr::with_exposed_provenance(address);
        call.push_array(data, dtype, shape.iter().copied().zip(strides)).map_err(raise)?;
        Ok(owner)
    }
}

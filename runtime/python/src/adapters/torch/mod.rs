//! PyTorch tensors. Plain ones go through the C shim, and `opsmith._torch` deals with the rest.

mod pool;
mod property;
mod shim;

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use opsmith_core::{Call, ErrorKind, Mode, ResultType, settings};
use opsmith_signature::DType;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyDict, PyString, PyTuple, PyType};

use super::{Adapter, no_memory};
use crate::errors::raise;
use crate::op::Op;
use crate::run::{Results, run};
use crate::values::is_true;
use pool::Pool;
use property::Property;
use shim::Shim;

static TORCH: PyOnceLock<Torch> = PyOnceLock::new();
static SHIM_ALLOWED: AtomicBool = AtomicBool::new(true);

pub struct Torch {
    python_half: Py<PyModule>,
    tensor_type: Py<PyType>,
    parameter_type: Py<PyType>,
    /// Each is true in some state, such as tracing, in which just running a kernel may be wrong.
    state_probes: Vec<Py<PyAny>>,
    /// The globals of `torch.autograd.forward_ad`.
    forward_ad: Py<PyDict>,
    requires_grad: Property,
    shim: Option<Shim>,
    pool: Option<Pool>,
}

impl Torch {
    /// A user's call.
    pub fn call<'py>(
        &self,
        op: &Bound<'py, Op>,
        args: &[Bound<'py, PyAny>],
    ) -> PyResult<Bound<'py, PyAny>> {
        let (py, inner) = (op.py(), op.get());
        self.check_state(py, inner, args)?;
        let tensors = || inner.core.tensor_positions().map(|position| &args[position]);
        if tensors().any(|object| !self.is_plain_tensor(object) && self.is_tensor(object)) {
            let args = PyTuple::new(py, args)?;
            return self
                .python_half
                .bind(py)
                .call_method1(intern!(py, "call_subclass"), (op, args));
        }
        if inner.core.signature().gradient.is_some() && self.is_grad_enabled(py)? {
            for tensor in tensors().filter(|object| self.is_plain_tensor(object)) {
                if self.requires_grad.is_true(tensor)? {
                    let results = self.recorder(op)?.call1(PyTuple::new(py, args)?)?;
                    return inner.pack(results.cast_into()?);
                }
            }
        }
        let mut results = Results::new();
        run(py, self, inner, args, Mode::default(), &mut results)?;
        inner.present(py, &mut results)
    }

    /// Raises if a tracer or a transform is at work that would miss what the kernel does.
    #[inline]
    pub fn check_state(&self, py: Python<'_>, op: &Op, args: &[Bound<'_, PyAny>]) -> PyResult<()> {
        let mut unusual = match self.forward_ad.bind(py).get_item(intern!(py, "_current_level"))? {
            Some(dual_level) => dual_level.extract::<i64>()? >= 0,
            None => true,
        };
        for probe in &self.state_probes {
            unusual = unusual || is_true(&probe.bind(py).call0()?)?;
        }
        if unusual {
            let arguments = (op.name(), PyTuple::new(py, args)?);
            self.python_half.bind(py).call_method1(intern!(py, "check_state"), arguments)?;
        }
        Ok(())
    }

    #[inline]
    pub fn get(py: Python<'_>) -> PyResult<&'static Self> {
        TORCH.get_or_try_init(py, || {
            let half = py.import("opsmith._torch")?;
            Ok(Self {
                tensor_type: half.getattr("Tensor")?.cast_into()?.unbind(),
                parameter_type: half.getattr("Parameter")?.cast_into()?.unbind(),
                state_probes: half.getattr("STATE_PROBES")?.extract()?,
                forward_ad: half.getattr("forward_ad")?.getattr("__dict__")?.cast_into()?.unbind(),
                requires_grad: Property::find(&half.getattr("Tensor")?, "requires_grad")?,
                python_half: half.unbind(),
                shim: Shim::find(),
                pool: Pool::find(),
            })
        })
    }

    #[inline]
    pub fn loaded(py: Python<'_>) -> Option<&'static Self> {
        TORCH.get(py)
    }

    #[inline]
    pub fn is_plain_tensor(&self, object: &Bound<'_, PyAny>) -> bool {
        let class = object.get_type_ptr().cast();
        class == self.tensor_type.as_ptr() || class == self.parameter_type.as_ptr()
    }

    fn is_tensor(&self, object: &Bound<'_, PyAny>) -> bool {
        // SAFETY: both are types.
        unsafe {
            pyo3::ffi::PyType_IsSubtype(object.get_type_ptr(), self.tensor_type.as_ptr().cast())
                != 0
        }
    }

    #[inline]
    fn shim(&self) -> Option<&Shim> {
        self.shim.as_ref().filter(|_| SHIM_ALLOWED.load(Relaxed))
    }

    #[inline]
    fn is_grad_enabled(&self, py: Python<'_>) -> PyResult<bool> {
        match self.shim() {
            Some(shim) => Ok(shim.is_grad_enabled()),
            None => {
                self.python_half.bind(py).call_method0(intern!(py, "is_grad_enabled"))?.is_truthy()
            }
        }
    }

    fn recorder<'a, 'py>(&self, op: &'a Bound<'py, Op>) -> PyResult<&'a Bound<'py, PyAny>> {
        let py = op.py();
        let make = || self.python_half.call_method1(py, "recorder", (op,));
        Ok(op.get().torch_recorder.get_or_try_init(py, make)?.bind(py))
    }

    fn push_by_python<'py>(
        &self,
        call: &mut Call,
        object: &Bound<'py, PyAny>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let py = object.py();
        let described =
            self.python_half.bind(py).call_method1(intern!(py, "describe"), (object,))?;
        if let Ok(problem) = described.cast::<PyString>() {
            return Err(raise(call.refuse(ErrorKind::Type, problem)));
        }
        let (owner, address, dtype, shape, strides): (_, usize, String, Vec<i64>, Vec<i64>) =
            described.extract()?;
        let Some(dtype) = DType::from_name(&dtype) else {
            let problem = format!("is {dtype}, which opsmith does not support");
            return Err(raise(call.refuse(ErrorKind::Type, problem)));
        };
        let strides = strides.iter().map(|stride| stride.wrapping_mul(dtype.bytes() as i64));
        let data = std::ptr::with_exposed_provenance(address);
        call.push_array(data, dtype, shape.iter().copied().zip(strides)).map_err(raise)?;
        Ok(owner)
    }
}

impl Adapter for Torch {
    #[inline]
    fn push<'py>(
        &self,
        call: &mut Call,
        object: &Bound<'py, PyAny>,
        temporaries: &mut Vec<Bound<'py, PyAny>>,
    ) -> PyResult<bool> {
        if !self.is_plain_tensor(object) {
            if !self.is_tensor(object) {
                return Ok(false);
            }
        } else if let Some(pushed) = self.shim().and_then(|shim| shim.push(call, object)) {
            return pushed.map(|()| true).map_err(raise);
        }
        temporaries.push(self.push_by_python(call, object)?);
        Ok(true)
    }

    fn push_destination<'py>(
        &self,
        _call: &mut Call,
        op: &Op,
        position: usize,
        _object: &Bound<'py, PyAny>,
        _temporaries: &mut Vec<Bound<'py, PyAny>>,
    ) -> PyResult<bool> {
        Err(raise(op.core.refuse_destination(position, ErrorKind::Type, "is a PyTorch tensor")))
    }

    #[inline]
    fn allocate<'py>(
        &self,
        py: Python<'py>,
        op: &opsmith_core::Op,
        result: ResultType,
    ) -> PyResult<(Bound<'py, PyAny>, *mut u8)> {
        let allocated = match self.shim() {
            Some(shim) => shim.empty(py, result),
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

pub fn allow_shim(allowed: bool) {
    SHIM_ALLOWED.store(allowed, Relaxed);
}

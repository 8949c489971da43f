//! PyTorch tensors. A plain call runs here, and `opsmith._torch` sends the rest through the dispatcher.

mod device;
mod kernels;
mod memory;
mod object;
mod pool;
mod recorder;
mod shim;
mod state;
mod symbols;

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use opsmith_core::Mode;
use pyo3::exceptions::PyTypeError;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyTuple, PyType};

use crate::op::Op;
use crate::run::Results;
pub use kernels::register;
use pool::Pool;
use shim::Shim;
use state::{Probes, State};

static TORCH: PyOnceLock<Torch> = PyOnceLock::new();
static SHIM_ALLOWED: AtomicBool = AtomicBool::new(true);

pub struct Torch {
    python_half: Py<PyModule>,
    tensor_type: Py<PyType>,
    parameter_type: Py<PyType>,
    proxy_type: Py<PyType>,
    increment_version: Py<PyAny>,
    probes: Probes,
    shim: Option<Shim>,
    pool: Option<Pool>,
}

/// Who has to know of a call.
#[derive(Clone, Copy, PartialEq)]
enum Route {
    Kernel,
    Autograd,
    Dispatcher,
}

impl Torch {
    /// A user's call.
    #[inline]
    pub fn call<'py>(
        &self,
        op: &Bound<'py, Op>,
        args: &[Bound<'py, PyAny>],
    ) -> PyResult<Bound<'py, PyAny>> {
        let (py, inner) = (op.py(), op.get());
        let outcome = match self.route(py, inner, args)? {
            Route::Kernel if inner.in_place => self.run_in_place(py, inner, args),
            Route::Dispatcher => return self.dispatch(op, args),
            Route::Autograd if inner.in_place => return self.dispatch(op, args),
            Route::Autograd if inner.core.signature().gradient.is_some() => self.record(op, args),
            Route::Kernel | Route::Autograd => {
                let mut results = Results::new();
                self.run(py, inner, args, Mode::default(), &mut results)
                    .and_then(|_| inner.present(py, &mut results))
            }
        };
        match outcome {
            Err(error) if self.needs_dispatcher(py, &error, args)? => self.dispatch(op, args),
            outcome => outcome,
        }
    }

    #[inline(always)]
    fn route(&self, py: Python<'_>, op: &Op, args: &[Bound<'_, PyAny>]) -> PyResult<Route> {
        let state = self.probes.state(py, SHIM_ALLOWED.load(Relaxed))?;
        if state == State::Watched {
            return Ok(Route::Dispatcher);
        }
        let mut route = Route::Kernel;
        for object in op.core.tensor_positions().map(|position| &args[position]) {
            if self.is_plain_tensor(object) {
                if state == State::Recording
                    && route == Route::Kernel
                    && self.requires_grad(object)?
                {
                    route = Route::Autograd;
                }
            } else if self.is_tensor(object) || is_instance(object, &self.proxy_type) {
                return Ok(Route::Dispatcher);
            }
        }
        Ok(route)
    }

    #[inline(never)]
    fn dispatch<'py>(
        &self,
        op: &Bound<'py, Op>,
        args: &[Bound<'py, PyAny>],
    ) -> PyResult<Bound<'py, PyAny>> {
        let py = op.py();
        self.python_half.bind(py).call_method1(intern!(py, "call"), (op, PyTuple::new(py, args)?))
    }

    /// Meta tensors and wrappers have the plain type. Looking for them only now costs others nothing.
    #[cold]
    fn needs_dispatcher(
        &self,
        py: Python<'_>,
        error: &PyErr,
        args: &[Bound<'_, PyAny>],
    ) -> PyResult<bool> {
        if !error.is_instance_of::<PyTypeError>(py) {
            return Ok(false);
        }
        let args = PyTuple::new(py, args)?;
        self.python_half.bind(py).call_method1("needs_dispatcher", (args,))?.is_truthy()
    }

    #[inline(never)]
    fn record<'py>(
        &self,
        op: &Bound<'py, Op>,
        args: &[Bound<'py, PyAny>],
    ) -> PyResult<Bound<'py, PyAny>> {
        let (py, inner) = (op.py(), op.get());
        let make = || self.python_half.call_method1(py, "recorder", (op,));
        let recorder = inner.torch_recorder.get_or_try_init(py, make)?.bind(py);
        let returned = recorder.call1(PyTuple::new(py, args)?)?;
        match inner.core.signature().returns.len() {
            1 => Ok(returned),
            _ => inner.pack(returned.cast_into()?),
        }
    }

    #[inline(never)]
    fn run_in_place<'py>(
        &self,
        py: Python<'py>,
        op: &Op,
        args: &[Bound<'py, PyAny>],
    ) -> PyResult<Bound<'py, PyAny>> {
        let mut results = Results::new();
        let outcome = self.run(py, op, args, Mode::default(), &mut results);
        // A call that is refused has written nothing, but one that fails may have.
        if outcome.is_ok() || self.check_destinations(op, args, Mode::default()).is_ok() {
            let destinations = crate::run::written(op, args)?;
            self.increment_version.call1(py, (PyTuple::new(py, destinations)?,))?;
        }
        outcome?;
        op.present(py, &mut results)
    }

    #[inline]
    pub fn get(py: Python<'_>) -> PyResult<&'static Self> {
        TORCH.get_or_try_init(py, || {
            let half = py.import("opsmith._torch")?;
            let state = py.import("opsmith._torch.state")?;
            let class = |name| PyResult::Ok(state.getattr(name)?.cast_into::<PyType>()?.unbind());
            Ok(Self {
                tensor_type: class("Tensor")?,
                parameter_type: class("Parameter")?,
                proxy_type: class("Proxy")?,
                increment_version: state.getattr("increment_version")?.unbind(),
                probes: Probes::find(&state)?,
                python_half: half.unbind(),
                shim: Shim::find(py),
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

    #[inline(always)]
    fn requires_grad(&self, object: &Bound<'_, PyAny>) -> PyResult<bool> {
        match self.shim().and_then(|shim| shim.objects.as_ref()) {
            Some(objects) if self.is_plain_tensor(object) => {
                // SAFETY: the object is a tensor.
                Ok(unsafe { objects.requires_grad(object) })
            }
            _ => object.getattr(intern!(object.py(), "requires_grad"))?.is_truthy(),
        }
    }

    fn is_tensor(&self, object: &Bound<'_, PyAny>) -> bool {
        is_instance(object, &self.tensor_type)
    }

    #[inline]
    fn shim(&self) -> Option<&Shim> {
        self.shim.as_ref().filter(|_| SHIM_ALLOWED.load(Relaxed))
    }
}

fn is_instance(object: &Bound<'_, PyAny>, class: &Py<PyType>) -> bool {
    // SAFETY: both are types.
    unsafe { pyo3::ffi::PyType_IsSubtype(object.get_type_ptr(), class.as_ptr().cast()) != 0 }
}

/// Without the shim and the other symbols of its libraries, PyTorch is reached through Python alone.
pub fn allow_shim(allowed: bool) {
    SHIM_ALLOWED.store(allowed, Relaxed);
}

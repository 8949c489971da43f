//! Paddle tensors. Dynamic calls run here, and `opsmith._paddle` builds static graphs.

mod autograd;
mod device;
mod dlpack;
mod graph;
mod memory;
mod passes;

use opsmith_core::Mode;
use opsmith_signature::DType;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyBytes, PyTuple, PyType};
use smallvec::SmallVec;

use super::descends_from;
use crate::op::Op;
use crate::run::Results;
use crate::values::is_true;
use dlpack::Exchange;

static PADDLE: PyOnceLock<Paddle> = PyOnceLock::new();

struct Paddle {
    python_half: Py<PyModule>,
    tensor_type: Py<PyType>,
    /// The class of a static graph's tensors.
    value_type: Py<PyType>,
    in_dynamic_mode: Py<PyAny>,
    is_grad_enabled: Py<PyAny>,
    /// Takes a shape, one of `dtypes`, and a place such as `cpu`.
    empty: Py<PyAny>,
    dtypes: Vec<Py<PyAny>>,
    cpu: Py<PyAny>,
    /// From an op and its pattern to a `PaddleLayer`.
    layers: Py<PyAny>,
    /// None for a Paddle that is older than DLPack's exchange API.
    exchange: Option<&'static Exchange>,
}

/// A user's call.
pub fn call<'py>(op: &Bound<'py, Op>, args: &[Bound<'py, PyAny>]) -> PyResult<Bound<'py, PyAny>> {
    let (py, inner) = (op.py(), op.get());
    let paddle = Paddle::get(py)?;
    let in_python =
        |name| paddle.python_half.bind(py).call_method1(name, (op, PyTuple::new(py, args)?));
    if args.iter().any(|arg| is_instance(arg, &paddle.value_type))
        || !is_true(&paddle.in_dynamic_mode.bind(py).call0()?)?
    {
        return in_python(intern!(py, "add_to_graph"));
    }
    let mut layer = None;
    if inner.in_place || inner.core.signature().gradient.is_some() {
        let pattern = paddle.pattern(args)?;
        if pattern.contains(&1) && is_true(&paddle.is_grad_enabled.bind(py).call0()?)? {
            if inner.in_place {
                return in_python(intern!(py, "record_in_place"));
            }
            layer = Some(paddle.layers.bind(py).get_item((op, PyBytes::new(py, &pattern)))?);
        }
    }
    let mut results = Results::new();
    let compute = run(py, inner, args, Mode::default(), &mut results)?;
    if let Some(layer) = layer {
        autograd::record(layer.cast()?, args, &results, compute)?;
    }
    inner.present(py, &mut results)
}

/// Runs the kernel, and records nothing for gradients.
pub fn run<'py>(
    py: Python<'py>,
    op: &Op,
    args: &[Bound<'py, PyAny>],
    mode: Mode,
    results: &mut Results<'py>,
) -> PyResult<DType> {
    let outcome = Paddle::get(py)?.run(py, op, args, mode, results);
    // A refused call has no results yet. One that fails later may have written.
    if op.in_place && !results.is_empty() {
        for destination in crate::run::written(op, args)? {
            destination.call_method0(intern!(py, "_bump_inplace_version"))?;
        }
    }
    outcome
}

/// The quick test, for a type that [`recognises`] has met before.
#[inline]
pub fn is_known(object: &Bound<'_, PyAny>) -> bool {
    PADDLE.get(object.py()).is_some_and(|paddle| is_instance(object, &paddle.tensor_type))
}

pub fn recognises(object: &Bound<'_, PyAny>) -> PyResult<bool> {
    Ok(descends_from(object, "paddle", "Tensor")?
        || descends_from(object, "paddle.base.libpaddle.pir", "Value")?)
}

/// Whether it is a tensor of floats or complex numbers, which Paddle's `__index__` would truncate.
pub fn is_inexact(object: &Bound<'_, PyAny>) -> PyResult<bool> {
    if !descends_from(object, "paddle", "Tensor")? {
        return Ok(false);
    }
    let dtype = object.getattr(intern!(object.py(), "dtype"))?.str()?;
    Ok(dtype.contains("float")? || dtype.contains("complex")?)
}

/// Adds what the Python half needs to `opsmith._native`.
pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<autograd::PaddleLayer>()?;
    module.add_class::<graph::PaddleKernel>()?;
    module.add_class::<passes::PaddlePass>()
}

impl Paddle {
    #[inline]
    fn get(py: Python<'_>) -> PyResult<&'static Self> {
        PADDLE.get_or_try_init(py, || {
            let half = py.import("opsmith._paddle.eager")?;
            Ok(Self {
                tensor_type: half.getattr("Tensor")?.cast_into()?.unbind(),
                value_type: half.getattr("Value")?.cast_into()?.unbind(),
                in_dynamic_mode: half.getattr("in_dynamic_mode")?.unbind(),
                is_grad_enabled: half.getattr("is_grad_enabled")?.unbind(),
                empty: half.getattr("empty")?.unbind(),
                dtypes: half.getattr("PADDLE_DTYPES")?.extract()?,
                cpu: half.getattr("CPU")?.unbind(),
                layers: half.getattr("layers")?.unbind(),
                exchange: Exchange::find(&half.getattr("Tensor")?),
                python_half: half.unbind(),
            })
        })
    }

    /// 1 for each tensor that needs a gradient, and 0 for any other argument.
    #[inline]
    fn pattern(&self, args: &[Bound<'_, PyAny>]) -> PyResult<SmallVec<[u8; 16]>> {
        let needs_gradient = |arg: &Bound<'_, PyAny>| {
            Ok(is_instance(arg, &self.tensor_type)
                && !is_true(&arg.getattr(intern!(arg.py(), "stop_gradient"))?)?)
        };
        args.iter().map(|arg| needs_gradient(arg).map(u8::from)).collect()
    }
}

/// Unlike `isinstance`, this runs no Python.
#[inline]
fn is_instance(object: &Bound<'_, PyAny>, class: &Py<PyType>) -> bool {
    // SAFETY: both are types.
    unsafe { pyo3::ffi::PyType_IsSubtype(object.get_type_ptr(), class.as_ptr().cast()) != 0 }
}

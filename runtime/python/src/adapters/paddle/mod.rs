//! Paddle tensors. Plain calls run here, and `opsmith._paddle` records gradients and builds graphs.

mod contexts;
mod dlpack;
mod graph;
mod memory;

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
    /// From an op and its pattern to the `apply` of a `PyLayer`.
    recorders: Py<PyAny>,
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
    if inner.in_place || inner.core.signature().gradient.is_some() {
        let pattern = paddle.pattern(inner, args)?;
        if pattern.contains(&NEEDS_GRADIENT) && is_true(&paddle.is_grad_enabled.bind(py).call0()?)?
        {
            if inner.in_place {
                return in_python(intern!(py, "record_in_place"));
            }
            let recorder = paddle.recorders.bind(py).get_item((op, PyBytes::new(py, &pattern)))?;
            let needing = args.iter().zip(&pattern).filter(|pair| *pair.1 == NEEDS_GRADIENT);
            let tensors: SmallVec<[_; 8]> = needing.map(|pair| pair.0).collect();
            let inputs = (PyTuple::new(py, tensors)?, (PyTuple::new(py, args)?,));
            return inner.pack(recorder.call1(inputs)?.cast_into()?);
        }
    }
    let mut results = Results::new();
    run(py, inner, args, Mode::default(), &mut results)?;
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
    let outcome = crate::run::run(py, Paddle::get(py)?, op, args, mode, results);
    // A refused call has no results yet. One that fails later may have written.
    if op.in_place && !results.is_empty() {
        for (_, destination) in &op.core.signature().inplace {
            args[destination.0].call_method0(intern!(py, "_bump_inplace_version"))?;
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

/// Adds what the Python half needs to `opsmith._native`.
pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(paddle_pattern, module)?)?;
    module.add_function(wrap_pyfunction!(paddle_versions, module)?)?;
    module.add_function(wrap_pyfunction!(contexts::paddle_restore_contexts, module)?)?;
    module.add_class::<graph::PaddleKernel>()
}

// The letters of a pattern, which says what each argument is to autograd.
const PLAIN: u8 = b'-';
const NUMBERS: u8 = b'n';
const NEEDS_GRADIENT: u8 = b'g';

#[pyfunction]
fn paddle_pattern(py: Python<'_>, op: &Op, args: Vec<Bound<'_, PyAny>>) -> PyResult<Vec<u8>> {
    Ok(Paddle::get(py)?.pattern(op, &args)?.into_vec())
}

/// A number that grows whenever one of the tensors among `values` is changed in place.
#[pyfunction]
fn paddle_versions(values: &Bound<'_, PyTuple>) -> PyResult<u64> {
    let name = intern!(values.py(), "inplace_version");
    let tensors = values.iter_borrowed().filter(|value| is_known(value));
    tensors.map(|tensor| tensor.getattr(name)?.extract::<u64>()).sum()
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
                recorders: half.getattr("recorders")?.unbind(),
                exchange: Exchange::find(&half.getattr("Tensor")?),
                python_half: half.unbind(),
            })
        })
    }

    #[inline]
    fn pattern(&self, op: &Op, args: &[Bound<'_, PyAny>]) -> PyResult<SmallVec<[u8; 16]>> {
        let letters = op.core.signature().args.iter().zip(args).map(|(arg, object)| {
            Ok(if is_instance(object, &self.tensor_type) {
                let is_constant = is_true(&object.getattr(intern!(object.py(), "stop_gradient"))?)?;
                if is_constant { PLAIN } else { NEEDS_GRADIENT }
            } else if arg.tensor().is_some() && !object.is_none() {
                NUMBERS
            } else {
                PLAIN
            })
        });
        letters.collect()
    }
}

/// Unlike `isinstance`, this runs no Python.
#[inline]
fn is_instance(object: &Bound<'_, PyAny>, class: &Py<PyType>) -> bool {
    // SAFETY: both are types.
    unsafe { pyo3::ffi::PyType_IsSubtype(object.get_type_ptr(), class.as_ptr().cast()) != 0 }
}

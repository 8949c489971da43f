//! Tells whose tensors a call holds, and hands it to that framework's adapter.

pub mod dlpack;
pub mod jax;
pub mod numpy;
pub mod paddle;
mod placement;
pub mod raw;
pub mod torch;

use opsmith_core::{Call, ErrorKind, Mode, ResultType, settings};
use opsmith_signature::DType;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyFloat, PyInt, PyList, PyTuple};

use crate::errors::raise;
use crate::op::Op;
use crate::run::{self, Results};
use numpy::NumPy;
use torch::Torch;

/// A user's call.
#[inline]
pub fn call<'py>(op: &Bound<'py, Op>, args: &[Bound<'py, PyAny>]) -> PyResult<Bound<'py, PyAny>> {
    let py = op.py();
    match framework_of_call(op.get().core, args)? {
        Framework::NumPy => {
            let mut results = Results::new();
            run::run(py, NumPy::get(py)?, op.get(), args, Mode::default(), &mut results)?;
            op.get().present(py, &mut results)
        }
        Framework::Torch => Torch::get(py)?.call(op, args),
        Framework::Jax => jax::call(op, args),
        Framework::Paddle => paddle::call(op, args),
        Framework::DLPack => {
            let mut results = Results::new();
            dlpack::run(py, op.get(), args, Mode::default(), &mut results)?;
            op.get().present(py, &mut results)
        }
    }
}

/// Runs the kernel, and records nothing for gradients.
pub fn run<'py>(
    py: Python<'py>,
    op: &Op,
    args: &[Bound<'py, PyAny>],
    mode: Mode,
    results: &mut Results<'py>,
) -> PyResult<DType> {
    match framework_of_call(op.core, args)? {
        Framework::NumPy => run::run(py, NumPy::get(py)?, op, args, mode, results),
        Framework::Torch => Torch::get(py)?.run(py, op, args, mode, results),
        Framework::Jax => {
            let message = "JAX arrays have JAX's own gradients, such as jax.vjp";
            Err(raise(op.core.error(ErrorKind::Type, message)))
        }
        Framework::Paddle => paddle::run(py, op, args, mode, results),
        Framework::DLPack => dlpack::run(py, op, args, mode, results),
    }
}

/// What a call needs of a framework.
pub trait Adapter {
    /// Adds `object` to the call, or returns false if it is not one of this framework's tensors.
    /// If it passes memory that `object` does not own, the owner goes into `temporaries`.
    fn push<'py>(
        &self,
        call: &mut Call,
        object: &Bound<'py, PyAny>,
        temporaries: &mut Vec<Bound<'py, PyAny>>,
    ) -> PyResult<bool>;

    /// The same for the argument at `position`, which the call will write into. It must pass the
    /// object's own memory, or refuse with [`opsmith_core::Op::refuse_destination`].
    fn push_destination<'py>(
        &self,
        call: &mut Call,
        op: &Op,
        position: usize,
        object: &Bound<'py, PyAny>,
        temporaries: &mut Vec<Bound<'py, PyAny>>,
    ) -> PyResult<bool>;

    /// A fresh row-major tensor, and its memory.
    fn allocate<'py>(
        &self,
        py: Python<'py>,
        op: &opsmith_core::Op,
        result: ResultType,
    ) -> PyResult<(Bound<'py, PyAny>, *mut u8)>;

    /// Like `run_workers`, this is called without the GIL.
    fn threads(&self) -> usize {
        settings::threads()
    }

    fn run_workers(&self, count: usize, work: &(dyn Fn(usize) + Sync)) {
        opsmith_core::run_on_pool(count, work);
    }
}

#[cold]
fn no_memory(op: &opsmith_core::Op, result: ResultType) -> PyErr {
    let message = format!("cannot allocate {} bytes for a result", result.bytes());
    raise(op.error(ErrorKind::Memory, message))
}

#[derive(Clone, Copy, PartialEq)]
enum Framework {
    NumPy,
    Torch,
    Jax,
    Paddle,
    DLPack,
}

impl Framework {
    fn noun(self) -> &'static str {
        match self {
            Self::NumPy => "a NumPy array",
            Self::Torch => "a PyTorch tensor",
            Self::Jax => "a JAX array",
            Self::Paddle => "a Paddle tensor",
            Self::DLPack => "another library's CUDA array",
        }
    }
}

#[inline(always)]
fn framework_of_call(op: &opsmith_core::Op, args: &[Bound<'_, PyAny>]) -> PyResult<Framework> {
    op.check_arg_count(args.len()).map_err(raise)?;
    let mut first = None;
    for position in op.tensor_positions() {
        let Some(framework) = framework_of(&args[position])? else { continue };
        let (first_position, first_framework) = *first.get_or_insert((position, framework));
        if framework != first_framework {
            first = Some(mix(op, [(first_position, first_framework), (position, framework)])?);
        }
    }
    Ok(first.map_or(Framework::NumPy, |(_, framework)| framework))
}

/// A library such as CuPy has NumPy's arrays for its CPU tensors, and its adapter judges those.
#[cold]
fn mix(op: &opsmith_core::Op, culprits: [(usize, Framework); 2]) -> PyResult<(usize, Framework)> {
    if let [own @ (_, Framework::DLPack), (_, Framework::NumPy)]
    | [(_, Framework::NumPy), own @ (_, Framework::DLPack)] = culprits
    {
        return Ok(own);
    }
    let [first, second] = culprits.map(|(position, framework)| {
        format!("{} is {}", op.signature().args[position].name, framework.noun())
    });
    let message = format!("{first}, but {second}: a call cannot mix frameworks");
    Err(raise(op.error(ErrorKind::Type, message)))
}

#[inline(always)]
fn framework_of(object: &Bound<'_, PyAny>) -> PyResult<Option<Framework>> {
    let py = object.py();
    if NumPy::loaded(py).is_some_and(|numpy| numpy.is_plain_array(object)) {
        return Ok(Some(Framework::NumPy));
    }
    if Torch::loaded(py).is_some_and(|torch| torch.is_plain_tensor(object)) {
        return Ok(Some(Framework::Torch));
    }
    if paddle::is_known(object) {
        return Ok(Some(Framework::Paddle));
    }
    if jax::is_known(object) {
        return Ok(Some(Framework::Jax));
    }
    let is_plain_value = object.is_none()
        || object.is_exact_instance_of::<PyFloat>()
        || object.is_exact_instance_of::<PyInt>()
        || object.is_exact_instance_of::<PyBool>()
        || object.is_exact_instance_of::<PyList>()
        || object.is_exact_instance_of::<PyTuple>();
    if is_plain_value { Ok(None) } else { framework_by_ancestry(object) }
}

#[cold]
fn framework_by_ancestry(object: &Bound<'_, PyAny>) -> PyResult<Option<Framework>> {
    Ok(if dlpack::is_known(object) {
        Some(Framework::DLPack)
    } else if descends_from(object, "numpy", "ndarray")? {
        Some(Framework::NumPy)
    } else if descends_from(object, "torch", "Tensor")?
        || descends_from(object, "torch.fx.proxy", "Proxy")?
    {
        Some(Framework::Torch)
    } else if paddle::recognises(object)? {
        Some(Framework::Paddle)
    } else if jax::recognises(object)? {
        Some(Framework::Jax)
    } else if dlpack::recognises(object)? {
        Some(Framework::DLPack)
    } else {
        None
    })
}

/// Goes by names, so that no framework is imported until one of its objects turns up.
fn descends_from(object: &Bound<'_, PyAny>, module: &str, name: &str) -> PyResult<bool> {
    let py = object.py();
    for class in object.get_type().mro() {
        if class.getattr(pyo3::intern!(py, "__name__"))?.eq(name)?
            && class.getattr(pyo3::intern!(py, "__module__"))?.eq(module)?
        {
            return Ok(true);
        }
    }
    Ok(false)
}

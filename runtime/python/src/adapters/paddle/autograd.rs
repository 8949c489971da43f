//! Records a call as a `PyLayer`, and runs its gradient in the usual case.
//!
//! `opsmith._paddle.autograd` plans each layer, and takes over when an upstream gradient is missing or
//! the gradient must be recorded too.

use std::sync::{Mutex, OnceLock};

use opsmith_core::{ErrorKind, Inherited, Mode};
use opsmith_signature::DType;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyList, PyTuple};
use smallvec::SmallVec;

use super::{Paddle, is_known, passes};
use crate::errors::raise;
use crate::op::Op;
use crate::run::Results;
use crate::values::is_true;

/// How one op is recorded, when certain of its arguments need a gradient.
#[pyclass(frozen, module = "opsmith._native")]
pub struct PaddleLayer(Plan);

/// The fields of `opsmith._paddle.autograd.Plan`. Positions are in `(*args, *results, *upstreams)`.
#[derive(FromPyObject)]
struct Plan {
    root: Py<Op>,
    apply: Py<PyAny>,
    result_count: usize,
    inputs: Vec<usize>,
    kept: Vec<usize>,
    integers: Vec<usize>,
    gradient: Option<Py<Op>>,
    sources: Vec<usize>,
    wanted: Vec<bool>,
    places: Vec<Option<usize>>,
    snapshot: Py<PyAny>,
    describe: Py<PyAny>,
    differentiate: Py<PyAny>,
}

/// The `backward` of one recorded call.
#[pyclass(frozen, module = "opsmith._native")]
struct Backward {
    layer: Py<PaddleLayer>,
    /// The address of the context that owns this.
    context: OnceLock<usize>,
    /// The arguments and results, with None for those that are not kept.
    saved: Mutex<Option<Py<PyTuple>>>,
    versions: u64,
    compute: DType,
    /// What `describe` said of the results, if there are several.
    types: Option<Py<PyAny>>,
}

#[pymethods]
impl PaddleLayer {
    #[new]
    fn new(plan: Plan) -> Self {
        Self(plan)
    }

    /// Gives the results of a call their history.
    #[pyo3(name = "record")]
    fn record_from_python<'py>(
        layer: &Bound<'py, Self>,
        args: Vec<Bound<'py, PyAny>>,
        results: Vec<Bound<'py, PyAny>>,
        in_float64: bool,
    ) -> PyResult<()> {
        record(layer, &args, &results, if in_float64 { DType::Float64 } else { DType::Float32 })
    }

    /// The `forward` of every layer. The kernel has run already.
    #[staticmethod]
    fn forward<'py>(
        context: &Bound<'py, PyAny>,
        _inputs: &Bound<'py, PyAny>,
        call: (Bound<'py, Backward>, Bound<'py, PyAny>),
    ) -> PyResult<Bound<'py, PyAny>> {
        let (py, (backward, results)) = (context.py(), call);
        backward.get().context.get_or_init(|| context.as_ptr().expose_provenance());
        context.setattr(intern!(py, "backward"), backward)?;
        context.setattr(intern!(py, "materialize_grads"), false)?;
        Ok(results)
    }
}

pub fn record<'py>(
    layer: &Bound<'py, PaddleLayer>,
    args: &[Bound<'py, PyAny>],
    results: &[Bound<'py, PyAny>],
    compute: DType,
) -> PyResult<()> {
    // A layer must give a tensor.
    if results.iter().all(|result| result.is_none()) {
        return Ok(());
    }
    let (py, plan) = (layer.py(), &layer.get().0);
    let mut saved: Results<'py> = SmallVec::new();
    saved.resize(args.len() + results.len(), py.None().into_bound(py));
    for &at in &plan.kept {
        saved[at] = match args.get(at) {
            Some(arg) if arg.is_instance_of::<PyList>() || arg.is_instance_of::<PyTuple>() => {
                plan.snapshot.bind(py).call1((arg,))?
            }
            Some(arg) => arg.clone(),
            None if results[at - args.len()].is_none() => continue,
            // With its history, a result would keep its own node alive.
            None => results[at - args.len()].call_method0(intern!(py, "detach"))?,
        };
    }
    let (saved, outputs) = (PyTuple::new(py, saved)?, PyTuple::new(py, results)?);
    let backward = Backward {
        layer: layer.clone().unbind(),
        context: OnceLock::new(),
        versions: versions(&saved)?,
        saved: Mutex::new(Some(saved.unbind())),
        compute,
        types: (results.len() > 1).then(|| plan.describe.call1(py, (&outputs,))).transpose()?,
    };
    // Paddle looks for tensors one tuple deep. With more than one input, a layer would fail in any
    // `paddle.grad` that asks for only some of them.
    let inputs = PyTuple::new(py, plan.inputs.iter().map(|&at| &args[at]))?;
    plan.apply.call1(py, (inputs, (backward, outputs)))?;
    for result in plan.integers.iter().map(|&at| &results[at]).filter(|it| !it.is_none()) {
        result.setattr(intern!(py, "stop_gradient"), true)?;
    }
    Ok(())
}

#[pymethods]
impl Backward {
    #[pyo3(signature = (*upstreams))]
    fn __call__<'py>(&self, upstreams: &Bound<'py, PyTuple>) -> PyResult<(Bound<'py, PyTuple>,)> {
        let (py, plan) = (upstreams.py(), &self.layer.get().0);
        let address = *self.context.get().expect("only a context has this object");
        // SAFETY: a node holds its context while it calls this.
        let context =
            unsafe { Bound::from_borrowed_ptr(py, std::ptr::with_exposed_provenance_mut(address)) };
        let retains_graph = passes::visit(context);
        let saved = self.saved(py, retains_graph != Some(false))?;

        let is_recorded = retains_graph.is_none()
            && is_true(&Paddle::get(py)?.is_grad_enabled.bind(py).call0()?)?;
        let is_complete = upstreams.len() == plan.result_count
            && !upstreams.iter_borrowed().any(|it| it.is_none());
        let mut gradients = Results::new();
        if let Some(gradient) = plan.gradient.as_ref().filter(|_| is_complete && !is_recorded) {
            let source = |&at: &usize| match at.checked_sub(saved.len()) {
                None => saved.get_item(at),
                Some(result) => upstreams.get_item(result),
            };
            let args = plan.sources.iter().map(source).collect::<PyResult<Results<'py>>>()?;
            let inherited = Inherited { compute: self.compute, wanted: &plan.wanted };
            let mode = Mode { gradient: Some(inherited), ..Mode::default() };
            super::run(py, gradient.get(), &args, mode, &mut gradients)?;
        } else {
            let call = (saved, upstreams, &self.types, self.compute == DType::Float64);
            gradients.extend(plan.differentiate.bind(py).call1(call)?.cast_into::<PyTuple>()?);
        }
        Ok((PyTuple::new(py, plan.places.iter().map(|place| place.map(|at| &gradients[at])))?,))
    }
}

impl Backward {
    fn saved<'py>(&self, py: Python<'py>, keep: bool) -> PyResult<Bound<'py, PyTuple>> {
        let refuse =
            |problem| raise(self.layer.get().0.root.get().core.error(ErrorKind::Runtime, problem));
        let saved = {
            let mut slot = self.saved.lock().expect("nothing panics under this lock");
            if keep { slot.as_ref().map(|saved| saved.clone_ref(py)) } else { slot.take() }
        };
        let Some(saved) = saved.map(|saved| saved.into_bound(py)) else {
            return Err(refuse(
                "an earlier backward() has freed what its gradient needs. Give that one retain_graph=True",
            ));
        };
        if versions(&saved)? != self.versions {
            return Err(refuse(
                "a tensor that its gradient needs has been modified by an inplace operation",
            ));
        }
        Ok(saved)
    }
}

/// A number that grows whenever one of the tensors among `values` is changed in place.
fn versions(values: &Bound<'_, PyTuple>) -> PyResult<u64> {
    let name = intern!(values.py(), "_inplace_version");
    let tensors = values.iter_borrowed().filter(|value| is_known(value));
    tensors.map(|tensor| tensor.call_method0(name)?.extract::<u64>()).sum()
}

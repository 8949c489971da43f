//! The forward and backward passes of a plain call's `autograd.Function`.
//!
//! They do what `opsmith._torch.recording` does, and leave the same notes on `ctx`.

use opsmith_core::{Inherited, Mode};
use opsmith_signature::DType;
use pyo3::exceptions::PyTypeError;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyEllipsis, PyList, PyTuple};
use smallvec::SmallVec;

use super::Torch;
use super::kernels::all_of;
use crate::op::Op;
use crate::run::Results;
use crate::values::is_true;

#[pyclass(frozen, module = "opsmith._native")]
pub struct TorchRecorder {
    op: Py<Op>,
    gradient: Op,
    /// Where each argument of the gradient is in `(*args, *results, *upstreams)`.
    sources: Vec<usize>,
    /// For each return of the gradient, the argument whose gradient it is.
    targets: Vec<usize>,
    first_upstream: usize,
    /// Copies a list that stands for a tensor.
    snapshot: Py<PyAny>,
    /// The backward pass in Python. It takes `ctx`, its saved tensors and the upstream gradients.
    otherwise: Py<PyAny>,
}

#[pymethods]
impl TorchRecorder {
    #[new]
    fn new(op: Py<Op>, snapshot: Py<PyAny>, otherwise: Py<PyAny>) -> PyResult<Self> {
        let Some((gradient, sources, targets)) = op.get().gradient()? else {
            return Err(PyTypeError::new_err(format!("{} has no gradient", op.get().name())));
        };
        let signature = op.get().core.signature();
        let first_upstream = signature.args.len() + signature.returns.len();
        Ok(Self { op, gradient, sources, targets, first_upstream, snapshot, otherwise })
    }

    #[pyo3(signature = (ctx, /, *args))]
    fn forward<'py>(
        &self,
        ctx: &Bound<'py, PyAny>,
        args: &Bound<'py, PyTuple>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let (py, op) = (ctx.py(), self.op.get());
        let (torch, args, mut results) = (Torch::get(py)?, all_of(op, args)?, Results::new());
        let compute = torch.run(py, op, &args, Mode::default(), &mut results)?;

        let (mut saved, mut read) = (SmallVec::<[_; 8]>::new(), Results::new());
        for &source in self.sources.iter().filter(|&&source| source < self.first_upstream) {
            let value = args.get(source).unwrap_or_else(|| &results[source - args.len()]);
            read.push(if torch.is_plain_tensor(value) {
                saved.push(value);
                PyEllipsis::get(py).to_owned().into_any()
            } else if value.is_instance_of::<PyList>() || value.is_instance_of::<PyTuple>() {
                self.snapshot.bind(py).call1((value,))?
            } else {
                value.clone()
            });
        }
        ctx.setattr(intern!(py, "to_save"), PyTuple::new(py, saved)?)?;
        let notes = (PyTuple::new(py, read)?, compute == DType::Float64);
        ctx.setattr(intern!(py, "opsmith_notes"), notes)?;
        if let [only] = &results[..] {
            return Ok(only.clone());
        }
        ctx.setattr(intern!(py, "materialize_grads"), false)?;
        Ok(PyTuple::new(py, results)?.into_any())
    }

    #[pyo3(signature = (ctx, upstreams, /))]
    fn backward<'py>(
        &self,
        ctx: &Bound<'py, PyAny>,
        upstreams: &Bound<'py, PyTuple>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let py = ctx.py();
        let saved = ctx.getattr(intern!(py, "saved_tensors"))?.cast_into::<PyTuple>()?;
        let needed = ctx.getattr(intern!(py, "needs_input_grad"))?.cast_into::<PyTuple>()?;
        let (read, in_float64): (Bound<PyTuple>, bool) =
            ctx.getattr(intern!(py, "opsmith_notes"))?.extract()?;

        let (mut tensors, mut read, mut args) = (saved.iter(), read.iter(), Results::new());
        for &source in &self.sources {
            args.extend(match source.checked_sub(self.first_upstream) {
                Some(result) => Some(upstreams.get_item(result)?),
                None => match read.next() {
                    Some(value) if value.is(PyEllipsis::get(py)) => tensors.next(),
                    value => value,
                },
            });
        }
        let wanted = self.targets.iter().map(|&target| is_true(&needed.get_item(target)?));
        let wanted = wanted.collect::<PyResult<SmallVec<[bool; 16]>>>()?;
        let compute = if in_float64 { DType::Float64 } else { DType::Float32 };
        let mode =
            Mode { gradient: Some(Inherited { compute, wanted: &wanted }), ..Mode::default() };

        let mut results = Results::new();
        if args.len() < self.sources.len()
            || upstreams.iter().all(|upstream| upstream.is_none())
            || !Torch::get(py)?.run_if_plain(py, &self.gradient, &args, mode, &mut results)?
        {
            return self.otherwise.bind(py).call1((ctx, saved, upstreams));
        }
        let mut gradients: Results = needed.iter().map(|_| py.None().into_bound(py)).collect();
        for (&target, result) in self.targets.iter().zip(results) {
            gradients[target] = result;
        }
        Ok(PyTuple::new(py, gradients)?.into_any())
    }
}

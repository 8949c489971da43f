//! What the kernels that `opsmith._torch` registers call in the end.

use opsmith_core::{Call, Mode, Part};
use opsmith_signature::DType;
use pyo3::prelude::*;
use pyo3::types::PyTuple;

use super::recorder::TorchRecorder;
use super::{Route, Torch};
use crate::errors::raise;
use crate::op::Op;
use crate::run::{Binding, Results, push_tensors};

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<TorchRecorder>()?;
    module.add_function(wrap_pyfunction!(torch_run, module)?)?;
    module.add_function(wrap_pyfunction!(torch_run_if_plain, module)?)?;
    module.add_function(wrap_pyfunction!(torch_is_unwatched, module)?)?;
    module.add_function(wrap_pyfunction!(torch_check_destinations, module)?)?;
    module.add_function(wrap_pyfunction!(torch_has_dual_level, module)?)
}

/// Like `Op.run`, but the results are PyTorch's even if no argument is. For a shard, `part` has the
/// address of an int64 on the call's device, which is the first `batch_index`, and that index's steps.
#[pyfunction]
#[pyo3(signature = (op, args, inherited, weak, part = None))]
fn torch_run<'py>(
    op: &Op,
    args: &Bound<'py, PyTuple>,
    inherited: Option<(bool, Vec<bool>)>,
    weak: u64,
    part: Option<(usize, Vec<i64>)>,
) -> PyResult<(Bound<'py, PyTuple>, bool)> {
    let (py, mut results) = (args.py(), Results::new());
    let binding = Binding { inherited, weak };
    let part = (part.as_ref())
        .map(|(address, steps)| Part { first: std::ptr::with_exposed_provenance(*address), steps });
    let mode = Mode { part, ..binding.mode() };
    let compute = Torch::get(py)?.run(py, op, &all_of(op, args)?, mode, &mut results)?;
    Ok((PyTuple::new(py, results)?, compute == DType::Float64))
}

/// None if something has to see the call or record it.
#[pyfunction]
fn torch_run_if_plain<'py>(
    op: &Op,
    args: &Bound<'py, PyTuple>,
    inherited: Option<(bool, Vec<bool>)>,
    weak: u64,
) -> PyResult<Option<Bound<'py, PyTuple>>> {
    let (py, mut results) = (args.py(), Results::new());
    let binding = Binding { inherited, weak };
    let ran =
        Torch::get(py)?.run_if_plain(py, op, &all_of(op, args)?, binding.mode(), &mut results)?;
    ran.then(|| PyTuple::new(py, results)).transpose()
}

/// Whether only autograd, if anything, has to know of the call.
#[pyfunction]
fn torch_is_unwatched(op: &Op, args: &Bound<'_, PyTuple>) -> PyResult<bool> {
    let py = args.py();
    Ok(Torch::get(py)?.route(py, op, &all_of(op, args)?)? != Route::Dispatcher)
}

/// Raises whatever would refuse the in-place call, and writes nothing.
#[pyfunction]
fn torch_check_destinations(op: &Op, args: &Bound<'_, PyTuple>, weak: u64) -> PyResult<()> {
    let mode = Mode { weak, ..Mode::default() };
    Torch::get(args.py())?.check_destinations(op, &all_of(op, args)?, mode)
}

#[pyfunction]
fn torch_has_dual_level(py: Python<'_>) -> PyResult<Option<bool>> {
    Ok(Torch::get(py)?.probes.has_dual_level())
}

pub fn all_of<'py>(op: &Op, args: &Bound<'py, PyTuple>) -> PyResult<Results<'py>> {
    op.core.check_arg_count(args.len()).map_err(raise)?;
    Ok(args.iter().collect())
}

impl Torch {
    /// Returns false if it leaves the call to the dispatcher.
    pub(super) fn run_if_plain<'py>(
        &self,
        py: Python<'py>,
        op: &Op,
        args: &[Bound<'py, PyAny>],
        mode: Mode,
        results: &mut Results<'py>,
    ) -> PyResult<bool> {
        if self.route(py, op, args)? != Route::Kernel {
            return Ok(false);
        }
        match self.run(py, op, args, mode, results) {
            Err(error) if self.needs_dispatcher(py, &error, args)? => Ok(false),
            outcome => outcome.map(|_| true),
        }
    }

    pub(super) fn check_destinations(
        &self,
        op: &Op,
        args: &[Bound<'_, PyAny>],
        mode: Mode,
    ) -> PyResult<()> {
        let on_cuda = self.has_cuda_tensor(op, args)?.then(|| self.place_on_cuda(op, args, mode));
        let on_cuda = on_cuda.transpose()?;
        let args = on_cuda.as_ref().map_or(args, |(args, _)| args);
        let (mut call, mut temporaries) = (Call::new(op.core), Vec::new());
        push_tensors(&mut call, self, op, args, &mut temporaries)?;
        // This makes the same checks as binding for the CPU, and reads no element.
        call.bind_in_place_on_device(mode).map(drop).map_err(raise)
    }
}

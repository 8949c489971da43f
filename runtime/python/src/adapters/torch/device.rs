//! Sends a call to the CPU or to a CUDA device, by where its tensors are.

use opsmith_core::{Call, Mode, ResultType};
use opsmith_signature::DType;
use pyo3::intern;
use pyo3::prelude::*;

use super::Torch;
use crate::adapters::Adapter;
use crate::adapters::placement::{Place, Placement};
use crate::op::Op;
use crate::run::Results;
use crate::values::is_true;

/// It reads tensors as on the CPU, and allocates on the device's current stream.
struct OnCuda<'a> {
    torch: &'a Torch,
    device: u32,
}

impl Torch {
    /// Runs the kernel, and records nothing for gradients.
    #[inline(always)]
    pub fn run<'py>(
        &self,
        py: Python<'py>,
        op: &Op,
        args: &[Bound<'py, PyAny>],
        mode: Mode,
        results: &mut Results<'py>,
    ) -> PyResult<DType> {
        if self.has_cuda_tensor(op, args)? {
            return self.run_on_cuda(py, op, args, mode, results);
        }
        crate::run::run(py, self, op, args, mode, results)
    }

    #[inline(always)]
    pub(super) fn has_cuda_tensor(&self, op: &Op, args: &[Bound<'_, PyAny>]) -> PyResult<bool> {
        for position in op.core.tensor_positions() {
            if let Some(Place::Cuda(_)) = self.place_of(&args[position])? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    #[inline(never)]
    fn run_on_cuda<'py>(
        &self,
        py: Python<'py>,
        op: &Op,
        args: &[Bound<'py, PyAny>],
        mode: Mode,
        results: &mut Results<'py>,
    ) -> PyResult<DType> {
        let (args, placement) = self.place_on_cuda(op, args, mode)?;
        let half = self.python_half.bind(py);
        let (stream, deterministic) =
            half.call_method1(intern!(py, "cuda_state"), (placement.device,))?.extract()?;
        let adapter = OnCuda { torch: self, device: placement.device };
        let target = placement.target(stream, deterministic);
        crate::cuda::run(py, &adapter, op, &args, mode, &target, results)
    }

    /// For a call that has a CUDA tensor. CPU tensors that stand for numbers become numbers again,
    /// which a launcher takes to the device without a wait.
    pub(super) fn place_on_cuda<'py>(
        &self,
        op: &Op,
        args: &[Bound<'py, PyAny>],
        mode: Mode,
    ) -> PyResult<(Results<'py>, Placement)> {
        let mut args: Results<'py> = args.iter().cloned().collect();
        for (position, arg) in args.iter_mut().enumerate() {
            let is_weak = mode.weak.unbounded_shr(position as u32) & 1 == 1;
            if is_weak && let Some(Place::Host) = self.place_of(arg)? {
                *arg = arg.call_method0(intern!(arg.py(), "tolist"))?;
            }
        }
        let placement = Placement::find(op.core, &args, |arg| self.place_of(arg))?;
        Ok((args, placement.expect("the call has a CUDA tensor")))
    }

    #[inline(always)]
    fn place_of(&self, object: &Bound<'_, PyAny>) -> PyResult<Option<Place>> {
        if !self.is_plain_tensor(object) {
            if !self.is_tensor(object) {
                return Ok(None);
            }
        } else if let Some(shim) = self.shim() {
            // SAFETY: the object is a tensor.
            if let Some(place) = unsafe { shim.place(object) } {
                return Ok(Some(place));
            }
        }
        place_by_python(object).map(Some)
    }
}

#[inline(never)]
fn place_by_python(tensor: &Bound<'_, PyAny>) -> PyResult<Place> {
    let py = tensor.py();
    if !is_true(&tensor.getattr(intern!(py, "is_cuda"))?)? {
        return Ok(Place::Host);
    }
    Ok(Place::Cuda(tensor.call_method0(intern!(py, "get_device"))?.extract()?))
}

impl Adapter for OnCuda<'_> {
    fn push<'py>(
        &self,
        call: &mut Call,
        object: &Bound<'py, PyAny>,
        temporaries: &mut Vec<Bound<'py, PyAny>>,
    ) -> PyResult<bool> {
        self.torch.push(call, object, temporaries)
    }

    fn push_destination<'py>(
        &self,
        call: &mut Call,
        op: &Op,
        position: usize,
        object: &Bound<'py, PyAny>,
        temporaries: &mut Vec<Bound<'py, PyAny>>,
    ) -> PyResult<bool> {
        self.torch.push_destination(call, op, position, object, temporaries)
    }

    fn allocate<'py>(
        &self,
        py: Python<'py>,
        _: &opsmith_core::Op,
        result: ResultType,
    ) -> PyResult<(Bound<'py, PyAny>, *mut u8)> {
        let place = Place::Cuda(self.device);
        if let Some(allocated) = self.torch.shim().and_then(|shim| shim.empty(py, result, place)) {
            return Ok(allocated);
        }
        // Where the shim has failed, this raises PyTorch's own error, which training loops catch.
        let arguments = (result.shape, result.dtype.name(), self.device);
        let half = self.torch.python_half.bind(py);
        let (tensor, address) =
            half.call_method1(intern!(py, "empty_on_cuda"), arguments)?.extract()?;
        Ok((tensor, std::ptr::with_exposed_provenance_mut(address)))
    }
}

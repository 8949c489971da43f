//! Sends a call of dynamic mode to the CPU or to a CUDA device, by where its tensors are.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use opsmith_core::Mode;
use opsmith_signature::DType;
use pyo3::intern;
use pyo3::prelude::*;

use super::memory::Memory;
use super::{Paddle, is_instance};
use crate::adapters::placement::{Place, Placement};
use crate::op::Op;
use crate::run::Results;
use crate::values::is_true;

/// Until then, only a call that the CPU has refused pays for a second look at its tensors.
static HAS_MET_CUDA: AtomicBool = AtomicBool::new(false);

impl Paddle {
    #[inline]
    pub(super) fn run<'py>(
        &self,
        py: Python<'py>,
        op: &Op,
        args: &[Bound<'py, PyAny>],
        mode: Mode,
        results: &mut Results<'py>,
    ) -> PyResult<DType> {
        let host = Memory { paddle: self, place: Place::Host, paddle_place: &self.cpu };
        let on_cpu = |results: &mut _| crate::run::run(py, &host, op, args, mode, results);
        let mut refusal = None;
        if !HAS_MET_CUDA.load(Relaxed) {
            match on_cpu(results) {
                Err(error) if results.is_empty() => refusal = Some(error),
                outcome => return outcome,
            }
        }
        match Placement::find(op.core, args, |arg| self.place_of(arg))? {
            Some(placement) => self.run_on_cuda(py, op, args, mode, &placement, results),
            None => refusal.map_or_else(|| on_cpu(results), Err),
        }
    }

    #[inline(never)]
    fn run_on_cuda<'py>(
        &self,
        py: Python<'py>,
        op: &Op,
        args: &[Bound<'py, PyAny>],
        mode: Mode,
        placement: &Placement,
        results: &mut Results<'py>,
    ) -> PyResult<DType> {
        HAS_MET_CUDA.store(true, Relaxed);
        let (half, device) = (self.python_half.bind(py), placement.device);
        let (place, stream, deterministic) =
            half.call_method1(intern!(py, "cuda_state"), (device,))?.extract()?;
        let memory = Memory { paddle: self, place: Place::Cuda(device), paddle_place: &place };
        let target = placement.target(stream, deterministic);
        crate::cuda::run(py, &memory, op, args, mode, &target, results)
    }

    /// None too for a tensor that cannot be read, which is refused when it is pushed.
    fn place_of(&self, object: &Bound<'_, PyAny>) -> PyResult<Option<Place>> {
        let is_dense = is_instance(object, &self.tensor_type)
            && is_true(&object.call_method0(intern!(object.py(), "is_dense"))?)?;
        Ok(self.exchange.filter(|_| is_dense).and_then(|it| it.locate(object)).map(|it| it.0))
    }
}

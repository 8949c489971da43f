//! Sends a call of dynamic mode to the CPU or to a CUDA device, by where its tensors are.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use opsmith_core::{Call, Mode, ResultType};
use opsmith_signature::DType;
use pyo3::intern;
use pyo3::prelude::*;

use super::{Paddle, is_instance};
use crate::adapters::Adapter;
use crate::adapters::placement::{Place, Placement};
use crate::op::Op;
use crate::run::Results;
use crate::values::is_true;

/// Until then, only a call that the CPU has refused pays for a second look at its tensors.
static HAS_MET_CUDA: AtomicBool = AtomicBool::new(false);

struct OnCuda<'a> {
    paddle: &'a Paddle,
    device: u32,
    /// A `paddle.CUDAPlace`.
    place: Py<PyAny>,
}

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
        let on_cpu = |results: &mut _| crate::run::run(py, self, op, args, mode, results);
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
        let (adapter, target) =
            (OnCuda { paddle: self, device, place }, placement.target(stream, deterministic));
        crate::cuda::run(py, &adapter, op, args, mode, &target, results)
    }

    /// None too for a tensor that cannot be read, which is refused when it is pushed.
    fn place_of(&self, object: &Bound<'_, PyAny>) -> PyResult<Option<Place>> {
        let is_dense = is_instance(object, &self.tensor_type)
            && is_true(&object.call_method0(intern!(object.py(), "is_dense"))?)?;
        Ok(self.exchange.filter(|_| is_dense).and_then(|it| it.locate(object)).map(|it| it.0))
    }
}

impl Adapter for OnCuda<'_> {
    fn push<'py>(
        &self,
        call: &mut Call,
        object: &Bound<'py, PyAny>,
        _: &mut Vec<Bound<'py, PyAny>>,
    ) -> PyResult<bool> {
        self.paddle.push_tensor(call, object, Place::Cuda(self.device))
    }

    fn push_destination<'py>(
        &self,
        call: &mut Call,
        _: &Op,
        _: usize,
        object: &Bound<'py, PyAny>,
        temporaries: &mut Vec<Bound<'py, PyAny>>,
    ) -> PyResult<bool> {
        self.push(call, object, temporaries)
    }

    fn allocate<'py>(
        &self,
        py: Python<'py>,
        op: &opsmith_core::Op,
        result: ResultType,
    ) -> PyResult<(Bound<'py, PyAny>, *mut u8)> {
        self.paddle.allocate_at(py, op, result, (Place::Cuda(self.device), &self.place))
    }
}

//! One call on a CUDA device, in any framework: unwrap, bind, allocate, queue.

mod tools;

use opsmith_core::{Call, Mode, ResultType};
use opsmith_cuda::Lender;
pub use opsmith_cuda::Target;
use opsmith_signature::DType;
use pyo3::prelude::*;
use smallvec::SmallVec;

use crate::adapters::Adapter;
use crate::errors::raise;
use crate::op::Op;
use crate::run::{self, Detached, Results};
pub use tools::register;

/// As [`run::run`], for an adapter whose tensors and allocations are on `target`. Its allocator must
/// free in the order of the target's stream, since scratch is let go once the work is queued.
#[inline]
pub fn run<'py, A: Adapter>(
    py: Python<'py>,
    adapter: &A,
    op: &Op,
    args: &[Bound<'py, PyAny>],
    mode: Mode,
    target: &Target,
    results: &mut Results<'py>,
) -> PyResult<DType> {
    op.core.cuda().map_err(raise)?;
    let mut call = Call::new(op.core);
    let mut temporaries = Vec::new();
    run::push_tensors(&mut call, adapter, op, args, &mut temporaries)?;
    let bound = if op.in_place { call.bind_in_place_on_device(mode) } else { call.bind_as(mode) };
    let bound = bound.map_err(raise)?;
    let memory = run::allocate_results(py, adapter, op, args, &bound, results)?;

    let scratch = SmallVec::new();
    let mut lender = Allocator { py, adapter, op: op.core, results, scratch, error: None };
    // SAFETY: `args` and `temporaries` keep the arrays alive until the work is queued, and the results
    // are fresh. Whatever is freed later is freed in the stream's order.
    let outcome = unsafe { opsmith_cuda::run(&bound, &memory, target, &mut lender) };
    outcome.map_err(|error| lender.error.unwrap_or_else(|| raise(error)))?;
    Ok(bound.compute())
}

struct Allocator<'a, 'py, A> {
    py: Python<'py>,
    adapter: &'a A,
    op: &'a opsmith_core::Op,
    results: &'a mut Results<'py>,
    scratch: SmallVec<[Bound<'py, PyAny>; 4]>,
    /// The framework's own, since its users may catch that type.
    error: Option<PyErr>,
}

impl<'py, A: Adapter> Allocator<'_, 'py, A> {
    fn allocate(&mut self, ty: ResultType) -> Option<(Bound<'py, PyAny>, u64)> {
        let outcome = self.adapter.allocate(self.py, self.op, ty);
        let (object, data) = outcome.map_err(|error| self.error = Some(error)).ok()?;
        Some((object, data.expose_provenance() as u64))
    }
}

impl<A: Adapter> Lender for Allocator<'_, '_, A> {
    fn scratch(&mut self, bytes: usize) -> Option<u64> {
        let shape = [i64::try_from(bytes).ok()?];
        let (object, address) =
            self.allocate(ResultType { dtype: DType::UInt8, shape: &shape, strides: &[1] })?;
        self.scratch.push(object);
        // CUDA's allocators align to 256 bytes.
        address.is_multiple_of(16).then_some(address)
    }

    fn found(&mut self, position: usize, ty: ResultType) -> Option<u64> {
        let (object, address) = self.allocate(ty)?;
        self.results[position] = object;
        Some(address)
    }

    fn unlocked(&mut self, work: &mut dyn FnMut()) {
        // SAFETY: this thread holds the GIL, and the work touches no Python.
        let _detached = unsafe { Detached::new() };
        work();
    }
}

//! One call, in any framework: unwrap, bind, allocate, launch.

use opsmith_core::{Call, Caller, Op};
use opsmith_signature::{ArgType, DType};
use pyo3::ffi;
use pyo3::prelude::*;
use smallvec::SmallVec;

use crate::adapters::Adapter;
use crate::errors::raise;
use crate::values;

pub type Results<'py> = SmallVec<[Bound<'py, PyAny>; 8]>;

/// What a gradient op takes from its forward call.
#[derive(FromPyObject)]
pub struct Inherited(
    /// Whether that computed in float64.
    bool,
    /// Which gradients are wanted.
    Vec<bool>,
);

/// Fills `results`, and returns the compute type.
#[inline]
pub fn run<'py, A: Adapter>(
    py: Python<'py>,
    adapter: &A,
    op: &Op,
    args: &[Bound<'py, PyAny>],
    inherited: Option<&Inherited>,
    results: &mut Results<'py>,
) -> PyResult<DType> {
    let mut call = Call::new(op);
    let mut temporaries = Vec::new();
    for (arg, object) in op.signature().args.iter().zip(args) {
        match &arg.ty {
            _ if object.is_none() => call.push_none(),
            ArgType::Tensor(_) => {
                if !adapter.push(&mut call, object, &mut temporaries)? {
                    values::push_weak(&mut call, object)?;
                }
            }
            attribute => values::push_attribute(&mut call, attribute, object)?,
        }
    }

    let bound = match inherited {
        None => call.bind(),
        Some(Inherited(true, wanted)) => call.bind_gradient(DType::Float64, wanted),
        Some(Inherited(false, wanted)) => call.bind_gradient(DType::Float32, wanted),
    };
    let bound = bound.map_err(raise)?;

    let mut memory = SmallVec::<[*mut u8; 8]>::new();
    for result in bound.results() {
        let (object, data) = match result {
            Some(result) => adapter.allocate(py, op, result)?,
            None => (py.None().into_bound(py), std::ptr::null_mut()),
        };
        results.push(object);
        memory.push(data);
    }

    // SAFETY: `args` and `temporaries` keep the arrays alive, and the results are fresh.
    let outcome = unsafe { bound.run(&memory, &mut PythonCaller { adapter, detached: None }) };
    outcome.map_err(raise)?;
    Ok(bound.compute())
}

/// Lets go of the GIL for long work, until it is dropped.
struct PythonCaller<'a, A> {
    adapter: &'a A,
    detached: Option<*mut ffi::PyThreadState>,
}

impl<A: Adapter> Caller for PythonCaller<'_, A> {
    fn begin_long_work(&mut self) {
        // SAFETY: this thread holds the GIL, and nothing touches Python until `drop`.
        self.detached.get_or_insert_with(|| unsafe { ffi::PyEval_SaveThread() });
    }

    fn threads(&mut self) -> usize {
        self.adapter.threads()
    }

    fn run_workers(&mut self, count: usize, work: &(dyn Fn(usize) + Sync)) {
        self.adapter.run_workers(count, work);
    }
}

impl<A> Drop for PythonCaller<'_, A> {
    #[inline]
    fn drop(&mut self) {
        if let Some(state) = self.detached {
            // SAFETY: this thread saved that state.
            unsafe { ffi::PyEval_RestoreThread(state) };
        }
    }
}

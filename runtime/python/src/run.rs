//! One call, in any framework: unwrap, bind, allocate, launch.

use opsmith_core::{BoundCall, Call, Caller, Inherited, Mode};
use opsmith_signature::{ArgType, DType};
use pyo3::ffi;
use pyo3::prelude::*;
use smallvec::SmallVec;

use crate::adapters::Adapter;
use crate::errors::raise;
use crate::op::Op;
use crate::values;

pub type Results<'py> = SmallVec<[Bound<'py, PyAny>; 8]>;

/// A [`Mode`], as Python gives it.
#[derive(Default)]
pub struct Binding {
    /// For a gradient op: whether its forward call computed in float64, and which gradients are wanted.
    pub inherited: Option<(bool, Vec<bool>)>,
    pub weak: u64,
}

impl Binding {
    #[inline]
    pub fn mode(&self) -> Mode<'_> {
        let gradient = self.inherited.as_ref().map(|(in_float64, wanted)| Inherited {
            compute: if *in_float64 { DType::Float64 } else { DType::Float32 },
            wanted,
        });
        Mode { weak: self.weak, gradient, part: None }
    }
}

/// Fills `results`, and returns the compute type. The results of an in-place op are its destinations.
#[inline]
pub fn run<'py, A: Adapter>(
    py: Python<'py>,
    adapter: &A,
    op: &Op,
    args: &[Bound<'py, PyAny>],
    mode: Mode,
    results: &mut Results<'py>,
) -> PyResult<DType> {
    let mut call = Call::new(op.core);
    let mut temporaries = Vec::new();
    push_tensors(&mut call, adapter, op, args, &mut temporaries)?;
    // SAFETY: `args` and `temporaries` keep the arrays alive, and the adapter has checked destinations.
    let bound = if op.in_place { unsafe { call.bind_in_place(mode) } } else { call.bind_as(mode) };
    let bound = bound.map_err(raise)?;

    let memory = allocate_results(py, adapter, op, args, &bound, results)?;
    if op.core.finds_sizes() {
        // SAFETY: as below.
        unsafe { run_finding(py, adapter, op, &bound, &memory, results) }?;
        return Ok(bound.compute());
    }
    // SAFETY: `args` and `temporaries` keep the arrays alive, and the results are fresh.
    let outcome = unsafe { bound.run(&memory, &mut PythonCaller { adapter, detached: None }) };
    outcome.map_err(raise)?;
    Ok(bound.compute())
}

#[inline(always)]
pub fn push_tensors<'py, A: Adapter>(
    call: &mut Call,
    adapter: &A,
    op: &Op,
    args: &[Bound<'py, PyAny>],
    temporaries: &mut Vec<Bound<'py, PyAny>>,
) -> PyResult<()> {
    let destinations = if op.in_place { destinations(op, args)? } else { 0 };
    push_args(call, op, args, |call, position, object| {
        if destinations.unbounded_shr(position as u32) & 1 == 1 {
            adapter.push_destination(call, op, position, object, temporaries)
        } else {
            adapter.push(call, object, temporaries)
        }
    })
}

/// A bit for each argument that an in-place call writes into.
#[inline]
pub fn destinations(op: &Op, args: &[Bound<'_, PyAny>]) -> PyResult<u64> {
    let skipped = if op.core.has_conditions() { skipped_returns(op, args)? } else { 0 };
    let pairs = op.core.signature().inplace.iter();
    let written =
        pairs.filter(|(result, arg)| skipped >> result.0 & 1 == 0 && !args[arg.0].is_none());
    Ok(written.fold(0, |bits, (_, arg)| bits | 1 << arg.0))
}

/// The arguments that [`destinations`] has bits for.
pub fn written<'a, 'py>(
    op: &Op,
    args: &'a [Bound<'py, PyAny>],
) -> PyResult<SmallVec<[&'a Bound<'py, PyAny>; 4]>> {
    let bits = destinations(op, args)?;
    Ok((0..args.len()).filter(|at| bits >> at & 1 == 1).map(|at| &args[at]).collect())
}

/// A bit for each return whose condition is false. Any object but None passes for a tensor.
#[inline(never)]
pub fn skipped_returns(op: &Op, args: &[Bound<'_, PyAny>]) -> PyResult<u64> {
    let mut call = Call::new(op.core);
    push_args(&mut call, op, args, |call, _, _| {
        let no_axes = std::iter::empty();
        call.push_array(std::ptr::null(), DType::Bool, no_axes).map(|()| true).map_err(raise)
    })?;
    call.skipped_returns().map_err(raise)
}

/// Fills `results`, with None for those whose sizes are yet to be found, and gives their memory.
#[inline(always)]
pub fn allocate_results<'py, A: Adapter>(
    py: Python<'py>,
    adapter: &A,
    op: &Op,
    args: &[Bound<'py, PyAny>],
    bound: &BoundCall,
    results: &mut Results<'py>,
) -> PyResult<SmallVec<[*mut u8; 8]>> {
    let finds_sizes = op.core.finds_sizes();
    let mut memory = SmallVec::<[*mut u8; 8]>::new();
    for (position, result) in bound.results().enumerate() {
        let (object, data) = match (bound.destination_of(position), result) {
            (Some(destination), _) => (args[destination].clone(), std::ptr::null_mut()),
            (None, Some(result)) if !(finds_sizes && bound.is_found(position)) => {
                adapter.allocate(py, op.core, result)?
            }
            (None, _) => (py.None().into_bound(py), std::ptr::null_mut()),
        };
        results.push(object);
        memory.push(data);
    }
    Ok(memory)
}

/// Runs an op that finds sizes from the data, and fills in the results that have them.
///
/// # Safety
///
/// As for [`BoundCall::run`].
#[inline(never)]
unsafe fn run_finding<'py, A: Adapter>(
    py: Python<'py>,
    adapter: &A,
    op: &Op,
    bound: &BoundCall,
    memory: &[*mut u8],
    results: &mut Results<'py>,
) -> PyResult<()> {
    // SAFETY: the caller's promise.
    let outcome =
        unsafe { bound.run_finding(memory, &mut PythonCaller { adapter, detached: None }) };
    for found in outcome.map_err(raise)? {
        let (object, data) = adapter.allocate(py, op.core, found.ty())?;
        if !found.bytes.is_empty() {
            // SAFETY: the tensor is fresh and row-major, and has the type of these bytes.
            unsafe { data.copy_from_nonoverlapping(found.bytes.as_ptr(), found.bytes.len()) };
        }
        results[found.position] = object;
    }
    Ok(())
}

/// `push_tensor` gets each tensor argument with its position, and returns false for a plain value.
#[inline(always)]
pub fn push_args<'py>(
    call: &mut Call,
    op: &Op,
    args: &[Bound<'py, PyAny>],
    mut push_tensor: impl FnMut(&mut Call, usize, &Bound<'py, PyAny>) -> PyResult<bool>,
) -> PyResult<()> {
    for (position, (arg, object)) in op.core.signature().args.iter().zip(args).enumerate() {
        match &arg.ty {
            _ if object.is_none() => call.push_none(),
            ArgType::Tensor(_) => {
                if !push_tensor(call, position, object)? {
                    values::push_weak(call, object)?;
                }
            }
            attribute => values::push_attribute(call, attribute, object)?,
        }
    }
    Ok(())
}

/// Lets go of the GIL for long work, until it is dropped.
struct PythonCaller<'a, A> {
    adapter: &'a A,
    detached: Option<Detached>,
}

impl<A: Adapter> Caller for PythonCaller<'_, A> {
    fn begin_long_work(&mut self) {
        // SAFETY: this thread holds the GIL, and nothing touches Python until this is dropped.
        self.detached.get_or_insert_with(|| unsafe { Detached::new() });
    }

    fn threads(&mut self) -> usize {
        self.adapter.threads()
    }

    fn run_workers(&mut self, count: usize, work: &(dyn Fn(usize) + Sync)) {
        self.adapter.run_workers(count, work);
    }
}

/// Takes the GIL back when it is dropped, in a panic too. `Python::detach` would need work that is
/// `Send`, and known in advance.
pub struct Detached(*mut ffi::PyThreadState);

impl Detached {
    /// # Safety
    ///
    /// This thread must hold the GIL, and touch no Python until it drops the result.
    pub unsafe fn new() -> Self {
        // SAFETY: as the caller says.
        Self(unsafe { ffi::PyEval_SaveThread() })
    }
}

impl Drop for Detached {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: this thread saved that state.
        unsafe { ffi::PyEval_RestoreThread(self.0) };
    }
}

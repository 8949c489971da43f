//! Backward passes. Nodes get their contexts back after each: `opsmith._paddle.passes` says why.

use std::cell::RefCell;
use std::ffi::c_void;
use std::sync::atomic::{AtomicI32, Ordering::Relaxed};

use pyo3::ffi::PyObject;
use pyo3::prelude::*;
use pyo3::types::PyTuple;

/// Stands in for one of Paddle's functions that run a backward pass.
#[pyclass(frozen, module = "opsmith._native")]
pub struct PaddlePass {
    function: Py<PyAny>,
    /// True for `paddle.grad`, which runs copies of the nodes.
    runs_copies: bool,
    /// Where a context has a weak pointer to its node, and where that has its reference to the context.
    offsets: Option<(usize, usize)>,
}

struct Running {
    retains_graph: bool,
    contexts: Vec<Py<PyAny>>,
}

thread_local! {
    static RUNNING: RefCell<Option<Running>> = const { RefCell::new(None) };
}

/// Notes that a node is running. In a `backward()`, it tells whether the graph is retained.
pub fn visit(context: Bound<'_, PyAny>) -> Option<bool> {
    RUNNING.with_borrow_mut(|running| {
        let running = running.as_mut()?;
        running.contexts.push(context.unbind());
        Some(running.retains_graph)
    })
}

#[pymethods]
impl PaddlePass {
    #[new]
    fn new(function: Py<PyAny>, runs_copies: bool, offsets: Option<(usize, usize)>) -> Self {
        Self { function, runs_copies, offsets }
    }

    #[pyo3(signature = (*args))]
    fn __call__<'py>(&self, args: &Bound<'py, PyTuple>) -> PyResult<Bound<'py, PyAny>> {
        let running = match self.runs_copies {
            true => None,
            false => {
                Some(Running { retains_graph: args.get_item(2)?.is_truthy()?, contexts: vec![] })
            }
        };
        let outer = RUNNING.replace(running);
        let outcome = self.function.bind(args.py()).call1(args);
        if let (Some(finished), Some(offsets)) = (RUNNING.replace(outer), self.offsets) {
            for context in finished.contexts {
                // SAFETY: the offsets were found in this build of Paddle.
                unsafe { restore(context.into_bound(args.py()), offsets) };
            }
        }
        outcome
    }
}

/// A `std::weak_ptr` of libstdc++. While it exists, so do the counts.
#[repr(C)]
struct Weak {
    node: *mut u8,
    counts: *const Counts,
}

#[repr(C)]
struct Counts {
    class: *const c_void,
    strong: AtomicI32,
}

/// # Safety
///
/// The object must be a `PyLayer`'s context, with these offsets.
unsafe fn restore(context: Bound<'_, PyAny>, (to_node, to_context): (usize, usize)) {
    // SAFETY: a node takes the GIL before it is destroyed, so one that is alive now stays so.
    unsafe {
        let Weak { node, counts } = context.as_ptr().byte_add(to_node).cast::<Weak>().read();
        if counts.is_null() || (*counts).strong.load(Relaxed) == 0 {
            return;
        }
        let slot = node.add(to_context).cast::<*mut PyObject>();
        if slot.read().is_null() {
            slot.write(context.into_ptr());
        }
    }
}

//! Gives nodes of Paddle's autograd their contexts back: `opsmith._paddle.passes` says why.

use std::ffi::c_void;
use std::sync::atomic::{AtomicI32, Ordering::Relaxed};

use pyo3::ffi::PyObject;
use pyo3::prelude::*;
use pyo3::types::PyList;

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

/// Each context has a weak pointer at `to_node`, and its node a Python reference at `to_context`.
#[pyfunction]
pub fn paddle_restore_contexts(contexts: &Bound<'_, PyList>, to_node: usize, to_context: usize) {
    for context in contexts {
        // SAFETY: the caller has found both offsets in this build of Paddle. A node takes the GIL
        // before it is destroyed, so one that is alive now stays so.
        unsafe {
            let Weak { node, counts } = context.as_ptr().byte_add(to_node).cast::<Weak>().read();
            if counts.is_null() || (*counts).strong.load(Relaxed) == 0 {
                continue;
            }
            let slot = node.add(to_context).cast::<*mut PyObject>();
            if slot.read().is_null() {
                slot.write(context.into_ptr());
            }
        }
    }
}

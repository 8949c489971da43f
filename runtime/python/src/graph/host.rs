//! The interpreter, as the host of a run: it gives up the GIL for long work, and handles signals.

use opsmith_graph::{Caller, Host};
use pyo3::ffi;
use pyo3::prelude::*;

pub struct Interpreter<'py> {
    py: Python<'py>,
    detached: Option<*mut ffi::PyThreadState>,
    /// What a signal's handler raised.
    interruption: Option<PyErr>,
}

impl<'py> Interpreter<'py> {
    /// Nothing else on this thread may touch Python until it is finished or dropped.
    pub fn new(py: Python<'py>) -> Self {
        Self { py, detached: None, interruption: None }
    }

    #[inline]
    pub fn finish(mut self) -> PyResult<()> {
        self.interruption.take().map_or(Ok(()), Err)
    }

    #[inline]
    fn attach(&mut self) {
        if let Some(state) = self.detached.take() {
            // SAFETY: this thread saved that state.
            unsafe { ffi::PyEval_RestoreThread(state) };
        }
    }
}

impl Caller for Interpreter<'_> {
    fn begin_long_work(&mut self) {
        // SAFETY: this thread holds the GIL, and nothing touches Python until `attach`.
        self.detached.get_or_insert_with(|| unsafe { ffi::PyEval_SaveThread() });
    }
}

impl Host for Interpreter<'_> {
    fn is_interrupted(&mut self) -> bool {
        self.attach();
        self.interruption = self.py.check_signals().err();
        self.begin_long_work();
        self.interruption.is_some()
    }
}

impl Drop for Interpreter<'_> {
    #[inline]
    fn drop(&mut self) {
        self.attach();
    }
}

//! The source of one kernel.

use std::ffi::c_void;

use opsmith_core::Op;
use opsmith_kernel::abi::{self, cuda};
use sha2::{Digest, Sha256};

use crate::compiler::OPTIONS;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Program {
    /// The name of its `__global__` function.
    pub entry: String,
    pub source: String,
}

/// The programs of an op that are worth compiling ahead of time, each once.
pub fn programs(op: &Op) -> Vec<Program> {
    unsafe extern "C" fn visit(found: *mut c_void, program: *const cuda::Program) {
        // SAFETY: the library passes back the list, with a program that lasts for this call.
        let (found, program) =
            unsafe { (&mut *found.cast::<Vec<Program>>(), Program::copy(program)) };
        if !found.contains(&program) {
            found.push(program);
        }
    }

    let mut found = Vec::<Program>::new();
    if let Ok(entry) = op.cuda() {
        // SAFETY: the library keeps to the ABI, and the list outlives the call.
        unsafe { (entry.list_programs)(entry.context, visit, (&raw mut found).cast()) };
    }
    found
}

impl Program {
    /// # Safety
    ///
    /// `program` and its text must be live.
    pub(crate) unsafe fn copy(program: *const cuda::Program) -> Self {
        let copy = |text: abi::Text| {
            // SAFETY: the caller's promise.
            String::from_utf8_lossy(unsafe { std::slice::from_raw_parts(text.data, text.len) })
                .into()
        };
        // SAFETY: the caller's promise.
        let program = unsafe { &*program };
        Self { entry: copy(program.entry), source: copy(program.source) }
    }

    /// It names the program's cubins.
    pub fn digest(&self) -> String {
        let mut hash = Sha256::new();
        for part in OPTIONS.into_iter().chain([&*self.entry, &*self.source]) {
            hash.update(part);
            hash.update([0]);
        }
        hash.finalize()[..16].iter().map(|byte| format!("{byte:02x}")).collect()
    }
}

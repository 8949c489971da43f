//! How much a spec may hold. Past these, the answer is a quick refusal.

use std::{panic, thread};

use crate::diagnostic::{Diagnostic, error};
use crate::model::Span;

/// The largest file that [`crate::check`] accepts.
pub const MAX_FILE_BYTES: usize = 8 << 20;
/// Scalars, lists and mappings in a file. An ordinary op has about twenty.
pub const MAX_YAML_VALUES: usize = 1_000_000;
pub const MAX_ARGS_AND_RETURNS: usize = 64;
pub const MAX_STATEMENTS: usize = 1_000;
pub const MAX_DEPTH: usize = 200;
/// Leaves room to call an op of the most statements, each of which becomes two levels.
pub const MAX_INLINED_DEPTH: usize = 2_500;
pub const MAX_NODES: usize = 100_000;
pub const MAX_DTYPE_COMBINATIONS: usize = 256;

pub fn too_deep(span: Span) -> Diagnostic {
    error!(span, "this is nested deeper than the limit of {MAX_DEPTH}")
        .help("name a part of it in a statement of its own; each `+` of a long sum is one level")
}

pub fn too_many_nodes(span: Span) -> Diagnostic {
    error!(span, "this op is past the limit of {MAX_NODES} expression nodes, after inlining")
}

/// Runs `work` on a stack that fits the deepest expression, whatever the caller's own stack is.
pub fn with_deep_stack<T: Send>(work: impl Fn() -> T + Sync) -> T {
    thread::scope(|scope| {
        match thread::Builder::new().stack_size(64 << 20).spawn_scoped(scope, &work) {
            Ok(worker) => worker.join().unwrap_or_else(|payload| panic::resume_unwind(payload)),
            Err(_) => work(),
        }
    })
}

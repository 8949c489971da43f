//! The CPU back end: a checked op in, a Rust module out.
//!
//! [`schedule`] decides how its loop nests run, and [`emit`] prints the result.

mod describe;
mod emit;
mod schedule;

use opsmith_spec::model::Op;
use opsmith_spec::{Diagnostic, with_deep_stack};

use crate::loops::passes::Target;
use crate::loops::{formula, lower_whole, too_large};
use crate::ports;

/// The source of a module that defines `pub static KERNEL`.
pub fn emit(op: &Op) -> Result<String, Diagnostic> {
    module(op, false)
}

/// As [`emit`]. An elementwise op that cannot fail also gets a `ROW_KERNEL`: see `opsmith-rows`.
pub fn emit_prim(op: &Op) -> Result<String, Diagnostic> {
    module(op, true)
}

pub fn has_row_kernel(module: &str) -> bool {
    module.contains("pub static ROW_KERNEL")
}

fn module(op: &Op, is_prim: bool) -> Result<String, Diagnostic> {
    with_deep_stack(|| {
        let unfolded = ports::unfolded(op);
        let (mut program, nests) = lower_whole(&unfolded, Target::Cpu)?;
        let stages = schedule::schedule(&mut program, nests);
        emit::module(&mut program, &stages, &op.signature, &formula(op)?.text, is_prim)
            .ok_or_else(|| too_large(op))
    })
}

/// Whether a module from [`emit`] has a check that the prover could not drop.
pub fn may_fail(module: &str) -> bool {
    // The frame's methods that can stop a kernel.
    [".check", ".raise"].iter().any(|method| module.contains(method))
}

/// Each stage of the back end, with its title.
pub fn explain(op: &Op) -> Result<Vec<(&'static str, String)>, Diagnostic> {
    with_deep_stack(|| {
        let unfolded = ports::unfolded(op);
        let (mut program, nests) = lower_whole(&unfolded, Target::Cpu)?;
        let loops = describe::nests(&program, &nests);
        let stages = schedule::schedule(&mut program, nests);
        Ok(vec![("loops", loops), ("schedule", describe::stages(&program, &stages))])
    })
}

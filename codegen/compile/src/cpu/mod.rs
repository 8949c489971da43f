//! The CPU back end: a checked op in, a Rust module out.
//!
//! [`lower`] gives loop nests, [`schedule`] decides how they run, and [`emit`] prints the result.

mod access;
mod budget;
mod describe;
mod emit;
mod graph;
mod lower;
mod program;
mod prove;
mod safety;
mod schedule;
mod uses;

use opsmith_spec::model::{Formula, Op};
use opsmith_spec::{Diagnostic, with_deep_stack};

/// Past this many nodes, inlining has run away.
const MOST_NODES: usize = 2_000_000;

/// The source of a module that defines `pub static KERNEL`.
pub fn emit(op: &Op) -> Result<String, Diagnostic> {
    with_deep_stack(|| {
        let (mut program, nests) = lower_whole(op)?;
        let stages = schedule::schedule(&mut program, nests);
        emit::module(&mut program, &stages, &formula(op)?.text).ok_or_else(|| too_large(op))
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
        let (mut program, nests) = lower_whole(op)?;
        let loops = describe::nests(&program, &nests);
        let stages = schedule::schedule(&mut program, nests);
        Ok(vec![("loops", loops), ("schedule", describe::stages(&program, &stages))])
    })
}

fn formula(op: &Op) -> Result<&Formula, Diagnostic> {
    op.formula.as_ref().ok_or_else(|| Diagnostic::error(op.span, "this op has no formula"))
}

fn lower_whole(op: &Op) -> Result<(program::Program<'_>, Vec<program::Nest>), Diagnostic> {
    let (program, nests) = lower::lower(op, formula(op)?);
    if program.graph.len() < MOST_NODES { Ok((program, nests)) } else { Err(too_large(op)) }
}

fn too_large(op: &Op) -> Diagnostic {
    Diagnostic::error(op.span, "this op grows too large when its locals are written out")
        .help("split it into two ops, or write a local that is read at many places with `+=`, which stores it")
}

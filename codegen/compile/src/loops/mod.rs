//! What the back ends share: an op as loop nests, what can be proved of them, and passes over them.

pub mod access;
mod budget;
pub mod carried;
pub mod functions;
pub mod graph;
mod lower;
pub mod passes;
pub mod place;
pub mod program;
pub mod prove;
mod safety;
pub mod uses;

use opsmith_spec::Diagnostic;
use opsmith_spec::model::{Formula, Op};

/// Past this many nodes, inlining has run away.
const MOST_NODES: usize = 2_000_000;

pub fn formula(op: &Op) -> Result<&Formula, Diagnostic> {
    op.formula.as_ref().ok_or_else(|| Diagnostic::error(op.span, "this op has no formula"))
}

pub fn lower_whole(
    op: &Op,
    target: passes::Target,
) -> Result<(program::Program<'_>, Vec<program::Nest>), Diagnostic> {
    let (program, nests) = lower::lower(op, formula(op)?, target);
    if program.graph.len() < MOST_NODES { Ok((program, nests)) } else { Err(too_large(op)) }
}

pub fn too_large(op: &Op) -> Diagnostic {
    Diagnostic::error(op.span, "this op grows too large when its locals are written out")
        .help("split it into two ops, or write a local that is read at many places with `+=`, which stores it")
}

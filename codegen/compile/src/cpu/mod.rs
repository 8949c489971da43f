//! The CPU back end: a checked op in, a Rust module out.
//!
//! [`schedule`] decides how its loop nests run, and [`emit`] prints the result.

mod describe;
mod emit;
mod schedule;

pub(crate) use emit::Code;
use opsmith_spec::model::Op;
use opsmith_spec::{Diagnostic, with_deep_stack};

use crate::loops::passes::Target;
use crate::loops::{formula, lower_whole, too_large};
use crate::ports;

/// The source of a module that defines `pub static KERNEL`.
pub fn emit(op: &Op) -> Result<String, Diagnostic> {
    op_code(op).map(|code| code.source)
}

pub(crate) fn op_code(op: &Op) -> Result<Code, Diagnostic> {
    module(op, false)
}

/// An elementwise prim that cannot fail also gets a row kernel.
pub(crate) fn prim_code(op: &Op) -> Result<Code, Diagnostic> {
    module(op, true)
}

fn module(op: &Op, is_prim: bool) -> Result<Code, Diagnostic> {
    with_deep_stack(|| {
        let unfolded = ports::unfolded(op);
        let (mut program, nests) = lower_whole(&unfolded, Target::Cpu)?;
        let stages = schedule::schedule(&mut program, nests);
        // Every build of the package compiles the prims, and so they do without this form.
        let lower = || (!is_prim).then(|| lower_whole(&unfolded, Target::Cpu).ok())?;
        let short_rows = schedule::for_short_rows((&program, &stages), lower)
            .and_then(|(mut program, stages)| emit::short_rows(&mut program, &stages));
        let text = &formula(op)?.text;
        emit::module(&mut program, &stages, &op.signature, text, is_prim, short_rows)
            .ok_or_else(|| too_large(op))
    })
}

/// Each stage of the back end, with its title.
pub fn explain(op: &Op) -> Result<Vec<(&'static str, String)>, Diagnostic> {
    with_deep_stack(|| {
        let unfolded = ports::unfolded(op);
        let (mut program, nests) = lower_whole(&unfolded, Target::Cpu)?;
        let loops = describe::nests(&program, &nests);
        let stages = schedule::schedule(&mut program, nests);
        let mut text = describe::stages(&program, &stages);
        let lower = || lower_whole(&unfolded, Target::Cpu).ok();
        if let Some((program, stages)) = schedule::for_short_rows((&program, &stages), lower) {
            text += "# for many short rows, packed side by side\n";
            text += &describe::stages(&program, &stages);
        }
        Ok(vec![("loops", loops), ("schedule", text)])
    })
}

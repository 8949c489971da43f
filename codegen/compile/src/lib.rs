//! Gradients, schedules and emitters for checked ops. Only [`output`] touches the disk.

pub mod cpu;
pub mod explain;
pub mod gradient;
pub mod host;
mod library;
pub mod output;

pub use library::Library;
pub use opsmith_spec::{Diagnostic, Source, render};

use opsmith_spec::model::Op;
use output::File;

/// Turns specs into a Rust crate's `src/` and a Python module in `python/`, or finds all their errors.
pub fn compile(sources: &[Source], library: &Library) -> Result<Vec<File>, Vec<Diagnostic>> {
    let (ops, kernels) = lower(sources)?;
    Ok(library.files(&ops, &kernels))
}

/// Finds every error that [`compile`] would. Gives the ops, with their derived gradients.
pub fn check(sources: &[Source]) -> Result<Vec<Op>, Vec<Diagnostic>> {
    lower(sources).map(|(ops, _)| ops)
}

/// Gives the ops, and the Rust module of each.
fn lower(sources: &[Source]) -> Result<(Vec<Op>, Vec<String>), Vec<Diagnostic>> {
    let written = opsmith_spec::check(sources)?;
    // A refused gradient must not hide the back end's errors in the ops as written.
    let (ops, mut errors) = match gradient::differentiate(written.clone()) {
        Ok(ops) => (ops, Vec::new()),
        Err(errors) => (written, errors),
    };
    let mut kernels = Vec::new();
    for op in &ops {
        match kernel(op) {
            Ok(module) => kernels.push(module),
            // An op and its gradient share spans, so they can fail alike.
            Err(error) if errors.contains(&error) => {}
            Err(error) => errors.push(error),
        }
    }
    errors.sort_by_key(|error| error.span);
    if errors.is_empty() { Ok((ops, kernels)) } else { Err(errors) }
}

fn kernel(op: &Op) -> Result<String, Diagnostic> {
    let Some(hand_written) = op.kernels.first() else { return cpu::emit(op) };
    let help = match op.formula {
        Some(_) => "remove `kernel`, and the op runs from its formula",
        None => "give the op a `formula` in place of `kernel`",
    };
    Err(Diagnostic::error(hand_written.span, "hand-written kernels are not supported yet")
        .help(help))
}

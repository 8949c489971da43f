//! Gradients, schedules and emitters for checked ops. Only [`output`] touches the disk.

pub mod cpu;
pub mod cuda;
mod custom;
pub mod explain;
pub mod gradient;
pub mod host;
mod library;
mod loops;
pub mod output;
mod ports;

pub use custom::{Kernels, missing_kernels};
pub use library::Library;
pub use opsmith_spec::{Diagnostic, Source, render};

use library::Module;
use opsmith_spec::model::Op;
use output::File;

/// Turns specs into a Rust crate's `src/` and a Python module in `python/`, or finds all their errors.
/// Kernels in C or C++ add `build.rs`, `include/` and `shims/`, and those in CUDA `build.rs`.
pub fn compile(sources: &[Source], library: &Library) -> Result<Vec<File>, Vec<Diagnostic>> {
    let (ops, modules) = lower(sources, library.name, cpu::op_code)?;
    Ok(library.files(&ops, &modules, sources))
}

/// As [`compile`], for the prims of graphs, which only Rust calls and only on the CPU. It gives `src/`
/// alone. The crate links `opsmith-rows`, and lists its elementwise ops in `ROW_KERNELS`.
pub fn compile_prims(sources: &[Source], library: &Library) -> Result<Vec<File>, Vec<Diagnostic>> {
    let (ops, modules) = lower(sources, library.name, cpu::prim_code)?;
    Ok(library.prim_files(&ops, &modules, sources))
}

/// Finds every error that [`compile`] would. Gives the ops, with their derived gradients.
pub fn check(sources: &[Source]) -> Result<Vec<Op>, Vec<Diagnostic>> {
    lower(sources, "", cpu::op_code).map(|(ops, _)| ops)
}

type Emit = fn(&Op) -> Result<cpu::Code, Diagnostic>;

/// Gives the ops, and the Rust module of each.
fn lower(
    sources: &[Source],
    library: &str,
    emit: Emit,
) -> Result<(Vec<Op>, Vec<Module>), Vec<Diagnostic>> {
    let written = opsmith_spec::check(sources)?;
    // A refused gradient must not hide the back end's errors in the ops as written.
    let (mut ops, mut errors) = match gradient::differentiate(written.clone()) {
        Ok(ops) => (ops, Vec::new()),
        Err(errors) => (written, errors),
    };
    let mut modules = Vec::new();
    for op in &mut ops {
        match module(op, library, sources, emit) {
            Ok(module) => {
                op.signature.may_fail = custom::cuda_kernel(op).is_some()
                    || !matches!(&module, Module::Generated(code) if !code.may_fail);
                modules.push(module);
            }
            // An op and its gradient share spans, so they can fail alike.
            Err(error) if errors.contains(&error) => {}
            Err(error) => errors.push(error),
        }
    }
    errors.sort_by_key(|error| error.span);
    if errors.is_empty() { Ok((ops, modules)) } else { Err(errors) }
}

fn module(op: &Op, library: &str, sources: &[Source], emit: Emit) -> Result<Module, Diagnostic> {
    Ok(match (custom::cpu_kernel(op), &op.formula) {
        (Some(kernel), _) => Module::HandWritten(custom::module(op, kernel, library, sources)),
        (None, Some(_)) => Module::Generated(emit(op)?),
        (None, None) => Module::None,
    })
}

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
mod small;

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
    // The back end takes most of the time, and refuses an op only for its size.
    let is_doubtful = |op: &Op| {
        custom::cpu_kernel(op).is_none()
            && op.formula.as_ref().is_some_and(|it| !small::is_small(it))
    };
    let checked =
        each_op(sources, |op| is_doubtful(op).then(|| cpu::op_code(op).map(drop)).transpose());
    checked.map(|(ops, _)| ops)
}

type Emit = fn(&Op) -> Result<cpu::Code, Diagnostic>;

/// Gives the ops, and the Rust module of each.
fn lower(
    sources: &[Source],
    library: &str,
    emit: Emit,
) -> Result<(Vec<Op>, Vec<Module>), Vec<Diagnostic>> {
    each_op(sources, |op| {
        let module = module(op, library, sources, emit)?;
        op.signature.may_fail = custom::cuda_kernel(op).is_some()
            || !matches!(&module, Module::Generated(code) if !code.may_fail);
        Ok(module)
    })
}

/// Gives the ops with their derived gradients, and what `back_end` makes of each.
fn each_op<T>(
    sources: &[Source],
    back_end: impl Fn(&mut Op) -> Result<T, Diagnostic>,
) -> Result<(Vec<Op>, Vec<T>), Vec<Diagnostic>> {
    let written = opsmith_spec::check(sources)?;
    // A refused gradient must not hide the back end's errors in the ops as written.
    let (mut ops, mut errors) = match gradient::differentiate(written.clone()) {
        Ok(ops) => (ops, Vec::new()),
        Err(errors) => (written, errors),
    };
    let mut outputs = Vec::new();
    for op in &mut ops {
        match back_end(op) {
            Ok(output) => outputs.push(output),
            // An op and its gradient share spans, so they can fail alike.
            Err(error) if errors.contains(&error) => {}
            Err(error) => errors.push(error),
        }
    }
    errors.sort_by_key(|error| error.span);
    if errors.is_empty() { Ok((ops, outputs)) } else { Err(errors) }
}

fn module(op: &Op, library: &str, sources: &[Source], emit: Emit) -> Result<Module, Diagnostic> {
    Ok(match (custom::cpu_kernel(op), &op.formula) {
        (Some(kernel), _) => Module::HandWritten(custom::module(op, kernel, library, sources)),
        (None, Some(_)) => Module::Generated(emit(op)?),
        (None, None) => Module::None,
    })
}

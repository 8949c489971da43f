//! The CPU back end: a checked op in, a Rust module out.

use opsmith_spec::Diagnostic;
use opsmith_spec::model::Op;

/// The source of a module that defines `pub static KERNEL`.
pub fn emit(op: &Op) -> Result<String, Diagnostic> {
    Err(Diagnostic::error(op.span, "CPU kernels are not supported yet"))
}

/// Each stage of the back end, with its title.
pub fn explain(op: &Op) -> Result<Vec<(&'static str, String)>, Diagnostic> {
    Ok(vec![("rust", emit(op)?)])
}

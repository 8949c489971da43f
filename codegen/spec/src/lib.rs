//! The front end: YAML in, checked ops or diagnostics out.
//!
//! `yaml` reads a file into a tree with spans, `syntax` parses the Python in its strings, and
//! `check` builds the [`model`], which [`print`] turns back into text. Nothing here opens a file.

mod builtin;
mod check;
mod diagnostic;
mod habits;
pub mod kernel;
mod limits;
pub mod model;
pub mod print;
mod render;
mod size;
mod source;
mod syntax;
mod yaml;

use std::ffi::OsStr;

pub use check::has_default_dtypes;
pub use diagnostic::Diagnostic;
pub use limits::{MAX_FILE_BYTES, with_deep_stack};
pub use render::render;
pub use source::{Source, Undecodable};

/// Checks the files of one library. Gives its ops in the order written, or all of its errors.
pub fn check(sources: &[Source]) -> Result<Vec<model::Op>, Vec<Diagnostic>> {
    limits::with_deep_stack(|| {
        let mut errors = diagnostic::Errors::default();
        let ops = check::library(sources, &mut errors);
        if errors.count() == 0 { Ok(ops) } else { Err(errors.into_sorted()) }
    })
}

/// Whether a file of this name belongs to the library in its folder. Hidden ones are editors' copies.
pub fn is_spec_name(name: &OsStr) -> bool {
    let name = name.to_string_lossy().to_lowercase();
    !name.starts_with('.') && (name.ends_with(".yaml") || name.ends_with(".yml"))
}

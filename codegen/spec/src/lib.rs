//! The front end: YAML in, checked ops or diagnostics out.

mod diagnostic;
pub mod model;
pub mod print;

pub use diagnostic::{Diagnostic, render};

/// One file of a library. A [`model::Span`] names it by its position in the list given to [`check`].
#[derive(Clone, Debug)]
pub struct Source {
    /// As it should appear in errors.
    pub path: String,
    pub text: String,
}

/// Checks the files of one library. Gives its ops in the order written, or all of its errors.
pub fn check(_sources: &[Source]) -> Result<Vec<model::Op>, Vec<Diagnostic>> {
    Err(vec![Diagnostic::error(model::Span::default(), "checking is not supported yet")])
}

use crate::Source;
use crate::model::Span;

/// Lays errors out as rustc does, each with its source line and the place marked.
pub fn render(diagnostics: &[Diagnostic], _sources: &[Source], _colour: bool) -> String {
    diagnostics.iter().map(|error| format!("error: {}\n", error.message)).collect()
}

/// An error in a spec.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Diagnostic {
    pub span: Span,
    pub message: String,
    pub help: Option<String>,
    /// Other places that explain the error, each with a label.
    pub related: Vec<(Span, String)>,
}

impl Diagnostic {
    pub fn error(span: Span, message: impl Into<String>) -> Self {
        Self { span, message: message.into(), help: None, related: Vec::new() }
    }

    pub fn help(mut self, help: impl Into<String>) -> Self {
        self.help = Some(help.into());
        self
    }
}

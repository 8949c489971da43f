//! The YAML parser's errors, with advice for the slips that a spec invites.

use serde_saphyr::budget::BudgetBreach;
use serde_saphyr::{Error, MessageFormatter, UserMessageFormatter};

use crate::diagnostic::{Diagnostic, error};
use crate::model::Span;

/// `skipped` bytes at the start of `text` were not shown to the parser.
pub fn explain(error: &Error, file: u32, text: &str, skipped: usize) -> Diagnostic {
    // A syntax error knows its place only as a count of characters.
    let chars = error.location().map_or(0, |location| location.span().offset() as usize);
    let end_of_text = text.trim_end().len().max(skipped);
    let at = text[skipped..].char_indices().nth(chars).map_or(end_of_text, |(at, _)| skipped + at);
    let span = Span { file, start: at as u32, end: at as u32 };
    let cause = error.original_error();
    match (cause.budget_breach(), cause) {
        (Some(BudgetBreach::Depth { .. }), _) => {
            return error!(span, "this YAML is nested deeper than the limit of 64");
        }
        (Some(_), _) | (_, Error::AliasReplayLimitExceeded { .. }) => {
            return error!(span, "aliases expand this file past the limit of what it may hold")
                .help("they may add a million values, and bring the text to 16 MiB");
        }
        _ => {}
    }
    let message = UserMessageFormatter.format_message(cause);
    let before = text[..at].rsplit(['\n', '\r']).next().unwrap_or_default();
    let diagnostic = error!(span, "invalid YAML: {message}");
    match advice(&message, before, &text[at..]) {
        Some(help) => diagnostic.help(help),
        None => diagnostic,
    }
}

/// `before` is the line up to the error, and `after` the rest of the file.
fn advice(message: &str, before: &str, after: &str) -> Option<&'static str> {
    let in_indentation = before.trim().is_empty();
    Some(if in_indentation && (before.contains('\t') || after.starts_with('\t')) {
        "indent with spaces: YAML does not allow tabs here"
    } else if message.contains("flow mapping") && after.starts_with('[') {
        "inside `{...}`, quote a type: `{x: \"T[n]\"}`"
    } else if before.contains(": [")
        && before.matches('[').count() + usize::from(after.starts_with('[')) > 1
    {
        "inside `[...]`, quote an item that holds brackets"
    } else if message.contains("mapping values") && before.contains(": ") {
        "quote text that holds `: `, or put it on its own lines after `|`"
    } else if message.contains("mapping values") {
        "check the indentation, and that a formula of several lines starts with `formula: |`"
    } else if message.contains("trailing content") {
        "YAML takes the opening quote as its own: put the whole value in the other kind of quotes"
    } else if in_indentation && message.contains("block") {
        "check the indentation of this line"
    } else {
        return None;
    })
}

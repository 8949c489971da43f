//! The YAML parser's errors, with advice for the slips that a spec invites.

use serde_saphyr::budget::BudgetBreach;
use serde_saphyr::{Error, MessageFormatter, UserMessageFormatter};

use crate::diagnostic::{Diagnostic, error};
use crate::limits::MAX_YAML_VALUES;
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
        (Some(BudgetBreach::Nodes { .. }), _) if !matches!(error, Error::AliasError { .. }) => {
            return error!(span, "this file is past the limit of {MAX_YAML_VALUES} YAML values")
                .help("split it: the files of a folder make one library");
        }
        (Some(_), _) | (_, Error::AliasReplayLimitExceeded { .. }) => {
            return error!(span, "aliases expand this file past the limit of what it may hold")
                .help("they may bring it to a million values, and its text to 16 MiB");
        }
        _ => {}
    }
    let message = UserMessageFormatter.format_message(cause);
    let diagnostic = error!(span, "invalid YAML: {message}");
    match advice(&message, &text[skipped..at], &text[at..]) {
        Some(help) => diagnostic.help(help),
        None => diagnostic,
    }
}

/// `earlier` is the file up to the error, and `after` the rest of it.
fn advice(message: &str, earlier: &str, after: &str) -> Option<&'static str> {
    let mut lines = earlier.rsplit(['\n', '\r']);
    let before = lines.next().unwrap_or_default();
    let above = lines.find(|line| !line.trim().is_empty()).unwrap_or_default();
    let line = format!("{before}{}", after.split(['\n', '\r']).next().unwrap_or_default());
    let in_indentation = before.trim().is_empty();
    let is_tabbed = in_indentation && (before.contains('\t') || after.starts_with('\t'));
    // A line that lacks its `: ` runs on, so the parser may stop only at the next one.
    let wants_key = message.contains("simple key");
    let suspect = if wants_key { &line } else { above };
    let is_run_on = wants_key || (message.contains("mapping values") && !before.contains(": "));
    Some(if line.trim_start().starts_with("```") {
        "remove the Markdown fences from around the spec"
    } else if is_tabbed || message.contains("found a tab") {
        "indent with spaces: YAML does not allow tabs here"
    } else if [above, &line].iter().any(|line| has_no_break_space(line)) {
        "this line or the one above has a no-break space (U+00A0): write an ordinary space"
    } else if after.starts_with(|c: char| c == '\u{feff}' || (c.is_control() && !c.is_whitespace()))
    {
        "delete this invisible character"
    } else if message.contains("unsupported tag") || line.contains(": !") {
        "YAML reads a leading `!` as a tag: quote the text, or write `not` to negate a condition"
    } else if message.contains("block scalar") && [": |", ": >"].iter().any(|it| line.contains(it))
    {
        "the text starts on the line after `|`, indented deeper than its key"
    } else if message.contains("flow mapping") && after.starts_with('[') {
        "inside `{...}`, quote a type: `{x: \"T[n]\"}`"
    } else if before.contains(": [")
        && before.matches('[').count() + usize::from(after.starts_with('[')) > 1
    {
        "inside `[...]`, quote an item that holds brackets"
    } else if is_run_on && above.trim_end().ends_with(": |") {
        "indent the statements deeper than `formula: |`"
    } else if is_run_on && lacks_space_after_colon(suspect) {
        "YAML needs a space after the colon of each key"
    } else if wants_key {
        "each line is `key: value`; an argument with a default is `eps: float = 1e-6`"
    } else if message.contains("mapping values") && before.contains(": ") {
        "quote text that holds `: `, or put it on its own lines after `|`"
    } else if message.contains("mapping values") {
        "check the indentation, and that a formula of several lines starts with `formula: |`"
    } else if message.contains("trailing content") {
        "YAML takes the opening quote as its own: put the whole value in the other kind of quotes"
    } else if message.contains("unexpected character") {
        "quote text that starts with this character"
    } else if after.starts_with('*') {
        "`*name` repeats a value marked `&name` earlier in the same file"
    } else if in_indentation && message.contains("block") {
        "check the indentation of this line"
    } else {
        return None;
    })
}

/// Whether one stands where YAML wants a blank: in the indentation, or after a dash or a colon.
fn has_no_break_space(line: &str) -> bool {
    line.trim_start_matches([' ', '-']).starts_with('\u{a0}') || line.contains(":\u{a0}")
}

fn lacks_space_after_colon(line: &str) -> bool {
    line.split_once(':').is_some_and(|(_, value)| value.starts_with(|c: char| !c.is_whitespace()))
}

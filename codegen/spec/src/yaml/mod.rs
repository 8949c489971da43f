//! A YAML file as a tree in which every node knows its place.

mod problem;
mod raw;
mod text;

pub use text::Text;

use std::collections::HashMap;

use serde_saphyr::{Budget, DuplicateKeyPolicy, MergeKeyPolicy, NonFiniteFloatPolicy, Options};

use crate::diagnostic::{Diagnostic, Errors, error};
use crate::limits::{MAX_FILE_BYTES, MAX_YAML_VALUES};
use crate::model::Span;
use raw::{Placed, Raw};

/// The documents of a file, with aliases and merge keys expanded.
pub fn read(file: u32, text: &str, errors: &mut Errors) -> Option<Vec<Node>> {
    if text.len() > MAX_FILE_BYTES {
        let start = Span { file, start: 0, end: 0 };
        let error = error!(start, "this file is past the limit of {} MiB", MAX_FILE_BYTES >> 20);
        return errors.fail(error.help("split it: the files of a folder make one library"));
    }
    let body = text.trim_start_matches('\u{feff}');
    let reader = Reader { file, text, skipped: text.len() - body.len() };
    match serde_saphyr::from_str_multiple_with_options::<_, Vec<_>>(body, options()) {
        Ok(documents) => Some(documents.into_iter().map(|raw| reader.node(raw, errors)).collect()),
        Err(error) => errors.fail(problem::explain(&error, file, text, reader.skipped)),
    }
}

pub struct Node {
    pub value: Value,
    pub span: Span,
}

pub enum Value {
    /// With its spelling, since `null` is also a name.
    Null(Text),
    /// Numbers and booleans too are kept as they were written.
    Scalar(Text),
    List(Vec<Node>),
    /// Each key is there once.
    Map(Vec<(Text, Node)>),
}

impl Node {
    pub fn is_null(&self) -> bool {
        matches!(self.value, Value::Null(_))
    }

    /// The scalar here, or an error that asks for `what`.
    pub fn text(&self, what: &str) -> Result<&Text, Diagnostic> {
        match &self.value {
            Value::Scalar(text) => Ok(text),
            Value::Null(text) if !text.value.is_empty() => Ok(text),
            _ => Err(self.expected(what)),
        }
    }

    pub fn entries(&self, what: &str) -> Result<&[(Text, Node)], Diagnostic> {
        match &self.value {
            Value::Map(entries) => Ok(entries),
            Value::Null(_) => Ok(&[]),
            Value::Scalar(text) if text.value.contains(':') => {
                Err(self.expected(what).help("YAML needs a space after the colon"))
            }
            Value::List(items) if items.iter().any(|it| matches!(it.value, Value::Map(_))) => {
                Err(self.expected(what).help("leave out the `-` before each name"))
            }
            _ => Err(self.expected(what)),
        }
    }

    /// The items of a list. Anything else counts as a list of one.
    pub fn items(&self) -> &[Node] {
        match &self.value {
            Value::List(items) => items,
            Value::Null(_) => &[],
            _ => std::slice::from_ref(self),
        }
    }

    pub fn expected(&self, what: &str) -> Diagnostic {
        let found = match &self.value {
            Value::Null(_) => "nothing",
            Value::Scalar(_) => "text",
            Value::List(_) => "a list",
            Value::Map(_) => "a mapping",
        };
        error!(self.span, "expected {what}, found {found}")
    }
}

fn options() -> Options {
    let mut budget = Budget::default();
    budget.max_nodes = MAX_YAML_VALUES;
    // No file within the other limits reaches these by itself, so they bound only what aliases add.
    budget.max_events = 2 * MAX_FILE_BYTES;
    budget.max_aliases = MAX_FILE_BYTES;
    budget.max_anchors = MAX_FILE_BYTES;
    budget.max_documents = MAX_FILE_BYTES;
    budget.max_total_scalar_bytes = 2 * MAX_FILE_BYTES;
    budget.enforce_alias_anchor_ratio = false;

    let mut options = Options::default();
    options.budget = Some(budget);
    options.strict_booleans = true;
    options.duplicate_keys = DuplicateKeyPolicy::PassThrough;
    // The parser's own merging puts the merged keys last, and the order of arguments matters.
    options.merge_keys = MergeKeyPolicy::AsOrdinary;
    // Or `requires: !flag` would be an empty value with a tag.
    options.reject_unsupported_tags = true;
    options.non_finite_float_policy = NonFiniteFloatPolicy::PassThrough;
    options.with_snippet = false;
    options
}

struct Reader<'a> {
    file: u32,
    text: &'a str,
    /// The length of the byte order mark.
    skipped: usize,
}

impl Reader<'_> {
    fn node(&self, raw: Placed, errors: &mut Errors) -> Node {
        let skipped = self.skipped as u32;
        let span = Span { file: self.file, start: skipped + raw.start, end: skipped + raw.end };
        let written = self.text.get(span.start as usize..span.end as usize).unwrap_or_default();
        let value = match raw.value {
            Raw::Null => Value::Null(Text::new(written.to_owned(), written, span)),
            Raw::Verbatim => Value::Scalar(Text::new(written.to_owned(), written, span)),
            Raw::String(value) => Value::Scalar(Text::new(value, written, span)),
            Raw::List(items) => {
                Value::List(items.into_iter().map(|item| self.node(item, errors)).collect())
            }
            Raw::Map(entries) => Value::Map(self.entries(entries, errors)),
        };
        match &value {
            Value::Scalar(text) => Node { span: text.span, value },
            _ => Node { span, value },
        }
    }

    /// Keys keep the order in which they first appear, whether written here or merged in.
    fn entries(&self, raw: Vec<(Placed, Placed)>, errors: &mut Errors) -> Vec<(Text, Node)> {
        // Each key's position, and its place if it is written here.
        let mut seen: HashMap<String, (usize, Option<Span>)> = HashMap::new();
        let mut entries = Vec::new();
        for (key, value) in raw {
            let key = self.node(key, errors);
            let (Value::Null(text) | Value::Scalar(text)) = key.value else {
                errors.report(key.expected("a name"));
                continue;
            };
            if text.value == "<<" {
                for (text, node) in merged(self.node(value, errors), errors) {
                    seen.entry(text.value.clone()).or_insert_with(|| {
                        entries.push((text, node));
                        (entries.len() - 1, None)
                    });
                }
                continue;
            }
            let (position, written) =
                seen.entry(text.value.clone()).or_insert((entries.len(), None));
            if let Some(first) = *written {
                errors.report(repeated(&text, first));
                continue;
            }
            *written = Some(text.span);
            let entry = (text, self.node(value, errors));
            match entries.get_mut(*position) {
                Some(overridden) => *overridden = entry,
                None => entries.push(entry),
            }
        }
        entries
    }
}

/// The entries that a `<<` key brings in.
fn merged(node: Node, errors: &mut Errors) -> Vec<(Text, Node)> {
    match node.value {
        Value::Map(entries) => entries,
        Value::List(items) => items.into_iter().flat_map(|item| merged(item, errors)).collect(),
        Value::Null(_) => Vec::new(),
        Value::Scalar(_) => {
            let help = "write `<<: *name`, where `&name` marks a mapping earlier in the file";
            errors.report(node.expected("a mapping to merge").help(help));
            Vec::new()
        }
    }
}

fn repeated(key: &Text, first: Span) -> Diagnostic {
    let error =
        error!(key.span, "the key `{}` is repeated", key.value).label(first, "first given here");
    match key.value.as_str() {
        "op" => error.help("start each op of a list with `- op:`"),
        _ => error,
    }
}

//! A YAML file as a tree in which every node knows its place.

mod problem;
mod text;

pub use text::Text;

use std::collections::HashMap;
use std::fmt;

use serde::de::{self, Deserialize, Deserializer, MapAccess, SeqAccess};
use serde_saphyr::{Budget, DuplicateKeyPolicy, Location, NonFiniteFloatPolicy, Options, Spanned};

use crate::diagnostic::{Diagnostic, Errors, error};
use crate::limits::MAX_FILE_BYTES;
use crate::model::Span;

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
    // No file within the size limit reaches these by itself, so they bound only what aliases add.
    let mut budget = Budget::default();
    budget.max_events = 2 * MAX_FILE_BYTES;
    budget.max_nodes = MAX_FILE_BYTES;
    budget.max_aliases = MAX_FILE_BYTES;
    budget.max_anchors = MAX_FILE_BYTES;
    budget.max_documents = MAX_FILE_BYTES;
    budget.max_merge_keys = MAX_FILE_BYTES;
    budget.max_total_scalar_bytes = 2 * MAX_FILE_BYTES;
    budget.enforce_alias_anchor_ratio = false;

    let mut options = Options::default();
    options.budget = Some(budget);
    options.strict_booleans = true;
    options.duplicate_keys = DuplicateKeyPolicy::PassThrough;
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
    fn node(&self, raw: Spanned<Raw>, errors: &mut Errors) -> Node {
        let span = self.span(raw.defined);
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

    fn entries(&self, raw: Vec<RawEntry>, errors: &mut Errors) -> Vec<(Text, Node)> {
        let mut seen = HashMap::new();
        let mut entries = Vec::new();
        for (key, value) in raw {
            let key = self.node(key, errors);
            let (Value::Null(text) | Value::Scalar(text)) = key.value else {
                errors.report(key.expected("a name"));
                continue;
            };
            if let Some(&first) = seen.get(&text.value) {
                let error = error!(text.span, "the key `{}` is repeated", text.value)
                    .label(first, "first given here");
                errors.report(match text.value.as_str() {
                    "op" => error.help("start each op of a list with `- op:`"),
                    _ => error,
                });
                continue;
            }
            seen.insert(text.value.clone(), text.span);
            entries.push((text, self.node(value, errors)));
        }
        entries
    }

    fn span(&self, location: Location) -> Span {
        let start = self.skipped as u64 + location.span().byte_offset().unwrap_or(0);
        let end = start + location.span().byte_len().unwrap_or(0);
        Span { file: self.file, start: start as u32, end: end as u32 }
    }
}

/// Any YAML value. A derived `untagged` enum would lose the spans.
enum Raw {
    Null,
    /// A number or a boolean.
    Verbatim,
    String(String),
    List(Vec<Spanned<Raw>>),
    Map(Vec<RawEntry>),
}

type RawEntry = (Spanned<Raw>, Spanned<Raw>);

impl<'de> Deserialize<'de> for Raw {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(RawVisitor)
    }
}

struct RawVisitor;

macro_rules! visit_verbatim {
    ($($method:ident: $ty:ty),*) => {$(
        fn $method<E>(self, _: $ty) -> Result<Raw, E> {
            Ok(Raw::Verbatim)
        }
    )*};
}

impl<'de> de::Visitor<'de> for RawVisitor {
    type Value = Raw;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("text, a list or a mapping")
    }

    visit_verbatim!(visit_bool: bool, visit_f64: f64);
    visit_verbatim!(visit_i64: i64, visit_u64: u64, visit_i128: i128, visit_u128: u128);

    fn visit_unit<E>(self) -> Result<Raw, E> {
        Ok(Raw::Null)
    }

    fn visit_str<E>(self, value: &str) -> Result<Raw, E> {
        Ok(Raw::String(value.to_owned()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Raw, A::Error> {
        std::iter::from_fn(|| items.next_element().transpose())
            .collect::<Result<_, _>>()
            .map(Raw::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Raw, A::Error> {
        std::iter::from_fn(|| entries.next_entry().transpose())
            .collect::<Result<_, _>>()
            .map(Raw::Map)
    }
}

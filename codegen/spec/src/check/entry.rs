//! The keys of one op.

use crate::diagnostic::{Diagnostic, Errors, error, listed, nearest};
use crate::model::Span;
use crate::yaml::{Node, Text, Value};

pub const OUTLINE: &str =
    "an op starts with `- op: name`, and goes on with `args`, `returns` and `formula`";

const KEYS: [&str; 13] = [
    "op",
    "doc",
    "args",
    "returns",
    "dtypes",
    "requires",
    "formula",
    "kernel",
    "backward",
    "grad_order",
    "inplace",
    "unified",
    "skip_transform",
];

/// What other tools call these keys.
const SYNONYMS: [(&str, &str); 10] = [
    ("name", "op"),
    ("description", "doc"),
    ("docstring", "doc"),
    ("inputs", "args"),
    ("arguments", "args"),
    ("output", "returns"),
    ("outputs", "returns"),
    ("body", "formula"),
    ("grad", "backward"),
    ("gradient", "backward"),
];

pub struct Entry<'a> {
    values: Vec<(&'static str, &'a Node)>,
    /// The op's name, or else its first key.
    pub span: Span,
    pub is_sound: bool,
}

impl<'a> Entry<'a> {
    pub fn new(node: &'a Node, errors: &mut Errors) -> Option<Self> {
        let Value::Map(entries) = &node.value else {
            return errors.fail(node.expected("an op").help(OUTLINE));
        };
        if let [(key, Node { value: Value::List(_), .. })] = &entries[..] {
            let error = error!(key.span, "unknown key `{}`", key.value);
            return errors.fail(error.help("a file is a bare list of ops, with no key around it"));
        }
        if let Some((key, _)) = entries.first().filter(|_| entries.iter().all(is_keyed_op)) {
            let error = error!(key.span, "unknown key `{}`", key.value);
            return errors.fail(error.help(format!("start the op with `- op: {}`", key.value)));
        }
        let before = errors.count();
        let (mut values, mut unknown) = (Vec::new(), Vec::new());
        for (key, value) in entries {
            match KEYS.iter().find(|known| **known == key.value) {
                Some(known) => values.push((*known, value)),
                None => unknown.push((key, value)),
            }
        }
        let span = entries.first().map_or(node.span, |(key, _)| key.span);
        let mut entry = Self { values, span, is_sound: false };
        let mut strays = 0;
        for (key, value) in unknown {
            let meant = entry.meaning_of(&key.value);
            errors.report(unknown_key(key, meant));
            // Reading it as the key that was meant finds the errors inside it in the same run.
            entry.values.extend(meant.map(|meant| (meant, value)));
            strays += usize::from(meant.is_none());
        }
        entry.span = entry.get("op").map_or(span, |name| name.span);
        if strays < entries.len() || entries.is_empty() {
            entry.require_keys(errors);
        }
        entry.is_sound = errors.count() == before;
        Some(entry)
    }

    /// The value of a key, even an empty one.
    pub fn get(&self, key: &str) -> Option<&'a Node> {
        self.values.iter().find(|(known, _)| *known == key).map(|(_, value)| *value)
    }

    /// The value of a key, unless it is left empty.
    pub fn given(&self, key: &str) -> Option<&'a Node> {
        self.get(key).filter(|value| !value.is_null())
    }

    pub fn formula(&self, errors: &mut Errors) -> Option<&'a Text> {
        let text = self.given("formula")?.text("the formula's text");
        let help = "write `formula: |`, and indent the statements under it";
        errors.accept(text.map_err(|error| error.help(help)))
    }

    fn meaning_of(&self, unknown: &str) -> Option<&'static str> {
        let synonym = SYNONYMS.iter().find(|(word, _)| *word == unknown).map(|(_, key)| *key);
        synonym.or_else(|| nearest(unknown, KEYS)).filter(|key| self.get(key).is_none())
    }

    fn require_keys(&self, errors: &mut Errors) {
        let mut missing: Vec<_> =
            (["op", "args", "returns"].into_iter()).filter(|key| self.get(key).is_none()).collect();
        if self.given("formula").is_none() && self.given("kernel").is_none() {
            missing.push("formula");
        }
        if !missing.is_empty() {
            errors.report(error!(self.span, "this op has no {}", listed(missing, "or")));
        }
    }
}

/// Whether this is an op written under its own name.
fn is_keyed_op((key, value): &(Text, Node)) -> bool {
    let Value::Map(entries) = &value.value else { return false };
    let has = |wanted: &str| entries.iter().any(|(key, _)| key.value == wanted);
    !KEYS.contains(&key.value.as_str()) && has("returns") && !has("op")
}

fn unknown_key(key: &Text, meant: Option<&str>) -> Diagnostic {
    error!(key.span, "unknown key `{}`", key.value).help(match meant {
        Some(meant) => format!("did you mean `{meant}`?"),
        None => format!("the keys of an op are {}", listed(KEYS, "and")),
    })
}

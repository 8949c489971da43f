//! Identifiers, by Python's rules.

use unicode_normalization::UnicodeNormalization;

use super::Name;
use crate::diagnostic::{Errors, error};
use crate::yaml::Text;

/// A name given in YAML. A wrong one is reported and kept, so that its uses cause no more errors.
pub fn identifier(text: &Text, errors: &mut Errors) -> Name {
    let (written, span) = (&text.value, text.span);
    let name = normalise(written);
    if !written.starts_with(starts_name) || !written.chars().all(continues_name) {
        let error = error!(span, "`{written}` is not a Python identifier");
        errors.report(error.help("use letters, digits and `_`, and do not start with a digit"));
    } else if is_keyword(&name) || name == "__debug__" {
        let error = error!(span, "`{name}` is reserved in Python, so it cannot be a name");
        errors.report(error.help(format!("write `{name}_`")));
    }
    Name { text: name, span }
}

/// Everything in `text` that might be a name.
pub fn words(text: &str) -> impl Iterator<Item = String> {
    text.split(|c| !continues_name(c)).map(normalise)
}

pub fn normalise(name: &str) -> String {
    if name.is_ascii() { name.to_owned() } else { name.nfkc().collect() }
}

pub fn starts_name(c: char) -> bool {
    c == '_' || unicode_ident::is_xid_start(c)
}

pub fn continues_name(c: char) -> bool {
    unicode_ident::is_xid_continue(c)
}

pub fn is_keyword(word: &str) -> bool {
    keyword(word).is_some()
}

pub fn keyword(word: &str) -> Option<&'static str> {
    const KEYWORDS: [&str; 35] = [
        "False", "None", "True", "and", "as", "assert", "async", "await", "break", "class",
        "continue", "def", "del", "elif", "else", "except", "finally", "for", "from", "global",
        "if", "import", "in", "is", "lambda", "nonlocal", "not", "or", "pass", "raise", "return",
        "try", "while", "with", "yield",
    ];
    KEYWORDS.binary_search(&word).ok().map(|at| KEYWORDS[at])
}

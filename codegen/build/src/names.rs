//! Rust names for a spec's names, which may be keywords or clash with ours.

use std::collections::BTreeSet;

use proc_macro2::{Ident, Span};

/// These cannot be raw identifiers.
const IMPOSSIBLE: [&str; 5] = ["_", "self", "Self", "super", "crate"];

/// These would be taken for a pattern, or hide a type that we name.
const IN_USE: [&str; 14] = [
    "None", "Some", "Ok", "Err", "Option", "bool", "str", "i8", "u8", "i16", "i32", "i64", "f32",
    "f64",
];

/// The names of one scope.
#[derive(Clone)]
pub struct Names(BTreeSet<String>);

impl Default for Names {
    fn default() -> Self {
        Self(IN_USE.map(str::to_owned).into())
    }
}

impl Names {
    /// An enum's variants hide nothing.
    pub fn of_variants() -> Self {
        Self(BTreeSet::new())
    }

    /// One for each name. A name that can stay as it is does, whatever comes before it.
    pub fn claim<'a>(&mut self, names: impl IntoIterator<Item = &'a str>) -> Vec<Ident> {
        let kept: Vec<_> = names.into_iter().map(|name| (name, self.take(name))).collect();
        let ident = |(name, is_kept)| if is_kept { ident(name) } else { self.fresh(name) };
        kept.into_iter().map(ident).collect()
    }

    /// Adds underscores until the name is free.
    pub fn fresh(&mut self, wanted: &str) -> Ident {
        let mut name = wanted.to_owned();
        while !self.take(&name) {
            name.push('_');
        }
        ident(&name)
    }

    fn take(&mut self, name: &str) -> bool {
        !IMPOSSIBLE.contains(&name) && self.0.insert(name.to_owned())
    }
}

/// `half_up` and `half-up` become `HalfUp`. Text that would make no name gets `prefix`.
pub fn camel_case(text: &str, prefix: &str) -> String {
    let words = text.split(|letter: char| !letter.is_ascii_alphanumeric());
    let capitalised = |word: &str| word[..1].to_ascii_uppercase() + &word[1..];
    let name: String = words.filter(|word| !word.is_empty()).map(capitalised).collect();
    if name.starts_with(|first: char| first.is_alphabetic()) {
        name
    } else {
        format!("{prefix}{name}")
    }
}

fn ident(name: &str) -> Ident {
    // `syn` does not count the newest edition's keyword.
    let is_keyword = name == "gen" || syn::parse_str::<syn::Ident>(name).is_err();
    if is_keyword {
        Ident::new_raw(name, Span::call_site())
    } else {
        Ident::new(name, Span::call_site())
    }
}

//! Errors in a spec, and the wording that they share.

use crate::model::Span;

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

    /// Gives this help, unless there is a more pointed one.
    pub(crate) fn or_help(mut self, help: impl Into<String>) -> Self {
        self.help.get_or_insert(help.into());
        self
    }

    /// Marks a second place.
    pub fn label(mut self, span: Span, label: impl Into<String>) -> Self {
        self.related.push((span, label.into()));
        self
    }

    /// Offers the candidate nearest to `word` in place of any other help, if one is near.
    pub(crate) fn suggest<'a>(
        self,
        word: &str,
        candidates: impl IntoIterator<Item = &'a str>,
    ) -> Self {
        match nearest(word, candidates) {
            Some(candidate) => self.help(format!("did you mean `{candidate}`?")),
            None => self,
        }
    }
}

/// A [`Diagnostic`] with a formatted message.
macro_rules! error {
    ($span:expr, $($message:tt)+) => {
        $crate::Diagnostic::error($span, format!($($message)+))
    };
}
pub(crate) use error;

/// The errors found so far.
///
/// A check that fails reports here once and gives `None`. Whatever needs its result gives `None`
/// in silence, so one slip is one error.
#[derive(Default)]
pub(crate) struct Errors(Vec<Diagnostic>);

impl Errors {
    pub fn report(&mut self, error: Diagnostic) {
        self.0.push(error);
    }

    pub fn fail<T>(&mut self, error: Diagnostic) -> Option<T> {
        self.report(error);
        None
    }

    pub fn accept<T>(&mut self, result: Result<T, Diagnostic>) -> Option<T> {
        result.map_err(|error| self.report(error)).ok()
    }

    pub fn count(&self) -> usize {
        self.0.len()
    }

    /// In source order. Text that several ops share through an alias is reported once.
    pub fn into_sorted(mut self) -> Vec<Diagnostic> {
        self.0.sort_by(|a, b| (a.span, &a.message).cmp(&(b.span, &b.message)));
        self.0.dedup_by(|a, b| a.span == b.span && a.message == b.message);
        self.0
    }
}

/// Like `collect`, but goes on after a `None`, so that every item reports its errors.
pub(crate) fn all<T>(items: impl Iterator<Item = Option<T>>) -> Option<Vec<T>> {
    let items: Vec<_> = items.collect();
    items.into_iter().collect()
}

/// The candidate that `word` is most likely a misspelling of.
pub(crate) fn nearest<'a>(
    word: &str,
    candidates: impl IntoIterator<Item = &'a str>,
) -> Option<&'a str> {
    // Both bounds keep a huge library that is full of errors quick to refuse.
    const LONGEST: usize = 64;
    const MOST_CANDIDATES: usize = 1_200;
    if word.len() > LONGEST {
        return None;
    }
    let lowercase = word.to_lowercase();
    let allowed = word.chars().count() / 3;
    candidates
        .into_iter()
        .take(MOST_CANDIDATES)
        .filter(|candidate| *candidate != word && candidate.len().abs_diff(word.len()) <= allowed)
        .map(|candidate| (strsim::osa_distance(&lowercase, &candidate.to_lowercase()), candidate))
        .filter(|(distance, _)| *distance <= allowed)
        .min()
        .map(|(_, candidate)| candidate)
}

/// `` `a`, `b` and `c` ``.
pub(crate) fn listed<'a>(words: impl IntoIterator<Item = &'a str>, conjunction: &str) -> String {
    let words: Vec<_> = words.into_iter().map(|word| format!("`{word}`")).collect();
    match words.split_last() {
        Some((last, rest)) if !rest.is_empty() => {
            format!("{} {conjunction} {last}", rest.join(", "))
        }
        _ => words.concat(),
    }
}

/// `1 axis` or `2 axes`.
pub(crate) fn counted(count: usize, one: &str, many: &str) -> String {
    format!("{count} {}", if count == 1 { one } else { many })
}

use std::fmt;

pub type Result<T> = std::result::Result<T, Error>;

/// Why a library did not load, or a call failed. It is boxed so that success stays cheap.
#[derive(Debug)]
pub struct Error(Box<(ErrorKind, String)>);

/// Each kind is named after the Python exception that reports it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    Type,
    Value,
    Index,
    ZeroDivision,
    Memory,
    Import,
    Runtime,
}

impl Error {
    #[cold]
    pub fn new(kind: ErrorKind, message: String) -> Self {
        Self(Box::new((kind, message)))
    }

    pub fn kind(&self) -> ErrorKind {
        self.0.0
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0.1)
    }
}

impl std::error::Error for Error {}

/// Joins words as in `a, b or c`.
pub(crate) fn list(words: impl IntoIterator<Item = impl ToString>, conjunction: &str) -> String {
    let words: Vec<String> = words.into_iter().map(|word| word.to_string()).collect();
    match words.split_last() {
        Some((last, rest)) if !rest.is_empty() => {
            format!("{} {conjunction} {last}", rest.join(", "))
        }
        _ => words.concat(),
    }
}

/// A count with its noun, as in `1 axis` and `2 axes`.
pub(crate) fn counted(count: i64, one: &str, many: &str) -> String {
    format!("{count} {}", if count == 1 { one } else { many })
}

/// A shape as Python prints it.
pub(crate) fn tuple(shape: &[i64]) -> String {
    let lengths: Vec<String> = shape.iter().map(i64::to_string).collect();
    format!("({}{})", lengths.join(", "), if shape.len() == 1 { "," } else { "" })
}

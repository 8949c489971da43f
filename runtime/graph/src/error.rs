use std::fmt;

use serde::{Deserialize, Serialize};

pub type Result<T> = std::result::Result<T, Error>;

/// Why a graph was refused, or a run failed. It is boxed so that success stays cheap.
#[derive(Debug)]
pub struct Error(Box<Details>);

#[derive(Debug)]
struct Details {
    kind: ErrorKind,
    message: String,
    /// Set by the innermost node that the error passes, whether that has a tag or not.
    node: Option<Option<u64>>,
}

/// Each kind is named after the Python exception that reports it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ErrorKind {
    Type,
    Value,
    Index,
    ZeroDivision,
    Overflow,
    Assertion,
    Runtime,
    // A `check` node cannot name the rest.
    #[serde(skip)]
    Memory,
    #[serde(skip)]
    Import,
    #[serde(skip)]
    Interrupt,
    /// With the system's error number.
    #[serde(skip)]
    Os(Option<i32>),
}

/// Returns an error of the kind, with a formatted message.
macro_rules! fail {
    ($kind:ident, $($message:tt)*) => {
        return Err($crate::Error::new($crate::ErrorKind::$kind, format!($($message)*)))
    };
}
pub(crate) use fail;

impl Error {
    #[cold]
    pub fn new(kind: ErrorKind, message: String) -> Self {
        Self(Box::new(Details { kind, message, node: None }))
    }

    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The tag of the node that failed.
    pub fn node(&self) -> Option<u64> {
        self.0.node.flatten()
    }

    #[cold]
    pub(crate) fn at(mut self, tag: Option<u64>) -> Self {
        self.0.node.get_or_insert(tag);
        self
    }
}

impl From<opsmith_core::Error> for Error {
    #[cold]
    fn from(error: opsmith_core::Error) -> Self {
        use opsmith_core::ErrorKind as Core;
        let kind = match error.kind() {
            Core::Type => ErrorKind::Type,
            Core::Value => ErrorKind::Value,
            Core::Index => ErrorKind::Index,
            Core::ZeroDivision => ErrorKind::ZeroDivision,
            Core::Memory => ErrorKind::Memory,
            Core::Import => ErrorKind::Import,
            Core::Runtime => ErrorKind::Runtime,
        };
        Self::new(kind, error.to_string())
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0.message)
    }
}

impl std::error::Error for Error {}

/// A shape as NumPy's errors print it.
pub(crate) fn tuple(shape: &[impl ToString]) -> String {
    let lengths: Vec<String> = shape.iter().map(ToString::to_string).collect();
    format!("({}{})", lengths.join(","), if shape.len() == 1 { "," } else { "" })
}

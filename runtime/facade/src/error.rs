//! An error that chooses its Python exception.

use std::fmt::{self, Display};

use opsmith_custom::Failure;

/// A kernel may fail with any error that has a text, which raises a `RuntimeError`. This one can
/// raise other classes.
#[derive(Debug)]
pub struct Error {
    pub(crate) kind: Failure,
    message: String,
}

impl Error {
    /// Raises a `RuntimeError`.
    pub fn runtime(message: impl Display) -> Self {
        Self { kind: Failure::Failed, message: message.to_string() }
    }

    /// Raises a `ValueError`.
    pub fn value(message: impl Display) -> Self {
        Self { kind: Failure::BadValue, message: message.to_string() }
    }

    /// Raises an `IndexError`.
    pub fn index(message: impl Display) -> Self {
        Self { kind: Failure::BadIndex, message: message.to_string() }
    }
}

impl Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.message)
    }
}

/// Lets `?` pass on any other error, or a string. It is why `Error` is not itself a
/// [`std::error::Error`].
impl<E: Into<Box<dyn std::error::Error>>> From<E> for Error {
    fn from(error: E) -> Self {
        Self::runtime(error.into())
    }
}

use std::fmt;

/// Why a run gave no result.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Error {
    /// The arguments do not fit the signature, or the op has no formula.
    Call(String),
    Fault(Fault),
    /// The run needs more steps or memory than it was given.
    TooLong,
}

/// An error that a formula raises.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fault {
    /// Subscript `value` on core axis `axis` of `tensor` is outside `0..size`.
    Index {
        tensor: String,
        axis: usize,
        value: i64,
        size: i64,
    },
    ZeroDivision,
    NegativeExponent(i64),
    /// An axis of a local has a negative length.
    LocalSize {
        tensor: String,
        axis: usize,
        value: i64,
    },
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Call(message) => f.write_str(message),
            Self::Fault(fault) => fault.fmt(f),
            Self::TooLong => f.write_str("the call is too large to interpret"),
        }
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Index { tensor, axis, value, size } => {
                write!(f, "index {value} is outside axis {axis} of {tensor}, of size {size}")
            }
            Self::ZeroDivision => f.write_str("integer division by zero"),
            Self::NegativeExponent(value) => write!(f, "an int to the negative power {value}"),
            Self::LocalSize { tensor, axis, value } => {
                write!(f, "axis {axis} of {tensor} has length {value}")
            }
        }
    }
}

impl std::error::Error for Error {}

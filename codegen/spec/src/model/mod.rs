//! The checked op. It is immutable, speaks in the language's own terms, and knows no back end.

mod expr;
mod formula;
pub(crate) mod traverse;

pub use expr::{Clause, Expr, ExprKind, Prim, Reduction, Scalar, Tensor};
pub use formula::{Definition, Direction, Formula, IndexId, Local, LocalId, Update};

use opsmith_signature::Signature;

/// A range of bytes in one of a library's files.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Span {
    pub file: u32,
    pub start: u32,
    pub end: u32,
}

impl Span {
    /// From the start of this span to the end of `last`.
    pub fn to(self, last: Self) -> Self {
        Self { end: last.end.max(self.end), ..self }
    }
}

#[derive(Clone, Debug)]
pub struct Op {
    pub signature: Signature,
    /// The op's name in its file.
    pub span: Span,
    pub formula: Option<Formula>,
    pub kernels: Vec<Kernel>,
    /// The user's `backward` op. When it is set, the front end has linked `signature.gradient`.
    pub backward: Option<String>,
}

/// Hand-written code for one device.
#[derive(Clone, Debug)]
pub struct Kernel {
    pub device: Device,
    /// `rust`, or a path relative to the library.
    pub source: String,
    pub span: Span,
}

impl Kernel {
    pub fn is_rust(&self) -> bool {
        self.source == "rust"
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Device {
    Cpu,
    Cuda,
}

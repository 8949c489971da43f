//! What flows between nodes. A node checks the kind of each argument as it reads it.

use std::fmt;
use std::sync::Arc;

use crate::error::fail;
use crate::memory::Buffer;
use crate::{Element, Number, Result, Tensor};

#[derive(Clone, Debug, Default)]
pub enum Value {
    #[default]
    None,
    Number(Number),
    /// The choice of a `Literal` attribute.
    Text(Arc<str>),
    Tensor(Tensor),
}

impl Value {
    #[inline]
    pub fn tensor(&self) -> Result<&Tensor> {
        self.as_tensor().map_or_else(|| self.refuse("a tensor"), Ok)
    }

    #[inline]
    pub(crate) fn as_tensor(&self) -> Option<&Tensor> {
        if let Self::Tensor(tensor) = self { Some(tensor) } else { None }
    }

    /// The elements of a tensor of `T`, in row-major order.
    pub fn to_vec<T: Element>(&self) -> Result<Vec<T>> {
        self.tensor()?.to_vec()
    }

    /// A number, or the element of a tensor that has only one.
    #[inline]
    pub(crate) fn item(&self) -> Result<Number> {
        match self {
            Self::Number(number) => Ok(*number),
            Self::Tensor(tensor) => tensor.item().map_or_else(
                || fail!(Value, "can only convert an array of size 1 to a Python scalar"),
                Ok,
            ),
            _ => self.refuse("a number"),
        }
    }

    /// A number, or the element of a tensor with no axes.
    #[inline]
    pub(crate) fn number(&self) -> Result<Number> {
        match self {
            Self::Tensor(tensor) if !tensor.shape.is_empty() => self.refuse("a number"),
            _ => self.item(),
        }
    }

    #[inline]
    pub(crate) fn integer(&self) -> Result<i64> {
        match self.number()? {
            Number::Float(_) => fail!(Type, "a float cannot be interpreted as an integer"),
            number => number.to_int(),
        }
    }

    #[inline]
    pub(crate) fn is_true(&self) -> Result<bool> {
        let which = match self {
            Self::Tensor(tensor) if tensor.count() == 0 => "an empty array",
            Self::Tensor(tensor) if tensor.count() > 1 => "an array with more than one element",
            _ => return self.item().map(Number::is_true),
        };
        fail!(Value, "The truth value of {which} is ambiguous. Use a.any() or a.all()")
    }

    #[inline]
    pub(crate) fn is_pending(&self) -> bool {
        matches!(self, Self::Tensor(tensor) if tensor.is_pending())
    }

    /// Becomes a tensor with this layout and memory. A dead value often has that layout already.
    #[inline]
    pub(crate) fn revive(&mut self, layout: &Tensor, buffer: Arc<Buffer>) {
        match self {
            Self::Tensor(dead) if dead.has_layout_of(layout) => {
                (dead.offset, dead.buffer) = (0, Some(buffer));
            }
            _ => *self = Tensor { buffer: Some(buffer), ..layout.layout() }.into(),
        }
    }

    pub(crate) fn describe(&self) -> String {
        match self {
            Self::None => "None".to_owned(),
            Self::Number(Number::Bool(_)) => "a bool".to_owned(),
            Self::Number(Number::Int(_)) => "an int".to_owned(),
            Self::Number(Number::Float(_)) => "a float".to_owned(),
            Self::Text(_) => "a str".to_owned(),
            Self::Tensor(tensor) => format!("{tensor:?}"),
        }
    }

    #[cold]
    fn refuse<T>(&self, wanted: &str) -> Result<T> {
        fail!(Type, "expected {wanted}, not {}", self.describe())
    }
}

/// A tensor shows its dtype and shape.
impl fmt::Display for Value {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::None => formatter.write_str("None"),
            Self::Number(Number::Bool(value)) => write!(formatter, "{value}"),
            Self::Number(Number::Int(value)) => write!(formatter, "{value}"),
            Self::Number(Number::Float(value)) => write!(formatter, "{value:?}"),
            Self::Text(text) => write!(formatter, "{text:?}"),
            Self::Tensor(tensor) => write!(formatter, "{tensor:?}"),
        }
    }
}

impl From<Tensor> for Value {
    fn from(tensor: Tensor) -> Self {
        Self::Tensor(tensor)
    }
}

impl From<Number> for Value {
    fn from(number: Number) -> Self {
        Self::Number(number)
    }
}

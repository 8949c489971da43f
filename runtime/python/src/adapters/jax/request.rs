//! What a custom call asks for. `opsmith/_jax/lowering.py` writes these attributes, all as text:
//!
//! - `op`: the name that [`registry`] gave.
//! - `args`: a word for each argument. It is `none`; `array`, `numbers` or `size` for the next operand;
//!   or an attribute's value, where a choice goes by its position. A `size` is an empty operand
//!   whose first length less its second is the value, so that no handler has to read a device's memory.
//! - `mapped`: how many axes of `vmap` each tensor starts with.
//! - `compute` and `wanted`, for a gradient op: a dtype, and a digit for each return.
//! - `places`, for an op that reads `batch_index`: how many last operands serve only the partitioner.
//! - `steps`, for a shard of such a call: those of a [`Part`]. In place of those operands it has one,
//!   which is its first `batch_index`.
//! - `ticket`, if the last result takes the place of an error: see [`super::tickets`].

use opsmith_core::{Error, ErrorKind, Inherited, Mode, Op, Part, Result};
use opsmith_signature::{ArgType, DType};

use super::registry;
use super::xla::{Buffer, Frame};

pub struct Request {
    pub op: &'static Op,
    pub args: Vec<Argument>,
    pub mapped: usize,
    /// Empty unless the call is on a shard.
    pub steps: Vec<i64>,
    weak: u64,
    compute: Option<DType>,
    wanted: Vec<bool>,
}

#[derive(Clone, Copy)]
pub enum Argument {
    None,
    /// A position among the operands.
    Tensor(usize),
    Int(i64),
    Float(f64),
    Bool(bool),
    Text(&'static str),
}

impl Request {
    pub fn read(frame: &Frame) -> Result<Self> {
        let text = |name| String::from_utf8_lossy(frame.attribute(name).unwrap_or_default());
        let mut request = Self {
            op: registry::find(&text("op"))?,
            args: Vec::new(),
            mapped: text("mapped").parse().map_err(|_| malformed())?,
            steps: (text("steps").split_ascii_whitespace())
                .map(|word| word.parse().map_err(|_| malformed()))
                .collect::<Result<_>>()?,
            weak: 0,
            compute: DType::from_name(&text("compute"))
                .filter(|it| matches!(it, DType::Float32 | DType::Float64)),
            wanted: text("wanted").bytes().map(|digit| digit == b'1').collect(),
        };
        let own = match frame.args().split_last() {
            _ if request.steps.is_empty() => {
                let places = text("places").parse().unwrap_or(0);
                frame.args().len().checked_sub(places).map(|count| &frame.args()[..count])
            }
            Some((first, own))
                if first.dtype() == Some(DType::Int64) && first.shape().is_empty() =>
            {
                Some(own)
            }
            _ => None,
        };
        own.and_then(|own| request.read_args(&text("args"), own)).ok_or_else(malformed)?;
        Ok(request)
    }

    fn read_args(&mut self, words: &str, operands: &[&Buffer]) -> Option<()> {
        let (signature, mut unread) = (self.op.signature(), 0..operands.len());
        for (position, word) in words.split_ascii_whitespace().enumerate() {
            let mut size = || match operands[unread.next()?].shape() {
                [positive, negative, 0] => Some(positive - negative),
                _ => None,
            };
            let arg = signature.args.get(position)?;
            self.args.push(match (&arg.ty, word) {
                (_, "none") => Argument::None,
                (ArgType::Tensor(_), _) => {
                    self.weak |= u64::from(word == "numbers").unbounded_shl(position as u32);
                    Argument::Tensor(unread.next()?)
                }
                (ArgType::Int, "size") => Argument::Int(size()?),
                (ArgType::Float, "size") => Argument::Float(size()? as f64),
                (ArgType::Int, _) => Argument::Int(word.parse().ok()?),
                (ArgType::Float, _) => Argument::Float(word.parse().ok()?),
                (ArgType::Bool, _) => Argument::Bool(word == "1"),
                (ArgType::Literal(_) | ArgType::DType(_), _) => {
                    Argument::Text(signature.choices(arg).nth(word.parse().ok()?)?)
                }
            });
        }
        unread.is_empty().then_some(())
    }

    pub fn mode(&self) -> Mode<'_> {
        let gradient = self.compute.map(|compute| Inherited { compute, wanted: &self.wanted });
        // Each run says where the first index is.
        let part = Part { first: std::ptr::null(), steps: &self.steps };
        Mode { weak: self.weak, gradient, part: (!self.steps.is_empty()).then_some(part) }
    }
}

#[cold]
pub fn malformed() -> Error {
    let message = "opsmith: this custom call does not fit its op, or this version of opsmith";
    Error::new(ErrorKind::Runtime, message.to_owned())
}

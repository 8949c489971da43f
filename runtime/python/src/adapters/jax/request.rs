//! What a custom call asks for. `opsmith/_jax/lowering.py` writes these attributes, all as text:
//!
//! - `op`: the name that [`registry`] gave.
//! - `args`: a word for each argument. It is `none`; `array`, `numbers` or `size` for the next operand;
//!   or an attribute's value, where a `Literal` goes by its position.
//! - `mapped`: how many axes of `vmap` each tensor starts with.
//! - `compute` and `wanted`, for a gradient op: a dtype, and a digit for each return.
//! - `ticket`, if the last result takes the place of an error: see [`super::tickets`].

use opsmith_core::{Error, ErrorKind, Inherited, Mode, Op, Result};
use opsmith_signature::{ArgType, DType};
use smallvec::SmallVec;

use super::registry;
use super::xla::{Buffer, Frame};

pub struct Request<'a> {
    pub op: &'static Op,
    pub args: SmallVec<[Argument<'a>; 10]>,
    /// Those of the returns that are not left out.
    pub results: &'a [&'a Buffer],
    pub ticket: Option<&'a Buffer>,
    pub mapped: usize,
    weak: u64,
    compute: Option<DType>,
    wanted: SmallVec<[bool; 16]>,
}

#[derive(Clone, Copy)]
pub enum Argument<'a> {
    None,
    Tensor(&'a Buffer),
    Int(i64),
    Float(f64),
    Bool(bool),
    Text(&'static str),
}

impl<'a> Request<'a> {
    pub fn read(frame: &'a Frame) -> Result<Self> {
        const NAMES: [&str; 6] = ["op", "args", "mapped", "compute", "wanted", "ticket"];
        let mut texts = [""; NAMES.len()];
        for (name, value) in frame.attributes() {
            if let Some(at) = NAMES.iter().position(|known| known.as_bytes() == name) {
                texts[at] = str::from_utf8(value).map_err(|_| malformed())?;
            }
        }
        let [op, args, mapped, compute, wanted, ticket] = texts;
        let (ticket, results) = match frame.results().split_last() {
            Some((&last, others)) if !ticket.is_empty() => (Some(last), others),
            _ => (None, frame.results()),
        };
        let mut request = Self {
            op: registry::find(op)?,
            args: SmallVec::new(),
            results,
            ticket,
            mapped: mapped.parse().map_err(|_| malformed())?,
            weak: 0,
            compute: [DType::Float32, DType::Float64].into_iter().find(|it| it.name() == compute),
            wanted: wanted.bytes().map(|digit| digit == b'1').collect(),
        };
        request.read_args(args, frame.args()).ok_or_else(malformed)?;
        Ok(request)
    }

    fn read_args(&mut self, words: &str, operands: &[&'a Buffer]) -> Option<()> {
        let mut operands = operands.iter().copied();
        for (position, word) in words.split_ascii_whitespace().enumerate() {
            self.args.push(match (&self.op.signature().args.get(position)?.ty, word) {
                (_, "none") => Argument::None,
                (ArgType::Tensor(_), _) => {
                    self.weak |= u64::from(word == "numbers").unbounded_shl(position as u32);
                    Argument::Tensor(operands.next()?)
                }
                (ArgType::Int, "size") => Argument::Int(operands.next()?.integer()?),
                (ArgType::Float, "size") => Argument::Float(operands.next()?.integer()? as f64),
                (ArgType::Int, _) => Argument::Int(word.parse().ok()?),
                (ArgType::Float, _) => Argument::Float(word.parse().ok()?),
                (ArgType::Bool, _) => Argument::Bool(word == "1"),
                (ArgType::Literal(choices), _) => {
                    Argument::Text(choices.get(word.parse::<usize>().ok()?)?)
                }
            });
        }
        operands.next().is_none().then_some(())
    }

    pub fn mode(&self) -> Mode<'_> {
        let gradient = self.compute.map(|compute| Inherited { compute, wanted: &self.wanted });
        Mode { weak: self.weak, gradient }
    }
}

#[cold]
pub fn malformed() -> Error {
    let message = "opsmith: this custom call does not fit its op, or this version of opsmith";
    Error::new(ErrorKind::Runtime, message.to_owned())
}

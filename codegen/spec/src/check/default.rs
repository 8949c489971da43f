//! The default values of arguments.

use opsmith_signature::{ArgType, Constant, TypeVar};

use crate::builtin;
use crate::diagnostic::{Diagnostic, error, listed};
use crate::model::Prim;
use crate::syntax::{Expr, Kind};

pub fn check(
    value: &Expr,
    ty: &ArgType,
    optional: bool,
    type_vars: &[TypeVar],
) -> Result<Constant, Diagnostic> {
    let expected = |what: &str| error!(value.span, "the default must be {what}");
    match (ty, &value.kind) {
        (_, Kind::None) if optional => Ok(Constant::None),
        (_, Kind::None) => Err(error!(value.span, "this argument's type does not allow None")
            .help("end the type with `| None = None`")),
        (_, Kind::Name(name)) if optional && matches!(name.as_str(), "none" | "null") => {
            Err(expected("`None`, with a capital"))
        }
        (ArgType::Tensor(_), _) => Err(error!(value.span, "the only default of a tensor is None")
            .help("end the type with `| None = None`")),
        (ArgType::Bool, Kind::Bool(flag)) => Ok(Constant::Bool(*flag)),
        (ArgType::DType(var), kind) => {
            let names = || type_vars[var.0].dtypes.iter().map(|dtype| dtype.name());
            let position = names()
                .position(|name| matches!(kind, Kind::Str(it) | Kind::Name(it) if it == name));
            position.map(Constant::Choice).ok_or_else(|| expected(&listed(names(), "or")))
        }
        (ArgType::Bool, _) => Err(expected("`True` or `False`")),
        (ArgType::Int, _) => integer(value)
            .map(Constant::Int)
            .ok_or_else(|| expected("an integer that fits in an int64")),
        (ArgType::Float, _) => float(value)
            .map(|number| Constant::FloatBits(number.to_bits()))
            .ok_or_else(|| expected("a number")),
        (ArgType::Literal(choices), kind) => {
            let position =
                choices.iter().position(|choice| matches!(kind, Kind::Str(it) if it == choice));
            position
                .map(Constant::Choice)
                .ok_or_else(|| expected("one of the `Literal`'s strings, in quotes"))
        }
    }
}

fn integer(value: &Expr) -> Option<i64> {
    match &value.kind {
        Kind::Int(number) => i64::try_from(*number).ok(),
        Kind::Plus(operand) => integer(operand),
        Kind::Minus(operand) => integer(operand)?.checked_neg(),
        Kind::Arithmetic(prim, left, right) => {
            let (left, right) = (integer(left)?, integer(right)?);
            match prim {
                Prim::Add => left.checked_add(right),
                Prim::Sub => left.checked_sub(right),
                Prim::Mul => left.checked_mul(right),
                Prim::ShiftLeft => left.checked_mul(2_i64.checked_pow(right.try_into().ok()?)?),
                Prim::Pow => left.checked_pow(right.try_into().ok()?),
                _ => None,
            }
        }
        _ => None,
    }
}

fn float(value: &Expr) -> Option<f64> {
    match &value.kind {
        Kind::Int(number) => (number.abs() < i128::MAX).then_some(*number as f64),
        Kind::Float(number) => Some(*number),
        Kind::Name(name) => builtin::constant(name),
        Kind::Plus(operand) => float(operand),
        Kind::Minus(operand) => Some(-float(operand)?),
        Kind::Arithmetic(prim, left, right) => {
            let (left, right) = (float(left)?, float(right)?);
            match prim {
                Prim::Add => Some(left + right),
                Prim::Sub => Some(left - right),
                Prim::Mul => Some(left * right),
                Prim::Div => Some(left / right),
                Prim::Pow => Some(left.powf(right)),
                _ => None,
            }
        }
        _ => None,
    }
}

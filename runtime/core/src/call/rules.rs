//! Evaluates shape rules as Python would, except that overflow is an error.

use std::cmp::Ordering;

use opsmith_signature::{Comparison, Rule, RuleOp};

use super::sizes::UNKNOWN;
use super::{Call, Value};

/// Why a rule has no value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Stuck {
    /// It reads a size that is not solved, or an attribute that is None.
    Unknown,
    Overflow,
    ZeroDivision,
}

/// A bool is the int 0 or 1.
#[derive(Clone, Copy)]
enum Scalar {
    Int(i64),
    Float(f64),
}

impl Call<'_> {
    #[inline]
    pub(super) fn length(&self, rule: &Rule) -> Result<i64, Stuck> {
        // Most axes are a name or a number.
        match *rule {
            Rule::Size(size) if self.sizes[size.0] != UNKNOWN => Ok(self.sizes[size.0]),
            Rule::Int(value) => Ok(value),
            _ => match self.evaluate(rule)? {
                Scalar::Int(value) => Ok(value),
                Scalar::Float(_) => Err(Stuck::Unknown),
            },
        }
    }

    pub(super) fn holds(&self, rule: &Rule) -> Result<bool, Stuck> {
        self.evaluate(rule).map(Scalar::is_true)
    }

    fn evaluate(&self, rule: &Rule) -> Result<Scalar, Stuck> {
        Ok(match rule {
            Rule::Bool(value) => (*value).into(),
            Rule::Int(value) => Scalar::Int(*value),
            Rule::FloatBits(bits) => Scalar::Float(f64::from_bits(*bits)),
            Rule::Size(size) => match self.sizes[size.0] {
                UNKNOWN => return Err(Stuck::Unknown),
                value => Scalar::Int(value),
            },
            Rule::Attr(arg) => match self.args[arg.0] {
                Value::Int(value) => Scalar::Int(value),
                Value::Float(value) => Scalar::Float(value),
                Value::Bool(value) => value.into(),
                _ => return Err(Stuck::Unknown),
            },
            Rule::IsNone(arg) => matches!(self.args[arg.0], Value::None).into(),
            Rule::IsChoice(arg, wanted) => {
                matches!(self.args[arg.0], Value::Choice(choice) if choice == *wanted).into()
            }
            Rule::Neg(operand) => match self.evaluate(operand)? {
                Scalar::Int(value) => Scalar::Int(value.checked_neg().ok_or(Stuck::Overflow)?),
                Scalar::Float(value) => Scalar::Float(-value),
            },
            Rule::Not(operand) => (!self.holds(operand)?).into(),
            Rule::Binary(op, left, right) => {
                let left = self.evaluate(left)?;
                match op {
                    RuleOp::And if !left.is_true() => left,
                    RuleOp::Or if left.is_true() => left,
                    _ => match (left, self.evaluate(right)?) {
                        (Scalar::Int(a), Scalar::Int(b)) => on_ints(*op, a, b)?,
                        (a, b) => Scalar::Float(on_floats(*op, a.to_float(), b.to_float())?),
                    },
                }
            }
            Rule::Compare(comparison, left, right) => {
                compare(*comparison, self.evaluate(left)?, self.evaluate(right)?).into()
            }
            Rule::If(condition, then, otherwise) => {
                self.evaluate(if self.holds(condition)? { then } else { otherwise })?
            }
        })
    }
}

fn on_ints(op: RuleOp, a: i64, b: i64) -> Result<Scalar, Stuck> {
    let value = match op {
        RuleOp::Div => return on_floats(op, a as f64, b as f64).map(Scalar::Float),
        RuleOp::Pow if b < 0 => return on_floats(op, a as f64, b as f64).map(Scalar::Float),
        RuleOp::FloorDiv | RuleOp::Mod if b == 0 => return Err(Stuck::ZeroDivision),
        RuleOp::Add => a.checked_add(b),
        RuleOp::Sub => a.checked_sub(b),
        RuleOp::Mul => a.checked_mul(b),
        RuleOp::FloorDiv => a.checked_div(b).map(|quotient| quotient - i64::from(rounds_up(a, b))),
        RuleOp::Mod => Some(a.wrapping_rem(b) + if rounds_up(a, b) { b } else { 0 }),
        // Beyond 64 only 0, 1 and -1 do not overflow, and for them only parity counts.
        RuleOp::Pow => a.checked_pow(b.min(64 + b % 2) as u32),
        RuleOp::Min => Some(a.min(b)),
        RuleOp::Max => Some(a.max(b)),
        RuleOp::And | RuleOp::Or => Some(b),
        RuleOp::BitAnd => Some(a & b),
        RuleOp::BitOr => Some(a | b),
        RuleOp::BitXor => Some(a ^ b),
        RuleOp::ShiftLeft => Some(a.unbounded_shl(b.try_into().unwrap_or(u32::MAX))),
        RuleOp::ShiftRight => Some(a.unbounded_shr(b.try_into().unwrap_or(u32::MAX))),
    };
    value.map(Scalar::Int).ok_or(Stuck::Overflow)
}

/// Whether Rust's `a / b` is one above Python's `a // b`.
fn rounds_up(a: i64, b: i64) -> bool {
    a.wrapping_rem(b) != 0 && (a < 0) != (b < 0)
}

fn on_floats(op: RuleOp, a: f64, b: f64) -> Result<f64, Stuck> {
    let remainder = || match a % b {
        rest if rest != 0.0 && (rest < 0.0) != (b < 0.0) => rest + b,
        rest => rest,
    };
    Ok(match op {
        RuleOp::Div | RuleOp::FloorDiv | RuleOp::Mod if b == 0.0 => {
            return Err(Stuck::ZeroDivision);
        }
        RuleOp::Pow if a == 0.0 && b < 0.0 => return Err(Stuck::ZeroDivision),
        RuleOp::Min | RuleOp::Max if a.is_nan() || b.is_nan() => f64::NAN,
        RuleOp::Add => a + b,
        RuleOp::Sub => a - b,
        RuleOp::Mul => a * b,
        RuleOp::Div => a / b,
        RuleOp::FloorDiv => ((a - remainder()) / b).round(),
        RuleOp::Mod => remainder(),
        RuleOp::Pow => a.powf(b),
        RuleOp::Min => a.min(b),
        RuleOp::Max => a.max(b),
        RuleOp::And | RuleOp::Or => b,
        // A bitwise operator, after an int to a negative power.
        _ => return Err(Stuck::Overflow),
    })
}

fn compare(comparison: Comparison, left: Scalar, right: Scalar) -> bool {
    let order = match (left, right) {
        (Scalar::Int(a), Scalar::Int(b)) => Some(a.cmp(&b)),
        _ => left.to_float().partial_cmp(&right.to_float()),
    };
    match comparison {
        Comparison::Less => order.is_some_and(Ordering::is_lt),
        Comparison::LessEqual => order.is_some_and(Ordering::is_le),
        Comparison::Greater => order.is_some_and(Ordering::is_gt),
        Comparison::GreaterEqual => order.is_some_and(Ordering::is_ge),
        Comparison::Equal => order.is_some_and(Ordering::is_eq),
        Comparison::NotEqual => order.is_none_or(Ordering::is_ne),
    }
}

impl Scalar {
    fn to_float(self) -> f64 {
        match self {
            Self::Int(value) => value as f64,
            Self::Float(value) => value,
        }
    }

    fn is_true(self) -> bool {
        self.to_float() != 0.0
    }
}

impl From<bool> for Scalar {
    fn from(value: bool) -> Self {
        Self::Int(value.into())
    }
}

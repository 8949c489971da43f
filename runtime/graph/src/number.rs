//! Sizes and other Python numbers, with Python's arithmetic. An int that leaves int64 is an error.

use std::cmp::Ordering;

use crate::Result;
use crate::error::fail;
use crate::model::{Arithmetic, NumberType};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Number {
    Bool(bool),
    Int(i64),
    Float(f64),
}

impl Number {
    pub(crate) fn ty(self) -> NumberType {
        match self {
            Self::Bool(_) => NumberType::Bool,
            Self::Int(_) => NumberType::Int,
            Self::Float(_) => NumberType::Float,
        }
    }

    pub(crate) fn is_true(self) -> bool {
        self.to_float() != 0.0
    }

    pub(crate) fn to_float(self) -> f64 {
        match self {
            Self::Bool(value) => value.into(),
            Self::Int(value) => value as f64,
            Self::Float(value) => value,
        }
    }

    /// Python's `int`.
    pub(crate) fn to_int(self) -> Result<i64> {
        match self {
            Self::Bool(value) => Ok(value.into()),
            Self::Int(value) => Ok(value),
            Self::Float(value) if value.is_nan() => {
                fail!(Value, "cannot convert float NaN to integer")
            }
            Self::Float(value) => fits(i64::try_from(value as i128).ok()),
        }
    }

    fn exact(self) -> Option<i64> {
        match self {
            Self::Bool(value) => Some(value.into()),
            Self::Int(value) => Some(value),
            Self::Float(_) => None,
        }
    }

    /// A large int may round to a float that it does not equal.
    fn compare(self, other: Self) -> Option<Ordering> {
        let whole = |number: Self| number.exact().map_or(number.to_float() as i128, i128::from);
        let rounded = self.to_float().partial_cmp(&other.to_float())?;
        Some(rounded.then_with(|| whole(self).cmp(&whole(other))))
    }
}

impl Arithmetic {
    /// An operator of one operand ignores `b`.
    pub(crate) fn apply(self, a: Number, b: Number) -> Result<Number> {
        let holds = |test: fn(Ordering) -> bool| a.compare(b).is_some_and(test);
        Ok(match (self, a.exact(), b.exact()) {
            (Self::Lt, ..) => Number::Bool(holds(Ordering::is_lt)),
            (Self::Le, ..) => Number::Bool(holds(Ordering::is_le)),
            (Self::Gt, ..) => Number::Bool(holds(Ordering::is_gt)),
            (Self::Ge, ..) => Number::Bool(holds(Ordering::is_ge)),
            (Self::Eq, ..) => Number::Bool(holds(Ordering::is_eq)),
            (Self::Ne, ..) => Number::Bool(!holds(Ordering::is_eq)),
            (Self::Min, ..) if holds(Ordering::is_gt) => b,
            (Self::Max, ..) if holds(Ordering::is_lt) => b,
            (Self::Min | Self::Max, ..) => a,
            (Self::Not, ..) => Number::Bool(!a.is_true()),
            (Self::Bool, ..) => Number::Bool(a.is_true()),
            (Self::Int, ..) => Number::Int(a.to_int()?),
            (Self::Float, ..) => Number::Float(a.to_float()),
            (Self::TrueDiv | Self::FloorDiv | Self::Mod, ..) if !b.is_true() => {
                fail!(ZeroDivision, "division by zero")
            }
            (Self::TrueDiv, ..) => Number::Float(a.to_float() / b.to_float()),
            (Self::Neg, Some(a), _) => int(a.checked_neg())?,
            (Self::Abs, Some(a), _) => int(a.checked_abs())?,
            (Self::Add, Some(a), Some(b)) => int(a.checked_add(b))?,
            (Self::Sub, Some(a), Some(b)) => int(a.checked_sub(b))?,
            (Self::Mul, Some(a), Some(b)) => int(a.checked_mul(b))?,
            (Self::FloorDiv, Some(a), Some(b)) => int(divide_ints(a, b).0)?,
            (Self::Mod, Some(a), Some(b)) => Number::Int(divide_ints(a, b).1),
            // Past 64, only the exponent's parity matters to a result that fits.
            (Self::Pow, Some(a), Some(b @ 0..)) => int(a.checked_pow(b.min(64 + b % 2) as u32))?,
            (Self::Neg, ..) => Number::Float(-a.to_float()),
            (Self::Abs, ..) => Number::Float(a.to_float().abs()),
            (Self::Add, ..) => Number::Float(a.to_float() + b.to_float()),
            (Self::Sub, ..) => Number::Float(a.to_float() - b.to_float()),
            (Self::Mul, ..) => Number::Float(a.to_float() * b.to_float()),
            (Self::FloorDiv, ..) => Number::Float(divide_floats(a.to_float(), b.to_float()).0),
            (Self::Mod, ..) => Number::Float(divide_floats(a.to_float(), b.to_float()).1),
            (Self::Pow, ..) => Number::Float(power(a.to_float(), b.to_float())?),
        })
    }
}

fn fits(value: Option<i64>) -> Result<i64> {
    value.map_or_else(|| fail!(Overflow, "an int in a graph must fit in int64"), Ok)
}

fn int(value: Option<i64>) -> Result<Number> {
    fits(value).map(Number::Int)
}

/// The quotient, rounded down, and the remainder. `b` is not 0.
fn divide_ints(a: i64, b: i64) -> (Option<i64>, i64) {
    let (quotient, rest) = (a.checked_div(b), a.wrapping_rem(b));
    if rest != 0 && (rest < 0) != (b < 0) {
        return (quotient.map(|quotient| quotient - 1), rest + b);
    }
    (quotient, rest)
}

fn divide_floats(a: f64, b: f64) -> (f64, f64) {
    let rest = a % b;
    let quotient = (a - rest) / b;
    let (quotient, rest) = if rest != 0.0 && (rest < 0.0) != (b < 0.0) {
        (quotient - 1.0, rest + b)
    } else {
        (quotient, rest)
    };
    let whole = quotient.floor() + f64::from(quotient - quotient.floor() > 0.5);
    (whole.copysign(a / b), rest.copysign(b))
}

fn power(a: f64, b: f64) -> Result<f64> {
    let result = a.powf(b);
    match result {
        _ if result.is_finite() || !a.is_finite() || !b.is_finite() => Ok(result),
        _ if a == 0.0 => fail!(ZeroDivision, "zero to a negative power"),
        _ if result.is_nan() => {
            fail!(Value, "{a:?} ** {b:?} is complex, which a graph cannot hold")
        }
        _ => fail!(Overflow, "{a:?} ** {b:?} is too large for a float"),
    }
}

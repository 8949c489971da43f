//! What each primitive means on integers.

use opsmith_signature::{Comparison, DType};
use opsmith_spec::model::Prim;

use crate::Fault;

/// Applies a primitive that gives an int. Arithmetic wraps.
pub fn apply(prim: Prim, operands: &[i64]) -> Result<i64, Fault> {
    Ok(match (prim, operands) {
        (Prim::Add, &[a, b]) => a.wrapping_add(b),
        (Prim::Sub, &[a, b]) => a.wrapping_sub(b),
        (Prim::Mul, &[a, b]) => a.wrapping_mul(b),
        (Prim::FloorDiv | Prim::Mod, &[_, 0]) => return Err(Fault::ZeroDivision),
        (Prim::FloorDiv, &[a, b]) => floor_div(a, b),
        (Prim::Mod, &[a, b]) => a.wrapping_sub(floor_div(a, b).wrapping_mul(b)),
        (Prim::Pow, &[_, b]) if b < 0 => return Err(Fault::NegativeExponent(b)),
        (Prim::Pow, &[a, b]) => power(a, b),
        (Prim::BitAnd, &[a, b]) => a & b,
        (Prim::BitOr, &[a, b]) => a | b,
        (Prim::BitXor, &[a, b]) => a ^ b,
        (Prim::ShiftLeft, &[a, count @ 0..64]) => a << count,
        (Prim::ShiftLeft, _) => 0,
        (Prim::ShiftRight, &[a, count @ 0..64]) => a >> count,
        (Prim::ShiftRight, &[a, _]) => -i64::from(a < 0),
        (Prim::Neg, &[a]) => a.wrapping_neg(),
        (Prim::Abs, &[a]) => a.wrapping_abs(),
        (Prim::Sign, &[a]) => a.signum(),
        (Prim::StopGradient, &[a]) => a,
        (Prim::Min, _) => operands.iter().copied().fold(i64::MAX, i64::min),
        (Prim::Max, _) => operands.iter().copied().fold(i64::MIN, i64::max),
        (Prim::Clamp, &[a, low, high]) => a.max(low).min(high),
        _ => panic!("{prim:?} does not take {} ints", operands.len()),
    })
}

pub fn compare<T: PartialOrd>(how: Comparison, a: T, b: T) -> bool {
    match how {
        Comparison::Less => a < b,
        Comparison::LessEqual => a <= b,
        Comparison::Greater => a > b,
        Comparison::GreaterEqual => a >= b,
        Comparison::Equal => a == b,
        Comparison::NotEqual => a != b,
    }
}

/// The value that a write to `dtype` stores.
pub fn saturate(value: i64, dtype: DType) -> i64 {
    match dtype {
        DType::Bool => (value != 0).into(),
        DType::UInt8 => value.clamp(0, u8::MAX.into()),
        DType::Int8 => value.clamp(i8::MIN.into(), i8::MAX.into()),
        DType::Int16 => value.clamp(i16::MIN.into(), i16::MAX.into()),
        DType::Int32 => value.clamp(i32::MIN.into(), i32::MAX.into()),
        _ => value,
    }
}

fn floor_div(a: i64, b: i64) -> i64 {
    let rounded_up = a.wrapping_rem(b) != 0 && (a < 0) != (b < 0);
    a.wrapping_div(b) - i64::from(rounded_up)
}

fn power(base: i64, exponent: i64) -> i64 {
    (0..63).rev().fold(1, |result: i64, bit| {
        let squared = result.wrapping_mul(result);
        if exponent >> bit & 1 == 1 { squared.wrapping_mul(base) } else { squared }
    })
}

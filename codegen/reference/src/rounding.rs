//! Rounding a float to a storage dtype.

use opsmith_signature::DType;

use crate::ints;

/// The nearest value of `dtype`, with ties to even. Integers and 8-bit floats saturate.
pub fn round_to(dtype: DType, value: f64) -> f64 {
    let (fraction_bits, least_exponent, largest) = match dtype {
        DType::Float64 => return value,
        DType::Float32 => return f64::from(value as f32),
        DType::BFloat16 => (7, -126, f64::from(f32::from_bits(0x7f7f_0000))),
        DType::Float16 => (10, -14, 65504.0),
        DType::Float8E4M3Fn => (3, -6, 448.0),
        DType::Float8E5M2 => (2, -14, 57344.0),
        _ => return ints::saturate(value.round_ties_even() as i64, dtype) as f64,
    };
    let spacing = libm::ldexp(1.0, libm::ilogb(value).clamp(least_exponent, 1023) - fraction_bits);
    let nearest = (value / spacing).round_ties_even() * spacing;
    match nearest.abs() > largest {
        true if dtype.is_float8() => largest.copysign(value),
        true => f64::INFINITY.copysign(value),
        false => nearest,
    }
}

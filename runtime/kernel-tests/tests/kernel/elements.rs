//! A plain model of each dtype's bytes.

use half::{bf16, f16};
use opsmith_kernel::abi::DType;

pub fn is_float(dtype: DType) -> bool {
    matches!(dtype, DType::Float16 | DType::BFloat16 | DType::Float32 | DType::Float64)
}

pub fn bits(bytes: &[u8]) -> u64 {
    bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte))
}

pub fn decode_int(dtype: DType, bits: u64) -> i64 {
    match dtype {
        DType::Bool => (bits != 0).into(),
        DType::Int8 => (bits as i8).into(),
        DType::Int16 => (bits as i16).into(),
        DType::Int32 => (bits as i32).into(),
        _ => bits as i64,
    }
}

pub fn decode(dtype: DType, bits: u64, double: bool) -> f64 {
    match dtype {
        DType::Float16 => f16::from_bits(bits as u16).into(),
        DType::BFloat16 => bf16::from_bits(bits as u16).into(),
        DType::Float32 => f32::from_bits(bits as u32).into(),
        DType::Float64 if double => f64::from_bits(bits),
        DType::Float64 => (f64::from_bits(bits) as f32).into(),
        _ if double => decode_int(dtype, bits) as f64,
        _ => (decode_int(dtype, bits) as f32).into(),
    }
}

pub fn encode_int(dtype: DType, x: i64) -> u64 {
    let limit = i64::MAX >> (64 - 8 * dtype.bytes());
    match dtype {
        DType::Bool => (x != 0).into(),
        DType::UInt8 => x.clamp(0, 255) as u64,
        _ => x.clamp(-limit - 1, limit) as u64,
    }
}

/// For a half dtype, `x` must be exact as an `f32`.
pub fn encode(dtype: DType, x: f64) -> u64 {
    match dtype {
        DType::Float16 => f16::from_f32(x as f32).to_bits().into(),
        DType::BFloat16 => bf16::from_f32(x as f32).to_bits().into(),
        DType::Float32 => (x as f32).to_bits().into(),
        _ => x.to_bits(),
    }
}

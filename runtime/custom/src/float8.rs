//! One 8-bit float, to and from its byte. A value rounds to nearest even, and saturates.

use opsmith_kernel::abi::DType::{Float8E4M3Fn, Float8E5M2};
use opsmith_kernel::real::{from_float8, to_float8};

#[inline]
pub fn from_e4m3(code: u8) -> f64 {
    from_float8(f64::from(code), Float8E4M3Fn)
}

#[inline]
pub fn from_e5m2(code: u8) -> f64 {
    from_float8(f64::from(code), Float8E5M2)
}

#[inline]
pub fn to_e4m3(value: f64) -> u8 {
    to_float8(value, Float8E4M3Fn) as u8
}

#[inline]
pub fn to_e5m2(value: f64) -> u8 {
    to_float8(value, Float8E5M2) as u8
}

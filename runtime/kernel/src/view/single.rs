//! Loads and stores of one element.
//!
//! Each function needs `data` to be an element of the dtype, which is `A`'s if it has one. An access
//! of the wrong kind, such as a float stored to an integer tensor, does nothing or gives zero.

use super::{Access, BF16, Dense, Element, F32, F64, I32, I64, half};
use crate::abi::DType;
use crate::real::{from_float8, to_float8};
use crate::simd::{Scalar, rarely};

#[inline]
pub unsafe fn load<R: Scalar, A: Access>(data: *const u8, dtype: DType) -> R {
    // SAFETY: the caller vouches for an element of this dtype.
    unsafe {
        match A::DTYPE {
            Some(DType::Float16) => R::constant(R::from_f16(read(data)).into()),
            Some(DType::BFloat16) => R::constant(half::from_bf16(read(data)).into()),
            Some(DType::Float32) => R::constant(read::<f32>(data).into()),
            Some(DType::Float64) => R::constant(read(data)),
            Some(narrow @ (DType::Float8E4M3Fn | DType::Float8E5M2)) => {
                from_float8(R::constant(read::<u8>(data).into()), narrow)
            }
            Some(_) => R::from_integer(load_int::<A>(data, dtype)),
            None => match dtype {
                DType::Float32 if !R::DOUBLE => load::<R, Dense<F32>>(data, dtype),
                DType::BFloat16 if !R::DOUBLE => load::<R, Dense<BF16>>(data, dtype),
                DType::Float64 if R::DOUBLE => load::<R, Dense<F64>>(data, dtype),
                _ if R::DOUBLE => R::constant(load_any_f64(data, dtype)),
                _ => R::constant(load_any_f32(data, dtype).into()),
            },
        }
    }
}

#[inline]
pub unsafe fn load_int<A: Access>(data: *const u8, dtype: DType) -> i64 {
    // SAFETY: the caller vouches for an element of this dtype.
    unsafe {
        match A::DTYPE {
            Some(DType::Bool) => (read::<u8>(data) != 0).into(),
            Some(DType::Int8) => read::<i8>(data).into(),
            Some(DType::UInt8) => read::<u8>(data).into(),
            Some(DType::Int16) => read::<i16>(data).into(),
            Some(DType::Int32) => read::<i32>(data).into(),
            Some(DType::Int64) => read(data),
            Some(_) => 0,
            None => match dtype {
                DType::Int64 => load_int::<Dense<I64>>(data, dtype),
                DType::Int32 => load_int::<Dense<I32>>(data, dtype),
                _ => load_any_int(data, dtype),
            },
        }
    }
}

#[inline]
pub unsafe fn store<R: Scalar, A: Access>(data: *mut u8, dtype: DType, x: R) {
    let x = x.to_f64();
    let for_half = || if R::DOUBLE { half::round_to_odd(x) } else { x as f32 };
    // SAFETY: the caller vouches for an element of this dtype.
    unsafe {
        match A::DTYPE.unwrap_or(dtype) {
            DType::Float32 => write(data, x as f32),
            DType::Float64 => write(data, x),
            _ if !A::DENSE => store_any(data, dtype, x),
            DType::Float16 => write(data, R::to_f16(for_half())),
            DType::BFloat16 => write(data, half::to_bf16(for_half())),
            narrow @ (DType::Float8E4M3Fn | DType::Float8E5M2) => {
                write(data, to_float8(x, narrow) as u8);
            }
            _ => {}
        }
    }
}

#[inline]
pub unsafe fn store_int<A: Access>(data: *mut u8, dtype: DType, x: i64) {
    // SAFETY: the caller vouches for an element of this dtype.
    unsafe {
        match A::DTYPE.unwrap_or(dtype) {
            DType::Int64 => write(data, x),
            _ if !A::DENSE => store_any_int(data, dtype, x),
            DType::Bool => write(data, u8::from(x != 0)),
            DType::Int8 => write(data, x.clamp(i8::MIN.into(), i8::MAX.into()) as i8),
            DType::UInt8 => write(data, x.clamp(0, u8::MAX.into()) as u8),
            DType::Int16 => write(data, x.clamp(i16::MIN.into(), i16::MAX.into()) as i16),
            DType::Int32 => write(data, x.clamp(i32::MIN.into(), i32::MAX.into()) as i32),
            _ => {}
        }
    }
}

#[inline]
pub unsafe fn add<R: Scalar, A: Access>(data: *mut u8, dtype: DType, x: R) {
    // SAFETY: the caller vouches for an element of this dtype.
    unsafe {
        match A::DTYPE.unwrap_or(dtype) {
            DType::Float32 => {
                let total = R::constant(read::<f32>(data).into()) + x;
                write(data, total.to_f64() as f32);
            }
            DType::Float64 => write(data, read::<f64>(data) + x.to_f64()),
            _ => rarely(),
        }
    }
}

#[inline]
pub unsafe fn add_int(data: *mut u8, dtype: DType, x: i64) {
    if dtype == DType::Int64 {
        // SAFETY: the caller vouches for an element of this dtype.
        unsafe { write(data, read::<i64>(data).wrapping_add(x)) }
    }
}

#[cold]
#[inline(never)]
unsafe fn load_any_f32(data: *const u8, dtype: DType) -> f32 {
    type R = crate::simd::portable::F32;
    // SAFETY: the rule is the caller's own.
    unsafe { with_element!(all dtype, E => load::<R, Dense<E>>(data, dtype).to_f64() as f32) }
}

#[cold]
#[inline(never)]
unsafe fn load_any_f64(data: *const u8, dtype: DType) -> f64 {
    // SAFETY: the rule is the caller's own.
    unsafe { with_element!(all dtype, E => load::<f64, Dense<E>>(data, dtype)) }
}

#[cold]
#[inline(never)]
unsafe fn load_any_int(data: *const u8, dtype: DType) -> i64 {
    // SAFETY: the rule is the caller's own.
    unsafe { with_element!(integers dtype, E => load_int::<Dense<E>>(data, dtype), else 0) }
}

#[cold]
#[inline(never)]
unsafe fn store_any(data: *mut u8, dtype: DType, x: f64) {
    // SAFETY: the rule is the caller's own.
    unsafe { with_element!(floats dtype, E => store::<f64, Dense<E>>(data, dtype, x), else ()) }
}

#[cold]
#[inline(never)]
unsafe fn store_any_int(data: *mut u8, dtype: DType, x: i64) {
    // SAFETY: the rule is the caller's own.
    unsafe { with_element!(integers dtype, E => store_int::<Dense<E>>(data, dtype, x), else ()) }
}

#[inline(always)]
unsafe fn read<T>(data: *const u8) -> T {
    // SAFETY: the caller vouches for a `T`.
    unsafe { data.cast::<T>().read_unaligned() }
}

#[inline(always)]
unsafe fn write<T>(data: *mut u8, value: T) {
    // SAFETY: the caller vouches for a `T`.
    unsafe { data.cast::<T>().write_unaligned(value) }
}

//! Copies tensors between any two layouts and dtypes. Floats round once, and integers saturate.

use opsmith_kernel::abi::DType;
use opsmith_kernel::strided::Strided;
use opsmith_kernel::view::half::{from_bf16, from_f16, round_to_odd, to_bf16, to_f16};

use crate::float8::{from_e4m3, from_e5m2, to_e4m3, to_e5m2};
use crate::walk::{Line, walk};

/// # Safety
/// Every element of `shape` must be readable in `from` and writable in `to`, and the two must be apart.
pub unsafe fn convert(shape: &[i64], from: Strided, source: DType, to: Strided, target: DType) {
    // SAFETY: the lines are parts of the two tensors.
    walk(shape, from, to, &|count, from, to| unsafe { line(count, from, source, to, target) });
}

unsafe fn line(count: usize, from: Line, source: DType, to: Line, target: DType) {
    use DType::{
        BFloat16, Bool, Float8E4M3Fn, Float8E5M2, Float16, Float32, Float64, Int32, Int64,
    };
    // SAFETY: each closure's types have the sizes of the dtypes.
    unsafe {
        match (source, target) {
            (Bool, Bool) => map(count, from, to, |byte: u8| byte != 0),
            _ if source == target => match source.bytes() {
                1 => map(count, from, to, |bits: u8| bits),
                2 => map(count, from, to, |bits: u16| bits),
                4 => map(count, from, to, |bits: u32| bits),
                _ => map(count, from, to, |bits: u64| bits),
            },
            (Float16, Float32) => map(count, from, to, from_f16),
            (Float32, Float16) => map(count, from, to, to_f16),
            (BFloat16, Float32) => map(count, from, to, from_bf16),
            (Float32, BFloat16) => map(count, from, to, to_bf16),
            (Float8E4M3Fn, Float32) => map(count, from, to, |code| from_e4m3(code) as f32),
            (Float32, Float8E4M3Fn) => map(count, from, to, |x: f32| to_e4m3(x.into())),
            (Float8E5M2, Float32) => map(count, from, to, |code| from_e5m2(code) as f32),
            (Float32, Float8E5M2) => map(count, from, to, |x: f32| to_e5m2(x.into())),
            (Float32, Float64) => map(count, from, to, |x: f32| f64::from(x)),
            (Float64, Float32) => map(count, from, to, |x: f64| x as f32),
            (Int32, Int64) => map(count, from, to, |x: i32| i64::from(x)),
            _ if target.is_float() => (0..count)
                .for_each(|at| write_float(to.at(at), target, read_float(from.at(at), source))),
            _ => (0..count)
                .for_each(|at| write_int(to.at(at), target, read_int(from.at(at), source))),
        }
    }
}

#[inline(always)]
unsafe fn map<A, B: Copy>(count: usize, from: Line, to: Line, cast: impl Fn(A) -> B) {
    // SAFETY: the caller's lines have `count` elements of these types, and `count` is not zero.
    unsafe {
        let (source, target) = (from.at::<A>(0), to.at::<B>(0));
        let is_dense = to.step == size_of::<B>() as i64;
        if is_dense && from.step == size_of::<A>() as i64 {
            (0..count).for_each(|at| {
                target.add(at).write_unaligned(cast(source.add(at).read_unaligned()))
            });
        } else if is_dense && from.step == 0 {
            let value = cast(source.read_unaligned());
            (0..count).for_each(|at| target.add(at).write_unaligned(value));
        } else {
            for at in 0..count {
                to.at::<B>(at).write_unaligned(cast(from.at::<A>(at).read_unaligned()));
            }
        }
    }
}

/// # Safety
/// `at` must be a readable element of `dtype`.
pub unsafe fn read_float(at: *const u8, dtype: DType) -> f64 {
    // SAFETY: the caller's promise.
    unsafe {
        match dtype {
            DType::Float8E4M3Fn => from_e4m3(*at),
            DType::Float8E5M2 => from_e5m2(*at),
            DType::Float16 => from_f16(at.cast::<u16>().read_unaligned()).into(),
            DType::BFloat16 => from_bf16(at.cast::<u16>().read_unaligned()).into(),
            DType::Float32 => at.cast::<f32>().read_unaligned().into(),
            DType::Float64 => at.cast::<f64>().read_unaligned(),
            _ => read_int(at, dtype) as f64,
        }
    }
}

/// # Safety
/// As for `read_float`.
pub unsafe fn read_int(at: *const u8, dtype: DType) -> i64 {
    // SAFETY: the caller's promise.
    unsafe {
        match dtype {
            DType::Bool => (*at != 0).into(),
            DType::Int8 => (*at as i8).into(),
            DType::UInt8 => (*at).into(),
            DType::Int16 => at.cast::<i16>().read_unaligned().into(),
            DType::Int32 => at.cast::<i32>().read_unaligned().into(),
            DType::Int64 => at.cast::<i64>().read_unaligned(),
            _ => read_float(at, dtype) as i64,
        }
    }
}

unsafe fn write_float(at: *mut u8, dtype: DType, value: f64) {
    // SAFETY: the caller passes a writable element of this float dtype.
    unsafe {
        match dtype {
            DType::Float8E4M3Fn => *at = to_e4m3(value),
            DType::Float8E5M2 => *at = to_e5m2(value),
            DType::Float16 => at.cast::<u16>().write_unaligned(to_f16(round_to_odd(value))),
            DType::BFloat16 => at.cast::<u16>().write_unaligned(to_bf16(round_to_odd(value))),
            DType::Float32 => at.cast::<f32>().write_unaligned(value as f32),
            _ => at.cast::<f64>().write_unaligned(value),
        }
    }
}

unsafe fn write_int(at: *mut u8, dtype: DType, value: i64) {
    let signed = |bits: u32| value.clamp(-1 << (bits - 1), (1 << (bits - 1)) - 1);
    // SAFETY: the caller passes a writable element of this dtype, which is no float.
    unsafe {
        match dtype {
            DType::Bool => *at = (value != 0).into(),
            DType::Int8 => *at = signed(8) as u8,
            DType::UInt8 => *at = value.clamp(0, 255) as u8,
            DType::Int16 => at.cast::<i16>().write_unaligned(signed(16) as i16),
            DType::Int32 => at.cast::<i32>().write_unaligned(signed(32) as i32),
            _ => at.cast::<i64>().write_unaligned(value),
        }
    }
}

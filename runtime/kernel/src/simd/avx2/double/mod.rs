//! Eight `f64`s, and their loads and stores.

use core::arch::x86_64::*;

use super::{integer, single};
use crate::abi::DType;
use crate::real::from_float8;
use crate::simd::{Lanes, Memory, Real, Vector, rarely};
use crate::view::{Buffer, Element, F64 as Stored, Places, U8, general};

mod register;

avx2!(scalar [Single(f64, u64), x86: true,]);
avx2!(pair [f64,]);
own_memory!(
    _mm256_loadu_pd,
    _mm256_maskload_pd,
    _mm256_storeu_pd,
    _mm256_maskstore_pd,
    _mm256_castpd_si256
);

impl Floats {
    inlined! {
        pub(super) fn from_registers(low: __m256d, high: __m256d) -> Self { Self(low, high) }
        pub(super) fn registers(self) -> (__m256d, __m256d) { (self.0, self.1) }
    }
}

impl Memory for Floats {
    integer_memory!();

    with_avx2!(
        unsafe fn read<E: Element>(data: *const u8, lanes: Lanes) -> Self {
            let mut buffer = Buffer::new();
            // SAFETY: the caller vouches for the lanes that are on, and the buffer stands in for all.
            unsafe {
                match E::DTYPE {
                    DType::Float64 => read_own(data, lanes),
                    DType::Float8E4M3Fn | DType::Float8E5M2 => {
                        from_float8(Self::read::<U8>(data, lanes), E::DTYPE)
                    }
                    DType::Int32 | DType::Int64 => {
                        Self::from_integer(Self::read_int::<E>(data, lanes))
                    }
                    _ => single::widen(single::read_register::<E>(
                        buffer.whole_source::<Self, E>(data, lanes),
                    )),
                }
            }
        }

        unsafe fn write<E: Element>(data: *mut u8, lanes: Lanes, x: Self) {
            // SAFETY: the caller vouches for the lanes that are on, and no others are written.
            unsafe {
                match E::DTYPE {
                    DType::Float64 => write_own(data, lanes, x),
                    DType::Float32 if lanes == Lanes::all::<Self>() => {
                        _mm256_storeu_ps(data.cast(), single::narrow(x))
                    }
                    _ => general::store_each(&Places::adjacent::<E>(data, lanes), x),
                }
            }
        }
    );
}

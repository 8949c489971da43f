//! Sixteen `f64`s, and their loads and stores.

use core::arch::x86_64::*;

use super::{integer, single};
use crate::abi::DType;
use crate::real::from_float8;
use crate::simd::{Lanes, Memory, Real};
use crate::view::{Element, F64 as Stored, Places, U8, general};

mod register;

avx512!(scalar [Single(f64, u64), x86: true,]
    scalar_extras!(exponent(x), mantissa(x), rough_rsqrt(x));
);
avx512!(pair [f64,]
    vector_extras!(exponent(x), mantissa(x), rough_rsqrt(x));
);

impl Floats {
    inlined! {
        pub(super) fn from_registers(low: __m512d, high: __m512d) -> Self { Self(low, high) }
        pub(super) fn registers(self) -> (__m512d, __m512d) { (self.0, self.1) }
    }
}

impl Memory for Floats {
    with_avx512!(
        unsafe fn read<E: Element>(data: *const u8, lanes: Lanes) -> Self {
            // SAFETY: the caller vouches for the lanes that are on, and the masks leave out the rest.
            unsafe {
                match E::DTYPE {
                    DType::Float64 => Self(
                        _mm512_maskz_loadu_pd(lanes.0 as u8, data.cast()),
                        _mm512_maskz_loadu_pd(
                            (lanes.0 >> HALF) as u8,
                            data.cast::<f64>().wrapping_add(HALF),
                        ),
                    ),
                    DType::Float8E4M3Fn | DType::Float8E5M2 => {
                        from_float8(Self::read::<U8>(data, lanes), E::DTYPE)
                    }
                    DType::Int32 | DType::Int64 => {
                        Self::from_integer(Self::read_int::<E>(data, lanes))
                    }
                    _ => single::widen(single::read_register::<E>(data, lanes.0 as u16)),
                }
            }
        }

        unsafe fn read_int<E: Element>(data: *const u8, lanes: Lanes) -> Ints {
            // SAFETY: the rule is the caller's own.
            each_part!(k => unsafe { integer::read::<E>(data, lanes.0, k) })
        }

        unsafe fn write<E: Element>(data: *mut u8, lanes: Lanes, x: Self) {
            // SAFETY: as for a read.
            unsafe {
                match E::DTYPE {
                    DType::Float64 => {
                        _mm512_mask_storeu_pd(data.cast(), lanes.0 as u8, x.0);
                        _mm512_mask_storeu_pd(
                            data.cast::<f64>().wrapping_add(HALF),
                            (lanes.0 >> HALF) as u8,
                            x.1,
                        );
                    }
                    DType::Float32 => {
                        _mm512_mask_storeu_ps(data.cast(), lanes.0 as u16, single::narrow(x))
                    }
                    _ => general::store_each(&Places::adjacent::<E>(data, lanes), x),
                }
            }
        }

        unsafe fn write_int<E: Element>(data: *mut u8, lanes: Lanes, x: Ints) {
            // SAFETY: the rule is the caller's own.
            unsafe { integer::write::<E, PARTS>(data, lanes.0, x.0) }
        }
    );
}

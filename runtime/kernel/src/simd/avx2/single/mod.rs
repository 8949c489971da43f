//! Sixteen `f32`s, and their loads and stores.

use core::arch::x86_64::*;

use super::{F64s, integer};
use crate::abi::DType;
use crate::real::{from_float8, is_nan, select, to_float8};
use crate::simd::{Lanes, Memory, Real, Vector, rarely};
use crate::view::{Buffer, Element, F32 as Stored, F64, U8};

mod register;

avx2!(scalar [Single(f32, u32), x86: true,]);
avx2!(pair [f32,]);
own_memory!(
    _mm256_loadu_ps,
    _mm256_maskload_ps,
    _mm256_storeu_ps,
    _mm256_maskstore_ps,
    _mm256_castps_si256
);

impl Memory for Floats {
    integer_memory!();

    with_avx2!(
        unsafe fn read<E: Element>(data: *const u8, lanes: Lanes) -> Self {
            let mut buffer = Buffer::new();
            // SAFETY: the caller vouches for the lanes that are on, and the buffer stands in for all.
            unsafe {
                match E::DTYPE {
                    DType::Float32 => read_own(data, lanes),
                    DType::Float8E4M3Fn | DType::Float8E5M2 => {
                        from_float8(Self::read::<U8>(data, lanes), E::DTYPE)
                    }
                    DType::Int64 => Self::from_integer(Self::read_int::<E>(data, lanes)),
                    _ => {
                        let data = buffer.whole_source::<Self, E>(data, lanes);
                        Self(
                            read_register::<E>(data),
                            read_register::<E>(data.add(HALF * E::BYTES)),
                        )
                    }
                }
            }
        }

        unsafe fn write<E: Element>(data: *mut u8, lanes: Lanes, x: Self) {
            let mut buffer = Buffer::new();
            let target = buffer.whole_target::<Self>(data, lanes);
            // SAFETY: as for a read.
            unsafe {
                let next = target.add(HALF * E::BYTES);
                match E::DTYPE {
                    DType::Float32 => return write_own(data, lanes, x),
                    DType::Float16 => {
                        _mm_storeu_si128(target.cast(), _mm256_cvtps_ph::<_MM_FROUND_NINT>(x.0));
                        _mm_storeu_si128(next.cast(), _mm256_cvtps_ph::<_MM_FROUND_NINT>(x.1));
                    }
                    DType::BFloat16 => _mm256_storeu_si256(target.cast(), to_bfloat16(x)),
                    DType::Float8E4M3Fn | DType::Float8E5M2 => {
                        return Self::write_truncated::<U8>(data, lanes, to_float8(x, E::DTYPE));
                    }
                    DType::Float64 => {
                        F64s::write::<E>(target, Lanes::all::<F64s>(), widen(x.0));
                        F64s::write::<E>(next, Lanes::all::<F64s>(), widen(x.1));
                    }
                    _ => return,
                }
                buffer.flush::<Self, E>(data, lanes);
            }
        }

        unsafe fn write_truncated<E: Element>(data: *mut u8, lanes: Lanes, x: Self) {
            let mut buffer = Buffer::new();
            let target = buffer.whole_target::<Self>(data, lanes);
            let words = in_order(_mm256_packs_epi32(truncate_narrow(x.0), truncate_narrow(x.1)));
            let (low, high) = (_mm256_castsi256_si128(words), _mm256_extracti128_si256::<1>(words));
            // SAFETY: as for a read.
            unsafe {
                match E::DTYPE {
                    DType::Int8 => _mm_storeu_si128(target.cast(), _mm_packs_epi16(low, high)),
                    DType::UInt8 => _mm_storeu_si128(target.cast(), _mm_packus_epi16(low, high)),
                    DType::Int16 => _mm256_storeu_si256(target.cast(), words),
                    _ => return Self::write_int::<E>(data, lanes, Self::to_integer(x)),
                }
                buffer.flush::<Self, E>(data, lanes);
            }
        }

        unsafe fn add_to_f64(data: *mut u8, lanes: Lanes, x: Self) {
            // SAFETY: each half keeps its own lanes.
            unsafe {
                F64s::add_to_f64(data, Lanes(lanes.0 & 0xff), widen(x.0));
                F64s::add_to_f64(
                    data.wrapping_add(HALF * F64::BYTES),
                    Lanes(lanes.0 >> HALF),
                    widen(x.1),
                );
            }
        }
    );
}

with_avx2!(
    /// Reads eight elements of any dtype but `Int64` and the 8-bit floats.
    pub(super) unsafe fn read_register<E: Element>(data: *const u8) -> __m256 {
        // SAFETY: the caller vouches for eight elements, and each load is that long.
        unsafe {
            _mm256_cvtepi32_ps(match E::DTYPE {
                DType::Float32 => return _mm256_loadu_ps(data.cast()),
                DType::Float16 => return _mm256_cvtph_ps(_mm_loadu_si128(data.cast())),
                DType::BFloat16 => {
                    let words = _mm256_cvtepu16_epi32(_mm_loadu_si128(data.cast()));
                    return _mm256_castsi256_ps(_mm256_slli_epi32::<16>(words));
                }
                DType::Float64 => return narrow(F64s::read::<F64>(data, Lanes::all::<F64s>())),
                DType::Bool => {
                    _mm256_cvtepu8_epi32(_mm_min_epu8(_mm_loadu_si64(data), _mm_set1_epi8(1)))
                }
                DType::Int8 => _mm256_cvtepi8_epi32(_mm_loadu_si64(data)),
                DType::UInt8 => _mm256_cvtepu8_epi32(_mm_loadu_si64(data)),
                DType::Int16 => _mm256_cvtepi16_epi32(_mm_loadu_si128(data.cast())),
                DType::Int32 => _mm256_loadu_si256(data.cast()),
                DType::Int64 | DType::Float8E4M3Fn | DType::Float8E5M2 => _mm256_setzero_si256(),
            })
        }
    }

    pub(super) fn widen(x: __m256) -> F64s {
        F64s::from_registers(
            _mm256_cvtps_pd(_mm256_castps256_ps128(x)),
            _mm256_cvtps_pd(_mm256_extractf128_ps::<1>(x)),
        )
    }

    pub(super) fn narrow(x: F64s) -> __m256 {
        let (low, high) = x.registers();
        _mm256_setr_m128(_mm256_cvtpd_ps(low), _mm256_cvtpd_ps(high))
    }

    /// Undoes the interleaving of a pack, which works within each half of a register.
    fn in_order(words: __m256i) -> __m256i {
        _mm256_permute4x64_epi64::<0b11_01_10_00>(words)
    }

    fn to_bfloat16(mut x: Floats) -> __m256i {
        if register::has_nan(x.0, x.1) {
            // Rounding could turn a NaN's payload into an infinity or a zero.
            rarely();
            x = select(is_nan(x), Floats::constant(f64::NAN), x);
        }
        let (first, second) = (_mm256_castps_si256(x.0), _mm256_castps_si256(x.1));
        let word = _mm256_set1_epi32(0xffff);
        let lower =
            _mm256_packus_epi32(_mm256_and_si256(first, word), _mm256_and_si256(second, word));
        let upper =
            _mm256_packus_epi32(_mm256_srli_epi32::<16>(first), _mm256_srli_epi32::<16>(second));
        // Taking one from the lower word of an even number makes its tie round down.
        let even = _mm256_andnot_si256(upper, _mm256_set1_epi16(1));
        let carry = _mm256_srli_epi16::<15>(_mm256_subs_epu16(lower, even));
        in_order(_mm256_add_epi16(upper, carry))
    }

    /// Truncates for a store of at most 16 bits. An overflow gives `i32::MIN`, which suits only the low side.
    fn truncate_narrow(x: __m256) -> __m256i {
        _mm256_cvttps_epi32(register::and_bits(
            register::equal(x, x),
            register::lesser(x, register::splat(65536.0)),
        ))
    }
);

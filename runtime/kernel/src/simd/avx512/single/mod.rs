//! Thirty-two `f32`s, and their loads and stores.

use core::arch::x86_64::*;

use super::{F64s, integer};
use crate::abi::DType;
use crate::real::{Format, from_float8, is_nan, select};
use crate::simd::{Lanes, Memory, Real, rarely};
use crate::view::{Element, F32 as Stored, F64, U8};

mod register;

avx512!(scalar [Single(f32, u32), x86: true,]
    scalar_extras!(exponent(x), mantissa(x), rough_rsqrt(x), past_eighth(x));

    #[inline(always)]
    fn look_up(table: &[f32; 32], index: Self) -> Self {
        Self(table[index.0.to_bits() as usize % 32])
    }
);
avx512!(pair [f32,]
    vector_extras!(exponent(x), mantissa(x), rough_rsqrt(x), past_eighth(x));

    avx512!(featured [] fn look_up(table: &[f32; 32], index: Floats) -> Floats {
        Floats(register::look_up(table, index.0), register::look_up(table, index.1))
    });
);

impl Memory for Floats {
    with_avx512!(
        unsafe fn read<E: Element>(data: *const u8, lanes: Lanes) -> Self {
            // SAFETY: the caller vouches for the lanes that are on, and the masks leave out the rest.
            unsafe {
                match E::DTYPE {
                    DType::BFloat16 => {
                        from_bfloat16(_mm512_maskz_loadu_epi16(lanes.0, data.cast()))
                    }
                    DType::Float8E4M3Fn | DType::Float8E5M2 => {
                        from_float8(Self::read::<U8>(data, lanes), E::DTYPE)
                    }
                    DType::Int64 => Self::from_integer(Self::read_int::<E>(data, lanes)),
                    _ => Self(
                        read_register::<E>(data, lanes.0 as u16),
                        read_register::<E>(
                            data.wrapping_add(HALF * E::BYTES),
                            (lanes.0 >> HALF) as u16,
                        ),
                    ),
                }
            }
        }

        unsafe fn read_int<E: Element>(data: *const u8, lanes: Lanes) -> Ints {
            // SAFETY: the rule is the caller's own.
            each_part!(k => unsafe { integer::read::<E>(data, lanes.0, k) })
        }

        unsafe fn write<E: Element>(data: *mut u8, lanes: Lanes, x: Self) {
            let next = data.wrapping_add(HALF * E::BYTES);
            let (low, high) = (lanes.0 as u16, (lanes.0 >> HALF) as u16);
            // SAFETY: as for a read.
            unsafe {
                match E::DTYPE {
                    DType::Float32 => {
                        _mm512_mask_storeu_ps(data.cast(), low, x.0);
                        _mm512_mask_storeu_ps(next.cast(), high, x.1);
                    }
                    DType::Float16 => {
                        _mm256_mask_storeu_epi16(
                            data.cast(),
                            low,
                            _mm512_cvtps_ph::<_MM_FROUND_NINT>(x.0),
                        );
                        _mm256_mask_storeu_epi16(
                            next.cast(),
                            high,
                            _mm512_cvtps_ph::<_MM_FROUND_NINT>(x.1),
                        );
                    }
                    DType::BFloat16 => {
                        _mm512_mask_storeu_epi16(data.cast(), lanes.0, to_bfloat16(x))
                    }
                    DType::Float8E4M3Fn | DType::Float8E5M2 => {
                        let (low, high) = (to_float8::<E>(x.0), to_float8::<E>(x.1));
                        let words =
                            _mm512_permutex2var_epi16(low, const { every_other_word(0) }, high);
                        _mm256_mask_storeu_epi8(data.cast(), lanes.0, _mm512_cvtepi16_epi8(words));
                    }
                    DType::Float64 => {
                        F64s::write::<E>(data, Lanes(low.into()), widen(x.0));
                        F64s::write::<E>(next, Lanes(high.into()), widen(x.1));
                    }
                    _ => {}
                }
            }
        }

        unsafe fn write_int<E: Element>(data: *mut u8, lanes: Lanes, x: Ints) {
            // SAFETY: the rule is the caller's own.
            unsafe { integer::write::<E, PARTS>(data, lanes.0, x.0) }
        }

        unsafe fn write_truncated<E: Element>(data: *mut u8, lanes: Lanes, x: Self) {
            // Packing works within each quarter of a register, and these put the results in order.
            let words_in_order = _mm512_setr_epi64(0, 2, 4, 6, 1, 3, 5, 7);
            let bytes_in_order =
                _mm512_setr_epi32(0, 4, 8, 12, 1, 5, 9, 13, 0, 0, 0, 0, 0, 0, 0, 0);
            let words = _mm512_packs_epi32(truncate_narrow(x.0), truncate_narrow(x.1));
            // SAFETY: as for a read.
            unsafe {
                match E::DTYPE {
                    DType::Int8 | DType::UInt8 => {
                        let signed = matches!(E::DTYPE, DType::Int8);
                        let bytes = if signed {
                            _mm512_packs_epi16(words, words)
                        } else {
                            _mm512_packus_epi16(words, words)
                        };
                        let bytes =
                            _mm512_castsi512_si256(_mm512_permutexvar_epi32(bytes_in_order, bytes));
                        _mm256_mask_storeu_epi8(data.cast(), lanes.0, bytes);
                    }
                    DType::Int16 => {
                        _mm512_mask_storeu_epi16(
                            data.cast(),
                            lanes.0,
                            _mm512_permutexvar_epi64(words_in_order, words),
                        );
                    }
                    _ => Self::write_int::<E>(data, lanes, Self::to_integer(x)),
                }
            }
        }

        unsafe fn add_to_f64(data: *mut u8, lanes: Lanes, x: Self) {
            // SAFETY: each half keeps its own lanes.
            unsafe {
                F64s::add_to_f64(data, Lanes(lanes.0 & 0xffff), widen(x.0));
                F64s::add_to_f64(
                    data.wrapping_add(HALF * F64::BYTES),
                    Lanes(lanes.0 >> HALF),
                    widen(x.1),
                );
            }
        }
    );
}

with_avx512!(
    /// Reads sixteen elements of any dtype but `Int64` and the 8-bit floats.
    pub(super) unsafe fn read_register<E: Element>(data: *const u8, mask: u16) -> __m512 {
        // SAFETY: the caller vouches for the lanes that are on, and the mask leaves out the rest.
        unsafe {
            match E::DTYPE {
                DType::Float32 => _mm512_maskz_loadu_ps(mask, data.cast()),
                DType::Float16 => _mm512_cvtph_ps(_mm256_maskz_loadu_epi16(mask, data.cast())),
                DType::BFloat16 => {
                    from_bfloat16(_mm512_maskz_loadu_epi16(mask.into(), data.cast())).0
                }
                DType::Float64 => narrow(F64s::read::<F64>(data, Lanes(mask.into()))),
                DType::Bool => {
                    let bytes = _mm_maskz_loadu_epi8(mask, data.cast());
                    _mm512_maskz_mov_ps(_mm_test_epi8_mask(bytes, bytes), _mm512_set1_ps(1.0))
                }
                DType::Int8 => _mm512_cvtepi32_ps(_mm512_cvtepi8_epi32(_mm_maskz_loadu_epi8(
                    mask,
                    data.cast(),
                ))),
                DType::UInt8 => _mm512_cvtepi32_ps(_mm512_cvtepu8_epi32(_mm_maskz_loadu_epi8(
                    mask,
                    data.cast(),
                ))),
                DType::Int16 => _mm512_cvtepi32_ps(_mm512_cvtepi16_epi32(
                    _mm256_maskz_loadu_epi16(mask, data.cast()),
                )),
                DType::Int32 => _mm512_cvtepi32_ps(_mm512_maskz_loadu_epi32(mask, data.cast())),
                DType::Int64 | DType::Float8E4M3Fn | DType::Float8E5M2 => _mm512_setzero_ps(),
            }
        }
    }

    pub(super) fn widen(x: __m512) -> F64s {
        let (low, high) = register::halves(x);
        F64s::from_registers(_mm512_cvtps_pd(low), _mm512_cvtps_pd(high))
    }

    pub(super) fn narrow(x: F64s) -> __m512 {
        let (low, high) = x.registers();
        register::from_halves(_mm512_cvtpd_ps(low), _mm512_cvtpd_ps(high))
    }

    fn from_bfloat16(words: __m512i) -> Floats {
        // Unpacking works within each quarter of a register, so first deal the words out to match.
        let dealt = _mm512_permutexvar_epi64(_mm512_setr_epi64(0, 4, 1, 5, 2, 6, 3, 7), words);
        let zero = _mm512_setzero_si512();
        Floats(
            _mm512_castsi512_ps(_mm512_unpacklo_epi16(zero, dealt)),
            _mm512_castsi512_ps(_mm512_unpackhi_epi16(zero, dealt)),
        )
    }

    fn to_bfloat16(mut x: Floats) -> __m512i {
        if register::has_nan(x.0, x.1) {
            // Rounding could turn a NaN's payload into an infinity or a zero.
            rarely();
            x = select(is_nan(x), Floats::constant(f64::NAN), x);
        }
        let (first, second) = (_mm512_castps_si512(x.0), _mm512_castps_si512(x.1));
        let lower = _mm512_permutex2var_epi16(first, const { every_other_word(0) }, second);
        let upper = _mm512_permutex2var_epi16(first, const { every_other_word(1) }, second);
        // Taking one from the lower word of an even number makes its tie round down.
        let even = _mm512_andnot_si512(upper, _mm512_set1_epi16(1));
        _mm512_add_epi16(upper, _mm512_srli_epi16::<15>(_mm512_subs_epu16(lower, even)))
    }

    /// As `real::to_float8`, in half the steps. A code is the low byte of its lane.
    fn to_float8<E: Element>(x: __m512) -> __m512i {
        let Format { fraction_bits, lowest, largest, .. } = const { Format::of(E::DTYPE) };
        let (dropped, lowest) = (23 - fraction_bits as i32, 127 + lowest);
        let (bits, splat) = (_mm512_castps_si512(x), |value| _mm512_set1_epi32(value));
        let magnitude = register::lesser(_mm512_abs_ps(x), register::splat(largest as f32));
        let power = _mm512_and_si512(_mm512_castps_si512(magnitude), splat(0xff << 23));
        let power = _mm512_max_epi32(power, splat(lowest << 23));
        // The anchor's own low byte takes the lowest exponent off the code.
        let offset = (dropped << 23) + (-(lowest << fraction_bits) & 0xff);
        let anchor = _mm512_castsi512_ps(_mm512_add_epi32(power, splat(offset)));
        let steps = _mm512_castps_si512(_mm512_add_ps(magnitude, anchor));
        let code = _mm512_add_epi32(steps, _mm512_srlv_epi32(power, splat(dropped)));
        let sign = _mm512_and_si512(_mm512_srli_epi32::<24>(bits), splat(0x80));
        _mm512_mask_or_epi32(splat(0x7f), register::equal(x, x), code, sign)
    }

    /// Truncates for a store of at most 16 bits. An overflow gives `i32::MIN`, which suits only the low side.
    fn truncate_narrow(x: __m512) -> __m512i {
        _mm512_maskz_cvttps_epi32(
            register::equal(x, x),
            register::lesser(x, register::splat(65536.0)),
        )
    }
);

/// Picks one word of each lane of two registers.
const fn every_other_word(first: u16) -> __m512i {
    let mut picks = [0; 32];
    let mut k = 0;
    while k < picks.len() {
        picks[k] = 2 * k as u16 + first;
        k += 1;
    }
    // SAFETY: any 64 bytes are a register.
    unsafe { core::mem::transmute::<[u16; 32], __m512i>(picks) }
}

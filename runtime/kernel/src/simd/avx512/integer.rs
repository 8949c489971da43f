//! A register of eight `i64`s.

use core::arch::x86_64::*;
pub use core::arch::x86_64::{
    __m512i as Register, _mm512_add_epi64 as add, _mm512_and_si512 as and,
    _mm512_cmpeq_epi64_mask as equal, _mm512_cmplt_epi64_mask as less,
    _mm512_mul_epu32 as mul_words, _mm512_mullo_epi64 as mul, _mm512_or_si512 as or,
    _mm512_set1_epi64 as splat, _mm512_sllv_epi64 as shift_up,
    _mm512_srav_epi64 as shift_down_signed, _mm512_srlv_epi64 as shift_down,
    _mm512_sub_epi64 as sub, _mm512_xor_si512 as xor,
};

use crate::abi::DType;
use crate::view::Element;

pub const LANES: usize = 8;

with_avx512!(
    pub fn counting() -> Register {
        _mm512_setr_epi64(0, 1, 2, 3, 4, 5, 6, 7)
    }
    pub fn choose(mask: u8, a: Register, b: Register) -> Register {
        _mm512_mask_blend_epi64(mask, b, a)
    }

    /// Reads register `part` of a run of integers or bools. `lanes` are those of the whole run.
    pub unsafe fn read<E: Element>(data: *const u8, lanes: u32, part: usize) -> Register {
        let (data, mask) =
            (data.wrapping_add(part * LANES * E::BYTES), (lanes >> (part * LANES)) as u8);
        // SAFETY: the caller vouches for the lanes that are on, and the mask leaves out the rest.
        unsafe {
            match E::DTYPE {
                DType::Bool => {
                    let bytes = _mm_maskz_loadu_epi8(mask.into(), data.cast());
                    _mm512_cvtepu8_epi64(_mm_min_epu8(bytes, _mm_set1_epi8(1)))
                }
                DType::Int8 => _mm512_cvtepi8_epi64(_mm_maskz_loadu_epi8(mask.into(), data.cast())),
                DType::UInt8 => {
                    _mm512_cvtepu8_epi64(_mm_maskz_loadu_epi8(mask.into(), data.cast()))
                }
                DType::Int16 => _mm512_cvtepi16_epi64(_mm_maskz_loadu_epi16(mask, data.cast())),
                DType::Int32 => _mm512_cvtepi32_epi64(_mm256_maskz_loadu_epi32(mask, data.cast())),
                DType::Int64 => _mm512_maskz_loadu_epi64(mask, data.cast()),
                _ => splat(0),
            }
        }
    }

    /// Writes the registers of a run of integers or bools, saturating.
    pub unsafe fn write<E: Element, const PARTS: usize>(
        data: *mut u8,
        lanes: u32,
        parts: [Register; PARTS],
    ) {
        for (part, &x) in parts.iter().enumerate() {
            let (data, mask) =
                (data.wrapping_add(part * LANES * E::BYTES), (lanes >> (part * LANES)) as u8);
            // SAFETY: as for a read.
            unsafe {
                match E::DTYPE {
                    DType::Bool => _mm512_mask_cvtepi64_storeu_epi8(
                        data.cast(),
                        mask,
                        _mm512_min_epu64(x, splat(1)),
                    ),
                    DType::Int8 => _mm512_mask_cvtsepi64_storeu_epi8(data.cast(), mask, x),
                    DType::UInt8 => _mm512_mask_cvtusepi64_storeu_epi8(
                        data.cast(),
                        mask,
                        _mm512_max_epi64(x, splat(0)),
                    ),
                    DType::Int16 => _mm512_mask_cvtsepi64_storeu_epi16(data.cast(), mask, x),
                    DType::Int32 => _mm512_mask_cvtsepi64_storeu_epi32(data.cast(), mask, x),
                    DType::Int64 => _mm512_mask_storeu_epi64(data.cast(), mask, x),
                    _ => {}
                }
            }
        }
    }
);

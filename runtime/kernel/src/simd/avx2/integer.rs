//! A register of four `i64`s.

use core::arch::x86_64::*;
pub use core::arch::x86_64::{
    __m256i as Register, _mm256_add_epi64 as add, _mm256_and_si256 as and,
    _mm256_cmpeq_epi64 as equal, _mm256_mul_epu32 as mul_words, _mm256_or_si256 as or,
    _mm256_set1_epi64x as splat, _mm256_sllv_epi64 as shift_up, _mm256_srlv_epi64 as shift_down,
    _mm256_sub_epi64 as sub, _mm256_xor_si256 as xor,
};

use crate::abi::DType;
use crate::view::Element;

pub const LANES: usize = 4;

with_avx2!(
    pub fn counting() -> Register {
        _mm256_setr_epi64x(0, 1, 2, 3)
    }
    pub fn less(a: Register, b: Register) -> Register {
        _mm256_cmpgt_epi64(b, a)
    }
    pub fn choose(mask: Register, a: Register, b: Register) -> Register {
        _mm256_blendv_epi8(b, a, mask)
    }

    pub fn mul(a: Register, b: Register) -> Register {
        let (a_high, b_high) = (_mm256_srli_epi64::<32>(a), _mm256_srli_epi64::<32>(b));
        let crossed = add(_mm256_mul_epu32(a_high, b), _mm256_mul_epu32(a, b_high));
        add(_mm256_mul_epu32(a, b), _mm256_slli_epi64::<32>(crossed))
    }

    pub fn shift_down_signed(x: Register, count: Register) -> Register {
        let sign = less(x, splat(0));
        xor(shift_down(xor(x, sign), count), sign)
    }

    /// Whether every lane is in the range of `i32`.
    pub fn all_narrow<const PARTS: usize>(parts: [Register; PARTS]) -> bool {
        let mut seen = splat(0);
        for &part in &parts {
            seen = _mm256_or_si256(seen, add(part, splat(1 << 31)));
        }
        _mm256_testz_si256(seen, splat(-1 << 32)) != 0
    }

    /// The low 32 bits of each lane.
    pub fn narrow(x: Register) -> __m128i {
        _mm256_castsi256_si128(_mm256_permutevar8x32_epi32(
            x,
            _mm256_setr_epi32(0, 2, 4, 6, 0, 2, 4, 6),
        ))
    }

    /// Reads four integers or bools.
    pub unsafe fn read<E: Element>(data: *const u8) -> Register {
        // SAFETY: the caller vouches for four elements, and each load is that long.
        unsafe {
            match E::DTYPE {
                DType::Bool => {
                    _mm256_cvtepu8_epi64(_mm_min_epu8(_mm_loadu_si32(data), _mm_set1_epi8(1)))
                }
                DType::Int8 => _mm256_cvtepi8_epi64(_mm_loadu_si32(data)),
                DType::UInt8 => _mm256_cvtepu8_epi64(_mm_loadu_si32(data)),
                DType::Int16 => _mm256_cvtepi16_epi64(_mm_loadu_si64(data)),
                DType::Int32 => _mm256_cvtepi32_epi64(_mm_loadu_si128(data.cast())),
                DType::Int64 => _mm256_loadu_si256(data.cast()),
                _ => splat(0),
            }
        }
    }

    /// Writes four integers or bools, saturating.
    pub unsafe fn write<E: Element>(data: *mut u8, x: Register) {
        let (lowest, highest) = (splat(i32::MIN.into()), splat(i32::MAX.into()));
        let ints = narrow(choose(less(x, lowest), lowest, choose(less(highest, x), highest, x)));
        let words = _mm_packs_epi32(ints, ints);
        // SAFETY: as for a read.
        unsafe {
            match E::DTYPE {
                DType::Bool => _mm_storeu_si32(
                    data,
                    _mm_min_epu8(_mm_packs_epi16(words, words), _mm_set1_epi8(1)),
                ),
                DType::Int8 => _mm_storeu_si32(data, _mm_packs_epi16(words, words)),
                DType::UInt8 => _mm_storeu_si32(data, _mm_packus_epi16(words, words)),
                DType::Int16 => _mm_storeu_si64(data, words),
                DType::Int32 => _mm_storeu_si128(data.cast(), ints),
                DType::Int64 => _mm256_storeu_si256(data.cast(), x),
                _ => {}
            }
        }
    }
);

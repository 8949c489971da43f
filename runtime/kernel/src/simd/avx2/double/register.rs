//! A register of four `f64`s. A mask is a register whose lanes are all ones or all zeros.

use core::arch::x86_64::*;
pub use core::arch::x86_64::{
    __m256d as Register, __m256d as Mask, _mm256_add_pd as add, _mm256_and_pd as and_bits,
    _mm256_and_pd as mask_and, _mm256_ceil_pd as round_up, _mm256_cvtsd_f64 as first,
    _mm256_div_pd as div, _mm256_floor_pd as round_down, _mm256_fmadd_pd as multiply_add,
    _mm256_max_pd as greater, _mm256_min_pd as lesser, _mm256_mul_pd as mul,
    _mm256_or_pd as mask_or, _mm256_set1_pd as splat, _mm256_sqrt_pd as square_root,
    _mm256_sub_pd as sub, _mm256_xor_pd as xor_bits, _mm256_xor_pd as mask_xor,
};
use core::arch::x86_64::{_mm256_castpd_si256 as bits, _mm256_castsi256_pd as floats};

use crate::simd::avx2::integer;

convert_each!(truncate_each: [Register; 2] as [f64; 8] => [__m256i; 2] as i64);
convert_each!(round_each: [__m256i; 2] as [i64; 8] => [Register; 2] as f64);

with_avx2!(
    pub fn round_even(x: Register) -> Register {
        _mm256_round_pd::<_MM_FROUND_NINT>(x)
    }
    pub fn less(a: Register, b: Register) -> Mask {
        _mm256_cmp_pd::<_CMP_LT_OQ>(a, b)
    }
    pub fn less_equal(a: Register, b: Register) -> Mask {
        _mm256_cmp_pd::<_CMP_LE_OQ>(a, b)
    }
    pub fn equal(a: Register, b: Register) -> Mask {
        _mm256_cmp_pd::<_CMP_EQ_OQ>(a, b)
    }
    pub fn choose(mask: Mask, a: Register, b: Register) -> Register {
        _mm256_blendv_pd(b, a, mask)
    }
    pub fn has_nan(a: Register, b: Register) -> bool {
        mask_bits(_mm256_cmp_pd::<_CMP_UNORD_Q>(a, b)) != 0
    }
    pub fn add_bits(a: Register, b: Register) -> Register {
        floats(_mm256_add_epi64(bits(a), bits(b)))
    }
    pub fn shift_up(x: Register) -> Register {
        floats(_mm256_slli_epi64::<52>(bits(x)))
    }
    pub fn shift_to_top(x: Register) -> Register {
        floats(_mm256_slli_epi64::<62>(bits(x)))
    }
    pub fn shift_down(x: Register) -> Register {
        floats(_mm256_srli_epi64::<52>(bits(x)))
    }
    pub fn mask_splat(value: bool) -> Mask {
        floats(integer::splat(-i64::from(value)))
    }
    pub fn mask_bits(mask: Mask) -> u32 {
        _mm256_movemask_pd(mask) as u32
    }
    pub fn join_masks(masks: [__m256i; 2]) -> (Mask, Mask) {
        (floats(masks[0]), floats(masks[1]))
    }
    pub fn split_masks(low: Mask, high: Mask) -> [__m256i; 2] {
        [bits(low), bits(high)]
    }

    pub fn mask_from_bits(lanes: u32) -> Mask {
        let each = _mm256_setr_epi64x(1, 2, 4, 8);
        floats(integer::equal(_mm256_and_si256(integer::splat(lanes.into()), each), each))
    }

    pub fn to_integers(low: Register, high: Register) -> [__m256i; 2] {
        let narrow = (_mm256_cvttpd_epi32(low), _mm256_cvttpd_epi32(high));
        // An overflow or a NaN gives `i32::MIN`.
        if _mm_movemask_epi8(_mm_cmpeq_epi32(
            _mm_min_epi32(narrow.0, narrow.1),
            _mm_set1_epi32(i32::MIN),
        )) != 0
        {
            return truncate_each([low, high]);
        }
        [_mm256_cvtepi32_epi64(narrow.0), _mm256_cvtepi32_epi64(narrow.1)]
    }

    pub fn from_integers(x: [__m256i; 2]) -> (Register, Register) {
        if !integer::all_narrow(x) {
            return round_each(x).into();
        }
        (_mm256_cvtepi32_pd(integer::narrow(x[0])), _mm256_cvtepi32_pd(integer::narrow(x[1])))
    }

    /// Lane `k` below `DISTANCE`, a power of two, becomes lane `k + DISTANCE`.
    pub fn move_down<const DISTANCE: usize>(x: Register) -> Register {
        if DISTANCE == 2 { _mm256_permute2f128_pd::<0x11>(x, x) } else { _mm256_unpackhi_pd(x, x) }
    }

    pub fn reversed(x: Register) -> Register {
        _mm256_permute4x64_pd::<0b00_01_10_11>(x)
    }

    pub fn evens(low: Register, high: Register) -> Register {
        _mm256_permute4x64_pd::<0b11_01_10_00>(_mm256_unpacklo_pd(low, high))
    }

    pub fn odds(low: Register, high: Register) -> Register {
        _mm256_permute4x64_pd::<0b11_01_10_00>(_mm256_unpackhi_pd(low, high))
    }

    pub fn spread(x: Register) -> (Register, Register) {
        (_mm256_permute4x64_pd::<0b01_01_00_00>(x), _mm256_permute4x64_pd::<0b11_11_10_10>(x))
    }
);

//! A register of eight `f32`s. A mask is a register whose lanes are all ones or all zeros.

use core::arch::x86_64::*;
pub use core::arch::x86_64::{
    __m256 as Register, __m256 as Mask, _mm256_add_ps as add, _mm256_and_ps as and_bits,
    _mm256_and_ps as mask_and, _mm256_ceil_ps as round_up, _mm256_cvtss_f32 as first,
    _mm256_div_ps as div, _mm256_floor_ps as round_down, _mm256_fmadd_ps as multiply_add,
    _mm256_max_ps as greater, _mm256_min_ps as lesser, _mm256_mul_ps as mul,
    _mm256_or_ps as mask_or, _mm256_set1_ps as splat, _mm256_sqrt_ps as square_root,
    _mm256_sub_ps as sub, _mm256_xor_ps as xor_bits, _mm256_xor_ps as mask_xor,
};
use core::arch::x86_64::{_mm256_castps_si256 as bits, _mm256_castsi256_ps as floats};

use crate::simd::avx2::integer;

convert_each!(truncate_each: [Register; 2] as [f32; 16] => [__m256i; 4] as i64);
convert_each!(round_each: [__m256i; 4] as [i64; 16] => [Register; 2] as f32);

with_avx2!(
    pub fn round_even(x: Register) -> Register {
        _mm256_round_ps::<_MM_FROUND_NINT>(x)
    }
    pub fn less(a: Register, b: Register) -> Mask {
        _mm256_cmp_ps::<_CMP_LT_OQ>(a, b)
    }
    pub fn less_equal(a: Register, b: Register) -> Mask {
        _mm256_cmp_ps::<_CMP_LE_OQ>(a, b)
    }
    pub fn equal(a: Register, b: Register) -> Mask {
        _mm256_cmp_ps::<_CMP_EQ_OQ>(a, b)
    }
    pub fn choose(mask: Mask, a: Register, b: Register) -> Register {
        _mm256_blendv_ps(b, a, mask)
    }
    pub fn has_nan(a: Register, b: Register) -> bool {
        mask_bits(_mm256_cmp_ps::<_CMP_UNORD_Q>(a, b)) != 0
    }
    pub fn add_bits(a: Register, b: Register) -> Register {
        floats(_mm256_add_epi32(bits(a), bits(b)))
    }
    pub fn shift_up(x: Register) -> Register {
        floats(_mm256_slli_epi32::<23>(bits(x)))
    }
    pub fn shift_to_top(x: Register) -> Register {
        floats(_mm256_slli_epi32::<30>(bits(x)))
    }
    pub fn shift_down(x: Register) -> Register {
        floats(_mm256_srli_epi32::<23>(bits(x)))
    }
    pub fn mask_splat(value: bool) -> Mask {
        floats(_mm256_set1_epi32(-i32::from(value)))
    }
    pub fn mask_bits(mask: Mask) -> u32 {
        _mm256_movemask_ps(mask) as u32
    }

    pub fn mask_from_bits(lanes: u32) -> Mask {
        let each = _mm256_setr_epi32(1, 2, 4, 8, 16, 32, 64, 128);
        floats(_mm256_cmpeq_epi32(_mm256_and_si256(_mm256_set1_epi32(lanes as i32), each), each))
    }

    pub fn join_masks(wide: [__m256i; 4]) -> (Mask, Mask) {
        (evens(floats(wide[0]), floats(wide[1])), evens(floats(wide[2]), floats(wide[3])))
    }

    pub fn split_masks(low: Mask, high: Mask) -> [__m256i; 4] {
        sign_extend(bits(low), bits(high))
    }

    fn sign_extend(low: __m256i, high: __m256i) -> [__m256i; 4] {
        [
            _mm256_cvtepi32_epi64(_mm256_castsi256_si128(low)),
            _mm256_cvtepi32_epi64(_mm256_extracti128_si256::<1>(low)),
            _mm256_cvtepi32_epi64(_mm256_castsi256_si128(high)),
            _mm256_cvtepi32_epi64(_mm256_extracti128_si256::<1>(high)),
        ]
    }

    pub fn to_integers(low: Register, high: Register) -> [__m256i; 4] {
        let narrow = (_mm256_cvttps_epi32(low), _mm256_cvttps_epi32(high));
        // An overflow or a NaN gives `i32::MIN`.
        let failed =
            _mm256_cmpeq_epi32(_mm256_min_epi32(narrow.0, narrow.1), _mm256_set1_epi32(i32::MIN));
        if mask_bits(floats(failed)) == 0 {
            sign_extend(narrow.0, narrow.1)
        } else {
            truncate_each([low, high])
        }
    }

    pub fn from_integers(x: [__m256i; 4]) -> (Register, Register) {
        if !integer::all_narrow(x) {
            return round_each(x).into();
        }
        let (low, high) = join_masks(x);
        (_mm256_cvtepi32_ps(bits(low)), _mm256_cvtepi32_ps(bits(high)))
    }

    /// Lane `k` below `DISTANCE`, a power of two, becomes lane `k + DISTANCE`.
    pub fn move_down<const DISTANCE: usize>(x: Register) -> Register {
        match DISTANCE {
            4 => _mm256_permute2f128_ps::<0x11>(x, x),
            2 => _mm256_permute_ps::<0b11_10_11_10>(x),
            _ => _mm256_movehdup_ps(x),
        }
    }

    pub fn reversed(x: Register) -> Register {
        _mm256_permutevar8x32_ps(x, _mm256_set_epi32(0, 1, 2, 3, 4, 5, 6, 7))
    }

    pub fn evens(low: Register, high: Register) -> Register {
        floats(_mm256_permute4x64_epi64::<0b11_01_10_00>(bits(_mm256_shuffle_ps::<0b10_00_10_00>(
            low, high,
        ))))
    }

    pub fn odds(low: Register, high: Register) -> Register {
        floats(_mm256_permute4x64_epi64::<0b11_01_10_00>(bits(_mm256_shuffle_ps::<0b11_01_11_01>(
            low, high,
        ))))
    }

    pub fn spread(x: Register) -> (Register, Register) {
        let low = _mm256_setr_epi32(0, 0, 1, 1, 2, 2, 3, 3);
        let high = _mm256_setr_epi32(4, 4, 5, 5, 6, 6, 7, 7);
        (_mm256_permutevar8x32_ps(x, low), _mm256_permutevar8x32_ps(x, high))
    }
);

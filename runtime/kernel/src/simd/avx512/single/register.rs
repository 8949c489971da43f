//! A register of sixteen `f32`s.

use core::arch::x86_64::*;
pub use core::arch::x86_64::{
    __m512 as Register, __mmask16 as Mask, _mm512_add_ps as add, _mm512_and_ps as and_bits,
    _mm512_cmpeq_ps_mask as equal, _mm512_cmple_ps_mask as less_equal,
    _mm512_cmplt_ps_mask as less, _mm512_cmpneq_ps_mask as not_equal,
    _mm512_cmpnlt_ps_mask as not_less, _mm512_cvtss_f32 as first, _mm512_div_ps as div,
    _mm512_fmadd_ps as multiply_add, _mm512_getexp_ps as exponent, _mm512_maskz_scalef_ps as scale,
    _mm512_max_ps as greater, _mm512_min_ps as lesser, _mm512_mul_ps as mul,
    _mm512_rsqrt14_ps as rough_rsqrt, _mm512_set1_ps as splat, _mm512_sqrt_ps as square_root,
    _mm512_sub_ps as sub, _mm512_xor_ps as xor_bits,
};
use core::arch::x86_64::{_mm512_castps_si512 as bits, _mm512_castsi512_ps as floats};

use crate::simd::avx512::UNSIGNED_OR_NAN;

bit_masks!();

with_avx512!(
    pub fn round_down(x: Register) -> Register {
        _mm512_roundscale_ps::<_MM_FROUND_FLOOR>(x)
    }
    pub fn round_up(x: Register) -> Register {
        _mm512_roundscale_ps::<_MM_FROUND_CEIL>(x)
    }
    pub fn round_even(x: Register) -> Register {
        _mm512_roundscale_ps::<_MM_FROUND_NINT>(x)
    }
    pub fn choose(mask: Mask, a: Register, b: Register) -> Register {
        _mm512_mask_blend_ps(mask, b, a)
    }
    pub fn has_nan(a: Register, b: Register) -> bool {
        _mm512_cmpunord_ps_mask(a, b) != 0
    }
    pub fn add_bits(a: Register, b: Register) -> Register {
        floats(_mm512_add_epi32(bits(a), bits(b)))
    }
    pub fn shift_up(x: Register) -> Register {
        floats(_mm512_slli_epi32::<23>(bits(x)))
    }
    pub fn shift_to_top(x: Register) -> Register {
        floats(_mm512_slli_epi32::<30>(bits(x)))
    }
    pub fn shift_down(x: Register) -> Register {
        floats(_mm512_srli_epi32::<23>(bits(x)))
    }
    pub fn mantissa(x: Register) -> Register {
        _mm512_getmant_ps::<_MM_MANT_NORM_P75_1P5, UNSIGNED_OR_NAN>(x)
    }
    pub fn past_eighth(x: Register) -> Register {
        _mm512_reduce_ps::<{ 3 << 4 }>(x)
    }

    pub fn look_up(table: &[f32; 32], index: Register) -> Register {
        // SAFETY: any 128 bytes are two registers.
        let [low, high] = unsafe { core::mem::transmute::<[f32; 32], [Register; 2]>(*table) };
        _mm512_permutex2var_ps(low, bits(index), high)
    }

    pub fn join_masks(masks: [u8; 4]) -> (Mask, Mask) {
        (
            _mm512_kunpackb(masks[1].into(), masks[0].into()),
            _mm512_kunpackb(masks[3].into(), masks[2].into()),
        )
    }

    pub fn split_masks(low: Mask, high: Mask) -> [u8; 4] {
        [low as u8, (low >> 8) as u8, high as u8, (high >> 8) as u8]
    }

    pub fn halves(x: Register) -> (__m256, __m256) {
        (_mm512_castps512_ps256(x), _mm512_extractf32x8_ps::<1>(x))
    }

    pub fn from_halves(low: __m256, high: __m256) -> Register {
        _mm512_insertf32x8::<1>(_mm512_castps256_ps512(low), high)
    }

    pub fn to_integers(low: Register, high: Register) -> [__m512i; 4] {
        let (low, high) = (halves(low), halves(high));
        [truncate(low.0), truncate(low.1), truncate(high.0), truncate(high.1)]
    }

    fn truncate(x: __m256) -> __m512i {
        let whole = _mm512_maskz_cvttps_epi64(_mm256_cmp_ps_mask::<_CMP_ORD_Q>(x, x), x);
        let above = _mm256_cmp_ps_mask::<_CMP_GE_OQ>(x, _mm256_set1_ps(i64::MAX as f32));
        _mm512_mask_set1_epi64(whole, above, i64::MAX)
    }

    pub fn from_integers(x: [__m512i; 4]) -> (Register, Register) {
        (
            from_halves(_mm512_cvtepi64_ps(x[0]), _mm512_cvtepi64_ps(x[1])),
            from_halves(_mm512_cvtepi64_ps(x[2]), _mm512_cvtepi64_ps(x[3])),
        )
    }

    /// Lane `k` below `DISTANCE`, a power of two, becomes lane `k + DISTANCE`.
    pub fn move_down<const DISTANCE: usize>(x: Register) -> Register {
        match DISTANCE {
            8 => _mm512_shuffle_f32x4::<0b11_10_11_10>(x, x),
            4 => _mm512_shuffle_f32x4::<0b01_01_01_01>(x, x),
            2 => _mm512_permute_ps::<0b11_10_11_10>(x),
            _ => _mm512_movehdup_ps(x),
        }
    }

    pub fn reversed(x: Register) -> Register {
        _mm512_permutexvar_ps(
            _mm512_set_epi32(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15),
            x,
        )
    }

    pub fn evens(low: Register, high: Register) -> Register {
        let picks = _mm512_setr_epi32(0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24, 26, 28, 30);
        _mm512_permutex2var_ps(low, picks, high)
    }

    pub fn odds(low: Register, high: Register) -> Register {
        let picks = _mm512_setr_epi32(1, 3, 5, 7, 9, 11, 13, 15, 17, 19, 21, 23, 25, 27, 29, 31);
        _mm512_permutex2var_ps(low, picks, high)
    }

    pub fn spread(x: Register) -> (Register, Register) {
        let low = _mm512_setr_epi32(0, 0, 1, 1, 2, 2, 3, 3, 4, 4, 5, 5, 6, 6, 7, 7);
        let high = _mm512_add_epi32(low, _mm512_set1_epi32(8));
        (_mm512_permutexvar_ps(low, x), _mm512_permutexvar_ps(high, x))
    }
);

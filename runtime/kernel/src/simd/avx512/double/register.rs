//! A register of eight `f64`s.

use core::arch::x86_64::*;
pub use core::arch::x86_64::{
    __m512d as Register, __mmask8 as Mask, _mm512_add_pd as add, _mm512_and_pd as and_bits,
    _mm512_cmpeq_pd_mask as equal, _mm512_cmple_pd_mask as less_equal,
    _mm512_cmplt_pd_mask as less, _mm512_cmpneq_pd_mask as not_equal,
    _mm512_cmpnlt_pd_mask as not_less, _mm512_cvtsd_f64 as first, _mm512_div_pd as div,
    _mm512_fmadd_pd as multiply_add, _mm512_getexp_pd as exponent, _mm512_maskz_scalef_pd as scale,
    _mm512_max_pd as greater, _mm512_min_pd as lesser, _mm512_mul_pd as mul,
    _mm512_rsqrt14_pd as rough_rsqrt, _mm512_set1_pd as splat, _mm512_sqrt_pd as square_root,
    _mm512_sub_pd as sub, _mm512_xor_pd as xor_bits,
};
use core::arch::x86_64::{_mm512_castpd_si512 as bits, _mm512_castsi512_pd as floats};

use crate::simd::avx512::UNSIGNED_OR_NAN;

bit_masks!();

with_avx512!(
    pub fn round_down(x: Register) -> Register {
        _mm512_roundscale_pd::<_MM_FROUND_FLOOR>(x)
    }
    pub fn round_up(x: Register) -> Register {
        _mm512_roundscale_pd::<_MM_FROUND_CEIL>(x)
    }
    pub fn round_even(x: Register) -> Register {
        _mm512_roundscale_pd::<_MM_FROUND_NINT>(x)
    }
    pub fn choose(mask: Mask, a: Register, b: Register) -> Register {
        _mm512_mask_blend_pd(mask, b, a)
    }
    pub fn has_nan(a: Register, b: Register) -> bool {
        _mm512_cmpunord_pd_mask(a, b) != 0
    }
    pub fn add_bits(a: Register, b: Register) -> Register {
        floats(_mm512_add_epi64(bits(a), bits(b)))
    }
    pub fn shift_up(x: Register) -> Register {
        floats(_mm512_slli_epi64::<52>(bits(x)))
    }
    pub fn shift_to_top(x: Register) -> Register {
        floats(_mm512_slli_epi64::<62>(bits(x)))
    }
    pub fn shift_down(x: Register) -> Register {
        floats(_mm512_srli_epi64::<52>(bits(x)))
    }
    pub fn mantissa(x: Register) -> Register {
        _mm512_getmant_pd::<_MM_MANT_NORM_P75_1P5, UNSIGNED_OR_NAN>(x)
    }
    pub fn join_masks(masks: [u8; 2]) -> (Mask, Mask) {
        (masks[0], masks[1])
    }
    pub fn split_masks(low: Mask, high: Mask) -> [u8; 2] {
        [low, high]
    }
    pub fn to_integers(low: Register, high: Register) -> [__m512i; 2] {
        [truncate(low), truncate(high)]
    }

    fn truncate(x: Register) -> __m512i {
        let whole = _mm512_maskz_cvttpd_epi64(equal(x, x), x);
        _mm512_mask_set1_epi64(whole, less_equal(splat(i64::MAX as f64), x), i64::MAX)
    }

    pub fn from_integers(x: [__m512i; 2]) -> (Register, Register) {
        (_mm512_cvtepi64_pd(x[0]), _mm512_cvtepi64_pd(x[1]))
    }

    /// Lane `k` below `DISTANCE`, a power of two, becomes lane `k + DISTANCE`.
    pub fn move_down<const DISTANCE: usize>(x: Register) -> Register {
        match DISTANCE {
            4 => _mm512_shuffle_f64x2::<0b11_10_11_10>(x, x),
            2 => _mm512_shuffle_f64x2::<0b01_01_01_01>(x, x),
            _ => _mm512_unpackhi_pd(x, x),
        }
    }

    pub fn reversed(x: Register) -> Register {
        _mm512_permutexvar_pd(_mm512_set_epi64(0, 1, 2, 3, 4, 5, 6, 7), x)
    }

    pub fn evens(low: Register, high: Register) -> Register {
        _mm512_permutex2var_pd(low, _mm512_setr_epi64(0, 2, 4, 6, 8, 10, 12, 14), high)
    }

    pub fn odds(low: Register, high: Register) -> Register {
        _mm512_permutex2var_pd(low, _mm512_setr_epi64(1, 3, 5, 7, 9, 11, 13, 15), high)
    }

    pub fn spread(x: Register) -> (Register, Register) {
        let low = _mm512_setr_epi64(0, 0, 1, 1, 2, 2, 3, 3);
        let high = _mm512_setr_epi64(4, 4, 5, 5, 6, 6, 7, 7);
        (_mm512_permutexvar_pd(low, x), _mm512_permutexvar_pd(high, x))
    }
);

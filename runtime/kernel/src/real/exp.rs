//! The exponential and its relatives. Each writes `x` as `n * ln(2) + r`, with a whole `n` and a small `r`.

use core::f64::consts::{LN_2, LOG2_E};

use super::coefficients::{Exp, ExpStep, Expm1, Expm1Twice, POWERS_OF_TWO};
use super::polynomial::evaluate;
use super::{abs, by_width, le, lt, mul_add, rounder, select, times_sign};
use crate::simd::{Mask, Real};

#[inline(always)]
pub fn exp<R: Real>(x: R) -> R {
    // The last arguments whose results are normal numbers. Making a subnormal one can take 100 cycles.
    let lowest = R::constant(by_width::<R>(-87.33654, -708.396_418_532_264_1));
    let highest = by_width::<R>(88.72283, 709.782_712_893_384);

    if const { R::AVX512 && !R::DOUBLE } {
        return exp_by_table(x, R::not_less(x, lowest));
    }
    let bounded = if R::AVX512 { R::lesser(R::constant(highest + 1.0), x) } else { x };
    let rounded = mul_add(bounded, R::constant(LOG2_E), R::constant(rounder::<R>()));
    let n = rounded - R::constant(rounder::<R>());
    let r = remainder(bounded, n);
    let near_one = mul_add(evaluate::<Exp, R>(r), r, R::constant(1.0));
    if R::AVX512 {
        return R::scale(R::not_less(x, lowest), near_one, n);
    }
    let finite =
        select(lt(x, lowest), R::constant(0.0), R::add_bits(near_one, R::shift_up(rounded)));
    select(le(x, R::constant(highest)), finite, x + R::constant(f64::INFINITY))
}

/// Here `n` is a multiple of 1/32. A table has the power of its fraction, and `scale` takes its floor.
#[inline(always)]
fn exp_by_table<R: Real>(x: R, nonzero: R::Mask) -> R {
    let rounder = R::constant(rounder::<R>() / 32.0);
    let rounded = mul_add(x, R::constant(LOG2_E), rounder);
    let n = rounded - rounder;
    let high = f64::from(LN_2 as f32);
    let r = mul_add(n, R::constant(high - LN_2), mul_add(n, R::constant(-high), x));
    // A huge `x` needs no bound. The quadratic is positive at any `r`, and an infinite `n` scales
    // even a NaN to infinity.
    let power = R::look_up(POWERS_OF_TWO, rounded);
    R::scale(nonzero, mul_add(power * r, evaluate::<ExpStep, R>(r), power), n)
}

#[inline(always)]
pub fn sigmoid<R: Real>(x: R) -> R {
    // Where the exponential is infinite, the true result is subnormal, and this gives zero.
    R::constant(1.0) / (R::constant(1.0) + exp(-x))
}

#[inline(always)]
pub fn expm1<R: Real>(x: R) -> R {
    let bounded =
        R::greater(R::constant(-40.0), R::lesser(R::constant(by_width::<R>(89.0, 710.0)), x));
    // `2^n` may overflow where the result does not, so work with halves.
    let rounder = R::constant(rounder::<R>() + bias::<R>() - 1.0);
    let rounded = mul_add(bounded, R::constant(LOG2_E), rounder);
    let (n, half_scale) = (rounded - rounder, R::shift_up(rounded));
    let small = expm1_near_zero(remainder(bounded, n));
    let half = mul_add(half_scale, small, half_scale - R::constant(0.5));
    select(lt(abs(x), R::constant(1e-30)), x, half + half)
}

#[inline(always)]
pub fn tanh<R: Real>(x: R) -> R {
    let grown = expm1_of_twice(R::lesser(R::constant(20.0), abs(x)));
    times_sign(grown / (grown + R::constant(2.0)), x)
}

/// `expm1(2 * x)`, for `|x| <= 20`. Its error grows with `x`, more slowly than its callers damp it.
#[inline(always)]
pub(super) fn expm1_of_twice<R: Real>(x: R) -> R {
    let rounder = R::constant(rounder::<R>() + bias::<R>());
    let rounded = mul_add(x, R::constant(2.0 * LOG2_E), rounder);
    let h = mul_add(rounded - rounder, R::constant(-LN_2 / 2.0), x);
    let (scale, slope) =
        (R::shift_up(rounded), mul_add(evaluate::<Expm1Twice, R>(h), h, R::constant(2.0)));
    mul_add(scale * h, slope, scale - R::constant(1.0))
}

/// `2^n * exp(r)`, more exactly than `exp` gives it. `|n|` is at most 250, or 2,000 in `f64`.
#[inline(always)]
pub(super) fn scaled_exp<R: Real>(n: R, r: R) -> R {
    let value = R::constant(1.0) + expm1_near_zero(r);
    if R::AVX512 {
        return R::scale(R::Mask::splat(true), value, n);
    }
    // Two factors reach the subnormals and the infinities.
    let rounder = R::constant(rounder::<R>() + bias::<R>());
    let first = mul_add(n, R::constant(0.5), rounder);
    let second = n - (first - rounder) + rounder;
    value * R::shift_up(first) * R::shift_up(second)
}

/// `x - n * ln(2)`, with no more than the result's own rounding error.
#[inline(always)]
pub(super) fn remainder<R: Real>(x: R, n: R) -> R {
    // The high part has so few bits that its product with `n` is exact.
    let high = by_width::<R>(0.693_145_751_953_125, 0.693_147_180_369_123_8);
    let low = by_width::<R>(1.428_606_820_309_417_3e-6, 1.908_214_929_270_587_7e-10);
    mul_add(n, R::constant(-low), mul_add(n, R::constant(-high), x))
}

#[inline(always)]
fn expm1_near_zero<R: Real>(r: R) -> R {
    mul_add(evaluate::<Expm1, R>(r), r * r, r)
}

/// What a float's exponent field holds for `2^0`.
#[inline(always)]
pub(super) const fn bias<R: Real>() -> f64 {
    by_width::<R>(127.0, 1023.0)
}

//! The logarithm and its relatives.

use core::f64::consts::{LN_2, LOG2_E};

use super::coefficients::{Atanh, AtanhToThird, Log, LogToTwo};
use super::exp::{bias, exp};
use super::polynomial::{Polynomial, evaluate};
use super::{abs, by_width, copy_sign, eq, le, lt, mul_add, select};
use crate::simd::{Mask, Real, rarely};

#[inline(always)]
pub fn log<R: Real>(x: R) -> R {
    let (exponent, mantissa) = split(x);
    mul_add(exponent, R::constant(LN_2), log1p_small::<Log, Atanh, R>(mantissa - R::constant(1.0)))
}

#[inline(always)]
pub fn log2<R: Real>(x: R) -> R {
    let (exponent, mantissa) = split(x);
    mul_add(
        log1p_small::<Log, Atanh, R>(mantissa - R::constant(1.0)),
        R::constant(LOG2_E),
        exponent,
    )
}

#[inline(always)]
pub fn log1p<R: Real>(x: R) -> R {
    let one = R::constant(1.0);
    let sum = one + x;
    // What the sum's rounding lost. It is NaN only where the logarithm is not finite, and must not spoil that.
    let correction = R::greater((x - (sum - one)) / sum, -one);
    copy_sign(log(sum) + correction, x)
}

#[inline(always)]
pub fn softplus<R: Real>(x: R) -> R {
    R::greater(x, R::constant(0.0)) + softplus_of_negative(-abs(x))
}

#[inline(always)]
pub fn logaddexp<R: Real>(a: R, b: R) -> R {
    // Equal infinities have no difference to speak of.
    let gap = select(eq(a, b), R::constant(0.0), a - b);
    R::greater(a, b) + softplus_of_negative(-abs(gap))
}

/// A NaN gives NaN, which callers rely on.
#[inline(always)]
fn softplus_of_negative<R: Real>(x: R) -> R {
    log1p_small::<LogToTwo, AtanhToThird, R>(exp(x))
}

/// `log(1 + f)` within the span of the fits. In `f64`, a division is cheaper than the terms it saves.
#[inline(always)]
fn log1p_small<Direct: Polynomial, ByAtanh: Polynomial, R: Real>(f: R) -> R {
    if R::DOUBLE {
        let s = f / (f + R::constant(2.0));
        // `2 * s` is `f - s * f`, which keeps the division's error out of the leading term.
        mul_add(s, mul_add(evaluate::<ByAtanh, R>(s * s), s * s, -f), f)
    } else {
        mul_add(evaluate::<Direct, R>(f) * f, f, f)
    }
}

/// Writes `x` as `2^exponent * mantissa`, with the mantissa in `0.75..1.5`. Where the logarithm is
/// infinite, so is the exponent, and where it is NaN, so is the exponent.
#[inline(always)]
pub(super) fn split<R: Real>(x: R) -> (R, R) {
    if R::AVX512 {
        let mantissa = R::mantissa(x);
        return (R::exponent(x) - R::exponent(mantissa), mantissa);
    }
    let (zero, infinity) = (R::constant(0.0), R::constant(f64::INFINITY));
    let normal = le(R::constant(by_width::<R>(f32::MIN_POSITIVE as f64, f64::MIN_POSITIVE)), x);
    if (normal & lt(x, infinity)).all() {
        return split_normal(x);
    }
    rarely();
    let (exponent, mantissa) =
        split_normal(select(normal, x, x * R::constant((1u64 << 60) as f64)));
    let exponent = select(normal, exponent, exponent - R::constant(60.0));
    let not_positive = select(eq(x, zero), -infinity, R::constant(f64::NAN));
    (select(lt(zero, x), select(eq(x, infinity), x, exponent), not_positive), mantissa)
}

#[inline(always)]
fn split_normal<R: Real>(x: R) -> (R, R) {
    let fraction_range: u64 = if R::DOUBLE { 1 << 52 } else { 1 << 23 };
    // Adding half of the range carries a mantissa of 1.5 or more into the exponent.
    let carried = R::add_bits(x, R::with_bits(fraction_range / 2));
    let fraction = R::and_bits(carried, R::with_bits(fraction_range - 1));
    let field = R::xor_bits(R::shift_down(carried), R::constant(fraction_range as f64));
    (
        field - R::constant(fraction_range as f64 + bias::<R>()),
        R::add_bits(fraction, R::constant(0.75)),
    )
}

//! `x^y`, as `2^(y * log2(x))`. The product magnifies the logarithm's error, so both are wide.

use core::f64::consts::{LN_2, LOG2_E};

use super::coefficients::Log2Tail;
use super::exp::scaled_exp;
use super::log::split;
use super::polynomial::evaluate;
use super::wide::Wide;
use super::{
    abs, by_width, eq, is_inf, lt, mul_add, ne, round, rounder, select, shared, times_sign,
};
use crate::simd::{Mask, Real};

shared! {
    /// The special cases are those of IEEE 754.
    pub fn pow(x, y) {
        let (zero, one) = (R::constant(0.0), R::constant(1.0));
        let magnitude = exp2(log2(abs(x)), y);
        let is_one = eq(y, zero) | (eq(abs(x), one) & is_inf(y)) | eq(x, one);
        let magnitude = select(is_one, one, magnitude);
        if lt(zero, x).all() {
            return magnitude;
        }
        let half = y * R::constant(0.5);
        let fractional = ne(round(y), y);
        let odd = !fractional & ne(round(half), half);
        let signed = select(odd, times_sign(magnitude, x), magnitude);
        select(fractional & lt(x, zero) & !is_inf(x), R::constant(f64::NAN), signed)
    }
}

/// The series of `2 * atanh(s) / ln(2)`, where the mantissa is `(1 + s) / (1 - s)`.
#[inline(always)]
fn log2<R: Real>(x: R) -> Wide<R> {
    let (exponent, mantissa) = split(x);
    let above = mantissa - R::constant(1.0);
    let below = Wide::sum(R::constant(2.0), above);
    let high = above / below.high;
    let back = Wide::product(high, below.high);
    let missed = mul_add(-high, below.low, above - back.high - back.low);
    // `1 / below` is `(1 - s) / 2`.
    let s = Wide { high, low: missed * mul_add(high, R::constant(-0.5), R::constant(0.5)) };

    let z = s.times(s);
    let first = Wide::constant(2.0 * LOG2_E, 4.071_054_748_186_206_6e-17);
    let second = Wide::constant(0.961_796_693_925_975_6, 5.057_761_664_812_590_7e-17);
    let tail = Wide::exactly(z.high * evaluate::<Log2Tail, R>(z.high));
    Wide::exactly(exponent).plus(s.times(first.plus(z.times(second.plus(tail)))))
}

/// `2^(logarithm * y)`.
#[inline(always)]
fn exp2<R: Real>(logarithm: Wide<R>, y: R) -> R {
    let product = Wide::product(logarithm.high, y);
    let bound = R::constant(by_width::<R>(200.0, 1500.0));
    let low = select(
        lt(abs(product.high), bound),
        mul_add(logarithm.low, y, product.low),
        R::constant(0.0),
    );
    let high = R::greater(-bound, R::lesser(bound, product.high));
    let n = high + R::constant(rounder::<R>()) - R::constant(rounder::<R>());
    scaled_exp(n, (high - n + low) * R::constant(LN_2))
}

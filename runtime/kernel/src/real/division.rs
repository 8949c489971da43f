//! Python's `//` and `%`, except that a zero divisor follows IEEE 754.

use super::{abs, by_width, copy_sign, floor, lt, mul_add, select, shared, times_sign};
use crate::simd::{Mask, Real};

shared! {
    pub fn floor_div(a, b) { divide(a, b).0 }
}

shared! {
    pub fn floor_mod(a, b) { divide(a, b).1 }
}

#[inline(always)]
fn divide<R: Real>(a: R, b: R) -> (R, R) {
    // Rounding can carry the quotient up to the next whole number. The exact remainder shows when.
    let guess = floor(a / b);
    let too_high = lt(times_sign(mul_add(-guess, b, a), b), R::constant(0.0));
    let mut quotient = select(too_high, guess - R::constant(1.0), guess);
    let mut remainder = copy_sign(mul_add(-quotient, b, a), b);

    let countable = lt(abs(guess), R::constant(by_width::<R>(8e6, 1e15)));
    if !(R::FUSED && (countable & lt(abs(b), R::constant(f64::INFINITY))).all()) {
        for lane in 0..R::COUNT {
            let (whole, rest) = divide_exactly(a.get(lane), b.get(lane));
            quotient.set(lane, whole);
            remainder.set(lane, rest);
        }
    }
    (quotient, remainder)
}

#[inline(never)]
fn divide_exactly(a: f64, b: f64) -> (f64, f64) {
    if b == 0.0 {
        return (a / b, f64::NAN);
    }
    let rest = a % b;
    let whole = ((a - rest) / b).round_ties_even();
    let wraps = rest != 0.0 && (rest < 0.0) != (b < 0.0);
    let (whole, rest) = if wraps { (whole - 1.0, rest + b) } else { (whole, rest) };
    (whole.copysign(a / b), rest.copysign(b))
}

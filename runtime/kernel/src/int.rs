//! Integer functions, on an `i64` or on a vector's `i64` lanes.
//!
//! All wrap, and none panics. A zero divisor or a negative exponent gives some value, so a kernel
//! checks for those first.

use crate::abi::DType;
use crate::simd::Integer;

#[inline(always)]
pub fn select<I: Integer>(mask: I::Mask, a: I, b: I) -> I {
    I::choose(mask, a, b)
}

macro_rules! binary {
    ($($name:ident($a:ident, $b:ident) -> $result:ty = $value:expr;)*) => {$(
        #[inline(always)]
        pub fn $name<I: Integer>($a: I, $b: I) -> $result {
            $value
        }
    )*};
}

binary! {
    lt(a, b) -> I::Mask = I::less(a, b);
    le(a, b) -> I::Mask = !I::less(b, a);
    gt(a, b) -> I::Mask = I::less(b, a);
    ge(a, b) -> I::Mask = !I::less(a, b);
    eq(a, b) -> I::Mask = I::equal(a, b);
    ne(a, b) -> I::Mask = !I::equal(a, b);
    add(a, b) -> I = I::plus(a, b);
    sub(a, b) -> I = I::minus(a, b);
    mul(a, b) -> I = I::times(a, b);
    bit_and(a, b) -> I = I::and(a, b);
    bit_or(a, b) -> I = I::or(a, b);
    bit_xor(a, b) -> I = I::xor(a, b);
    shift_left(x, count) -> I = I::shift_up(x, count);
    shift_right(x, count) -> I = I::shift_down_signed(x, count);
    min(a, b) -> I = I::choose(I::less(b, a), b, a);
    max(a, b) -> I = I::choose(I::less(a, b), b, a);
    floor_div(a, b) -> I = each_lane(a, b, quotient);
    floor_mod(a, b) -> I = each_lane(a, b, remainder);
    pow(base, exponent) -> I = each_lane(base, exponent, power);
}

#[inline(always)]
pub fn neg<I: Integer>(x: I) -> I {
    I::minus(I::splat(0), x)
}

#[inline(always)]
pub fn abs<I: Integer>(x: I) -> I {
    max(x, neg(x))
}

#[inline(always)]
pub fn sign<I: Integer>(x: I) -> I {
    max(min(x, I::splat(1)), I::splat(-1))
}

/// Saturates as a store to an integer dtype would.
#[inline(always)]
pub fn cast<I: Integer>(x: I, dtype: DType) -> I {
    let highest = i64::MAX >> (64 - 8 * dtype.bytes());
    let (lowest, highest) = if dtype == DType::UInt8 { (0, 255) } else { (!highest, highest) };
    min(max(x, I::splat(lowest)), I::splat(highest))
}

/// Whether `value` is not in `0..size`.
#[inline(always)]
pub fn outside<I: Integer>(value: I, size: i64) -> I::Mask {
    // Moving zero to the lowest value makes one signed comparison do for both ends.
    let size = if size < 0 { 0 } else { size };
    ge(I::plus(value, I::splat(i64::MIN)), I::splat(size + i64::MIN))
}

#[inline(always)]
fn each_lane<I: Integer>(a: I, b: I, function: impl Fn(i64, i64) -> i64) -> I {
    #[inline(never)]
    fn shared(a: &mut [i64], b: &[i64], function: impl Fn(i64, i64) -> i64) {
        a.iter_mut().zip(b).for_each(|(a, &b)| *a = function(*a, b));
    }

    if const { size_of::<I>() == size_of::<i64>() } {
        return I::splat(function(a.as_slice()[0], b.as_slice()[0]));
    }
    let mut result = a;
    shared(result.as_mut_slice(), b.as_slice(), function);
    result
}

#[inline]
fn quotient(a: i64, b: i64) -> i64 {
    match b {
        0 => 0,
        1.. if b & (b - 1) == 0 => a >> b.trailing_zeros(),
        _ => a.wrapping_div(b) - i64::from(a.wrapping_rem(b) != 0 && (a ^ b) < 0),
    }
}

#[inline]
fn remainder(a: i64, b: i64) -> i64 {
    a.wrapping_sub(quotient(a, b).wrapping_mul(b))
}

#[inline]
fn power(mut base: i64, mut exponent: i64) -> i64 {
    let mut result = 1i64;
    while exponent > 0 {
        if exponent & 1 == 1 {
            result = result.wrapping_mul(base);
        }
        base = base.wrapping_mul(base);
        exponent >>= 1;
    }
    result
}

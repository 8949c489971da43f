//! The error function and its complement.

use core::f64::consts::LOG2_E;

use super::coefficients::{ERF_PIECES, ErfExponent, ErfSmall, ErfcDouble, ErfcSingle};
use super::exp::{expm1_of_twice, remainder, scaled_exp};
use super::polynomial::evaluate;
use super::wide::Wide;
use super::{abs, by_width, copy_sign, lt, mul_add, rounder, select, shared, times_sign};
use crate::simd::Real;

shared! {
    pub fn erf(x) if (R::DOUBLE) {
        if R::DOUBLE {
            let small = mul_add(x, evaluate::<ErfSmall, R>(x * x), x);
            let large = times_sign(R::constant(1.0) - erfc_of_magnitude(x), x);
            select(lt(abs(x), R::constant(1.0)), small, large)
        } else if R::AVX512 {
            times_sign(erf_by_pieces(abs(x)), x)
        } else {
            let a = R::lesser(R::constant(4.0), abs(x));
            copy_sign(expm1_of_twice(a * evaluate::<ErfExponent, R>(a)), x)
        }
    }
}

shared! {
    pub fn erfc(x) if (R::DOUBLE) {
        let tail = erfc_of_magnitude(x);
        select(lt(x, R::constant(0.0)), R::constant(2.0) - tail, tail)
    }
}

/// A permute picks each lane's coefficients, so a low degree is enough.
#[inline(always)]
fn erf_by_pieces<R: Real>(a: R) -> R {
    let piece = R::lesser(a, R::constant(31.0 / 8.0)) + R::constant(rounder::<R>() / 8.0);
    let r = R::past_eighth(a);
    let value = mul_add(R::look_up(&ERF_PIECES[4], piece), r, R::look_up(&ERF_PIECES[3], piece));
    let value = mul_add(value, r, R::look_up(&ERF_PIECES[2], piece));
    let value = mul_add(value, r, R::look_up(&ERF_PIECES[1], piece));
    mul_add(value, r, R::look_up(&ERF_PIECES[0], piece))
}

#[inline(always)]
fn erfc_of_magnitude<R: Real>(x: R) -> R {
    // The result at this bound rounds to zero.
    let a = R::lesser(R::constant(by_width::<R>(10.1, 27.3)), abs(x));
    let t = (a - R::constant(3.0)) / (a + R::constant(3.0));
    let slope = if R::DOUBLE { evaluate::<ErfcDouble, R>(t) } else { evaluate::<ErfcSingle, R>(t) };

    let square = Wide::product(-a, a);
    let rounder = R::constant(rounder::<R>());
    let n = mul_add(square.high, R::constant(LOG2_E), rounder) - rounder;
    scaled_exp(n, remainder(square.high, n) + square.low) / mul_add(a, slope, R::constant(1.0))
}

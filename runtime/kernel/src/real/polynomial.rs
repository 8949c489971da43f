//! Evaluates the fitted polynomials.

use crate::simd::Real;

/// Coefficients for each width, lowest power first. A width that is never used has none.
pub trait Polynomial {
    const SINGLE: &[f32];
    const DOUBLE: &[f64];
}

/// Horner's rule. It is unrolled by constant conditions, so unused steps never reach the optimiser.
#[inline(always)]
pub fn evaluate<P: Polynomial, R: Real>(x: R) -> R {
    let mut value = R::constant(const { from_top::<P, R>(0) });
    macro_rules! steps {
        ($($k:literal)*) => {$(
            if const { $k < length::<P, R>() } {
                value = R::multiply_add(value, x, R::constant(const { from_top::<P, R>($k) }));
            }
        )*};
    }
    steps!(1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24);
    const { assert!(length::<P, R>() <= 25) };
    value
}

const fn length<P: Polynomial, R: Real>() -> usize {
    if R::DOUBLE { P::DOUBLE.len() } else { P::SINGLE.len() }
}

const fn from_top<P: Polynomial, R: Real>(k: usize) -> f64 {
    match length::<P, R>().checked_sub(k + 1) {
        Some(power) if R::DOUBLE => P::DOUBLE[power],
        Some(power) => P::SINGLE[power] as f64,
        None => 0.0,
    }
}

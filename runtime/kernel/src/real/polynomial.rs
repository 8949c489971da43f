//! Evaluates the fitted polynomials.

use crate::simd::Real;

/// Coefficients for each width, lowest power first. A width that is never used has none.
pub trait Polynomial {
    const SINGLE: &[f32];
    const DOUBLE: &[f64];
}

#[inline(always)]
pub fn evaluate<P: Polynomial, R: Real>(x: R) -> R {
    const { assert!(length::<P, R>() <= 26, "`horner` needs more steps") };
    if const { length::<P, R>() < if R::AVX512 { 10 } else { 8 } } {
        return horner::<P, R, 0, 1>(x);
    }
    // For one more multiplication, the even and odd powers run side by side.
    let square = x * x;
    R::multiply_add(horner::<P, R, 1, 2>(square), x, horner::<P, R, 0, 2>(square))
}

/// Horner's rule on every `STEP`th coefficient from `FIRST`. It is unrolled by constant conditions,
/// so that unused steps never reach the optimiser.
#[inline(always)]
fn horner<P: Polynomial, R: Real, const FIRST: usize, const STEP: usize>(x: R) -> R {
    let mut value = R::constant(const { from_top::<P, R>(FIRST, STEP, 0) });
    macro_rules! steps {
        ($($k:literal)*) => {$(
            if const { FIRST + $k * STEP < length::<P, R>() } {
                let next = R::constant(const { from_top::<P, R>(FIRST, STEP, $k) });
                value = R::multiply_add(value, x, next);
            }
        )*};
    }
    steps!(1 2 3 4 5 6 7 8 9 10 11 12);
    value
}

const fn length<P: Polynomial, R: Real>() -> usize {
    if R::DOUBLE { P::DOUBLE.len() } else { P::SINGLE.len() }
}

const fn from_top<P: Polynomial, R: Real>(first: usize, step: usize, k: usize) -> f64 {
    let count = length::<P, R>().saturating_sub(first).div_ceil(step);
    match count.checked_sub(k + 1) {
        Some(place) if R::DOUBLE => P::DOUBLE[first + place * step],
        Some(place) => P::SINGLE[first + place * step] as f64,
        None => 0.0,
    }
}

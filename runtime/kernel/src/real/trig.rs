//! The circular functions and their inverses.

use core::f64::consts::{FRAC_2_PI, FRAC_PI_2, PI};

use super::coefficients::{Atan, Cos, Sin};
use super::polynomial::evaluate;
use super::{abs, eq, gt, lt, mul_add, rounder, select, shared, times_sign};
use crate::simd::{Mask, Real, rarely};

/// Replaces the lanes of `$near` whose angle is past `reach` by the platform's `f64` function, which
/// reduces any angle exactly.
macro_rules! or_far {
    ($near:expr, $function:ident($x:ident)) => {{
        shared! {
            fn mend(x, near) {
                let mut result = near;
                for lane in (0..R::COUNT).filter(|&lane| x.get(lane).abs() > reach::<R>()) {
                    result.set(lane, x.get(lane).$function());
                }
                result
            }
        }
        let near = $near;
        if gt(abs($x), R::constant(reach::<R>())).any() {
            rarely();
            mend($x, near)
        } else {
            near
        }
    }};
}

#[inline(always)]
pub fn sin<R: Real>(x: R) -> R {
    let angle = Reduced::new(x);
    or_far!(times_sign(angle.sine_at(angle.quarters), x), sin(x))
}

#[inline(always)]
pub fn cos<R: Real>(x: R) -> R {
    let angle = Reduced::new(x);
    or_far!(angle.sine_at(angle.quarters + R::constant(1.0)), cos(x))
}

shared! {
    pub fn tan(x) {
        let Reduced { quarters, sin, cos } = Reduced::new(x);
        let even = is_even(quarters);
        or_far!(times_sign(select(even, sin, -cos) / select(even, cos, sin), x), tan(x))
    }
}

shared! {
    pub fn atan(x) if (R::DOUBLE) {
        times_sign(first_quadrant(abs(x), R::constant(1.0)), x)
    }
}

shared! {
    pub fn atan2(y, x) {
        let (zero, one) = (R::constant(0.0), R::constant(1.0));
        // Two zeros, or two infinities, have no ratio.
        let tied = eq(abs(y), abs(x));
        let rise = select(tied & gt(abs(y), zero), one, abs(y));
        let angle = first_quadrant(rise, select(tied, one, abs(x)));
        times_sign(select(lt(times_sign(one, x), zero), R::constant(PI) - angle, angle), y)
    }
}

#[inline(always)]
fn first_quadrant<R: Real>(rise: R, run: R) -> R {
    let steep = gt(rise, run);
    let t = select(steep, run, rise) / select(steep, rise, run);
    let angle = mul_add(evaluate::<Atan, R>(t * t) * (t * t), t, t);
    select(steep, R::constant(FRAC_PI_2) - angle, angle)
}

/// An angle's magnitude, as a whole number of quarter turns and a small rest.
#[derive(Clone, Copy)]
struct Reduced<R> {
    /// The count is in the lowest bits.
    quarters: R,
    /// Of the rest.
    sin: R,
    cos: R,
}

impl<R: Real> Reduced<R> {
    #[inline(always)]
    fn new(x: R) -> Self {
        let rounder = R::constant(rounder::<R>());
        let quarters = mul_add(abs(x), R::constant(FRAC_2_PI), rounder);
        let (n, parts) = (quarters - rounder, const { quarter_turn::<R>() });
        let mut r = mul_add(n, R::constant(-parts[0]), abs(x));
        r = mul_add(n, R::constant(-parts[1]), r);
        r = mul_add(n, R::constant(-parts[2]), r);
        if !R::FUSED {
            r = mul_add(n, R::constant(-parts[3]), r);
            r = mul_add(n, R::constant(-parts[4]), r);
        }
        let z = r * r;
        let sin = mul_add(evaluate::<Sin, R>(z) * z, r, r);
        Self { quarters, sin, cos: mul_add(evaluate::<Cos, R>(z), z, R::constant(1.0)) }
    }

    /// The sine of the rest plus that many quarter turns.
    #[inline(always)]
    fn sine_at(self, quarters: R) -> R {
        times_sign(select(is_even(quarters), self.sin, self.cos), R::shift_to_top(quarters))
    }
}

#[inline(always)]
fn is_even<R: Real>(quarters: R) -> R::Mask {
    // The only bit of 2.0 is the one below the sign.
    eq(R::and_bits(R::shift_to_top(quarters), R::constant(2.0)), R::constant(0.0))
}

/// The largest angle that `quarter_turn` reduces well.
#[inline(always)]
const fn reach<R: Real>() -> f64 {
    match (R::DOUBLE, R::FUSED) {
        (false, false) => 8192.0,
        (true, true) => 1e12,
        _ => 1_048_576.0,
    }
}

/// Parts that add up to `pi / 2`. Without a fused multiply-add, all but the last are so short that their
/// products with a count are exact.
const fn quarter_turn<R: Real>() -> [f64; 5] {
    match (R::DOUBLE, R::FUSED) {
        (false, true) => {
            [1.5707963705062866, -4.371138828673793e-8, -1.7151245100058819e-15, 0.0, 0.0]
        }
        (true, true) => [FRAC_PI_2, 6.123233995736766e-17, -1.4973849048591698e-33, 0.0, 0.0],
        (false, false) => [
            1.5703125,
            0.0004837512969970703,
            7.549533620476723e-8,
            2.5632829192545614e-12,
            6.123234262925839e-17,
        ],
        (true, false) => [
            1.5707963267341256,
            6.077100506303966e-11,
            2.0222662487111665e-21,
            8.478427660348229e-32,
            2.0670321098263988e-43,
        ],
    }
}

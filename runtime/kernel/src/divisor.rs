//! Division by a value that does not change in a loop.

use crate::real::{abs, by_width, le, select};
use crate::simd::{Mask, Real, Vector, rarely};

/// Multiplies by the reciprocal in lanes where it and the divisor are normal numbers, and divides in the rest.
#[derive(Clone, Copy)]
pub struct Divisor<R: Real> {
    divisor: R,
    reciprocal: R,
    all_normal: bool,
}

impl<R: Real> Divisor<R> {
    #[inline(always)]
    pub fn new(divisor: R) -> Self {
        let reciprocal = R::constant(1.0) / divisor;
        Self { divisor, reciprocal, all_normal: has_normal_reciprocal(divisor).all() }
    }

    #[inline(always)]
    pub fn divide(self, x: R) -> R {
        let product = x * self.reciprocal;
        if self.all_normal {
            return product;
        }
        rarely();
        select(has_normal_reciprocal(self.divisor), product, x / self.divisor)
    }
}

impl<V: Vector> Divisor<V> {
    #[inline(always)]
    pub fn splat(single: Divisor<V::Scalar>) -> Self {
        let Divisor { divisor, reciprocal, all_normal } = single;
        Self { divisor: V::splat(divisor), reciprocal: V::splat(reciprocal), all_normal }
    }
}

#[inline(always)]
fn has_normal_reciprocal<R: Real>(divisor: R) -> R::Mask {
    let smallest = by_width::<R>(f32::MIN_POSITIVE as f64, f64::MIN_POSITIVE);
    let magnitude = abs(divisor);
    le(R::constant(smallest), magnitude) & le(magnitude, R::constant(1.0 / smallest))
}

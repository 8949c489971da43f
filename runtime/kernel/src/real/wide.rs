//! Numbers with about twice the precision of a lane, for steps whose error would be magnified.

use super::mul_add;
use crate::simd::Real;

/// The sum of two floats, of which `low` is about as small as the rounding error of `high`.
#[derive(Clone, Copy)]
pub struct Wide<R> {
    pub high: R,
    pub low: R,
}

impl<R: Real> Wide<R> {
    /// `high + low`, which are `f64`s, to the precision of this type.
    #[inline(always)]
    pub fn constant(high: f64, low: f64) -> Self {
        let low = if R::DOUBLE { low } else { high - high as f32 as f64 };
        Self { high: R::constant(high), low: R::constant(low) }
    }

    /// The sum, given that `large` is zero or has an exponent no less than `small`'s.
    #[inline(always)]
    pub fn sum(large: R, small: R) -> Self {
        let high = large + small;
        Self { high, low: small - (high - large) }
    }

    #[inline(always)]
    pub fn product(a: R, b: R) -> Self {
        let high = a * b;
        if R::FUSED {
            return Self { high, low: mul_add(a, b, -high) };
        }
        // Halves of the mantissa multiply without rounding.
        let upper_half = R::with_bits(u64::MAX << if R::DOUBLE { 27 } else { 12 });
        let (a_top, b_top) = (R::and_bits(a, upper_half), R::and_bits(b, upper_half));
        let (a_rest, b_rest) = (a - a_top, b - b_top);
        Self { high, low: a_top * b_top - high + a_top * b_rest + a_rest * b_top + a_rest * b_rest }
    }

    /// Adds a number that is smaller, as in `sum`.
    #[inline(always)]
    pub fn plus(self, small: Self) -> Self {
        let Self { high, low } = Self::sum(self.high, small.high);
        Self { high, low: low + (self.low + small.low) }
    }

    #[inline(always)]
    pub fn times(self, other: Self) -> Self {
        let Self { high, low } = Self::product(self.high, other.high);
        Self { high, low: mul_add(self.high, other.low, mul_add(self.low, other.high, low)) }
    }

    /// Adding a negative zero changes nothing, so the compiler drops it.
    #[inline(always)]
    pub fn exactly(x: R) -> Self {
        Self { high: x, low: R::constant(-0.0) }
    }
}

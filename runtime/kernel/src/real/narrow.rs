//! Floats narrower than a lane: rounding to any dtype, and the codes of the 8-bit floats.

use super::{abs, by_width, floor, is_nan, le, lt, mul_add, rounder, select, times_sign};
use crate::abi::DType;
use crate::simd::Real;

#[derive(Clone, Copy)]
pub(crate) struct Format {
    pub fraction_bits: u32,
    /// The exponent of the smallest normal number.
    pub lowest: i32,
    pub largest: f64,
    /// What a magnitude beyond the largest becomes.
    overflow: f64,
}

impl Format {
    #[inline(always)]
    pub const fn of(dtype: DType) -> Self {
        let (fraction_bits, lowest, largest) = match dtype {
            DType::Float8E4M3Fn => (3, -6, 448.0),
            DType::Float8E5M2 => (2, -14, 57344.0),
            DType::Float16 => (10, -14, 65504.0),
            DType::BFloat16 => (7, -126, f32::from_bits(0x7f7f_0000) as f64),
            _ => (23, -126, f32::MAX as f64),
        };
        let overflow = if dtype.is_float8() { largest } else { f64::INFINITY };
        Self { fraction_bits, lowest, largest, overflow }
    }

    /// The power of two of a magnitude's exponent in this format, and a number at which a lane has
    /// the spacing that the format has there. Adding that rounds the magnitude.
    #[inline(always)]
    fn anchor<R: Real>(self, magnitude: R) -> (R, R) {
        let power = R::and_bits(magnitude, R::constant(f64::INFINITY));
        let power = R::greater(power, R::constant(power_of_two(self.lowest)));
        let dropped = lane_fraction_bits::<R>() as i32 - self.fraction_bits as i32;
        (power, power * R::constant(power_of_two(dropped)))
    }
}

/// Rounds to a float dtype as a store would.
#[inline(always)]
pub fn cast<R: Real>(x: R, dtype: DType) -> R {
    match dtype {
        DType::Float64 => x,
        DType::Float32 if !R::DOUBLE => x,
        // This one has a lane's whole range, which leaves no room for an anchor.
        DType::BFloat16 if !R::DOUBLE => {
            let last = R::xor_bits(R::and_bits(x, R::with_bits(1 << 16)), R::constant(1.0));
            let is_even = R::equal(last, R::constant(1.0));
            let half = select(is_even, R::with_bits(0x7fff), R::with_bits(0x8000));
            select(is_nan(x), x, R::and_bits(R::add_bits(x, half), R::with_bits(0xffff_0000)))
        }
        _ => {
            let format = Format::of(dtype);
            let magnitude = R::lesser(R::constant(2.0 * format.largest), abs(x));
            let (_, anchor) = format.anchor(magnitude);
            let rounded = (magnitude + anchor) - anchor;
            let overflows = lt(R::constant(format.largest), rounded);
            times_sign(select(overflows, R::constant(format.overflow), rounded), x)
        }
    }
}

/// The byte of an 8-bit float that is nearest to `x`, as a whole number.
#[inline(always)]
pub fn to_float8<R: Real>(x: R, dtype: DType) -> R {
    let format = Format::of(dtype);
    let magnitude = R::lesser(abs(x), R::constant(format.largest));
    let (power, anchor) = format.anchor(magnitude);
    // The steps from zero include a normal number's leading one, which carries into the exponent.
    let steps = whole(R::xor_bits(magnitude + anchor, anchor));
    let bias = by_width::<R>(127.0, 1023.0) + f64::from(format.lowest);
    let exponent = whole(R::shift_down(power)) - R::constant(bias);
    let code = mul_add(exponent, R::constant(f64::from(1 << format.fraction_bits)), steps);
    let is_negative = lt(times_sign(R::constant(1.0), x), R::constant(0.0));
    select(is_nan(x), R::constant(127.0), select(is_negative, code + R::constant(128.0), code))
}

/// The value of an 8-bit float, whose byte is the whole number `code`.
#[inline(always)]
pub fn from_float8<R: Real>(code: R, dtype: DType) -> R {
    let format = Format::of(dtype);
    let is_negative = le(R::constant(128.0), code);
    let code = select(is_negative, code - R::constant(128.0), code);
    let per_exponent = f64::from(1 << format.fraction_bits);
    let above_lowest = floor(mul_add(code, R::constant(1.0 / per_exponent), R::constant(-1.0)));
    let above_lowest = R::greater(above_lowest, R::constant(0.0));
    let steps = mul_add(above_lowest, R::constant(-per_exponent), code);
    let bias =
        by_width::<R>(127.0, 1023.0) + f64::from(format.lowest - format.fraction_bits as i32);
    let value = steps * R::shift_up(above_lowest + R::constant(bias + rounder::<R>()));
    // Past the largest come the codes of NaN, and in one format that of infinity first.
    let mut special = R::constant(f64::NAN);
    if matches!(dtype, DType::Float8E5M2) {
        special = select(R::equal(code, R::constant(124.0)), R::constant(f64::INFINITY), special);
    }
    let value = select(lt(R::constant(format.largest), value), special, value);
    select(is_negative, -value, value)
}

/// The number that a lane's low bits spell.
#[inline(always)]
fn whole<R: Real>(bits: R) -> R {
    let anchor = R::constant(power_of_two(lane_fraction_bits::<R>() as i32));
    R::xor_bits(bits, anchor) - anchor
}

#[inline(always)]
const fn lane_fraction_bits<R: Real>() -> u32 {
    if R::DOUBLE { f64::MANTISSA_DIGITS - 1 } else { f32::MANTISSA_DIGITS - 1 }
}

#[inline(always)]
const fn power_of_two(exponent: i32) -> f64 {
    f64::from_bits(((1023 + exponent) as u64) << 52)
}

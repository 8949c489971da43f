//! The 16-bit floats, without hardware support. Every rounding is to nearest, with ties to even.

/// What turns an `f16`'s exponent, once shifted into place, into an `f32`'s.
const REBIAS: u32 = (127 - 15) << 23;
const SMALLEST_NORMAL_F16: f32 = 1.0 / 16384.0;
/// The spacing of `f32`s just above this is that of subnormal `f16`s.
const SUBNORMAL_ANCHOR: f32 = 0.5;

#[inline]
pub fn from_f16(half: u16) -> f32 {
    let magnitude = u32::from(half & 0x7fff);
    let bits = if magnitude < 0x0400 {
        (f32::from_bits(SUBNORMAL_ANCHOR.to_bits() + magnitude) - SUBNORMAL_ANCHOR).to_bits()
    } else {
        (magnitude << 13) + if magnitude < 0x7c00 { REBIAS } else { 2 * REBIAS }
    };
    f32::from_bits(bits | u32::from(half & 0x8000) << 16)
}

#[inline]
pub fn to_f16(x: f32) -> u16 {
    let magnitude = x.abs();
    let bits = if magnitude < SMALLEST_NORMAL_F16 {
        (magnitude + SUBNORMAL_ANCHOR).to_bits() - SUBNORMAL_ANCHOR.to_bits()
    } else if x.is_nan() {
        0x7e00
    } else {
        shift_rounding(magnitude.to_bits() - REBIAS, 13).min(0x7c00)
    };
    (bits | (x.to_bits() >> 16) & 0x8000) as u16
}

#[inline]
pub fn from_bf16(half: u16) -> f32 {
    f32::from_bits(u32::from(half) << 16)
}

#[inline]
pub fn to_bf16(x: f32) -> u16 {
    if x.is_nan() { 0x7fc0 } else { shift_rounding(x.to_bits(), 16) as u16 }
}

/// Rounds to the neighbour whose last bit is odd, so that a later rounding to 16 bits sees no false tie.
#[inline]
pub fn round_to_odd(x: f64) -> f32 {
    let nearest = x as f32;
    if f64::from(nearest) == x || x.is_nan() {
        return nearest;
    }
    let towards_zero = nearest.to_bits() - u32::from(f64::from(nearest).abs() > x.abs());
    f32::from_bits(towards_zero | 1)
}

#[inline]
fn shift_rounding(bits: u32, count: u32) -> u32 {
    (bits + ((1 << (count - 1)) - 1) + ((bits >> count) & 1)) >> count
}

//! The number types that kernels are generic over: scalars, and vectors for each instruction set.
//!
//! Kernels call the free functions of [`crate::real`] and [`crate::int`]. Most methods here are the
//! building blocks of those functions, and of the views.

use core::mem::MaybeUninit;
use core::ops::{Add, BitAnd, BitOr, BitXor, Div, Mul, Neg, Not, Sub};

use crate::random::Random;
use crate::view::{Access, Block, Element, F64, Places, half};

#[macro_use]
mod scalar;
#[macro_use]
mod shared;
#[cfg(target_arch = "x86_64")]
#[macro_use]
mod featured;
#[cfg(target_arch = "x86_64")]
#[macro_use]
mod pair;

#[cfg(target_arch = "x86_64")]
pub mod avx2;
#[cfg(target_arch = "x86_64")]
pub mod avx512;
mod lanes;
pub mod portable;

pub use lanes::{Lanes, vectors};

/// A truth value for each lane.
pub trait Mask:
    Copy + BitAnd<Output = Self> + BitOr<Output = Self> + BitXor<Output = Self> + Not<Output = Self>
{
    fn splat(value: bool) -> Self;
    fn any(self) -> bool;
    fn all(self) -> bool;

    #[inline(always)]
    fn choose(mask: Self, a: Self, b: Self) -> Self {
        (mask & a) | (!mask & b)
    }
}

/// An `i64` for each lane. Arithmetic wraps.
pub trait Integer: Copy {
    type Mask: Mask;

    fn splat(value: i64) -> Self;
    fn plus(a: Self, b: Self) -> Self;
    fn minus(a: Self, b: Self) -> Self;
    fn times(a: Self, b: Self) -> Self;
    /// The whole product of the low 32 bits of each, without signs.
    fn times_words(a: Self, b: Self) -> Self;
    fn and(a: Self, b: Self) -> Self;
    fn or(a: Self, b: Self) -> Self;
    fn xor(a: Self, b: Self) -> Self;
    // A count outside `0..64` shifts everything out.
    fn shift_up(x: Self, count: Self) -> Self;
    /// Fills with zeros.
    fn shift_down(x: Self, count: Self) -> Self;
    /// Fills with the sign.
    fn shift_down_signed(x: Self, count: Self) -> Self;
    fn less(a: Self, b: Self) -> Self::Mask;
    fn equal(a: Self, b: Self) -> Self::Mask;
    fn choose(mask: Self::Mask, a: Self, b: Self) -> Self;
    fn as_slice(&self) -> &[i64];
    fn as_mut_slice(&mut self) -> &mut [i64];
}

/// A float for each lane.
pub trait Real:
    Copy
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
    + Neg<Output = Self>
{
    type Mask: Mask;
    type Int: Integer<Mask = Self::Mask>;

    /// Whether a lane is an `f64`, and not an `f32`.
    const DOUBLE: bool;
    /// Whether `multiply_add` rounds once.
    const FUSED: bool;
    /// Whether the instructions at the end of this trait exist.
    const AVX512: bool = false;
    const COUNT: usize = size_of::<Self>() / if Self::DOUBLE { 8 } else { 4 };

    /// `value`, rounded, in every lane.
    fn constant(value: f64) -> Self;
    fn get(&self, lane: usize) -> f64;
    fn set(&mut self, lane: usize, value: f64);

    fn multiply_add(a: Self, b: Self, c: Self) -> Self;
    fn square_root(x: Self) -> Self;
    fn round_down(x: Self) -> Self;
    fn round_up(x: Self) -> Self;
    fn round_even(x: Self) -> Self;
    /// `a` if `a < b`, else `b`. So a NaN on either side gives `b`.
    fn lesser(a: Self, b: Self) -> Self;
    /// `a` if `a > b`, else `b`.
    fn greater(a: Self, b: Self) -> Self;
    fn less(a: Self, b: Self) -> Self::Mask;
    fn less_equal(a: Self, b: Self) -> Self::Mask;
    fn equal(a: Self, b: Self) -> Self::Mask;
    /// With masks in registers of their own, inverting one would cost as much as comparing.
    #[inline(always)]
    fn not_equal(a: Self, b: Self) -> Self::Mask {
        !Self::equal(a, b)
    }
    #[inline(always)]
    fn not_less(a: Self, b: Self) -> Self::Mask {
        !Self::less(a, b)
    }
    fn choose(mask: Self::Mask, a: Self, b: Self) -> Self;
    fn to_integer(x: Self) -> Self::Int;
    fn from_integer(x: Self::Int) -> Self;

    /// The low bits of `bits` in every lane.
    fn with_bits(bits: u64) -> Self;
    fn and_bits(a: Self, b: Self) -> Self;
    fn xor_bits(a: Self, b: Self) -> Self;
    fn add_bits(a: Self, b: Self) -> Self;
    /// Shifts the bits left by the width of the fraction, so the lowest become the exponent.
    fn shift_up(x: Self) -> Self;
    /// Shifts the bits right by the width of the fraction, filling with zeros.
    fn shift_down(x: Self) -> Self;
    /// Shifts the lowest two bits to the top.
    fn shift_to_top(x: Self) -> Self;

    /// Computes `F` in one shared copy, which is compiled for this type's instruction set.
    fn out_of_line<F: Function>(a: Self, b: Self) -> Self;
    /// Runs `work` in a function of its own, which has this type's instruction set.
    fn apart<T>(work: impl FnOnce() -> T) -> T;

    /// `x * 2^n`, for a whole `n`, in the lanes of `mask`. The others are zero, and are not computed.
    fn scale(_mask: Self::Mask, _x: Self, _n: Self) -> Self {
        unreachable!("needs AVX-512")
    }
    /// The floor of `log2(|x|)`.
    fn exponent(_x: Self) -> Self {
        unreachable!("needs AVX-512")
    }
    /// `x`, scaled by a power of two into `0.75..1.5`. It is 1 at zero and infinity, and NaN below zero.
    fn mantissa(_x: Self) -> Self {
        unreachable!("needs AVX-512")
    }
    /// `1 / sqrt(x)` to 14 bits, and exactly at zeros and infinity.
    fn rough_rsqrt(_x: Self) -> Self {
        unreachable!("needs AVX-512")
    }
    /// `x` less the nearest multiple of 1/8.
    fn past_eighth(_x: Self) -> Self {
        unreachable!("needs AVX-512 and f32")
    }
    /// The entry that the lowest five bits of `index` name.
    fn look_up(_table: &[f32; 32], _index: Self) -> Self {
        unreachable!("needs AVX-512 and f32")
    }
}

/// A function to hand to [`Real::out_of_line`]. One with a single argument ignores `b`.
pub trait Function {
    fn apply<R: Real>(a: R, b: R) -> R;
}

/// A single float, which computes the same bits as a lane of its vector.
pub trait Scalar: Real<Mask = bool, Int = i64> {
    fn to_f64(self) -> f64;

    /// Converts as the instruction set best can. Every way gives the same number.
    #[inline(always)]
    fn from_f16(bits: u16) -> f32 {
        half::from_f16(bits)
    }

    #[inline(always)]
    fn to_f16(x: f32) -> u16 {
        half::to_f16(x)
    }
}

/// Two registers of floats.
pub trait Vector: Real + Memory + Random {
    type Scalar: Scalar;
    /// How a dense buffer of this vector's lanes is accessed.
    type Storage: Access;
    const LANES: i64 = Self::COUNT as i64;

    fn splat(value: Self::Scalar) -> Self;
    /// Lane `k` is `start + k * step`.
    fn ramp(start: i64, step: i64) -> Self::Int;
    fn mask(lanes: Lanes) -> Self::Mask;
    fn lanes(mask: Self::Mask) -> Lanes;

    // Each reduction folds the upper half of the lanes onto the lower half, until one is left.
    fn reduce_sum(self) -> Self::Scalar;
    fn reduce_prod(self) -> Self::Scalar;
    /// A NaN wins.
    fn reduce_max(self) -> Self::Scalar;
    /// A NaN wins.
    fn reduce_min(self) -> Self::Scalar;

    fn reversed(x: Self) -> Self;
    /// The even lanes of `low`, then the odd lanes of `high`.
    fn evens_and_odds(low: Self, high: Self) -> Self;
    /// Two vectors that hold each lane of `x` twice, side by side.
    fn spread(x: Self) -> (Self, Self);
    /// Lane `k` of `to[j]` is lane `j` of `from[k]`, or zero past the end of `from`.
    /// Neither slice is longer than a vector.
    fn transpose(from: &[Self], to: &mut [MaybeUninit<Self>]);

    /// The same bits as `from_int(ramp(start, 1))`.
    #[inline(always)]
    fn ramp_real(start: i64) -> Self {
        // Below this bound `start` is exact as an `f32`, so that the sum rounds only once.
        if start.unsigned_abs() <= 1 << 24 {
            let mut steps = Self::constant(0.0);
            let counting: *const u8 = if Self::DOUBLE {
                COUNTING_F64.as_ptr().cast()
            } else {
                COUNTING_F32.as_ptr().cast()
            };
            // SAFETY: a vector is an array of floats, and no longer than the table of that type.
            unsafe { counting.copy_to_nonoverlapping((&raw mut steps).cast(), size_of::<Self>()) };
            Self::splat(Self::Scalar::from_integer(start)) + steps
        } else {
            rarely();
            Self::from_integer(Self::ramp(start, 1))
        }
    }

    #[inline(always)]
    fn lane(self, k: usize) -> Self::Scalar {
        Self::Scalar::constant(self.get(k % Self::COUNT))
    }

    #[inline(always)]
    fn int_lane(x: Self::Int, k: usize) -> i64 {
        x.as_slice()[k % Self::COUNT]
    }

    #[inline]
    fn reduce_int_sum(x: Self::Int) -> i64 {
        x.as_slice().iter().fold(0, |total, &lane| total.wrapping_add(lane))
    }

    #[inline]
    fn reduce_int_prod(x: Self::Int) -> i64 {
        x.as_slice().iter().fold(1, |total, &lane| total.wrapping_mul(lane))
    }

    #[inline]
    fn reduce_int_max(x: Self::Int) -> i64 {
        x.as_slice().iter().fold(i64::MIN, |best, &lane| best.max(lane))
    }

    #[inline]
    fn reduce_int_min(x: Self::Int) -> i64 {
        x.as_slice().iter().fold(i64::MAX, |best, &lane| best.min(lane))
    }
}

/// A vector's accesses to a run of adjacent elements, which need not be aligned.
///
/// In every method, the elements of the lanes that are on must be valid to access. The others are
/// not touched, and read as zero.
#[expect(clippy::missing_safety_doc, reason = "the trait states the one rule")]
pub trait Memory: SharedMemory {
    unsafe fn read<E: Element>(data: *const u8, lanes: Lanes) -> Self;
    unsafe fn read_int<E: Element>(data: *const u8, lanes: Lanes) -> Self::Int;
    unsafe fn write<E: Element>(data: *mut u8, lanes: Lanes, x: Self);
    unsafe fn write_int<E: Element>(data: *mut u8, lanes: Lanes, x: Self::Int);

    #[inline(always)]
    unsafe fn write_truncated<E: Element>(data: *mut u8, lanes: Lanes, x: Self) {
        // SAFETY: the rule is the caller's own.
        unsafe { Self::write_int::<E>(data, lanes, Self::to_integer(x)) }
    }

    /// Adds to `f64` elements. A vector of `f32`s overrides this, so as not to round them.
    #[inline(always)]
    unsafe fn add_to_f64(data: *mut u8, lanes: Lanes, x: Self) {
        // SAFETY: the rule is the caller's own.
        unsafe { Self::write::<F64>(data, lanes, Self::read::<F64>(data, lanes) + x) }
    }
}

/// A vector's accesses to any dtype in any layout. They are compiled once, in this crate, under the
/// rule of [`Memory`].
#[expect(clippy::missing_safety_doc, reason = "the trait states the one rule")]
pub trait SharedMemory: Real {
    unsafe fn load_any(places: &Places) -> Self;
    unsafe fn load_int_any(places: &Places) -> Self::Int;
    unsafe fn store_any(places: &Places, x: Self);
    unsafe fn store_int_any(places: &Places, x: Self::Int);
    unsafe fn store_truncated_any(places: &Places, x: Self);
    unsafe fn add_any(places: &Places, x: Self);
    unsafe fn load_columns(block: &Block, columns: &mut [MaybeUninit<Self>]);
    unsafe fn store_columns(block: &Block, columns: &[Self]);
}

/// Marks the branch that calls it as unlikely.
#[cold]
#[inline]
pub(crate) fn rarely() {}

/// A copy to pass to, or take from, an out-of-line function. Vectors cross such calls in memory, and
/// without a copy the original would live there on the paths that make no call too.
#[inline(always)]
pub(crate) fn copied<R: Real>(x: R) -> R {
    R::xor_bits(x, R::with_bits(0))
}

macro_rules! counting {
    ($type:ty) => {{
        let mut table = [0 as $type; 32];
        let mut k = 0;
        while k < table.len() {
            table[k] = k as $type;
            k += 1;
        }
        table
    }};
}

const COUNTING_F32: &[f32; 32] = &counting!(f32);
const COUNTING_F64: &[f64; 32] = &counting!(f64);

//! `bool`, `i64` and `f64` as single lanes, and the macro behind each vector's scalar type.

use super::{Integer, Mask};

/// Defines a float type that rounds as the vectors of one instruction set do.
/// With `x86: true`, that set has FMA and F16C.
macro_rules! scalar {
    ($name:ident($float:ident, $bits:ty), x86: $x86:tt, #[$features:meta] $($extra:tt)*) => {
        #[derive(Clone, Copy, Debug)]
        #[repr(transparent)]
        pub struct $name($float);

        scalar_operators!($name: Add add +, Sub sub -, Mul mul *, Div div /);

        impl core::ops::Neg for $name {
            type Output = Self;

            #[inline(always)]
            fn neg(self) -> Self {
                Self(-self.0)
            }
        }

        scalar_real!($name, $name, [.0], $float, $bits, $x86, #[$features] $($extra)*);
    };
}

macro_rules! scalar_operators {
    ($name:ident: $($trait:ident $method:ident $operator:tt),*) => {$(
        impl core::ops::$trait for $name {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                Self(self.0 $operator other.0)
            }
        }
    )*};
}

macro_rules! inlined {
    ($($method:item)*) => {$(#[inline(always)] $method)*};
}

/// `$new` wraps a `$float`, and `$raw` is the field access that unwraps it.
macro_rules! scalar_real {
    (
        $name:ty, $new:expr, [$($raw:tt)*], $float:ident, $bits:ty, $x86:tt,
        #[$features:meta] $($extra:tt)*
    ) => {
        impl $crate::simd::Scalar for $name {
            #[inline(always)]
            fn to_f64(self) -> f64 {
                self$($raw)* as f64
            }

            f16_conversions!($x86);
        }

        impl $crate::simd::Real for $name {
            type Mask = bool;
            type Int = i64;
            const DOUBLE: bool = size_of::<$float>() == 8;
            const FUSED: bool = $x86;

            inlined! {
                fn constant(value: f64) -> Self { $new(value as $float) }
                fn get(&self, _lane: usize) -> f64 { (*self)$($raw)* as f64 }
                fn set(&mut self, _lane: usize, value: f64) { *self = $new(value as $float) }

                fn multiply_add(a: Self, b: Self, c: Self) -> Self {
                    if $x86 { $new(a$($raw)*.mul_add(b$($raw)*, c$($raw)*)) } else { a * b + c }
                }
                fn square_root(x: Self) -> Self { $new(x$($raw)*.sqrt()) }
                fn round_down(x: Self) -> Self { $new(x$($raw)*.floor()) }
                fn round_up(x: Self) -> Self { $new(x$($raw)*.ceil()) }
                fn round_even(x: Self) -> Self { $new(x$($raw)*.round_ties_even()) }
                fn lesser(a: Self, b: Self) -> Self { if a$($raw)* < b$($raw)* { a } else { b } }
                fn greater(a: Self, b: Self) -> Self { if a$($raw)* > b$($raw)* { a } else { b } }
                fn less(a: Self, b: Self) -> bool { a$($raw)* < b$($raw)* }
                fn less_equal(a: Self, b: Self) -> bool { a$($raw)* <= b$($raw)* }
                fn equal(a: Self, b: Self) -> bool { a$($raw)* == b$($raw)* }
                fn choose(mask: bool, a: Self, b: Self) -> Self { if mask { a } else { b } }
                fn to_integer(x: Self) -> i64 { x$($raw)* as i64 }
                fn from_integer(x: i64) -> Self { $new(x as $float) }

                fn with_bits(bits: u64) -> Self { $new($float::from_bits(bits as $bits)) }
                fn and_bits(a: Self, b: Self) -> Self {
                    $new($float::from_bits(a$($raw)*.to_bits() & b$($raw)*.to_bits()))
                }
                fn xor_bits(a: Self, b: Self) -> Self {
                    $new($float::from_bits(a$($raw)*.to_bits() ^ b$($raw)*.to_bits()))
                }
                fn add_bits(a: Self, b: Self) -> Self {
                    $new($float::from_bits(a$($raw)*.to_bits().wrapping_add(b$($raw)*.to_bits())))
                }
                fn shift_up(x: Self) -> Self {
                    $new($float::from_bits(x$($raw)*.to_bits() << ($float::MANTISSA_DIGITS - 1)))
                }
                fn shift_to_top(x: Self) -> Self {
                    $new($float::from_bits(x$($raw)*.to_bits() << (<$bits>::BITS - 2)))
                }
                fn shift_down(x: Self) -> Self {
                    $new($float::from_bits(x$($raw)*.to_bits() >> ($float::MANTISSA_DIGITS - 1)))
                }
            }

            out_of_line!(#[$features]);
            $($extra)*
        }
    };
}

macro_rules! f16_conversions {
    (false) => {};
    (true) => {
        featured! {
            #[target_feature(enable = "f16c")]
            fn from_f16(bits: u16) -> f32 {
                _mm_cvtss_f32(_mm_cvtph_ps(_mm_cvtsi32_si128(bits.into())))
            }
            fn to_f16(x: f32) -> u16 {
                _mm_cvtsi128_si32(_mm_cvtps_ph::<_MM_FROUND_NINT>(_mm_set_ss(x))) as u16
            }
        }
    };
}

macro_rules! out_of_line {
    (#[$features:meta]) => {
        #[inline(always)]
        fn out_of_line<F: $crate::simd::Function>(a: Self, b: Self) -> Self {
            #[inline(never)]
            #[$features]
            unsafe fn shared<F: $crate::simd::Function, R: $crate::simd::Real>(a: R, b: R) -> R {
                F::apply(a, b)
            }
            // SAFETY: a type is used only where its instruction set is known to exist.
            unsafe { shared::<F, Self>(a, b) }
        }

        #[inline(always)]
        fn apart<T>(work: impl FnOnce() -> T) -> T {
            #[inline(never)]
            #[$features]
            unsafe fn apart<T>(work: impl FnOnce() -> T) -> T {
                work()
            }
            // SAFETY: as above.
            unsafe { apart(work) }
        }
    };
}

scalar_real!(f64, core::convert::identity, [], f64, u64, false, #[cfg(true)]);

impl Mask for bool {
    inlined! {
        fn splat(value: bool) -> Self { value }
        fn any(self) -> bool { self }
        fn all(self) -> bool { self }
    }
}

impl Integer for i64 {
    type Mask = bool;

    inlined! {
        fn splat(value: i64) -> Self { value }
        fn plus(a: Self, b: Self) -> Self { a.wrapping_add(b) }
        fn minus(a: Self, b: Self) -> Self { a.wrapping_sub(b) }
        fn times(a: Self, b: Self) -> Self { a.wrapping_mul(b) }
        fn times_words(a: Self, b: Self) -> Self { (u64::from(a as u32) * u64::from(b as u32)) as i64 }
        fn and(a: Self, b: Self) -> Self { a & b }
        fn or(a: Self, b: Self) -> Self { a | b }
        fn xor(a: Self, b: Self) -> Self { a ^ b }
        fn shift_up(x: Self, count: Self) -> Self { if (count as u64) < 64 { x << count } else { 0 } }
        fn shift_down(x: Self, count: Self) -> Self {
            if (count as u64) < 64 { (x as u64 >> count) as i64 } else { 0 }
        }
        fn shift_down_signed(x: Self, count: Self) -> Self { x >> (count as u64).min(63) }
        fn less(a: Self, b: Self) -> bool { a < b }
        fn equal(a: Self, b: Self) -> bool { a == b }
        fn choose(mask: bool, a: Self, b: Self) -> Self { if mask { a } else { b } }
        fn as_slice(&self) -> &[i64] { core::slice::from_ref(self) }
        fn as_mut_slice(&mut self) -> &mut [i64] { core::slice::from_mut(self) }
    }
}

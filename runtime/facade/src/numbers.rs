//! The bounds of a kernel's type parameters.

use std::fmt::{Debug, Display};
use std::hash::Hash;
use std::iter::{Product, Sum};

use half::{bf16, f16};
use num_traits::{FloatConst, NumAssign, PrimInt};
use opsmith_custom::{DType, round_to_odd};

use crate::{f8e4m3fn, f8e5m2};

/// What a tensor can hold.
pub trait Element:
    sealed::Sealed + Copy + Default + Debug + Display + PartialOrd + Send + Sync + 'static
{
    const DTYPE: DType;
}

/// `f32`, `f64`, [`f16`] or [`bf16`], with the methods of [`num_traits::Float`].
pub trait Float: Element + num_traits::Float + FloatConst + NumAssign + Sum + Product {
    /// Rounds to nearest.
    fn from_f64(value: f64) -> Self;

    #[inline]
    fn from_f32(value: f32) -> Self {
        Self::from_f64(value.into())
    }

    fn as_f64(self) -> f64;

    fn as_f32(self) -> f32;
}

/// Any [`Float`], or an 8-bit float, which has no arithmetic.
pub trait Stored: Element {
    /// Rounds to nearest. An 8-bit float saturates.
    fn narrow(value: f64) -> Self;

    fn widen(self) -> f64;
}

/// `i8`, `u8`, `i16`, `i32` or `i64`, with the methods of [`num_traits::PrimInt`].
pub trait Int: Element + PrimInt + NumAssign + Sum + Product + Hash {
    /// Saturates.
    fn from_i64(value: i64) -> Self;

    fn as_i64(self) -> i64;

    /// For indexing. A negative value becomes one that is out of every range.
    #[inline]
    fn as_usize(self) -> usize {
        usize::try_from(self.as_i64()).unwrap_or(usize::MAX)
    }
}

mod sealed {
    pub trait Sealed {}
}

macro_rules! elements {
    ($($ty:ty = $dtype:ident),*) => {$(
        impl sealed::Sealed for $ty {}

        impl Element for $ty {
            const DTYPE: DType = DType::$dtype;
        }
    )*};
}

elements!(bool = Bool, i8 = Int8, u8 = UInt8, i16 = Int16, i32 = Int32, i64 = Int64);
elements!(f16 = Float16, bf16 = BFloat16, f32 = Float32, f64 = Float64);
elements!(f8e4m3fn = Float8E4M3Fn, f8e5m2 = Float8E5M2);

macro_rules! floats {
    ($($ty:ty: $from_f64:expr, $as_f32:expr;)*) => {$(
        impl Float for $ty {
            #[inline]
            fn from_f64(value: f64) -> Self {
                $from_f64(value)
            }

            #[inline]
            fn as_f64(self) -> f64 {
                self.into()
            }

            #[inline]
            fn as_f32(self) -> f32 {
                $as_f32(self)
            }
        }
    )*};
}

floats! {
    f16: |value| f16::from_f32(round_to_odd(value)), f16::to_f32;
    bf16: |value| bf16::from_f32(round_to_odd(value)), bf16::to_f32;
    f32: |value| value as f32, f32::from;
    f64: f64::from, |value| value as f32;
}

impl<T: Float> Stored for T {
    #[inline]
    fn narrow(value: f64) -> Self {
        Self::from_f64(value)
    }

    #[inline]
    fn widen(self) -> f64 {
        self.as_f64()
    }
}

macro_rules! ints {
    ($($ty:ty),*) => {$(
        impl Int for $ty {
            #[inline]
            fn from_i64(value: i64) -> Self {
                value.clamp(Self::MIN.into(), Self::MAX.into()) as Self
            }

            #[inline]
            fn as_i64(self) -> i64 {
                self.into()
            }
        }
    )*};
}

ints!(i8, u8, i16, i32, i64);

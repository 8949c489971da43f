//! The Rust type of each dtype, and NumPy's `astype` between them.

use half::{bf16, f16};
use opsmith_signature::DType;

/// A type that tensors hold.
pub trait Element: Copy + private::Convert {
    const DTYPE: DType;
}

pub(crate) use private::Convert;

mod private {
    pub trait Convert: Sized {
        /// # Safety
        /// An element must be readable there, aligned or not.
        #[inline(always)]
        unsafe fn read(data: *const u8) -> Self {
            // SAFETY: the caller's promise, and any bits are a number.
            unsafe { data.cast::<Self>().read_unaligned() }
        }

        fn from_int(value: i64) -> Self;
        fn from_float(value: f64) -> Self;
        fn convert<T: Convert>(self) -> T;
    }
}

impl Element for bool {
    const DTYPE: DType = DType::Bool;
}

impl Convert for bool {
    #[inline(always)]
    unsafe fn read(data: *const u8) -> Self {
        // SAFETY: the caller's promise. NumPy lets a bool's byte hold anything.
        unsafe { *data != 0 }
    }

    fn from_int(value: i64) -> Self {
        value != 0
    }

    fn from_float(value: f64) -> Self {
        value != 0.0
    }

    fn convert<T: Convert>(self) -> T {
        T::from_int(self.into())
    }
}

macro_rules! integers {
    ($($type:ty: $dtype:ident through $wide:ty),*) => {$(
        impl Element for $type {
            const DTYPE: DType = DType::$dtype;
        }

        impl Convert for $type {
            fn from_int(value: i64) -> Self {
                value as Self
            }

            /// What does not fit becomes the least `$wide`, as in NumPy on x86.
            fn from_float(value: f64) -> Self {
                let least = <$wide>::MIN as f64;
                let held = if value > least && value < -least { value } else { least };
                // SAFETY: it is in range. Unlike `as`, this becomes one vector instruction.
                unsafe { held.to_int_unchecked::<$wide>() as Self }
            }

            fn convert<T: Convert>(self) -> T {
                T::from_int(self.into())
            }
        }
    )*};
}

integers!(i8: Int8 through i32, u8: UInt8 through i32, i16: Int16 through i32);
integers!(i32: Int32 through i32, i64: Int64 through i64);

macro_rules! floats {
    ($($type:ty: $dtype:ident = $from_int:expr, $from_float:expr;)*) => {$(
        impl Element for $type {
            const DTYPE: DType = DType::$dtype;
        }

        impl Convert for $type {
            fn from_int(value: i64) -> Self {
                $from_int(value)
            }

            fn from_float(value: f64) -> Self {
                $from_float(value)
            }

            fn convert<T: Convert>(self) -> T {
                T::from_float(self.into())
            }
        }
    )*};
}

floats! {
    f16: Float16 = |x| f16::from_f32(x as f32), |x| f16::from_f32(round_to_odd(x));
    bf16: BFloat16 = |x| bf16::from_f32(x as f32), |x| bf16::from_f32(x as f32);
    f32: Float32 = |x| x as f32, |x| x as f32;
    f64: Float64 = |x| x as f64, |x| x;
}

/// A float32 from which a narrower float rounds as it would from `value`.
fn round_to_odd(value: f64) -> f32 {
    const DROPPED: u64 = (1 << 29) - 1;
    let bits = value.to_bits();
    let sticky = u64::from(bits & DROPPED != 0) << 29;
    f64::from_bits(bits & !DROPPED | sticky) as f32
}

/// Evaluates `$body` with `$E` as the type of a dtype.
macro_rules! with_element {
    ($dtype:expr, $E:ident => $body:expr) => {
        with_element!($dtype, $E => $body; Bool bool, Int8 i8, UInt8 u8, Int16 i16, Int32 i32,
            Int64 i64, Float16 half::f16, BFloat16 half::bf16, Float32 f32, Float64 f64)
    };
    ($dtype:expr, $E:ident => $body:expr; $($name:ident $type:ty),*) => {
        match $dtype {
            $($crate::DType::$name => {
                type $E = $type;
                $body
            })*
            $crate::DType::Float8E4M3Fn | $crate::DType::Float8E5M2 => {
                unreachable!("no tensor has 8-bit floats")
            }
        }
    };
}
pub(crate) use with_element;

//! Vectors of two 512-bit registers.
//!
//! These types, and their scalars, may be used only by code that has checked for, and is compiled
//! with, `avx512f,avx512dq,avx512bw,avx512vl,avx2,fma,f16c,bmi1,bmi2`.

/// Calls a macro with the instruction set's attribute, after the arguments in brackets.
macro_rules! avx512 {
    ($macro:ident [$($before:tt)*] $($after:tt)*) => {
        $macro! {
            $($before)*
            #[target_feature(enable = "avx512f,avx512dq,avx512bw,avx512vl,avx2,fma,f16c,bmi1,bmi2")]
            $($after)*
        }
    };
}

/// Lets each function use the instruction set, and be inlined into callers that do.
macro_rules! with_avx512 {
    ($($function:item)*) => { avx512!(functions [] $($function)*); };
}

/// The functions on masks, which are plain bits.
macro_rules! bit_masks {
    () => {
        inlined! {
            pub fn mask_splat(value: bool) -> Mask { if value { !0 } else { 0 } }
            pub fn mask_and(a: Mask, b: Mask) -> Mask { a & b }
            pub fn mask_or(a: Mask, b: Mask) -> Mask { a | b }
            pub fn mask_xor(a: Mask, b: Mask) -> Mask { a ^ b }
            pub fn mask_bits(mask: Mask) -> u32 { mask.into() }
            pub fn mask_from_bits(bits: u32) -> Mask { bits as Mask }
        }
    };
}

/// The extra instructions of `Real`, for a vector.
macro_rules! vector_extras {
    ($($functions:tt)*) => {
        const AVX512: bool = true;
        avx512!(on_both [] Floats -> Floats: $($functions)*);
        avx512!(on_both [] Floats -> Flags: not_equal(a, b), not_less(a, b));
        avx512!(featured [] fn scale(mask: Flags, x: Floats, n: Floats) -> Floats {
            Floats(register::scale(mask.0, x.0, n.0), register::scale(mask.1, x.1, n.1))
        });
    };
}

/// The same for a scalar, which borrows a lane of a register, and so gets the same bits.
macro_rules! scalar_extras {
    ($($name:ident($($x:ident),*)),*) => {
        const AVX512: bool = true;
        avx512!(featured [] $(fn $name($($x: Single),*) -> Single {
            Single(register::first(register::$name($(register::splat($x.0)),*)))
        })*);
        avx512!(featured [] fn scale(mask: bool, x: Single, n: Single) -> Single {
            let (x, n) = (register::splat(x.0), register::splat(n.0));
            Single(register::first(register::scale(mask.into(), x, n)))
        });
    };
}

mod double;
mod integer;
mod single;

pub use double::{Floats as F64s, Single as F64};
pub use single::{Floats as F32s, Single as F32};

/// For `vgetmant`: NaN for a negative number, and no sign otherwise.
const UNSIGNED_OR_NAN: i32 = 0b11;

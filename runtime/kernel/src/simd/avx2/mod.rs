//! Vectors of two 256-bit registers.
//!
//! These types, and their scalars, may be used only by code that has checked for, and is compiled
//! with, `avx2,fma,f16c,bmi1,bmi2`.
//!
//! Masked accesses are slow or missing here, so each access tests for a whole vector first.

/// Calls a macro with the instruction set's attribute, after the arguments in brackets.
macro_rules! avx2 {
    ($macro:ident [$($before:tt)*] $($after:tt)*) => {
        $macro! { $($before)* #[target_feature(enable = "avx2,fma,f16c,bmi1,bmi2")] $($after)* }
    };
}

/// Lets each function use the instruction set, and be inlined into callers that do.
macro_rules! with_avx2 {
    ($($function:item)*) => { avx2!(functions [] $($function)*); };
}

/// The methods of `Memory` for `Ints`.
macro_rules! integer_memory {
    () => {
        with_avx2!(
            unsafe fn read_int<E: Element>(data: *const u8, lanes: Lanes) -> Ints {
                let mut buffer = Buffer::new();
                // SAFETY: the caller vouches for the lanes that are on, and the buffer stands in for all.
                unsafe {
                    let data = buffer.whole_source::<Self, E>(data, lanes);
                    each_part!(k => integer::read::<E>(data.add(k * integer::LANES * E::BYTES)))
                }
            }

            unsafe fn write_int<E: Element>(data: *mut u8, lanes: Lanes, x: Ints) {
                let mut buffer = Buffer::new();
                let target = buffer.whole_target::<Self>(data, lanes);
                // SAFETY: as for a read.
                unsafe {
                    for (k, &part) in x.0.iter().enumerate() {
                        integer::write::<E>(target.add(k * integer::LANES * E::BYTES), part);
                    }
                    buffer.flush::<Self, E>(data, lanes);
                }
            }
        );
    };
}

/// Defines `read_own` and `write_own`, for the vector's own element, which does have masked accesses.
macro_rules! own_memory {
    ($load:ident, $masked_load:ident, $store:ident, $masked_store:ident, $as_integers:ident) => {
        with_avx2!(
            unsafe fn read_own(data: *const u8, lanes: Lanes) -> Floats {
                let next = data.wrapping_add(size_of::<register::Register>());
                // SAFETY: the caller vouches for the lanes that are on, and no others are read.
                unsafe {
                    if lanes == Lanes::all::<Floats>() {
                        return Floats($load(data.cast()), $load(next.cast()));
                    }
                    rarely();
                    let Flags(low, high) = Floats::mask(lanes);
                    Floats(
                        $masked_load(data.cast(), $as_integers(low)),
                        $masked_load(next.cast(), $as_integers(high)),
                    )
                }
            }

            unsafe fn write_own(data: *mut u8, lanes: Lanes, x: Floats) {
                let next = data.wrapping_add(size_of::<register::Register>());
                // SAFETY: as for a read.
                unsafe {
                    if lanes == Lanes::all::<Floats>() {
                        $store(data.cast(), x.0);
                        $store(next.cast(), x.1);
                    } else {
                        rarely();
                        let Flags(low, high) = Floats::mask(lanes);
                        $masked_store(data.cast(), $as_integers(low), x.0);
                        $masked_store(next.cast(), $as_integers(high), x.1);
                    }
                }
            }
        );
    };
}

/// Converts each lane of some registers with `as`, where the instruction set has no conversion.
macro_rules! convert_each {
    ($name:ident: $from:ty as [$lane:ty; $count:literal] => $to:ty as $result:ty) => {
        #[cold]
        #[inline(never)]
        fn $name(x: $from) -> $to {
            // SAFETY: registers are plain arrays of their lanes.
            unsafe {
                let lanes = core::mem::transmute::<$from, [$lane; $count]>(x);
                core::mem::transmute::<[$result; $count], $to>(lanes.map(|lane| lane as $result))
            }
        }
    };
}

mod double;
mod integer;
mod single;

pub use double::{Floats as F64s, Single as F64};
pub use single::{Floats as F32s, Single as F32};

//! The 8-bit floats, which are for storage and have no arithmetic.

use std::cmp::Ordering;
use std::fmt::{self, Debug, Display, Formatter};

use opsmith_custom::float8::{from_e4m3, from_e5m2, to_e4m3, to_e5m2};

use crate::Stored;

macro_rules! float8 {
    ($(#[$doc:meta])* $name:ident: $widen:ident, $narrow:ident) => {
        $(#[$doc])*
        #[allow(non_camel_case_types)]
        #[repr(transparent)]
        #[derive(Clone, Copy, Default)]
        pub struct $name(u8);

        impl $name {
            pub const fn from_bits(bits: u8) -> Self {
                Self(bits)
            }

            pub const fn to_bits(self) -> u8 {
                self.0
            }

            /// Rounds to nearest even, and saturates.
            #[inline]
            pub fn from_f32(value: f32) -> Self {
                Self($narrow(value.into()))
            }

            #[inline]
            pub fn to_f32(self) -> f32 {
                $widen(self.0) as f32
            }
        }

        impl Stored for $name {
            #[inline]
            fn narrow(value: f64) -> Self {
                Self($narrow(value))
            }

            #[inline]
            fn widen(self) -> f64 {
                $widen(self.0)
            }
        }

        impl PartialEq for $name {
            fn eq(&self, other: &Self) -> bool {
                self.to_f32() == other.to_f32()
            }
        }

        impl PartialOrd for $name {
            fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
                self.to_f32().partial_cmp(&other.to_f32())
            }
        }

        impl Debug for $name {
            fn fmt(&self, formatter: &mut Formatter) -> fmt::Result {
                Debug::fmt(&self.to_f32(), formatter)
            }
        }

        impl Display for $name {
            fn fmt(&self, formatter: &mut Formatter) -> fmt::Result {
                Display::fmt(&self.to_f32(), formatter)
            }
        }
    };
}

float8! {
    /// `float8_e4m3fn`, whose largest value is 448.
    f8e4m3fn: from_e4m3, to_e4m3
}

float8! {
    /// `float8_e5m2`, whose largest finite value is 57344.
    f8e5m2: from_e5m2, to_e5m2
}

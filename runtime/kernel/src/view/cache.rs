//! Hints to the cache. A core fetches only so many lines at once, and these make the most of them.

use super::Element;
use crate::simd::{Lanes, Vector};

pub(super) const LINE: usize = 64;
/// How far ahead of a loop to prefetch, in bytes.
pub const AHEAD: i64 = 2048;

/// The address bits that must be zero for a store to go past the cache, which spares reading the line first.
#[derive(Clone, Copy)]
pub(super) struct Streams(usize);

impl Streams {
    pub const NEVER: Self = Self(usize::MAX);
    pub const WHERE_ALIGNED: Self = Self(LINE - 1);

    /// # Safety
    /// As for [`crate::simd::Memory::write`].
    #[inline(always)]
    pub unsafe fn write<V: Vector, E: Element>(self, data: *mut u8, lanes: Lanes, x: V) {
        #[cfg(target_arch = "x86_64")]
        if const { V::COUNT * E::BYTES >= LINE / 2 } {
            // Half lines come in pairs, unless the address is never to be streamed.
            let bits = if V::COUNT * E::BYTES < LINE { self.0 & !(LINE / 2) } else { self.0 };
            if data.addr() & bits == 0 && lanes == Lanes::all::<V>() {
                // SAFETY: the address is aligned, and the caller vouches for the whole vector.
                return unsafe { stream::<V, E>(data, x) };
            }
        }
        // SAFETY: the rule is the caller's own.
        unsafe { V::write::<E>(data, lanes, x) }
    }
}

#[cfg(target_arch = "x86_64")]
#[inline(always)]
unsafe fn stream<V: Vector, E: Element>(data: *mut u8, x: V) {
    use core::arch::x86_64::{__m128i, __m512i, _mm_stream_si128, _mm512_stream_si512};

    let mut converted = core::mem::MaybeUninit::<[__m512i; 4]>::uninit();
    let (source, bytes) = (converted.as_mut_ptr(), V::COUNT * E::BYTES);
    // SAFETY: the buffer has room for any vector, and each piece is aligned and within the vector.
    unsafe {
        V::write::<E>(source.cast(), Lanes::all::<V>(), x);
        if V::AVX512 && bytes >= LINE {
            for k in 0..bytes / LINE {
                _mm512_stream_si512(
                    data.cast::<__m512i>().add(k),
                    *source.cast::<__m512i>().add(k),
                );
            }
        } else {
            for k in 0..bytes / size_of::<__m128i>() {
                _mm_stream_si128(data.cast::<__m128i>().add(k), *source.cast::<__m128i>().add(k));
            }
        }
    }
}

/// Makes this thread's streamed stores visible to others.
#[inline]
pub fn finish_streams() {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 has the instruction.
    unsafe {
        core::arch::x86_64::_mm_sfence();
    }
}

#[inline(always)]
pub(super) fn prefetch(data: *const u8) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch never faults, and every x86-64 has the instruction.
    unsafe {
        use core::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T0>(data.cast());
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = data;
}

/// For lines that would evict each other from the first level.
#[inline(always)]
pub(crate) fn prefetch_to_second_level(data: *const u8) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch never faults, and every x86-64 has the instruction.
    unsafe {
        use core::arch::x86_64::{_MM_HINT_T1, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T1>(data.cast());
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = data;
}

//! A vector's places as plain data, and copies between them and a run of adjacent elements.

use core::mem::MaybeUninit;

use super::Element;
use crate::abi::DType;
use crate::simd::{Lanes, Vector};

/// Lane `k` is `offsets[k]` bytes past `data`, or `k * stride` if there are no offsets.
pub struct Places<'a> {
    pub(super) data: *mut u8,
    pub(super) dtype: DType,
    pub(super) stride: i64,
    pub(super) offsets: Option<&'a [i64]>,
    pub(super) lanes: Lanes,
}

impl Places<'_> {
    #[cfg(target_arch = "x86_64")]
    #[inline(always)]
    pub(crate) fn adjacent<E: Element>(data: *mut u8, lanes: Lanes) -> Self {
        Self { data, dtype: E::DTYPE, stride: E::BYTES as i64, offsets: None, lanes }
    }

    /// Whether each lane is `step` elements past the one before.
    #[inline(always)]
    pub(super) fn has_step(&self, step: i64) -> bool {
        self.offsets.is_none() && self.stride == step * self.dtype.bytes() as i64
    }

    /// Calls `visit` with each lane that is on, lowest first, and its address.
    #[inline(always)]
    pub(super) fn each(&self, mut visit: impl FnMut(usize, *mut u8)) {
        let (data, stride) = (self.data, self.stride);
        let mut visit = |k, offset: i64| visit(k, data.wrapping_offset(offset as isize));
        // The usual lanes are the first few, and a counted loop over those is much quicker.
        let leading = self.lanes.0.trailing_ones() as usize;
        let rest = Lanes(self.lanes.0 & self.lanes.0.wrapping_add(1));
        if let Some(offsets) = self.offsets {
            offsets[..leading].iter().enumerate().for_each(|(k, &offset)| visit(k, offset));
            rest.each().for_each(|k| visit(k, offsets[k]));
        } else {
            (0..leading).for_each(|k| visit(k, stride.wrapping_mul(k as i64)));
            rest.each().for_each(|k| visit(k, stride.wrapping_mul(k as i64)));
        }
    }
}

/// Room for the longest vector of the widest element.
#[repr(C, align(32))]
pub(crate) struct Buffer(MaybeUninit<[u64; 32]>);

impl Buffer {
    #[inline(always)]
    pub fn new() -> Self {
        Self(MaybeUninit::uninit())
    }

    #[inline(always)]
    pub fn data(&mut self) -> *mut u8 {
        self.0.as_mut_ptr().cast()
    }

    /// Where a whole vector can be read: at `data` if all lanes are on, and else in a copy here.
    #[inline(always)]
    pub unsafe fn whole_source<V: Vector, E: Element>(
        &mut self,
        data: *const u8,
        lanes: Lanes,
    ) -> *const u8 {
        if lanes == Lanes::all::<V>() {
            return data;
        }
        // SAFETY: the caller vouches for the lanes that are on.
        unsafe { self.gather_run(data.cast_mut(), E::DTYPE, lanes) };
        self.data()
    }

    /// Where a whole vector can be written. `flush` must follow.
    #[inline(always)]
    pub fn whole_target<V: Vector>(&mut self, data: *mut u8, lanes: Lanes) -> *mut u8 {
        if lanes == Lanes::all::<V>() { data } else { self.data() }
    }

    #[inline(always)]
    pub unsafe fn flush<V: Vector, E: Element>(&mut self, data: *mut u8, lanes: Lanes) {
        if lanes != Lanes::all::<V>() {
            // SAFETY: the caller vouches for the lanes that are on, and has filled the buffer.
            unsafe { self.scatter_run(data, E::DTYPE, lanes) }
        }
    }

    /// Copies the lanes that are on from their places, and zeroes the others.
    #[inline(never)]
    pub unsafe fn gather(&mut self, places: &Places) {
        self.0 = MaybeUninit::zeroed();
        // SAFETY: the rule is the caller's own.
        unsafe { self.copy::<true>(places) }
    }

    /// Copies the lanes that are on to their places, lowest first.
    #[inline(never)]
    pub unsafe fn scatter(&mut self, places: &Places) {
        // SAFETY: the rule is the caller's own.
        unsafe { self.copy::<false>(places) }
    }

    #[cold]
    #[inline(never)]
    unsafe fn gather_run(&mut self, data: *mut u8, dtype: DType, lanes: Lanes) {
        let stride = dtype.bytes() as i64;
        // SAFETY: the rule is the caller's own.
        unsafe { self.gather(&Places { data, dtype, stride, offsets: None, lanes }) }
    }

    #[cold]
    #[inline(never)]
    unsafe fn scatter_run(&mut self, data: *mut u8, dtype: DType, lanes: Lanes) {
        let stride = dtype.bytes() as i64;
        // SAFETY: the rule is the caller's own.
        unsafe { self.scatter(&Places { data, dtype, stride, offsets: None, lanes }) }
    }

    #[inline(always)]
    unsafe fn copy<const INWARD: bool>(&mut self, places: &Places) {
        // SAFETY: each width is the dtype's own.
        unsafe {
            match places.dtype.bytes() {
                1 => self.copy_elements::<INWARD, 1>(places),
                2 => self.copy_elements::<INWARD, 2>(places),
                4 => self.copy_elements::<INWARD, 4>(places),
                _ => self.copy_elements::<INWARD, 8>(places),
            }
        }
    }

    #[inline(always)]
    unsafe fn copy_elements<const INWARD: bool, const BYTES: usize>(&mut self, places: &Places) {
        let run = self.data();
        // SAFETY: the caller vouches for the places, and the buffer has room for all 32 lanes.
        places.each(|k, place| unsafe {
            let slot = run.add(k * BYTES);
            let (from, to) = if INWARD { (place, slot) } else { (slot, place) };
            from.copy_to_nonoverlapping(to, BYTES);
        });
    }
}

//! What generated code sees of a call.

use core::cell::Cell;

use super::ShortRows;
use super::checks::Postponed;
use crate::abi::{Call, DType, Fault, FaultKind, Value};
use crate::view::{AHEAD, Access, View};

const LARGEST_PREFETCHED_TILE: i64 = 256 << 10;

/// A stage stopped. The reason is in its frame, which keeps this result small.
pub struct Failed;

pub type Outcome = Result<(), Failed>;

/// Where a tensor or temporary lies, for one tile.
#[derive(Clone, Copy)]
pub(super) struct Slot {
    pub data: *mut u8,
    pub dtype: DType,
    /// Whether the last axis has unit stride, or needs none.
    pub dense: bool,
    /// Whether it is a return too large to be found in the cache afterwards.
    pub streams: bool,
    /// In bytes. Only a batched slot has one.
    pub row_stride: Option<i64>,
    /// Of the core axes, in bytes. Null for an absent tensor.
    pub strides: *const i64,
}

pub struct Frame<'a> {
    call: &'a Call,
    slots: &'a [Slot],
    rows: i64,
    share: Option<Share>,
    pub(super) fault: Cell<Fault>,
    pub(super) postponed: &'a Postponed,
}

/// One range of one of a stage's splits.
#[derive(Clone, Copy)]
pub(super) struct Share {
    pub split: usize,
    pub range: (i64, i64),
}

/// Where a kernel reports the sizes of one call.
pub struct Measures<'a> {
    /// The core axes of all temporaries, one after another.
    pub(super) axes: core::slice::IterMut<'a, i64>,
    pub(super) stages: core::slice::IterMut<'a, Extent>,
    pub(super) offer: Option<&'static ShortRows>,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Extent {
    pub enabled: bool,
    /// The range of each index that threads may split.
    pub ranges: [(i64, i64); 3],
    /// Estimated cycles for one row, or for the call if the stage has no rows.
    pub work: f64,
}

impl Slot {
    pub const ABSENT: Self = Self {
        data: core::ptr::null_mut(),
        dtype: DType::Bool,
        dense: true,
        streams: false,
        row_stride: None,
        strides: core::ptr::null(),
    };
}

impl Measures<'_> {
    /// Gives the next temporary's core axes.
    #[inline]
    pub fn temp<const RANK: usize>(&mut self, exists: bool, shape: [i64; RANK]) {
        for (size, axis) in shape.into_iter().zip(&mut self.axes) {
            *axis = if exists { size.max(0) } else { 0 };
        }
    }

    /// Describes the next stage.
    #[inline]
    pub fn stage<const SPLITS: usize>(
        &mut self,
        enabled: bool,
        ranges: [(i64, i64); SPLITS],
        work: f64,
    ) {
        if let Some(stage) = self.stages.next() {
            (stage.enabled, stage.work) = (enabled, work);
            stage.ranges[..SPLITS].copy_from_slice(&ranges);
        }
    }

    /// Names the kernel that takes the call instead, if its rows are short and many.
    #[inline]
    pub fn offer(&mut self, short_rows: &'static ShortRows) {
        self.offer = Some(short_rows);
    }

    /// About how many steps a loop takes, with `lanes` indices in each.
    #[inline]
    pub fn steps(start: i64, stop: i64, lanes: f64) -> f64 {
        ((stop as f64 - start as f64) / lanes).max(1.0)
    }
}

/// Positions given to a frame come from the generator, which numbers them from the signature.
impl<'a> Frame<'a> {
    pub(super) fn new(
        call: &'a Call,
        slots: &'a [Slot],
        rows: i64,
        share: Option<Share>,
        postponed: &'a Postponed,
    ) -> Self {
        Self { call, slots, rows, share, postponed, fault: Cell::new(Fault::new(FaultKind::Panic)) }
    }

    pub(super) fn explain(&self, outcome: Outcome) -> Result<(), Fault> {
        outcome.map_err(|Failed| self.fault.get())
    }

    /// The rows of this tile. When measuring, the most that a tile can have.
    #[inline(always)]
    pub fn rows(&self) -> i64 {
        self.rows
    }

    /// The elements of the whole batch.
    #[inline]
    pub fn batch_size(&self) -> i64 {
        // SAFETY: the batch has `batch_rank` axes.
        let length = |axis| unsafe { *self.call.batch_shape.add(axis) };
        (0..self.call.batch_rank).map(length).fold(1, i64::saturating_mul)
    }

    /// This run's part of a range that threads may split.
    #[inline(always)]
    pub fn share(&self, split: usize, start: i64, stop: i64) -> (i64, i64) {
        self.share.filter(|share| share.split == split).map_or((start, stop), |share| share.range)
    }

    #[inline(always)]
    pub fn size(&self, index: usize) -> i64 {
        // SAFETY: the call has one value for each size name.
        unsafe { *self.call.sizes.add(index) }
    }

    #[inline(always)]
    pub fn type_var(&self, index: usize) -> DType {
        // SAFETY: the call has a dtype for each type variable.
        unsafe { *self.call.type_vars.add(index) }
    }

    #[inline(always)]
    fn arg(&self, index: usize) -> &Value {
        // SAFETY: the call has one value for each argument.
        unsafe { &*self.call.args.add(index) }
    }

    #[inline(always)]
    pub fn int(&self, index: usize) -> i64 {
        // SAFETY: the signature says that this argument is an integer.
        if self.is_none(index) { 0 } else { unsafe { self.arg(index).payload.int } }
    }

    #[inline(always)]
    pub fn float(&self, index: usize) -> f64 {
        // SAFETY: the signature says that this argument is a float.
        if self.is_none(index) { 0.0 } else { unsafe { self.arg(index).payload.float } }
    }

    #[inline(always)]
    pub fn is_none(&self, index: usize) -> bool {
        !self.arg(index).present
    }

    #[inline(always)]
    pub fn is_wanted(&self, index: usize) -> bool {
        // SAFETY: the call has one value for each return.
        unsafe { (*self.call.returns.add(index)).present }
    }

    /// A slot without rows.
    #[inline(always)]
    pub fn view<A: Access, const RANK: usize>(&self, slot: usize) -> View<A, RANK> {
        self.view_from(slot, 0)
    }

    /// A slot whose first axis is the rows of the tile.
    #[inline(always)]
    pub fn rows_view<A: Access, const RANK: usize>(&self, slot: usize) -> View<A, RANK> {
        self.view_from(slot, 1)
    }

    #[inline(always)]
    fn view_from<A: Access, const RANK: usize>(&self, slot: usize, core: usize) -> View<A, RANK> {
        // SAFETY: there is a slot for each argument, return and temporary.
        let slot = unsafe { &*self.slots.as_ptr().add(slot) };
        let mut strides = [slot.row_stride.unwrap_or(0); RANK];
        if RANK > core && !slot.strides.is_null() {
            // SAFETY: a present slot has a stride for each core axis.
            unsafe {
                slot.strides.copy_to_nonoverlapping(strides.as_mut_ptr().add(core), RANK - core)
            };
        }
        View::new(slot.data, slot.dtype, strides).streaming(slot.streams)
    }

    /// How far ahead to prefetch a slot that an earlier stage has read: to the next tile, if that fits the cache.
    #[inline(always)]
    pub fn to_next_tile(&self, row_stride: i64) -> i64 {
        let bytes = row_stride.wrapping_mul(self.rows);
        if (AHEAD..=LARGEST_PREFETCHED_TILE).contains(&bytes) { bytes } else { AHEAD }
    }
}

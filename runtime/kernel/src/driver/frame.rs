//! What generated code sees of a call.

use core::cell::Cell;
use core::ops::Range;

use crate::abi::{Call, DType, Fault, FaultKind, Text, Value};
use crate::simd::{Lanes, Vector};
use crate::view::{Access, View};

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
    /// In bytes. Only a batched slot has one.
    pub row_stride: Option<i64>,
    /// Of the core axes, in bytes. Null for an absent tensor.
    pub strides: *const i64,
}

pub struct Frame<'a> {
    call: &'a Call,
    slots: &'a [Slot],
    rows: i64,
    range: Range<i64>,
    fault: Cell<Fault>,
}

/// Where a kernel reports the sizes of one call.
pub struct Measures<'a> {
    /// The core axes of all temporaries, one after another.
    pub(super) axes: core::slice::IterMut<'a, i64>,
    pub(super) stages: core::slice::IterMut<'a, Extent>,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Extent {
    pub enabled: bool,
    /// The range of the index that threads may split.
    pub start: i64,
    pub stop: i64,
    /// Estimated cycles for one row, or for the call if the stage has no rows.
    pub work: f64,
}

impl Slot {
    pub const ABSENT: Self = Self {
        data: core::ptr::null_mut(),
        dtype: DType::Bool,
        dense: true,
        row_stride: None,
        strides: core::ptr::null(),
    };
}

impl Measures<'_> {
    /// Gives the next temporary's core axes.
    pub fn temp<const RANK: usize>(&mut self, shape: [i64; RANK]) {
        shape.into_iter().zip(&mut self.axes).for_each(|(size, axis)| *axis = size.max(0));
    }

    /// Describes the next stage.
    pub fn stage(&mut self, enabled: bool, split: Range<i64>, work: f64) {
        if let Some(stage) = self.stages.next() {
            *stage = Extent { enabled, start: split.start, stop: split.end, work };
        }
    }
}

/// Positions given to a frame come from the generator, which numbers them from the signature.
impl<'a> Frame<'a> {
    pub(super) fn new(call: &'a Call, slots: &'a [Slot], rows: i64, range: Range<i64>) -> Self {
        Self { call, slots, rows, range, fault: Cell::new(Fault::new(FaultKind::Panic)) }
    }

    pub(super) fn explain(&self, outcome: Outcome) -> Result<(), Fault> {
        outcome.map_err(|Failed| self.fault.get())
    }

    /// The rows of this tile. When measuring, the most that a tile can have.
    #[inline(always)]
    pub fn rows(&self) -> i64 {
        self.rows
    }

    /// This run's share of the index that threads split.
    #[inline(always)]
    pub fn share(&self) -> (i64, i64) {
        (self.range.start, self.range.end)
    }

    #[inline(always)]
    pub fn size(&self, index: usize) -> i64 {
        // SAFETY: the call has one value for each size name.
        unsafe { *self.call.sizes.add(index) }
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
            unsafe { slot.strides.copy_to_nonoverlapping(strides.as_mut_ptr().add(core), RANK - core) };
        }
        View::new(slot.data, slot.dtype, strides)
    }

    /// Fails unless `value` is a valid subscript for `axis` of `tensor`.
    #[inline(always)]
    pub fn check(&self, value: i64, size: i64, tensor: &'static str, axis: u32) -> Outcome {
        if value >= 0 && value < size { Ok(()) } else { Err(self.outside(value, size, tensor, axis)) }
    }

    /// The same, where lane `k` holds `first + k * step`.
    #[inline(always)]
    pub fn check_line<V: Vector>(
        &self,
        (first, step): (i64, i64),
        lanes: Lanes,
        size: i64,
        tensor: &'static str,
        axis: u32,
    ) -> Outcome {
        // With a step this short nothing wraps, so the two ends speak for the lanes between them.
        let last = first.wrapping_add(step.wrapping_mul(V::LANES - 1));
        if step.unsigned_abs() < 1 << 32 && first.min(last) >= 0 && first.max(last) < size {
            return Ok(());
        }
        for lane in 0..V::LANES {
            if (lanes & Lanes::below::<V>(lane + 1)).without(Lanes::below::<V>(lane)).any() {
                self.check(first.wrapping_add(step.wrapping_mul(lane)), size, tensor, axis)?;
            }
        }
        Ok(())
    }

    /// The same, for any subscripts.
    #[inline(always)]
    pub fn check_lanes<V: Vector>(
        &self,
        values: V::Int,
        lanes: Lanes,
        size: i64,
        tensor: &'static str,
        axis: u32,
    ) -> Outcome {
        let wrong = lanes & V::lanes(crate::int::outside(values, size));
        if wrong.any() {
            return Err(self.outside(V::int_lane(values, wrong.first()), size, tensor, axis));
        }
        Ok(())
    }

    #[inline(always)]
    pub fn check_divisor(&self, is_zero: bool) -> Outcome {
        if is_zero { Err(self.fail(Fault::new(FaultKind::ZeroDivision))) } else { Ok(()) }
    }

    #[inline(always)]
    pub fn check_exponent(&self, value: i64) -> Outcome {
        if value < 0 {
            return Err(self.fail(Fault { value, ..Fault::new(FaultKind::NegativeExponent) }));
        }
        Ok(())
    }

    pub fn check_local_size(&self, value: i64, tensor: &'static str, axis: u32) -> Outcome {
        if value < 0 {
            let tensor = Text::new(tensor);
            return Err(self.fail(Fault { value, tensor, axis, ..Fault::new(FaultKind::LocalSize) }));
        }
        Ok(())
    }

    #[cold]
    #[inline(never)]
    fn outside(&self, value: i64, size: i64, tensor: &'static str, axis: u32) -> Failed {
        self.fail(Fault { kind: FaultKind::Index, axis, tensor: Text::new(tensor), value, size })
    }

    #[cold]
    #[inline(never)]
    fn fail(&self, fault: Fault) -> Failed {
        self.fault.set(fault);
        Failed
    }
}

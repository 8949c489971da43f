//! In-place calls.
//!
//! A return that the kernel cannot write over its argument goes to scratch memory first, and is copied
//! once nothing needs the old values. If it has batch axes, that is after each tile, while it is in cache.
//! A `like` return that the batch is summed into has no tiles of its own, so it is copied after the call.

use super::arena::Arena;
use super::batch::{self, Batch};
use super::frame::Slot;
use super::{Kernel, Port};
use crate::abi::{Call, Fault, Payload, Tensor, Value};
use crate::strided::{self, Strided};

#[derive(Clone, Copy, Default)]
pub(super) struct Detours<'a>(&'a [Detour<'a>]);

#[derive(Clone, Copy)]
struct Detour<'a> {
    slot: usize,
    /// For a batched return: the slots that hold the worker's scratch, and where its tile belongs.
    spare_slot: Option<usize>,
    bytes: usize,
    width: usize,
    /// These three have a first axis for the rows of a tile.
    shape: &'a [i64],
    scratch: Strided<'a>,
    destination: Strided<'a>,
}

/// A bit for each return that is written in place, and that the batch is summed into.
#[inline]
pub(super) fn summed_destinations(kernel: &Kernel, call: &Call, batch: &Batch) -> u64 {
    let is_summed = |&index: &usize| {
        call.in_place >> index & 1 == 1 && batch.broadcasts(kernel, call, kernel.return_slot(index))
    };
    (0..kernel.returns.len()).filter(is_summed).fold(0, |bits, index| bits | 1 << index)
}

/// Gives `run` the call with fresh memory for the returns in `summed`, since partial sums are row-major
/// and a destination need not be. It then copies them to their destinations.
#[cold]
#[inline(never)]
pub(super) fn with_fresh_sums(
    kernel: &Kernel,
    call: &Call,
    arena: &Arena,
    summed: u64,
    run: &dyn Fn(&Call) -> Result<(), Fault>,
) -> Result<(), Fault> {
    let destination = |index: usize| {
        let output = batch::tensor(kernel, call, kernel.return_slot(index));
        output.filter(|_| summed >> index & 1 == 1).map(|(_, tensor)| tensor)
    };
    let returns = arena.list(kernel.returns.len(), |index| {
        let Some(given) = destination(index) else {
            // SAFETY: the call has one value for each return.
            return Ok(unsafe { *call.returns.add(index) });
        };
        let shape = batch::shape_and_strides(given).0;
        let strides = arena.filled(shape.len(), 0)?;
        let data = arena.bytes(strided::row_major(shape, given.dtype.bytes(), strides))?;
        let tensor = Tensor { data, strides: strides.as_ptr(), ..*given };
        Ok(Value { present: true, payload: Payload { tensor } })
    })?;
    run(&Call { returns: returns.as_ptr(), in_place: call.in_place & !summed, ..*call })?;

    for (index, fresh) in returns.iter().enumerate() {
        let Some(given) = destination(index) else { continue };
        let (shape, strides) = batch::shape_and_strides(given);
        // SAFETY: the value is the tensor that was made above, which the kernel has filled.
        unsafe {
            let fresh = &fresh.payload.tensor;
            let from = Strided { data: fresh.data, strides: batch::shape_and_strides(fresh).1 };
            strided::copy(shape, given.dtype.bytes(), from, Strided { data: given.data, strides });
        }
    }
    Ok(())
}

impl<'a> Detours<'a> {
    /// Also gives the slots of those returns the layout of their scratch memory.
    #[inline(never)]
    pub fn new(
        kernel: &Kernel,
        call: &'a Call,
        arena: &Arena<'a>,
        slots: &mut [Slot],
        tile: i64,
    ) -> Result<Self, Fault> {
        let detours = arena.select(kernel.returns.len(), |index| {
            let slot = kernel.return_slot(index);
            let is_detour = (call.in_place & !kernel.overwrites) >> index & 1 == 1;
            let Some((port, tensor)) = batch::tensor(kernel, call, slot).filter(|_| is_detour)
            else {
                return Ok(None);
            };
            let (lengths, steps) = batch::shape_and_strides(tensor);
            let (rows, first_core, spare_slot) = match port {
                Port::Batched(core) => (tile, lengths.len() - core, Some(kernel.spare_slot(index))),
                _ => (1, 0, None),
            };
            let with_rows = |first, rest: &[i64]| {
                arena.list(1 + rest.len(), |at| Ok(at.checked_sub(1).map_or(first, |at| rest[at])))
            };
            let (output, width) = (slots[slot], tensor.dtype.bytes());
            let shape = with_rows(rows, &lengths[first_core..])?;
            let strides = with_rows(output.row_stride.unwrap_or(0), &steps[first_core..])?;
            let destination = Strided { data: tensor.data, strides };

            let strides = arena.filled(shape.len(), 0)?;
            let bytes = strided::row_major(shape, width, strides);
            let data = if spare_slot.is_some() { output.data } else { arena.bytes(bytes)? };
            slots[slot] = Slot {
                data,
                dense: true,
                row_stride: output.row_stride.map(|_| strides[0]),
                strides: strides[1..].as_ptr(),
                ..output
            };
            let scratch = Strided { data, strides };
            Ok(Some(Detour { slot, spare_slot, bytes, width, shape, scratch, destination }))
        })?;
        Ok(Self(detours))
    }

    #[inline]
    pub fn give_memory(&self, arena: &Arena, slots: &mut [Slot]) -> Result<(), Fault> {
        for (detour, spare) in self.of_tiles() {
            slots[spare].data = arena.bytes(detour.bytes)?;
        }
        Ok(())
    }

    #[inline]
    pub fn before_tile(&self, slots: &mut [Slot]) {
        for (detour, spare) in self.of_tiles() {
            slots[spare + 1].data = slots[detour.slot].data;
            slots[detour.slot].data = slots[spare].data;
        }
    }

    #[inline]
    pub fn after_tile(&self, rows: i64, slots: &[Slot]) {
        for (detour, spare) in self.of_tiles() {
            detour.copy_out(rows, slots[spare].data, slots[spare + 1].data);
        }
    }

    #[inline]
    pub fn after_call(&self) {
        for detour in self.0.iter().filter(|detour| detour.spare_slot.is_none()) {
            detour.copy_out(1, detour.scratch.data, detour.destination.data);
        }
    }

    #[inline]
    fn of_tiles(&self) -> impl Iterator<Item = (&Detour<'a>, usize)> {
        self.0.iter().filter_map(|detour| Some((detour, detour.spare_slot?)))
    }
}

impl Detour<'_> {
    #[inline(never)]
    fn copy_out(&self, rows: i64, from: *mut u8, to: *mut u8) {
        let (from, to) =
            (Strided { data: from, ..self.scratch }, Strided { data: to, ..self.destination });
        // SAFETY: the kernel has filled these rows of the scratch, and one worker has this tile.
        unsafe { strided::copy_rows(rows, &self.shape[1..], self.width, from, to) };
    }
}

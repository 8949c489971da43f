//! Copies a panel of a tensor to a worker's own memory, in the layout that the kernel is quick on.
//!
//! An argument is copied in before the panel's first tile, and a return is copied out after its last.

use super::Port;
use super::arena::Arena;
use super::batch::{self, Batch, Reach};
use super::frame::Slot;
use super::launch::{Launch, THREAD_WORK};
use super::panels::{self, Grain, MOST_CORE_AXES};
use super::sizes::Sizes;
use super::tasks::share;
use super::transpose::{self, Side};
use crate::abi::{Call, DType, Fault};

const LINE: i64 = 64;
/// Lines that are a multiple of this apart compete for a few sets of the cache.
const CROWDED_PITCH: i64 = 512;
/// What threads share of one copy is a multiple of this many elements of its last axis.
const PIECE: usize = 64;

#[derive(Clone, Copy, Default)]
pub(super) struct Packs<'a>(&'a [Pack<'a>]);

/// Its shape and both layouts have axes for the layers and the rows of a whole panel, and then the core axes.
struct Pack<'a> {
    slot: usize,
    is_return: bool,
    bytes: usize,
    shape: &'a [i64],
    tensor: Side<'a>,
    packed: Side<'a>,
}

impl<'a> Packs<'a> {
    /// Also gives the slots of those tensors the layout of their copies.
    #[inline(never)]
    pub fn new(
        sizes: &Sizes,
        call: &Call,
        arena: &Arena<'a>,
        batch: &Batch,
        slots: &mut [Slot],
        tile: i64,
    ) -> Result<Self, Fault> {
        let (kernel, whole) = (sizes.kernel, batch.whole_panel(tile));
        let is_across = !sizes.packed.is_empty();
        let packs = arena.select(kernel.temp_slot(0), |slot| {
            let Some((Port::Batched(core), tensor)) = batch::tensor(kernel, call, slot) else {
                return Ok(None);
            };
            let given = slots[slot];
            let is_packed = if is_across {
                sizes.packed.contains(&slot)
            } else if batch.has_joined_rows() {
                !(tensor.data.is_null() || (given.dense && batch.continues_rows(slot)))
            } else {
                // A return that goes by way of scratch memory is dense there.
                !given.dense
                    && panels::grain(sizes, call, batch, slot).is_some_and(|grain| {
                        grain == Grain::WithinTile
                            || batch.panel_axis().map(Grain::AlongBatch) == Some(grain)
                    })
            };
            if !is_packed {
                return Ok(None);
            }
            let lengths = batch::shape_and_strides(tensor).0;
            let shape = arena.list(2 + core, |axis| {
                let leading = [whole.layers, whole.rows].get(axis).copied();
                Ok(leading.unwrap_or_else(|| lengths[lengths.len() + axis - core - 2]))
            })?;
            let strides = arena.list(2 + core, |axis| {
                let leading = [batch.layer_stride(slot), given.row_stride.unwrap_or(0)];
                // SAFETY: a present slot has a stride for each core axis.
                Ok(leading
                    .get(axis)
                    .copied()
                    .unwrap_or_else(|| unsafe { *given.strides.add(axis - 2) }))
            })?;
            let dtype = if is_across { DType::Float32 } else { given.dtype };
            let steps = arena.filled(2 + core, 0)?;
            let bytes = if is_across {
                across_rows(shape, steps)
            } else if batch.has_joined_rows() {
                crate::strided::row_major(shape, dtype.bytes(), steps)
            } else {
                along_rows(shape, strides, dtype.bytes() as i64, steps)
            };
            slots[slot] = Slot {
                dtype,
                dense: true,
                streams: false,
                row_stride: Some(steps[1]),
                strides: steps[2..].as_ptr(),
                ..given
            };
            let data = core::ptr::null_mut();
            Ok(Some(Pack {
                slot,
                is_return: slot >= kernel.args.len(),
                bytes,
                shape,
                tensor: Side { data, dtype: given.dtype, strides },
                packed: Side { data, dtype, strides: steps },
            }))
        })?;
        Ok(Self(packs))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// A worker keeps two slots for each pack: its memory, and the place in the tensor that this stands for.
    pub fn slot_count(&self) -> usize {
        2 * self.0.len()
    }

    #[inline]
    pub fn give_memory(&self, arena: &Arena, slots: &mut [Slot]) -> Result<(), Fault> {
        for (pack, memory) in self.with_slots(slots.len()) {
            slots[memory].data = arena.bytes(pack.bytes)?;
        }
        Ok(())
    }

    /// Points the packed slots at one tile of the panel.
    #[inline]
    pub fn seek(&self, layer: i64, row: i64, slots: &mut [Slot]) {
        for (pack, memory) in self.with_slots(slots.len()) {
            let offset = layer * pack.packed.strides[0] + row * pack.packed.strides[1];
            slots[pack.slot].data = slots[memory].data.wrapping_offset(offset as isize);
        }
    }

    #[inline]
    fn with_slots(&self, slot_count: usize) -> impl Iterator<Item = (&Pack<'a>, usize)> {
        self.0.iter().zip((slot_count - self.slot_count()..).step_by(2))
    }
}

impl Launch<'_> {
    /// Copies the arguments in. The slots must be at the panel's first tile.
    pub(super) fn pack(
        &self,
        reach: Reach,
        slots: &mut [Slot],
        workers: usize,
    ) -> Result<(), Fault> {
        for (pack, memory) in self.packs.with_slots(slots.len()) {
            let (place, held) = (slots[pack.slot].data, slots[memory + 1].data);
            // A broadcast argument is often still there from the last panel.
            if !pack.is_return && place != held {
                self.copy_panel(pack, reach, place, slots[memory].data, workers)?;
            }
            let is_whole = place == held || pack.shape[..2] == [reach.layers, reach.rows];
            slots[memory + 1].data =
                if pack.is_return || is_whole { place } else { core::ptr::null_mut() };
        }
        Ok(())
    }

    /// Copies the returns out, to where the slots were when [`Self::pack`] ran.
    pub(super) fn unpack(&self, reach: Reach, slots: &[Slot], workers: usize) -> Result<(), Fault> {
        let mut returns = self.packs.with_slots(slots.len()).filter(|(pack, _)| pack.is_return);
        returns.try_for_each(|(pack, memory)| {
            self.copy_panel(pack, reach, slots[memory + 1].data, slots[memory].data, workers)
        })
    }

    fn copy_panel(
        &self,
        pack: &Pack,
        reach: Reach,
        place: *mut u8,
        memory: *mut u8,
        workers: usize,
    ) -> Result<(), Fault> {
        let mut whole = [reach.layers; 2 + MOST_CORE_AXES];
        let last = pack.shape.len() - 1;
        whole[1] = reach.rows;
        whole[2..=last].copy_from_slice(&pack.shape[2..]);
        let pieces = (whole[last] as usize).div_ceil(PIECE);
        let workers =
            workers.min((pack.bytes as f64 / (8.0 * THREAD_WORK)) as usize).clamp(1, pieces.max(1));
        let copy = |_, part| {
            let (mut shape, pieces) = (whole, share(pieces, workers, part));
            let first = (pieces.start * PIECE) as i64;
            shape[last] = whole[last].min((pieces.end * PIECE) as i64) - first;
            let [tensor, packed] =
                [(pack.tensor, place), (pack.packed, memory)].map(|(side, data)| Side {
                    data: data.wrapping_offset((first * side.strides[last]) as isize),
                    ..side
                });
            let (from, to) = if pack.is_return { (packed, tensor) } else { (tensor, packed) };
            // SAFETY: the panel lies within the tensor, and the memory was laid out for a whole one.
            unsafe { transpose::copy(self.call.isa, &shape[..=last], from, to) };
            Ok(())
        };
        // SAFETY: the parts are apart on the last axis, which is broadcast in neither target.
        unsafe { self.run_tasks(workers, workers, &copy) }
    }
}

/// Fills in the strides that put the rows of a tile side by side, in float32. Gives the size.
fn across_rows(shape: &[i64], strides: &mut [i64]) -> usize {
    let width = size_of::<f32>() as i64;
    (strides[1], strides[2]) = (width, pitch(shape[1] * width));
    (strides[2] * shape[2]) as usize
}

/// Fills in row-major strides, which leave the tensor's outer axes broadcast where they are. Gives the size.
fn along_rows(shape: &[i64], given: &[i64], width: i64, strides: &mut [i64]) -> usize {
    let last = shape.len() - 1;
    strides[last] = width;
    let mut bytes = pitch(shape[last].saturating_mul(width));
    for axis in (0..last).rev().filter(|&axis| given[axis] != 0) {
        (strides[axis], bytes) = (bytes, bytes.saturating_mul(shape[axis]));
    }
    bytes as usize
}

fn pitch(bytes: i64) -> i64 {
    if bytes % CROWDED_PITCH == 0 { bytes + LINE } else { bytes }
}

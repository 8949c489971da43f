//! The batch axes of a call: merged where the strides allow, with one of them chosen for the rows of tiles.

use super::arena::Arena;
use super::frame::Slot;
use super::{Kernel, Port};
use crate::abi::{Call, Fault, Tensor};

/// Tiles along a shorter axis cost more to start than a strided axis costs to read.
const SHORT_AXIS: i64 = 16;

pub(super) struct Batch<'a> {
    /// The merged axes, innermost first.
    lengths: &'a [i64],
    /// For each merged axis, the byte stride of each argument and return.
    strides: &'a [i64],
    ports: usize,
    row_axis: usize,
    pub elements: i64,
}

/// An argument or return, if it is a tensor and is there.
#[inline]
pub(super) fn tensor<'a>(
    kernel: &Kernel,
    call: &'a Call,
    slot: usize,
) -> Option<(Port, &'a Tensor)> {
    let (port, value) = match slot.checked_sub(kernel.args.len()) {
        None => (kernel.args[slot], call.args.wrapping_add(slot)),
        Some(index) => (kernel.returns[index], call.returns.wrapping_add(index)),
    };
    // SAFETY: the call has a value for each port, and the port says whether it is a tensor.
    unsafe {
        let is_tensor = (*value).present && !matches!(port, Port::Attribute);
        is_tensor.then(|| (port, &(*value).payload.tensor))
    }
}

#[inline]
pub fn shape_and_strides(tensor: &Tensor) -> (&[i64], &[i64]) {
    let rank = tensor.rank as usize;
    if rank == 0 {
        return (&[], &[]);
    }
    // SAFETY: a tensor has a length and a stride for each axis.
    unsafe {
        (
            core::slice::from_raw_parts(tensor.shape, rank),
            core::slice::from_raw_parts(tensor.strides, rank),
        )
    }
}

impl<'a> Batch<'a> {
    #[inline]
    pub fn new(kernel: &Kernel, call: &Call, arena: &Arena<'a>) -> Result<Self, Fault> {
        let ports = kernel.temp_slot(0);
        let room = call.batch_rank.max(1);
        let (lengths, strides) = arena.filled(room * (1 + ports), 0)?.split_at_mut(room);
        let (mut rank, mut elements) = (0, 1_i64);
        for depth in 1..=call.batch_rank {
            // SAFETY: the batch has `batch_rank` axes.
            let length = unsafe { *call.batch_shape.add(call.batch_rank - depth) };
            elements = elements.saturating_mul(length);
            if length == 1 {
                continue;
            }
            let (inner, this) = strides.split_at_mut(rank * ports);
            for (slot, stride) in this[..ports].iter_mut().enumerate() {
                *stride = batch_stride(kernel, call, slot, depth);
            }
            let continues_inner = rank > 0
                && (inner[(rank - 1) * ports..].iter().zip(&*this))
                    .all(|(&inner, &this)| inner.checked_mul(lengths[rank - 1]) == Some(this));
            if continues_inner {
                lengths[rank - 1] = lengths[rank - 1].saturating_mul(length);
            } else {
                lengths[rank] = length;
                rank += 1;
            }
        }
        if rank == 0 {
            (lengths[0], rank) = (1, 1);
        }
        let lengths = &lengths[..rank];
        let row_axis = lengths.iter().position(|&length| length >= SHORT_AXIS).unwrap_or(0);
        Ok(Self { lengths, strides, ports, row_axis, elements })
    }

    /// The most rows that a tile can have.
    pub fn row_count(&self) -> i64 {
        self.lengths[self.row_axis]
    }

    /// Whether the rows of a tile are neighbours in a result.
    pub fn has_adjacent_rows(&self) -> bool {
        self.row_axis == 0
    }

    fn tiles_along_rows(&self, tile: i64) -> i64 {
        if tile >= self.row_count() { 1 } else { (self.row_count() - 1) / tile + 1 }
    }

    #[inline]
    pub fn tile_count(&self, tile: i64) -> usize {
        let others = self.lengths.iter().enumerate().filter(|&(axis, _)| axis != self.row_axis);
        others.fold(self.tiles_along_rows(tile), |count, (_, &length)| count.saturating_mul(length))
            as usize
    }

    /// The slot of an argument or return, at the first tile.
    #[inline]
    pub fn slot(&self, kernel: &Kernel, call: &Call, index: usize) -> Slot {
        let Some((port, tensor)) = tensor(kernel, call, index) else { return Slot::ABSENT };
        let (shape, strides) = shape_and_strides(tensor);
        let (core, row_stride) = match port {
            Port::Batched(core) => (core, Some(self.strides[self.row_axis * self.ports + index])),
            _ => (shape.len(), None),
        };
        let (length, stride) = match core {
            0 => (self.row_count(), row_stride.unwrap_or(0)),
            _ => (shape[shape.len() - 1], strides[shape.len() - 1]),
        };
        Slot {
            data: tensor.data,
            dtype: tensor.dtype,
            dense: length <= 1 || stride == tensor.dtype.bytes() as i64,
            streams: false,
            row_stride,
            strides: strides[shape.len() - core..].as_ptr(),
        }
    }

    /// Moves the arguments and returns in `slots` to a tile, and gives its number of rows.
    #[inline(always)]
    pub fn seek(&self, index: usize, tile: i64, first: &[Slot], slots: &mut [Slot]) -> i64 {
        for (slot, first) in slots.iter_mut().zip(&first[..self.ports]) {
            slot.data = first.data;
        }
        if index == 0 { tile.min(self.row_count()) } else { self.advance(index, tile, slots) }
    }

    /// The same, from the first tile.
    #[inline(never)]
    fn advance(&self, index: usize, tile: i64, slots: &mut [Slot]) -> i64 {
        let (mut rest, mut rows) = (index as i64, tile.min(self.row_count()));
        for (axis, &length) in self.lengths.iter().enumerate() {
            if rest == 0 {
                break;
            }
            let is_rows = axis == self.row_axis;
            let count = if is_rows { self.tiles_along_rows(tile) } else { length };
            let mut position = rest % count;
            rest /= count;
            if is_rows {
                position *= tile;
                rows = tile.min(length - position);
            }
            for (slot, stride) in
                slots.iter_mut().zip(&self.strides[axis * self.ports..][..self.ports])
            {
                slot.data = slot.data.wrapping_offset((position * stride) as isize);
            }
        }
        rows
    }
}

/// The stride along the batch axis that is `depth` from the end, or 0 where the tensor is broadcast.
#[inline]
fn batch_stride(kernel: &Kernel, call: &Call, slot: usize, depth: usize) -> i64 {
    let Some((Port::Batched(core), tensor)) = tensor(kernel, call, slot) else { return 0 };
    let (shape, strides) = shape_and_strides(tensor);
    match shape.len().checked_sub(core + depth) {
        Some(axis) if shape[axis] != 1 => strides[axis],
        _ => 0,
    }
}

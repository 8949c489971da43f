//! The batch axes of a call: merged where the strides allow, with one of them chosen for the rows of tiles.

use super::arena::Arena;
use super::frame::Slot;
use super::{Kernel, Port};
use crate::abi::{Call, Fault, Tensor};
use crate::strided::count;

/// Tiles along a shorter axis cost more to start than a strided axis costs to read.
const SHORT_AXIS: i64 = 16;

pub(super) struct Batch<'a> {
    /// The merged axes, innermost first.
    lengths: &'a [i64],
    /// For each merged axis, the byte stride of each argument and return.
    strides: &'a [i64],
    ports: usize,
    row_axis: usize,
    panel: Option<Panel>,
    /// Whether a panel's layers run as one tile.
    has_joined_rows: bool,
    pub elements: i64,
}

/// The tiles that one worker takes together: those within `length` steps of a batch axis.
#[derive(Clone, Copy)]
pub(super) struct Panel {
    pub axis: usize,
    pub length: i64,
}

/// The size of one panel, or of one tile if there are none. Layers lie along another axis than the rows.
#[derive(Clone, Copy)]
pub(super) struct Reach {
    pub layers: i64,
    pub rows: i64,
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
        Ok(Self {
            lengths,
            strides,
            ports,
            row_axis,
            panel: None,
            has_joined_rows: false,
            elements,
        })
    }

    pub fn rank(&self) -> usize {
        self.lengths.len()
    }

    pub fn length(&self, axis: usize) -> i64 {
        self.lengths[axis]
    }

    pub fn stride(&self, axis: usize, slot: usize) -> i64 {
        self.strides[axis * self.ports + slot]
    }

    /// Whether a tensor is stretched over some batch axis. A return is then a sum along it.
    #[inline]
    pub fn broadcasts(&self, kernel: &Kernel, call: &Call, slot: usize) -> bool {
        let Some((Port::Batched(core), tensor)) = tensor(kernel, call, slot) else { return false };
        let shape = shape_and_strides(tensor).0;
        count(&shape[..shape.len() - core]) != self.elements as usize
    }

    pub fn row_axis(&self) -> usize {
        self.row_axis
    }

    pub fn set_panel(&mut self, panel: Panel) {
        self.panel = Some(panel);
    }

    /// Makes the innermost axis the rows, and one tile of each `layers` steps of the next.
    pub fn join_rows(&mut self, layers: i64) {
        (self.row_axis, self.has_joined_rows) = (0, true);
        self.set_panel(Panel { axis: 1, length: layers });
    }

    pub fn has_joined_rows(&self) -> bool {
        self.has_joined_rows
    }

    /// Whether a tensor's two innermost batch axes could be one.
    pub fn continues_rows(&self, slot: usize) -> bool {
        self.stride(0, slot).checked_mul(self.lengths[0]) == Some(self.stride(1, slot))
    }

    pub fn panel_axis(&self) -> Option<usize> {
        self.panel.map(|panel| panel.axis)
    }

    fn layer_axis(&self) -> Option<usize> {
        self.panel_axis().filter(|&axis| axis != self.row_axis)
    }

    pub fn layer_stride(&self, slot: usize) -> i64 {
        self.layer_axis().map_or(0, |axis| self.stride(axis, slot))
    }

    /// The most rows that a tile can have.
    pub fn row_count(&self) -> i64 {
        self.lengths[self.row_axis]
    }

    /// Whether the rows of a tile are neighbours in a result.
    pub fn has_adjacent_rows(&self) -> bool {
        self.row_axis == 0
    }

    /// The most steps of an axis that one panel takes.
    #[inline]
    fn span(&self, axis: usize, tile: i64) -> i64 {
        match self.panel {
            Some(panel) if panel.axis == axis => panel.length,
            _ if axis == self.row_axis => tile,
            _ => 1,
        }
    }

    #[inline]
    pub fn panels_along(&self, axis: usize, tile: i64) -> i64 {
        match (self.lengths[axis], self.span(axis, tile)) {
            (length, 1) => length,
            (length, span) if span >= length => 1,
            (length, span) => (length - 1) / span + 1,
        }
    }

    /// Each tile counts as one, if there are no panels.
    #[inline]
    pub fn panel_count(&self, tile: i64) -> usize {
        (0..self.rank()).map(|axis| self.panels_along(axis, tile)).fold(1, i64::saturating_mul)
            as usize
    }

    #[inline]
    pub fn whole_panel(&self, tile: i64) -> Reach {
        let steps = |axis| self.span(axis, tile).min(self.lengths[axis]);
        Reach { layers: self.layer_axis().map_or(1, steps), rows: steps(self.row_axis) }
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

    /// Moves the arguments and returns in `slots` to the first tile of a panel.
    #[inline(always)]
    pub fn seek(&self, index: usize, tile: i64, first: &[Slot], slots: &mut [Slot]) -> Reach {
        for (slot, first) in slots.iter_mut().zip(&first[..self.ports]) {
            slot.data = first.data;
        }
        if index == 0 { self.whole_panel(tile) } else { self.advance(index, tile, slots) }
    }

    /// Moves them from `first`, which is at a panel, to one of its tiles.
    #[inline]
    pub fn seek_within(&self, layer: i64, row: i64, first: &[Slot], slots: &mut [Slot]) {
        for (index, (slot, first)) in slots.iter_mut().zip(&first[..self.ports]).enumerate() {
            let offset = layer * self.layer_stride(index) + row * self.stride(self.row_axis, index);
            slot.data = first.data.wrapping_offset(offset as isize);
        }
    }

    /// As `seek`, from the first panel.
    #[inline(never)]
    fn advance(&self, index: usize, tile: i64, slots: &mut [Slot]) -> Reach {
        let (mut rest, mut reach) = (index as i64, self.whole_panel(tile));
        for (axis, &length) in self.lengths.iter().enumerate() {
            if rest == 0 {
                break;
            }
            let span = self.span(axis, tile);
            let mut position = rest * span;
            if axis + 1 < self.rank() {
                let count = self.panels_along(axis, tile);
                (position, rest) = (rest % count * span, rest / count);
            }
            if axis == self.row_axis {
                reach.rows = span.min(length - position);
            } else if Some(axis) == self.panel_axis() {
                reach.layers = span.min(length - position);
            }
            for (slot, stride) in
                slots.iter_mut().zip(&self.strides[axis * self.ports..][..self.ports])
            {
                slot.data = slot.data.wrapping_offset((position * stride) as isize);
            }
        }
        reach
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

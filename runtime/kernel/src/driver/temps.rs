//! Lays out a call's temporaries, and finds those that can take the memory of their returns.

use super::arena::Arena;
use super::batch::{self, Batch};
use super::frame::Slot;
use super::sizes::Sizes;
use super::{Scope, Temp};
use crate::abi::{Call, Fault};

/// The bytes of a tile's scatter that stay in a core's cache.
const CACHED_DRAFT: usize = 256 << 10;

/// The memory that a temporary needs.
#[derive(Clone, Copy)]
pub(super) struct Scratch {
    pub bytes: usize,
    /// The slot of the return whose memory it takes.
    pub alias: Option<usize>,
}

/// Fills in the slot of each temporary. Only those of the whole call get their memory here.
#[inline(always)]
pub(super) fn lay_out<'a>(
    sizes: &mut Sizes,
    call: &Call,
    arena: &Arena<'a>,
    batch: &Batch,
    slots: &mut [Slot],
    tile: i64,
) -> Result<&'a mut [Scratch], Fault> {
    let (kernel, mut axes) = (sizes.kernel, core::mem::take(&mut sizes.axes));
    arena.list(kernel.temps.len(), |index| {
        let temp = &kernel.temps[index];
        let is_total = matches!(temp.scope, Scope::Total { .. });
        let (shape, rest) = core::mem::take(&mut axes).split_at_mut(temp.core_rank());
        axes = rest;
        let (slot, bytes) = temp.slot(call, tile, shape);

        let overwritten = call.in_place & kernel.overwrites;
        let is_fresh = |&index: &usize| overwritten.unbounded_shr(index as u32) & 1 == 0;
        let output = temp.becomes.filter(is_fresh).map(|index| kernel.return_slot(index));
        let alias = output.filter(|&output| {
            let rows_match = temp.scope != Scope::Tile
                || (batch.has_adjacent_rows() && !batch.broadcasts(kernel, call, output));
            let same_dtype =
                batch::tensor(kernel, call, output).is_some_and(|(_, t)| t.dtype == slot.dtype);
            // Adding in the cache and then streaming the sums beats reading the return first.
            let is_drafted =
                slots[output].streams && temp.scope == Scope::Tile && bytes <= CACHED_DRAFT;
            rows_match && same_dtype && !is_drafted && !is_total
        });
        let data = match alias {
            Some(output) => slots[output].data,
            None if temp.scope == Scope::Call => arena.bytes(bytes)?,
            None => slot.data,
        };
        slots[kernel.temp_slot(index)] = Slot { data, ..slot };

        // A sum over the batch that nobody wants is never written, and gets no memory.
        let is_unwanted = |index| batch::tensor(kernel, call, kernel.return_slot(index)).is_none();
        let is_absent = is_total && temp.becomes.is_some_and(is_unwanted);
        Ok(Scratch { bytes: if is_absent { 0 } else { bytes }, alias })
    })
}

impl Temp {
    pub(super) fn core_rank(&self) -> usize {
        self.order.len() - usize::from(self.scope == Scope::Tile)
    }

    /// Turns the core axes into their strides. Gives the slot, which has no memory yet, and its size.
    #[inline]
    fn slot(&self, call: &Call, tile: i64, axes: &mut [i64]) -> (Slot, usize) {
        let dtype = self.kind.dtype(call.compute);
        let leading = usize::from(self.scope == Scope::Tile);
        let (mut bytes, mut row_stride) = (dtype.bytes() as i64, None);
        for &axis in self.order.iter().rev() {
            let length = match axis.checked_sub(leading) {
                Some(core) => core::mem::replace(&mut axes[core], bytes),
                None => {
                    row_stride = Some(bytes);
                    tile
                }
            };
            bytes = bytes.saturating_mul(length);
        }
        (Slot { dtype, row_stride, strides: axes.as_ptr(), ..Slot::ABSENT }, bytes as usize)
    }
}

//! Groups neighbouring tiles into panels, where the layouts make single tiles slow.
//!
//! A tile of a transposed argument uses one element of each cache line that it touches, and a panel uses
//! them all. A short row is too little work for a task. Only shapes and the strides of arguments have a say
//! here, so an in-place call sums in the same order as a plain one.

use super::batch::{self, Batch, Panel};
use super::launch::{PLAIN_TILE_WORK, SCALE, WIDEST_VECTOR};
use super::sizes::Sizes;
use super::variants::usable_isa;
use super::{Kernel, Port};
use crate::abi::{Call, Isa, Tensor};

/// A smaller call is over before a copy could pay for its set-up.
const LEAST_WORK: f64 = 300.0 * SCALE;
/// A packed panel of this size stays in the second-level cache.
const PANEL_BYTES: f64 = (512 << 10) as f64 * SCALE;
const LARGEST_PACK: f64 = (16 << 20) as f64;
const DEEPEST_PANEL: i64 = 128;
/// So many panels keep most machines busy.
const ENOUGH_PANELS: i64 = 8;
/// Elementwise rows shorter than this are joined, even if that takes a copy.
const SHORTEST_UNJOINED_ROW: i64 = 256;
/// The cycles of work for each element of a tensor, between which a copy of it is worth while. With fewer,
/// the kernel cannot be reading all of it.
const WORK_PER_ELEMENT: core::ops::Range<f64> = 0.05..64.0;
/// The most core axes that a packed tensor can have.
pub(super) const MOST_CORE_AXES: usize = 6;

/// Where the neighbours in memory are, of a tensor whose last axis does not have them.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Grain {
    /// Along a core axis, or nowhere, since the last axis is broadcast.
    WithinTile,
    AlongBatch(usize),
}

/// Whether a call has anything to gain from panels or packs.
#[inline]
pub(super) fn may_gain(sizes: &Sizes, call: &Call, batch: &Batch) -> bool {
    let is_dense = |slot| batch.slot(sizes.kernel, call, slot).dense;
    sizes.row_work * batch.elements as f64 >= LEAST_WORK
        && (batch.rank() > 1 || !(0..sizes.kernel.temp_slot(0)).all(is_dense))
}

/// Gives the batch its panels, and returns the rows of a tile.
#[inline(never)]
pub(super) fn arrange(sizes: &Sizes, call: &Call, batch: &mut Batch, tile: i64) -> i64 {
    let kernel = sizes.kernel;
    if can_join_rows(kernel, call, batch) {
        let rows = (PLAIN_TILE_WORK / sizes.row_work) as i64 / batch.length(0);
        batch.join_rows((rows / WIDEST_VECTOR).clamp(1, DEEPEST_PANEL) * WIDEST_VECTOR);
        return batch.row_count();
    }
    let transposed =
        (0..kernel.args.len()).find_map(|slot| match grain(sizes, call, batch, slot) {
            Some(Grain::AlongBatch(axis)) => Some((slot, axis)),
            _ => None,
        });
    if let Some((slot, axis)) = transposed {
        let row_bytes = core_of(kernel, call, slot).map_or(0.0, |it| bytes(it.0, it.1));
        let is_rows = axis == batch.row_axis();
        let step_bytes = row_bytes * if is_rows { 1.0 } else { tile as f64 };
        let most = DEEPEST_PANEL.min(batch.length(axis) / ENOUGH_PANELS);
        let vectors = ((PANEL_BYTES / step_bytes) as i64).min(most) / WIDEST_VECTOR;
        let length = (vectors.max(1) * WIDEST_VECTOR).max(if is_rows { tile } else { 1 });
        batch.set_panel(Panel { axis, length });
    } else if batch.rank() > batch.row_axis() + 1 && tile == batch.row_count() {
        let length = (PLAIN_TILE_WORK / (sizes.row_work * tile as f64)) as i64;
        if length > 1 {
            batch.set_panel(Panel { axis: batch.row_axis() + 1, length });
        }
    }
    tile
}

/// None unless some stage would gain from a dense copy of the tensor, and one can be made quickly.
pub(super) fn grain(sizes: &Sizes, call: &Call, batch: &Batch, slot: usize) -> Option<Grain> {
    let kernel = sizes.kernel;
    let (tensor, core) = core_of(kernel, call, slot)?;
    let is_walked =
        (sizes.stages().flat_map(|stage| stage.needs)).any(|need| need.slot == slot && need.dense);
    let row_bytes = bytes(tensor, core);
    let width = tensor.dtype.bytes() as i64;
    if !is_walked
        || batch.slot(kernel, call, slot).dense
        || core > MOST_CORE_AXES
        || !WORK_PER_ELEMENT.contains(&(sizes.row_work * width as f64 / row_bytes))
    {
        return None;
    }
    let (shape, strides) = batch::shape_and_strides(tensor);
    let (shape, strides) = (&shape[shape.len() - core..], &strides[shape.len() - core..]);
    let last = strides.last().copied().unwrap_or(batch.stride(batch.row_axis(), slot));
    // With AVX-512, the general variant broadcasts as quickly as a copy that no other panel can use.
    let changes = (0..batch.rank()).any(|axis| batch.stride(axis, slot) != 0);
    if last == 0 && changes && usable_isa(call.isa) == Isa::Avx512 {
        return None;
    }
    if last == 0 || shape.iter().zip(strides).any(|axis| *axis.0 > 1 && *axis.1 == width) {
        return (row_bytes <= LARGEST_PACK).then_some(Grain::WithinTile);
    }
    let axis = (0..batch.rank()).find(|&axis| batch.stride(axis, slot) == width)?;
    let fewest_rows = batch.length(axis).min(WIDEST_VECTOR);
    (row_bytes * fewest_rows as f64 <= LARGEST_PACK).then_some(Grain::AlongBatch(axis))
}

/// Whether the op is elementwise, and its two inner batch axes would do better as one.
fn can_join_rows(kernel: &Kernel, call: &Call, batch: &Batch) -> bool {
    let is_fit = |slot| match batch::tensor(kernel, call, slot) {
        None | Some((Port::Plain(0), _)) => true,
        // The numbering of the batch is only strides, with no memory to copy.
        Some((Port::Batched(0), tensor)) if tensor.data.is_null() => batch.continues_rows(slot),
        Some((Port::Batched(0), _)) => {
            slot < kernel.args.len() || !batch.broadcasts(kernel, call, slot)
        }
        Some(_) => false,
    };
    batch.rank() > 1
        && batch.length(0) < SHORTEST_UNJOINED_ROW
        && batch.length(0).saturating_mul(batch.length(1)) >= WIDEST_VECTOR
        && kernel.temps.is_empty()
        && call.in_place & !kernel.overwrites == 0
        && (0..kernel.temp_slot(0)).all(is_fit)
}

/// A batched tensor, and its number of core axes.
fn core_of<'a>(kernel: &Kernel, call: &'a Call, slot: usize) -> Option<(&'a Tensor, usize)> {
    match batch::tensor(kernel, call, slot)? {
        (Port::Batched(core), tensor) => Some((tensor, core)),
        _ => None,
    }
}

/// Of one batch element.
fn bytes(tensor: &Tensor, core: usize) -> f64 {
    let lengths = batch::shape_and_strides(tensor).0.iter().rev().take(core);
    lengths.map(|&length| length as f64).product::<f64>() * tensor.dtype.bytes() as f64
}

//! Groups the panels that add to the same elements of broadcast returns.
//!
//! One worker takes a whole group, so its sums stay in cache, and no part needs a copy of the returns.

use super::Scope;
use super::batch::{self, Batch, Panel};
use super::launch::{PLAIN_TILE_WORK, SCALE};
use super::sizes::Sizes;
use crate::abi::Call;

/// So many groups keep most machines busy.
const ENOUGH_GROUPS: usize = 8;
/// Partial sums of so many elements stay in a core's cache in any order.
const CACHED_ELEMENTS: f64 = 65_536.0 * SCALE;
/// Each panel of a group starts somewhere new in memory, which this much work hides.
const PANEL_WORK: f64 = 4.0 * PLAIN_TILE_WORK;

#[derive(Clone, Copy)]
pub(super) struct Groups {
    /// A bit for each batch axis along which some return is broadcast.
    summed: u64,
    pub count: usize,
    /// The panels in each.
    depth: usize,
}

impl Groups {
    /// None unless every sum over the batch is a broadcast return that has the tiles' rows, they outgrow
    /// the cache, and there are enough groups. With groups, it may also give the batch its panels.
    #[inline(never)]
    pub fn arrange(sizes: &Sizes, call: &Call, batch: &mut Batch, tile: i64) -> Option<Self> {
        let kernel = sizes.kernel;
        if batch.panel_axis().is_some()
            || !batch.has_adjacent_rows()
            || batch.rank() > u64::BITS as usize
            || kernel.temps.iter().any(|temp| matches!(temp.scope, Scope::Total { .. }))
        {
            return None;
        }
        let (mut summed, mut elements) = (0, 0.0);
        for slot in kernel.return_slot(0)..kernel.temp_slot(0) {
            if let Some((_, tensor)) = batch::tensor(kernel, call, slot)
                && batch.broadcasts(kernel, call, slot)
            {
                let shape = batch::shape_and_strides(tensor).0;
                elements += shape.iter().map(|&length| length as f64).product::<f64>();
                let axes = (0..batch.rank()).filter(|&axis| batch.stride(axis, slot) == 0);
                summed = axes.fold(summed, |bits, axis| bits | 1 << axis);
            }
        }
        let is_summed = |axis: usize| summed >> axis & 1 == 1;
        let panels = |batch: &Batch, of_sums: bool| {
            let axes = (0..batch.rank()).filter(|&axis| is_summed(axis) == of_sums);
            axes.map(|axis| batch.panels_along(axis, tile)).fold(1, i64::saturating_mul) as usize
        };
        if elements <= CACHED_ELEMENTS
            || is_summed(batch.row_axis())
            || panels(batch, false) < ENOUGH_GROUPS
        {
            return None;
        }
        let most = (batch.row_count() / tile / (2 * ENOUGH_GROUPS) as i64).max(1);
        let tiles = ((PANEL_WORK / (sizes.row_work * tile as f64)) as i64).min(most);
        if tiles > 1 {
            batch.set_panel(Panel { axis: batch.row_axis(), length: tiles * tile });
        }
        Some(Self { summed, count: panels(batch, false), depth: panels(batch, true) })
    }

    /// The batch's number for the panel at `position`, when the groups are taken one after another.
    pub fn panel(&self, position: usize, batch: &Batch, tile: i64) -> usize {
        let (mut group, mut step) = (position / self.depth, position % self.depth);
        let (mut index, mut weight) = (0, 1);
        for axis in 0..batch.rank() {
            let count = batch.panels_along(axis, tile) as usize;
            let rest = if self.summed >> axis & 1 == 1 { &mut step } else { &mut group };
            (index, *rest) = (index + *rest % count * weight, *rest / count);
            weight *= count;
        }
        index
    }
}

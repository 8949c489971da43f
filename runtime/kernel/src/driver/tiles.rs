//! Runs the stages over the tiles of the batch.

use core::cell::UnsafeCell;

use super::Scope;
use super::frame::Slot;
use super::launch::{Launch, THREAD_WORK};
use super::totals::Sums;
use crate::abi::Fault;

/// With this many tiles, most machines are kept busy without splitting any.
const MANY_TILES: usize = 8;

/// One worker's slots, with its own memory for the temporaries that it does not share.
pub(super) struct Desk<'a>(UnsafeCell<&'a mut [Slot]>);

impl Desk<'_> {
    /// # Safety
    /// Only the worker that the desk belongs to may call this, and only once at a time.
    #[allow(clippy::mut_from_ref)]
    pub unsafe fn slots(&self) -> &mut [Slot] {
        // SAFETY: the caller's promise.
        unsafe { &mut *self.0.get() }
    }
}

impl<'a> Launch<'a> {
    #[inline]
    pub(super) fn run(&self) -> Result<(), Fault> {
        let has_tiles = self.steps.iter().any(|step| step.stage.per_tile);
        let tiles = if has_tiles { self.batch.panel_count(self.tile) } else { 0 };
        let desks = self.arena.list(self.threads, |_| self.desk())?;
        for step in self.steps.iter().filter(|step| !step.stage.per_tile) {
            self.spread(step, self.slots, 1, desks)?;
        }

        self.clear_shared_totals()?;
        let parts = self.totals.parts().unwrap_or(tiles);
        if self.splits_tiles(tiles) {
            let slots = self.arena.copy(self.slots)?;
            self.give_tile_memory(slots)?;
            return (0..parts).try_for_each(|part| self.run_part(part, tiles, slots, Some(desks)));
        }
        // SAFETY: each worker has its own desk, and each part its own tiles and totals.
        unsafe {
            desks.iter().take(parts).try_for_each(|desk| self.give_tile_memory(desk.slots()))?;
            self.run_tasks(self.threads, parts, &|worker, part| {
                self.run_part(part, tiles, desks[worker].slots(), None)
            })
        }
    }

    /// Whether threads share each tile's stages, rather than the tiles.
    #[inline]
    fn splits_tiles(&self, tiles: usize) -> bool {
        let tile_work = self.row_work * self.tile as f64;
        if tile_work < 4.0 * THREAD_WORK {
            return false;
        }
        let steps = || self.steps.iter().filter(|step| step.stage.per_tile);
        let serial = steps().filter(|step| self.best_split(step, self.tile).is_none());
        let serial_work: f64 = serial.map(|step| step.extent.work).sum();
        let parts = self.totals.parts().unwrap_or(tiles);
        if parts > 1 && serial_work * parts as f64 > self.row_work {
            return false;
        }
        // Splitting regroups a partial stage's sums, so then the number of threads has no say.
        let mut cuts = steps().filter_map(|step| self.best_split(step, self.tile));
        if cuts.any(|cut| !cut.split.folded.is_empty()) {
            return parts < MANY_TILES && tile_work >= 16.0 * THREAD_WORK;
        }
        parts < 4 * self.threads && !parts.is_multiple_of(self.threads)
    }

    #[inline]
    fn desk(&self) -> Result<Desk<'a>, Fault> {
        let slots = self.arena.copy(self.slots)?;
        self.give_memory(slots, Scope::Worker)?;
        Ok(Desk(UnsafeCell::new(slots)))
    }

    #[inline]
    fn give_tile_memory(&self, slots: &mut [Slot]) -> Result<(), Fault> {
        self.give_memory(slots, Scope::Tile)?;
        self.detours.give_memory(self.arena, slots)?;
        self.packs.give_memory(self.arena, slots)?;
        self.totals.give_staging(self.arena, slots)
    }

    #[inline]
    fn give_memory(&self, slots: &mut [Slot], scope: Scope) -> Result<(), Fault> {
        for (index, (temp, scratch)) in self.kernel.temps.iter().zip(self.scratch).enumerate() {
            if temp.scope == scope && scratch.alias.is_none() {
                slots[self.kernel.temp_slot(index)].data = self.arena.bytes(scratch.bytes)?;
            }
        }
        Ok(())
    }

    /// Runs one panel or, if the op sums over the batch, those that share one partial sum.
    #[inline(always)]
    fn run_part(
        &self,
        part: usize,
        tiles: usize,
        slots: &mut [Slot],
        desks: Option<&[Desk]>,
    ) -> Result<(), Fault> {
        let mut sums = self.totals.begin(part, slots);
        let has_panels = self.batch.panel_axis().is_some() || !self.packs.is_empty();
        for position in self.totals.tiles_of(part, tiles) {
            let groups = self.totals.groups.as_ref();
            let index = groups.map_or(position, |it| it.panel(position, &self.batch, self.tile));
            if has_panels {
                self.run_panel(index, slots, &mut sums, desks)?;
                continue;
            }
            let rows = self.batch.seek(index, self.tile, self.slots, slots).rows;
            self.before_tile(rows, slots, &mut sums);
            self.run_stages(rows, slots, desks)?;
            self.after_tile(rows, slots, &sums);
        }
        Ok(())
    }

    #[inline(never)]
    fn run_panel(
        &self,
        index: usize,
        slots: &mut [Slot],
        sums: &mut Sums,
        desks: Option<&[Desk]>,
    ) -> Result<(), Fault> {
        let kept = self.kernel.spare_slot(self.kernel.returns.len());
        let reach = self.batch.seek(index, self.tile, self.slots, &mut slots[kept..]);
        let workers = if desks.is_some() { self.threads } else { 1 };
        let (layers, all_rows, tile) = match reach.layers * reach.rows {
            joined if self.batch.has_joined_rows() => (1, joined, joined),
            _ => (reach.layers, reach.rows, self.tile),
        };
        for layer in 0..layers {
            let mut first = 0;
            while first < all_rows {
                let rows = tile.min(all_rows - first);
                let (own, panel) = slots.split_at_mut(kept);
                self.batch.seek_within(layer, first, panel, own);
                self.before_tile(rows, slots, sums);
                if (layer, first) == (0, 0) {
                    self.pack(reach, slots, workers)?;
                }
                self.packs.seek(layer, first, slots);
                self.run_stages(rows, slots, desks)?;
                first += rows;
                if (layer + 1, first) == (layers, all_rows) {
                    self.unpack(reach, slots, workers)?;
                }
                self.after_tile(rows, slots, sums);
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn before_tile(&self, rows: i64, slots: &mut [Slot], sums: &mut Sums) {
        self.detours.before_tile(slots);
        for (temp, scratch) in self.scratch.iter().enumerate() {
            if let Some(output) = scratch.alias {
                slots[self.kernel.temp_slot(temp)].data = slots[output].data;
            }
        }
        sums.before_tile(rows, slots);
    }

    #[inline(always)]
    fn run_stages(&self, rows: i64, slots: &[Slot], desks: Option<&[Desk]>) -> Result<(), Fault> {
        for step in self.steps.iter().filter(|step| step.stage.per_tile) {
            match desks {
                Some(desks) => self.spread(step, slots, rows, desks)?,
                None => self.run_step(step, slots, rows, None)?,
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn after_tile(&self, rows: i64, slots: &[Slot], sums: &Sums) {
        sums.after_tile(rows, slots);
        self.detours.after_tile(rows, slots);
    }
}

//! Sums over the batch.
//!
//! The tiles are cut into parts, by the shapes alone. Each part adds into its own partial sums, and
//! those are added in order at the end. A return without `...` is added to by the kernel. A `like`
//! return that turns out to be broadcast is written to a staging tile, which is then added for it.
//! Where the parts are [`Groups`], they add to different elements, and so share one partial sum.

use core::ops::Range;

use super::arena::Arena;
use super::batch::{self, Batch, Reach};
use super::frame::Slot;
use super::groups::Groups;
use super::launch::{Launch, THREAD_WORK};
use super::numbers::{self, AddRows, Combine, Partials};
use super::tasks::share;
use super::variants::run_job;
use super::{Kernel, Port, Scope, Temp};
use crate::abi::{Call, DType, Fault, Isa};
use crate::strided::count;

/// How many float32 terms are added before the sum moves to float64.
const FLUSH_ROWS: i64 = 64;
const MOST_PARTS: usize = 64;

pub(super) struct Totals<'a> {
    totals: &'a mut [Total],
    /// How many partial sums each has.
    parts: usize,
    pub groups: Option<Groups>,
    isa: Isa,
}

#[derive(Clone, Copy)]
struct Total {
    /// The return as the caller sees it.
    output: Slot,
    output_slot: usize,
    elements: usize,
    source: Source,
    /// What the kernel adds to. It has no memory for a staged return.
    running: Partials,
    /// In float64, or int64. It has no memory if nothing is ever moved there.
    settled: Partials,
}

#[derive(Clone, Copy)]
enum Source {
    Temp {
        slot: usize,
    },
    /// The extra slot remembers the worker's staging tile, and where the tile belongs.
    Staged {
        extra_slot: usize,
        row_elements: usize,
        bytes: usize,
    },
}

/// The progress of one part.
pub(super) struct Sums<'a> {
    totals: &'a [Total],
    isa: Isa,
    part: usize,
    unflushed_rows: i64,
}

impl<'a> Totals<'a> {
    /// Shortens a tile that would run past a flush.
    #[inline]
    pub fn limit_rows(kernel: &Kernel, rows: i64) -> i64 {
        let is_flushed = |temp: &Temp| temp.scope == Scope::Total { flushed: true };
        if rows > FLUSH_ROWS && kernel.temps.iter().any(is_flushed) { FLUSH_ROWS } else { rows }
    }

    /// Also points the slot of each broadcast return at the layout of its staging tile.
    #[inline]
    pub fn new(
        kernel: &Kernel,
        call: &Call,
        arena: &Arena<'a>,
        batch: &Batch,
        slots: &mut [Slot],
        tile: i64,
    ) -> Result<Self, Fault> {
        let summed_temp = |index| {
            let is_total = |scope| matches!(scope, Scope::Total { .. });
            kernel.temps.iter().position(|temp| temp.becomes == Some(index) && is_total(temp.scope))
        };
        let totals = arena.select(kernel.returns.len(), |index| {
            let (temp, slot) = (summed_temp(index), kernel.return_slot(index));
            if temp.is_none() && !batch.broadcasts(kernel, call, slot) {
                return Ok(None);
            }
            Total::new(kernel, call, arena, slots, tile, index, temp).map(Some)
        })?;
        Ok(Self { totals, parts: 0, groups: None, isa: call.isa })
    }

    /// Cuts the tiles into parts, and gives those their partial sums.
    #[inline]
    pub fn divide(
        &mut self,
        kernel: &Kernel,
        arena: &Arena<'a>,
        batch: &Batch,
        tile: i64,
        work: f64,
        groups: Option<Groups>,
    ) -> Result<(), Fault> {
        let totals = &mut *self.totals;
        if totals.is_empty() {
            return Ok(());
        }

        let tiles = if batch.elements == 0 { 0 } else { batch.panel_count(tile) };
        let bytes: f64 =
            totals.iter().map(|total| (total.elements * total.running.dtype.bytes()) as f64).sum();
        let affordable = work / (THREAD_WORK + bytes * numbers::WORK_PER_BYTE);
        // The first few parts pay for themselves. More are made only while they cost little.
        let parts = affordable.min(2.0).max(affordable / 8.0) as usize;
        let parts = (1 << parts.clamp(1, MOST_PARTS).ilog2()).min(tiles);
        let parts = if groups.is_some() { 1 } else { parts };
        let Reach { layers, rows } = batch.whole_panel(tile);
        let part_rows = (tiles.div_ceil(parts.max(1)) as i64).saturating_mul(layers * rows);
        for total in totals.iter_mut() {
            total.allocate(kernel, arena, parts, part_rows)?;
        }
        (self.parts, self.groups) = (parts, groups);
        Ok(())
    }

    /// None if nothing is summed, so that each tile stands alone.
    pub fn parts(&self) -> Option<usize> {
        (!self.totals.is_empty()).then_some(self.groups.map_or(self.parts, |it| it.count))
    }

    #[inline]
    pub fn tiles_of(&self, part: usize, tiles: usize) -> Range<usize> {
        self.parts().map_or(part..part + 1, |parts| share(tiles, parts, part))
    }

    #[inline]
    pub fn give_staging(&self, arena: &Arena, slots: &mut [Slot]) -> Result<(), Fault> {
        for total in &*self.totals {
            if let Source::Staged { extra_slot, bytes, .. } = total.source {
                slots[extra_slot].data = arena.bytes(bytes)?;
            }
        }
        Ok(())
    }

    #[inline]
    pub fn begin(&self, part: usize, slots: &mut [Slot]) -> Sums<'_> {
        if self.groups.is_some() {
            return Sums { totals: self.totals, isa: self.isa, part: 0, unflushed_rows: 0 };
        }
        for total in &*self.totals {
            // SAFETY: one worker has this part.
            unsafe {
                total.running.clear(part, total.elements);
                total.settled.clear(part, total.elements);
            }
            if let Source::Temp { slot } = total.source {
                slots[slot].data = total.running.part(part);
            }
        }
        Sums { totals: self.totals, isa: self.isa, part, unflushed_rows: 0 }
    }
}

impl Total {
    #[inline(never)]
    fn new(
        kernel: &Kernel,
        call: &Call,
        arena: &Arena,
        slots: &mut [Slot],
        tile: i64,
        index: usize,
        temp: Option<usize>,
    ) -> Result<Self, Fault> {
        let output_slot = kernel.return_slot(index);
        let output = slots[output_slot];
        let shape =
            batch::tensor(kernel, call, output_slot).map(|(_, t)| batch::shape_and_strides(t).0);
        let (source, dtype) = match (temp, kernel.returns[index], shape) {
            (None, Port::Batched(core), Some(shape)) => {
                let dtype = if !output.dtype.is_float() { DType::Int64 } else { call.compute };
                let core = &shape[shape.len() - core..];
                let strides = arena.list(core.len(), |axis| {
                    Ok((count(&core[axis + 1..]) * dtype.bytes()) as i64)
                })?;
                let row_bytes = count(core) * dtype.bytes();
                let row_stride = Some(row_bytes as i64);
                slots[output_slot] = Slot {
                    dtype,
                    dense: true,
                    streams: false,
                    row_stride,
                    strides: strides.as_ptr(),
                    ..output
                };
                let extra_slot = kernel.spare_slot(index);
                let bytes = row_bytes.saturating_mul(tile as usize);
                (Source::Staged { extra_slot, row_elements: count(core), bytes }, dtype)
            }
            _ => {
                let slot = kernel
                    .temp_slot(temp.expect("a return is summed through a temporary or staged"));
                (Source::Temp { slot }, slots[slot].dtype)
            }
        };
        let settled =
            Partials::without_memory(if dtype == DType::Int64 { dtype } else { DType::Float64 });
        let elements = shape.map_or(0, count);
        Ok(Self {
            output,
            output_slot,
            elements,
            source,
            running: Partials::without_memory(dtype),
            settled,
        })
    }

    #[inline(never)]
    fn allocate(
        &mut self,
        kernel: &Kernel,
        arena: &Arena,
        parts: usize,
        part_rows: i64,
    ) -> Result<(), Fault> {
        let Source::Temp { slot } = self.source else {
            return self.settled.allocate(arena, parts, self.elements);
        };
        let is_flushed =
            kernel.temps[slot - kernel.temp_slot(0)].scope == Scope::Total { flushed: true };
        if is_flushed && self.running.dtype == DType::Float32 && part_rows > FLUSH_ROWS {
            self.settled.allocate(arena, parts, self.elements)?;
        } else if parts == 1 && self.running.dtype == self.output.dtype {
            self.running.data = self.output.data;
            return Ok(());
        }
        self.running.allocate(arena, parts, self.elements)
    }
}

impl Sums<'_> {
    #[inline]
    pub fn before_tile(&mut self, rows: i64, slots: &mut [Slot]) {
        let is_due = self.unflushed_rows + rows > FLUSH_ROWS;
        self.unflushed_rows = rows + if is_due { 0 } else { self.unflushed_rows };
        for total in self.totals {
            match total.source {
                Source::Staged { extra_slot, .. } => {
                    slots[extra_slot + 1].data = slots[total.output_slot].data;
                    slots[total.output_slot].data = slots[extra_slot].data;
                }
                Source::Temp { .. } if is_due && !total.settled.data.is_null() => {
                    let job = AddRows {
                        target: total.settled.part(self.part),
                        source: total.running.part(self.part),
                        dtype: total.running.dtype,
                        rows: 1,
                        row_elements: total.elements,
                        target_stride: 0,
                    };
                    // SAFETY: both hold the return's elements, and one worker has this part.
                    unsafe {
                        run_job(self.isa, job);
                        total.running.clear(self.part, total.elements);
                    }
                }
                Source::Temp { .. } => {}
            }
        }
    }

    #[inline]
    pub fn after_tile(&self, rows: i64, slots: &[Slot]) {
        for total in self.totals {
            let Source::Staged { extra_slot, row_elements, .. } = total.source else { continue };
            let size = total.output.dtype.bytes();
            let first = (slots[extra_slot + 1].data.addr() - total.output.data.addr()) / size;
            let job = AddRows {
                target: total
                    .settled
                    .part(self.part)
                    .wrapping_add(first * total.settled.dtype.bytes()),
                source: slots[extra_slot].data,
                dtype: total.running.dtype,
                rows: rows as usize,
                row_elements,
                target_stride: total.output.row_stride.unwrap_or(0) as usize / size,
            };
            // SAFETY: the partial sum has the return's layout, and the kernel wrote the whole staging tile.
            // No other part has these elements of it.
            unsafe { run_job(self.isa, job) };
        }
    }
}

impl Launch<'_> {
    /// Clears the partial sums that groups share. Other parts clear their own.
    #[inline]
    pub(super) fn clear_shared_totals(&self) -> Result<(), Fault> {
        for total in self.totals.totals.iter().filter(|_| self.totals.groups.is_some()) {
            let (data, size) = (total.settled.data, total.settled.dtype.bytes());
            // SAFETY: the partial sum has the return's elements, and each block is cleared by one worker.
            self.in_blocks(total.elements, 1, &|elements| unsafe {
                data.add(elements.start * size).write_bytes(0, elements.len() * size);
            })?;
        }
        Ok(())
    }

    #[inline]
    pub(super) fn finish_totals(&self) -> Result<(), Fault> {
        let parts = self.totals.parts;
        for total in
            self.totals.totals.iter().filter(|total| total.running.data != total.output.data)
        {
            self.in_blocks(total.elements, parts, &|elements| {
                let sources = [total.settled, total.running];
                let job = Combine {
                    output: total.output.data,
                    dtype: total.output.dtype,
                    sources,
                    parts,
                    elements,
                };
                // SAFETY: every part has run, and each block of the return is written by one worker.
                unsafe { run_job(self.call.isa, job) };
            })?;
        }
        Ok(())
    }
}

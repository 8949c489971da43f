//! Sets up one call: measures it, lays out its temporaries, and picks each stage's variant.

use core::cell::Cell;
use core::mem::MaybeUninit;

use super::arena::Arena;
use super::batch::{self, Batch};
use super::checks::Postponed;
use super::detours::{self, Detours};
use super::frame::{Extent, Share, Slot};
use super::groups::Groups;
use super::packs::Packs;
use super::sizes::Sizes;
use super::temps::{self, Scratch};
use super::totals::Totals;
use super::variants::Entry;
use super::{Frame, Kernel, Stage, panels};
use crate::abi::{Call, Fault, Host};
use crate::view::finish_streams;

/// Scales each threshold, so that tests can cut small calls as large ones are. Work is in estimated cycles.
pub(super) const SCALE: f64 = if cfg!(feature = "split-everything") { 0.002 } else { 1.0 };
/// The least work that repays handing it to another thread.
pub(super) const THREAD_WORK: f64 = 8_000.0 * SCALE;
/// The work of a tile whose stages pass rows to each other through the first-level cache.
const STAGED_TILE_WORK: f64 = 2_000.0 * SCALE;
/// The work of a tile with one stage, which has only its start-up to hide.
pub(super) const PLAIN_TILE_WORK: f64 = 4_000.0 * SCALE;
/// A multiple of every vector's length.
pub(super) const WIDEST_VECTOR: i64 = 32;

pub(super) struct Launch<'a> {
    pub kernel: &'a Kernel,
    pub call: &'a Call,
    pub host: &'a Host,
    pub arena: &'a Arena<'a>,
    pub batch: Batch<'a>,
    /// The slots at the first tile. Only temporaries of the whole call have memory here.
    pub slots: &'a [Slot],
    pub scratch: &'a [Scratch],
    /// The stages that this call needs.
    pub steps: &'a [Step<'a>],
    pub totals: Totals<'a>,
    pub detours: Detours<'a>,
    pub packs: Packs<'a>,
    pub tile: i64,
    pub row_work: f64,
    pub threads: usize,
    /// Whether any return is stored past the cache.
    streams: bool,
    postponed: Postponed,
}

pub(super) struct Step<'a> {
    pub stage: &'a Stage,
    pub extent: &'a Extent,
    /// The copies for its one split with folds, which serve each tile in turn. Only the calling thread uses this.
    pub copies: Cell<&'a [*mut u8]>,
    entry: Entry,
}

/// # Safety
/// The call must be bound against the signature that the kernel was generated from.
pub(super) unsafe fn launch(kernel: &Kernel, call: &Call, host: &Host) -> Result<(), Fault> {
    let mut stack = MaybeUninit::uninit();
    let arena = Arena::new(host, &mut stack);
    let batch = Batch::new(kernel, call, &arena)?;
    if call.in_place != 0
        && let summed @ 1.. = detours::summed_destinations(kernel, call, &batch)
    {
        // SAFETY: the caller's promise, since only the memory of some returns differs.
        let run = |call: &Call| unsafe { launch(kernel, call, host) };
        return detours::with_fresh_sums(kernel, call, &arena, summed, &run);
    }
    let launch = Launch::new(kernel, call, host, &arena, batch)?;
    if launch.batch.elements > 0 {
        launch.run()?;
    }
    if launch.streams {
        finish_streams();
    }
    launch.finish_totals()?;
    launch.detours.after_call();
    Ok(())
}

impl<'a> Launch<'a> {
    #[inline]
    fn new(
        kernel: &'a Kernel,
        call: &'a Call,
        host: &'a Host,
        arena: &'a Arena<'a>,
        mut batch: Batch<'a>,
    ) -> Result<Self, Fault> {
        let mut sizes = Sizes::of(kernel, call, &batch, arena)?;
        let Sizes { kernel, extents, row_work, .. } = sizes;
        let work = sizes.call_work + row_work * batch.elements as f64;
        let tile_work = if sizes.tile_stages > 1 { STAGED_TILE_WORK } else { PLAIN_TILE_WORK };
        let tile = tile_rows(batch.row_count(), row_work, tile_work, sizes.across_rows);
        let mut tile = Totals::limit_rows(kernel, tile).max(1);
        let mut may_pack = !sizes.packed.is_empty();
        let mut groups = None;
        if !may_pack && panels::may_gain(&sizes, call, &batch) {
            (tile, may_pack) = (panels::arrange(&sizes, call, &mut batch, tile), true);
            groups = Groups::arrange(&sizes, call, &mut batch, tile);
        }

        let ports = kernel.temp_slot(0);
        let mut slots = arena.list(kernel.spare_slot(kernel.returns.len()), |index| {
            Ok(if index < ports { batch.slot(kernel, call, index) } else { Slot::ABSENT })
        })?;
        let detours = match call.in_place & !kernel.overwrites {
            0 => Detours::default(),
            _ => Detours::new(kernel, call, arena, slots, tile)?,
        };

        let is_long = work >= 2.0 * THREAD_WORK;
        // A destination is in the cache, since the call has just read it.
        let streams = is_long && call.in_place == 0 && stream_large_returns(kernel, call, slots);
        let scratch = temps::lay_out(&mut sizes, call, arena, &batch, slots, tile)?;
        let mut totals = Totals::new(kernel, call, arena, &batch, slots, tile)?;
        totals.divide(kernel, arena, &batch, tile, work, groups)?;
        let mut packs = Packs::default();
        if may_pack {
            packs = Packs::new(&sizes, call, arena, &batch, slots, tile)?;
            // A worker also keeps the place of its panel, and its packs.
            let count = slots.len() + ports + packs.slot_count();
            let longer = arena.list(count, |at| Ok(slots.get(at).copied().unwrap_or(Slot::ABSENT)));
            slots = longer?;
        }

        let steps = arena.select(kernel.stages.len(), |index| {
            let (stage, extent) = (&kernel.stages[index], &extents[index]);
            if !extent.enabled || stage.copies.is_some_and(|temp| scratch[temp].alias.is_some()) {
                return Ok(None);
            }
            let entry = stage.variants.pick(call, stage.needs, slots)?;
            Ok(Some(Step { stage, extent, copies: Cell::default(), entry }))
        })?;

        let mut threads = 1;
        if is_long {
            // SAFETY: this is the calling thread, and the only place that announces long work.
            threads = unsafe {
                (host.begin_long_work)(host.context);
                (host.threads)(host.context).clamp(1, (work / THREAD_WORK) as usize)
            };
        }
        Ok(Self {
            kernel,
            call,
            host,
            arena,
            batch,
            slots,
            scratch,
            steps,
            totals,
            detours,
            packs,
            tile,
            row_work,
            threads,
            streams,
            postponed: Postponed::default(),
        })
    }

    /// Runs a stage, or its share of one.
    #[inline]
    pub fn run_step(
        &self,
        step: &Step,
        slots: &[Slot],
        rows: i64,
        share: Option<Share>,
    ) -> Result<(), Fault> {
        let frame = Frame::new(self.call, slots, rows, share, &self.postponed);
        // SAFETY: the call is bound, the slots are laid out as the kernel measured them, and the entry
        // was picked for this CPU and these slots.
        frame.explain(unsafe { (step.entry)(&frame) })
    }
}

/// How many of the rows make up about `tile_work`, in whole vectors where it can.
#[inline]
fn tile_rows(row_count: i64, row_work: f64, tile_work: f64, across_rows: bool) -> i64 {
    // Everything after this waits for the division, which a small batch can do without.
    if (row_count as f64 + 2.0 * WIDEST_VECTOR as f64) * row_work <= tile_work || row_count <= 1 {
        return row_count;
    }
    let rows = match (tile_work / row_work) as i64 {
        rows if rows >= WIDEST_VECTOR => rows / WIDEST_VECTOR * WIDEST_VECTOR,
        _ if across_rows => WIDEST_VECTOR,
        rows => rows,
    };
    rows.min(row_count)
}

/// A call that overflows the cache would evict its own results, so it need not put them there.
/// Tells whether any return will stream.
#[inline(never)]
fn stream_large_returns(kernel: &Kernel, call: &Call, slots: &mut [Slot]) -> bool {
    let bytes = |slot| {
        let Some((_, tensor)) = batch::tensor(kernel, call, slot) else { return 0.0 };
        let (shape, strides) = batch::shape_and_strides(tensor);
        let lengths =
            shape.iter().zip(strides).filter(|axis| *axis.1 != 0).map(|axis| *axis.0 as f64);
        lengths.product::<f64>() * tensor.dtype.bytes() as f64
    };
    let (ports, cache) = (kernel.temp_slot(0), call.cache_bytes as f64);
    if (0..ports).map(bytes).sum::<f64>() > 0.7 * cache {
        (kernel.return_slot(0)..ports)
            .for_each(|slot| slots[slot].streams = bytes(slot) > cache / 8.0);
    }
    slots.iter().any(|slot| slot.streams)
}

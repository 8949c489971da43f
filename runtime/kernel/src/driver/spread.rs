//! Splits one stage between threads.

use super::frame::{Share, Slot};
use super::launch::{Launch, Step, THREAD_WORK};
use super::numbers::{self, FoldInto};
use super::tasks::share;
use super::tiles::Desk;
use super::variants::run_job;
use super::{Fold, Scope, Split};
use crate::abi::Fault;

/// More ranges than threads let a quick thread make up for a slow one.
const RANGES_PER_THREAD: usize = 8;
const MOST_COPIES: usize = 64;
/// Copies that outgrow a core's cache wait on memory, so past a few they must repay this much more.
const FEW_COPIES: f64 = 8.0;
const CACHED_BYTES: f64 = (1 << 20) as f64;
const UNCACHED_PRICE: f64 = 8.0;
/// A split with this many ranges keeps most machines busy.
const ENOUGH_RANGES: usize = 16;

/// A split, sized for one call.
pub(super) struct Cut {
    position: usize,
    pub split: Split,
    /// The steps in its whole range.
    units: usize,
    /// The most ranges worth making.
    ranges: usize,
}

impl<'a> Launch<'a> {
    /// The split that gives most ranges, if any gives two. It depends on the shapes alone.
    pub(super) fn best_split(&self, step: &Step, rows: i64) -> Option<Cut> {
        let work = step.extent.work * rows as f64;
        let cuts = step.stage.splits.iter().zip(step.extent.ranges).enumerate().map(
            |(position, (&split, (start, stop)))| {
                let units = if stop > start {
                    stop.abs_diff(start).div_ceil(split.step as u64) as usize
                } else {
                    0
                };
                let most = if split.folded.is_empty() {
                    (work / THREAD_WORK) as usize
                } else {
                    self.copies_worth_making(work, split.folded)
                };
                Cut { position, split, units, ranges: most.min(units) }
            },
        );
        // A range that needs copies is worth half as much.
        let worth = |cut: &Cut| cut.ranges >> usize::from(!cut.split.folded.is_empty());
        cuts.filter(|cut| cut.ranges > 1).min_by_key(|cut| ENOUGH_RANGES.saturating_sub(worth(cut)))
    }

    #[inline]
    pub(super) fn spread(
        &self,
        step: &Step<'a>,
        slots: &[Slot],
        rows: i64,
        desks: &[Desk],
    ) -> Result<(), Fault> {
        if step.extent.work * rows as f64 >= 2.0 * THREAD_WORK
            && let Some(cut) = self.best_split(step, rows)
        {
            return self.run_cut(step, &cut, slots, rows, desks);
        }
        // SAFETY: no other worker is running.
        let own = unsafe { desks[0].slots() };
        self.borrow_shared_slots(own, slots);
        self.run_step(step, own, rows, None)
    }

    #[inline(never)]
    fn run_cut(
        &self,
        step: &Step<'a>,
        cut: &Cut,
        slots: &[Slot],
        rows: i64,
        desks: &[Desk],
    ) -> Result<(), Fault> {
        let Split { step: unit, is_inner, folded } = cut.split;
        let ((start, stop), units) = (step.extent.ranges[cut.position], cut.units);
        let each = if is_inner || self.threads == 1 { 1 } else { RANGES_PER_THREAD };
        // Extremes of single steps, folded in order, have the same bits however the steps are cut.
        let is_extreme = |&(_, fold): &(usize, Fold)| matches!(fold, Fold::Max | Fold::Min);
        let ranges = match folded {
            [] => cut.ranges.min(self.threads * each),
            _ if unit == 1 && folded.iter().all(is_extreme) => cut.ranges.min(self.threads),
            _ => cut.ranges,
        };

        // The first range writes the temporaries themselves.
        let needed = folded.len() * (ranges - 1);
        if step.copies.get().len() < needed {
            step.copies.set(self.arena.list(needed, |index| {
                self.arena.bytes(self.scratch[folded[index % folded.len()].0].bytes)
            })?);
        }
        let copies = &step.copies.get()[..needed];
        let task = |worker: usize, range: usize| {
            // SAFETY: each worker has its own desk.
            let own = unsafe { desks[worker].slots() };
            self.borrow_shared_slots(own, slots);
            let copies = if range == 0 { &[] } else { &copies[(range - 1) * folded.len()..] };
            for (&(temp, fold), &copy) in folded.iter().zip(copies) {
                let slot = &mut own[self.kernel.temp_slot(temp)];
                // SAFETY: the copy was allocated with this size, for this range alone.
                unsafe { numbers::start_fold(copy, self.scratch[temp].bytes, slot.dtype, fold) };
                slot.data = copy;
            }
            let units = share(units, ranges, range);
            let edge =
                |count: usize| start.saturating_add_unsigned(count as u64 * unit as u64).min(stop);
            let part = Share { split: cut.position, range: (edge(units.start), edge(units.end)) };
            let outcome = self.run_step(step, own, rows, Some(part));
            // Whatever runs at this desk next must find the folded temporaries, and not a copy.
            self.borrow_shared_slots(own, slots);
            outcome
        };
        // SAFETY: the ranges write different elements, or different copies.
        unsafe { self.run_tasks(self.threads, ranges, &task) }?;

        for (position, &(temp, fold)) in folded.iter().enumerate().filter(|_| ranges > 1) {
            let target = slots[self.kernel.temp_slot(temp)];
            // A return that lends its memory has only this tile's rows, which may be fewer than the most.
            let lent_rows = target.row_stride.filter(|_| self.scratch[temp].alias.is_some());
            let bytes =
                lent_rows.map_or(self.scratch[temp].bytes, |stride| (stride * rows) as usize);
            let count = bytes / target.dtype.bytes();
            self.in_blocks(count, ranges, &|elements| {
                for &copy in copies.iter().skip(position).step_by(folded.len()) {
                    let job = FoldInto {
                        target: target.data,
                        copy,
                        dtype: target.dtype,
                        fold,
                        elements: elements.clone(),
                    };
                    // SAFETY: both hold `count` elements, and each block is folded by one worker.
                    unsafe { run_job(self.call.isa, job) };
                }
            })?;
        }
        Ok(())
    }

    /// A power of two that depends on the shapes alone, since it regroups sums.
    fn copies_worth_making(&self, work: f64, temps: &[(usize, Fold)]) -> usize {
        let bytes: f64 = temps.iter().map(|&(temp, _)| self.scratch[temp].bytes as f64).sum();
        let at = |price: f64| work / (2.0 * THREAD_WORK + price * bytes * numbers::WORK_PER_BYTE);
        let copies = at(1.0).min(at(UNCACHED_PRICE).max(CACHED_BYTES / bytes).max(FEW_COPIES));
        1 << (copies as usize).clamp(1, MOST_COPIES).ilog2()
    }

    /// Points a worker at the leader's memory, apart from the temporaries that are private to it.
    fn borrow_shared_slots(&self, own: &mut [Slot], shared: &[Slot]) {
        let ports = self.kernel.temp_slot(0);
        own[..ports].copy_from_slice(&shared[..ports]);
        for (index, temp) in self.kernel.temps.iter().enumerate() {
            if temp.scope != Scope::Worker {
                own[ports + index] = shared[ports + index];
            }
        }
    }

    /// Calls `block` on ranges that cover `0..count`, where each element is made from `sources` others.
    pub(super) fn in_blocks(
        &self,
        count: usize,
        sources: usize,
        block: &dyn Fn(core::ops::Range<usize>),
    ) -> Result<(), Fault> {
        let work = (count * sources * size_of::<f32>()) as f64 * numbers::WORK_PER_BYTE;
        let workers = self.threads.min((work / THREAD_WORK) as usize);
        // SAFETY: the blocks do not overlap.
        unsafe {
            self.run_tasks(workers, count.div_ceil(numbers::BLOCK), &|_, index| {
                block(index * numbers::BLOCK..count.min((index + 1) * numbers::BLOCK));
                Ok(())
            })
        }
    }
}

//! One call: plans its lanes and parts, runs them, and finishes the returns.

use core::cell::Cell;
use core::mem::MaybeUninit;
use core::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Instant;

use opsmith_kernel::abi::{DType, Fault, Host};
use opsmith_kernel::driver::{Arena, share_tasks};
use opsmith_kernel::strided::count;

use crate::batch::Batch;
use crate::found::Zeros;
use crate::lane::{Detour, Lane, Layout, Route};
use crate::sums::{self, Sum};
use crate::worker::Worker;
use crate::{Job, Slot};

/// What a block's buffers and cleared rows take, so that they stay in the first cache.
const BLOCK_BYTES: usize = 16 << 10;
/// Rows may differ in cost, so a thread that is early takes over some parts of another.
const PARTS_PER_THREAD: usize = 16;
const LONG_COPY_ELEMENTS: usize = 1 << 16;

/// What the calling thread knows while it plans.
pub struct Setup<'a, 'arena> {
    pub job: &'a Job<'a>,
    pub arena: &'arena Arena<'a>,
    pub rows: usize,
    pub detours: Vec<Detour<'a>>,
    zeros: Vec<Zeros>,
    host: &'a Host,
    is_long: Cell<bool>,
}

/// The plan, which all threads read.
pub struct Launch<'a> {
    pub job: &'a Job<'a>,
    pub batch: Batch<'a>,
    pub lanes: &'a [Lane<'a>],
    pub sums: &'a [Sum<'a>],
    /// The most rows of a block.
    pub block_rows: usize,
}

/// # Safety
/// The job's call must be bound to its kernel's op, and `host` must keep to the ABI.
#[inline(never)]
pub unsafe fn launch(job: &Job, host: &Host) -> Result<(), Fault> {
    let Job { kernel, call, .. } = *job;
    let mut stack = MaybeUninit::uninit();
    let arena = &Arena::new(host, &mut stack);
    // SAFETY: a bound call has a length for each batch axis.
    let length = |axis: usize| unsafe { *call.batch_shape.add(axis) };
    let shape = arena.list(call.batch_rank + 2, |at| Ok(at.checked_sub(2).map_or(1, length)))?;
    let (rows, detours, zeros, is_long) = (count(shape), Vec::new(), Vec::new(), Cell::new(false));
    let mut setup = Setup { job, arena, rows, detours, zeros, host, is_long };

    let slots = arena.filled(kernel.ports.count(), Slot::ABSENT)?;
    // SAFETY: the caller's promise.
    let lanes =
        arena.select(slots.len(), |at| unsafe { Lane::new(&mut setup, at, &mut slots[at]) })?;
    let batch = Batch::merge(shape, lanes);
    lanes.iter_mut().for_each(|lane| lane.settle(&batch));
    let row_work = lanes.iter().fold(0usize, |work, lane| work.saturating_add(lane.elements));
    let work = row_work.max(1).saturating_mul(rows);

    // SAFETY: the lanes are this call's.
    let fixed_parts = unsafe { sums::parts(&setup, &batch, lanes, work) };
    let sums: &[Sum] = match fixed_parts {
        None => &[],
        Some(parts) => arena.select(lanes.len(), |at| match lanes[at].route {
            // SAFETY: as above.
            Route::Summed => unsafe { Sum::new(&setup, &mut lanes[at], parts) }.map(Some),
            _ => Ok(None),
        })?,
    };
    let block_rows = block_rows(&batch, lanes);
    let launch = Launch { job, batch, lanes, sums, block_rows };

    // SAFETY: the plan covers the call's tensors. Once it has run, every part is finished.
    unsafe {
        launch.run(&setup, slots, fixed_parts, work as f32)?;
        sums.iter().for_each(|sum| sum.finish(fixed_parts.unwrap_or(1)));
        setup.detours.iter().for_each(|detour| detour.finish());
    }
    Ok(())
}

#[inline]
fn block_rows(batch: &Batch, lanes: &[Lane]) -> usize {
    let mut row_bytes = 0usize;
    for lane in lanes {
        // The code takes scalars to be adjacent.
        if lane.route == Route::Shared && lane.shape.is_empty() {
            return 1;
        }
        if lane.has_buffer() || lane.is_cleared {
            row_bytes = row_bytes.saturating_add(lane.row_bytes());
        }
    }
    if row_bytes.saturating_mul(batch.rows) <= BLOCK_BYTES {
        return batch.rows;
    }
    (BLOCK_BYTES / row_bytes).max(if batch.stacks_lines { batch.line() } else { 1 })
}

impl<'a> Launch<'a> {
    #[inline]
    unsafe fn run(
        &self,
        setup: &Setup<'a, '_>,
        slots: &'a mut [Slot],
        fixed_parts: Option<usize>,
        work: f32,
    ) -> Result<(), Fault> {
        let (arena, host, pace) = (setup.arena, setup.host, &self.job.kernel.pace);
        if self.batch.rows == 0 {
            // SAFETY: an empty batch has one part.
            self.sums.iter().for_each(|sum| unsafe { sum.clear(0) });
            return Ok(());
        }
        let attributes = self.job.kernel.hash_attributes(slots);
        let forecast = pace.forecast(work, attributes);
        if !forecast.is_timed {
            let (mut worker, parts) = (Worker::new(self, arena, slots)?, fixed_parts.unwrap_or(1));
            // SAFETY: the worker is this launch's, and runs alone.
            return (0..parts).try_for_each(|part| unsafe { worker.run(self, parts, part) });
        }

        if forecast.is_long {
            setup.begin_long_work();
        }
        let takes_turns =
            self.job.kernel.is_ordered || self.lanes.iter().any(|lane| lane.route == Route::Shared);
        let most_parts = fixed_parts.unwrap_or(self.batch.most_parts());
        let threads = match forecast.threads.min(most_parts) {
            // SAFETY: this is the calling thread, and a call that is worth threads is long.
            wanted @ 2.. if !takes_turns => wanted.min(unsafe { (host.threads)(host.context) }),
            _ => 1,
        };
        let shared_parts = if threads > 1 { threads * PARTS_PER_THREAD } else { 1 };
        let parts = fixed_parts.unwrap_or(shared_parts.min(most_parts));
        let workers =
            arena.list(threads.max(1), |_| Worker::new(self, arena, arena.copy(slots)?))?;
        let (workers, nanos) = (workers.as_mut_ptr(), AtomicU64::new(0));
        let task = |worker: usize, part: usize| {
            let start = Instant::now();
            // SAFETY: one thread at a time is this worker, and parts write apart from each other.
            let outcome = unsafe { (*workers.add(worker)).run(self, parts, part) };
            nanos.fetch_add(start.elapsed().as_nanos() as u64, Relaxed);
            outcome
        };
        match threads {
            // SAFETY: as above.
            2.. => unsafe { share_tasks(host, threads, parts, &task) },
            _ => (0..parts).try_for_each(|part| task(0, part)),
        }?;
        pace.record(work, attributes, nanos.into_inner());
        Ok(())
    }
}

impl<'a> Setup<'a, '_> {
    fn begin_long_work(&self) {
        if !self.is_long.replace(true) {
            // SAFETY: a setup is not `Sync`, so this is the calling thread, and it comes here once.
            unsafe { (self.host.begin_long_work)(self.host.context) };
        }
    }

    /// Says that all of a tensor is about to be copied.
    pub fn begin_copy(&self, layout: &Layout) {
        if count(layout.shape) >= LONG_COPY_ELEMENTS {
            self.begin_long_work();
        }
    }

    /// A row-major tensor of zeros, which lasts as long as the call.
    pub fn zeros_like(&mut self, layout: Layout<'a>, dtype: DType) -> Result<Layout<'a>, Fault> {
        let (layout, bytes) = layout.packed(self.arena, dtype)?;
        let zeros = Zeros::new(bytes)?;
        let data = zeros.data;
        self.zeros.push(zeros);
        Ok(Layout { data, ..layout })
    }
}

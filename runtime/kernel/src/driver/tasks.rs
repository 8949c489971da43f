//! Shares numbered tasks between the host's threads.

use core::ffi::c_void;
use core::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError};

use super::launch::Launch;
use super::without_panic;
use crate::abi::{Fault, Host};

type Task<'a> = dyn Fn(usize, usize) -> Result<(), Fault> + 'a;

/// One worker's tasks. It keeps the same ones from call to call, and so finds them in its cache.
#[repr(align(64))]
struct Queue {
    next: AtomicUsize,
    end: usize,
}

struct Shared<'a> {
    task: &'a Task<'a>,
    queues: &'a [Queue],
    /// The lowest task that failed. Later ones are skipped and earlier ones are not, so the fault
    /// that is reported does not depend on timing.
    first_failed: AtomicUsize,
    fault: Mutex<Option<Fault>>,
}

impl Launch<'_> {
    /// Calls `task(worker, index)` for each index below `count`.
    ///
    /// # Safety
    /// Tasks with different workers must be able to run at once.
    #[inline]
    pub(super) unsafe fn run_tasks(
        &self,
        workers: usize,
        count: usize,
        task: &impl Fn(usize, usize) -> Result<(), Fault>,
    ) -> Result<(), Fault> {
        let workers = workers.min(count);
        if workers <= 1 {
            return (0..count).try_for_each(|index| task(0, index));
        }
        // SAFETY: the caller's promise.
        unsafe { share_tasks(self.host, workers, count, task) }
    }
}

/// Calls `task(worker, index)` for each index below `count`, on `workers` of the host's threads.
///
/// # Safety
/// This must be the calling thread, and tasks with different workers must be able to run at once.
#[inline(never)]
pub unsafe fn share_tasks(
    host: &Host,
    workers: usize,
    count: usize,
    task: &Task,
) -> Result<(), Fault> {
    let queue = |worker| {
        let tasks = share(count, workers, worker);
        Queue { next: AtomicUsize::new(tasks.start), end: tasks.end }
    };
    let queues: Vec<Queue> = (0..workers).map(queue).collect();
    let first_failed = AtomicUsize::new(usize::MAX);
    let shared = Shared { task, queues: &queues, first_failed, fault: Mutex::new(None) };
    // SAFETY: this is the calling thread, and the host waits for the workers that borrow `shared`.
    unsafe { (host.run_workers)(host.context, workers, work, (&raw const shared).cast()) };
    shared.fault.into_inner().unwrap_or_else(PoisonError::into_inner).map_or(Ok(()), Err)
}

/// One of `parts` nearly equal ranges of `0..count`.
pub fn share(count: usize, parts: usize, part: usize) -> core::ops::Range<usize> {
    let edge = |part: usize| count / parts * part + (count % parts).min(part);
    edge(part)..edge(part + 1)
}

unsafe extern "C" fn work(shared: *const c_void, worker: usize) {
    // SAFETY: `share_tasks` passes its `Shared`, and outlives the workers.
    let shared = unsafe { &*shared.cast::<Shared>() };
    let (before, from_own) = shared.queues.split_at(worker);
    for queue in from_own.iter().chain(before) {
        loop {
            let index = queue.next.fetch_add(1, Relaxed);
            if index >= queue.end || index > shared.first_failed.load(Relaxed) {
                break;
            }
            if let Err(found) = without_panic(|| (shared.task)(worker, index)) {
                let mut fault = shared.fault.lock().unwrap_or_else(PoisonError::into_inner);
                if index < shared.first_failed.fetch_min(index, Relaxed) {
                    *fault = Some(found);
                }
            }
        }
    }
    crate::view::finish_streams();
}

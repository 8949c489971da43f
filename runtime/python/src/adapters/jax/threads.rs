//! XLA's threads. They spin for a while after each of its ops, and would slow any other pool.

use std::ffi::c_void;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Arc;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::thread::{self, Thread};

use opsmith_core::Caller;

use super::denormals;
use super::xla::Frame;

/// How often the owner of a job looks for its end before it sleeps: some tens of microseconds.
const SPINS: usize = 2000;

type Work<'a> = &'a (dyn Fn(usize) + Sync);

pub struct XlaThreads<'a>(pub &'a Frame);

impl Caller for XlaThreads<'_> {
    fn run_workers(&mut self, count: usize, work: Work) {
        if self.0.thread_count().is_none_or(|threads| threads < count) {
            return opsmith_core::run_on_pool(count, &|k| denormals::kept(|| work(k)));
        }
        let job = Arc::new(Job {
            // SAFETY: only a thread that has taken a part calls it, and this one waits for every part.
            work: unsafe { std::mem::transmute::<Work, Work<'static>>(work) },
            count,
            next: AtomicUsize::new(0),
            unfinished: AtomicUsize::new(count),
            panicked: AtomicBool::new(false),
            owner: thread::current(),
        });
        for _ in 1..count {
            let data = Arc::into_raw(Arc::clone(&job));
            // SAFETY: `help` gets a reference of its own, which comes back if XLA refuses it.
            unsafe {
                if !self.0.schedule(help, data.cast_mut().cast()) {
                    drop(Arc::from_raw(data));
                }
            }
        }
        // XLA's threads may all be busy, even in this same wait. So this one takes every part that is
        // left, and waits only for those that are running.
        job.take_parts();
        job.wait();
    }
}

/// A caller whose thread is one of several already.
pub struct OneThread;

impl Caller for OneThread {
    fn threads(&mut self) -> usize {
        1
    }

    fn run_workers(&mut self, count: usize, work: Work) {
        (0..count).for_each(work);
    }
}

/// A task that starts late may hold this after `work` is gone, and then finds no part to take.
struct Job {
    work: *const (dyn Fn(usize) + Sync),
    count: usize,
    next: AtomicUsize,
    unfinished: AtomicUsize,
    panicked: AtomicBool,
    owner: Thread,
}

// SAFETY: `work` is `Sync`, and outlives each use of the pointer.
unsafe impl Send for Job {}
// SAFETY: as above.
unsafe impl Sync for Job {}

unsafe extern "C" fn help(data: *mut c_void) {
    // SAFETY: `run_workers` made this reference for this task.
    let job = unsafe { Arc::from_raw(data.cast::<Job>()) };
    denormals::kept(|| job.take_parts());
}

impl Job {
    fn take_parts(&self) {
        while let k = self.next.fetch_add(1, Relaxed)
            && k < self.count
        {
            // SAFETY: the owner waits for this part, and so keeps `work` alive.
            if catch_unwind(AssertUnwindSafe(|| unsafe { (*self.work)(k) })).is_err() {
                self.panicked.store(true, Relaxed);
            }
            if self.unfinished.fetch_sub(1, AcqRel) == 1 {
                self.owner.unpark();
            }
        }
    }

    fn wait(&self) {
        let mut spins = 0..SPINS;
        while self.unfinished.load(Acquire) > 0 {
            spins.next().map_or_else(thread::park, |_| std::hint::spin_loop());
        }
        if self.panicked.load(Relaxed) {
            resume_unwind(Box::new(()));
        }
    }
}

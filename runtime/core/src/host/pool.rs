//! One pool of threads for the process. Any number of callers may use it at once, and it survives `fork`.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicUsize};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

/// How long a thread looks for news before it sleeps. That bridges the gap between two stages or two
/// calls, where waking would cost about as much, and soon frees the core for other pools.
const SPIN: Duration = Duration::from_micros(100);

static POOL: AtomicPtr<Pool> = AtomicPtr::new(ptr::null_mut());
static WATCHING: AtomicBool = AtomicBool::new(false);
static FORKED: AtomicBool = AtomicBool::new(false);

/// Calls `work(k)` once for each `k` below `count`, and waits for all. The calling thread works too,
/// and does everything if the others are busy. A panic in `work` aborts the process.
pub fn run_on_pool(count: usize, work: &(dyn Fn(usize) + Sync)) {
    if count <= 1 {
        return (0..count).for_each(work);
    }
    let job = Job { work, unfinished: AtomicUsize::new(count), owner: thread::current() };
    let job_pointer = JobPointer(ptr::from_ref(&job).cast());
    let pool = Pool::get();
    pool.offer(job_pointer, count);

    let mut next = Some(0);
    while let Some(k) = next {
        // SAFETY: the job is alive, and `k` is this thread's alone.
        unsafe { job_pointer.run(k) };
        next = pool.take_back(job_pointer);
    }
    let finished = || (job.unfinished.load(Acquire) == 0).then_some(());
    while spin(finished).is_none() {
        thread::park();
    }
}

/// Whether this process was forked after [`watch_for_fork`]. Other pools may then have lost their threads.
pub fn has_forked() -> bool {
    FORKED.load(Relaxed)
}

pub fn watch_for_fork() {
    // The child has none of the threads, and the lock may be held for ever, so it starts a new pool.
    extern "C" fn in_child() {
        POOL.store(ptr::null_mut(), Relaxed);
        FORKED.store(true, Relaxed);
    }
    if !WATCHING.swap(true, Relaxed) {
        #[cfg(unix)]
        // SAFETY: the handler only stores to atomics, which is allowed after a fork.
        unsafe {
            libc::pthread_atfork(None, None, Some(in_child));
        }
    }
}

/// It lives on its owner's stack until `unfinished` is 0.
struct Job<'a> {
    work: &'a (dyn Fn(usize) + Sync),
    unfinished: AtomicUsize,
    owner: Thread,
}

#[derive(Clone, Copy, PartialEq)]
struct JobPointer(*const Job<'static>);

// SAFETY: a job is `Sync`, and outlives each use of a pointer to it.
unsafe impl Send for JobPointer {}

impl JobPointer {
    /// # Safety
    ///
    /// `k` must be a part of the job that no other thread has taken.
    unsafe fn run(self, k: usize) {
        // SAFETY: the owner waits for this part.
        let job = unsafe { &*self.0 };
        // Unwinding would leave the owner waiting, or the others with a dead job.
        if catch_unwind(AssertUnwindSafe(|| (job.work)(k))).is_err() {
            std::process::abort();
        }
        // The job may be gone as soon as the count falls.
        let owner = job.owner.clone();
        if job.unfinished.fetch_sub(1, AcqRel) == 1 {
            owner.unpark();
        }
    }
}

#[derive(Default)]
struct Pool {
    state: Mutex<State>,
    /// The length of `State::parts`, which a spinning thread can read without the lock.
    waiting_parts: AtomicUsize,
    wake: Condvar,
}

#[derive(Default)]
struct State {
    parts: VecDeque<(JobPointer, usize)>,
    threads: usize,
    sleeping: usize,
}

impl Pool {
    fn get() -> &'static Self {
        loop {
            // SAFETY: a pool is never freed once it is published.
            if let Some(pool) = unsafe { POOL.load(Acquire).as_ref() } {
                return pool;
            }
            watch_for_fork();
            // A thread that loses this race leaks a few bytes.
            let fresh = Box::into_raw(Box::default());
            let _ = POOL.compare_exchange(ptr::null_mut(), fresh, Release, Relaxed);
        }
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Offers every part but the first.
    fn offer(&'static self, job: JobPointer, count: usize) {
        let mut state = self.lock();
        state.parts.extend((1..count).map(|k| (job, k)));
        self.waiting_parts.store(state.parts.len(), Relaxed);
        while state.threads < count - 1 {
            let builder = thread::Builder::new().name(format!("opsmith-{}", state.threads + 1));
            if builder.stack_size(8 << 20).spawn(|| self.serve()).is_err() {
                break;
            }
            state.threads += 1;
        }
        let sleeping = state.sleeping;
        drop(state);
        match sleeping {
            0 => {}
            _ if sleeping < count => self.wake.notify_all(),
            _ => (1..count).for_each(|_| self.wake.notify_one()),
        }
    }

    /// A part of `job` that no thread has started.
    fn take_back(&self, job: JobPointer) -> Option<usize> {
        // The owner sees its own offer or something later, so 0 means that all of it was taken.
        if self.waiting_parts.load(Relaxed) == 0 {
            return None;
        }
        let mut state = self.lock();
        let position = state.parts.iter().rposition(|(other, _)| *other == job)?;
        self.take(&mut state, position).map(|(_, k)| k)
    }

    fn take(&self, state: &mut State, position: usize) -> Option<(JobPointer, usize)> {
        let part = state.parts.remove(position);
        self.waiting_parts.store(state.parts.len(), Relaxed);
        part
    }

    fn serve(&self) {
        loop {
            let poll = || match self.waiting_parts.load(Relaxed) {
                0 => None,
                _ => self.take(&mut *self.state.try_lock().ok()?, 0),
            };
            if let Some((job, k)) = spin(poll).or_else(|| self.sleep()) {
                // SAFETY: the part was taken from the queue.
                unsafe { job.run(k) };
            }
        }
    }

    /// Waits for an offer. Its parts may be gone by then, but more tend to follow.
    fn sleep(&self) -> Option<(JobPointer, usize)> {
        let mut state = self.lock();
        if state.parts.is_empty() {
            state.sleeping += 1;
            state = self.wake.wait(state).unwrap_or_else(PoisonError::into_inner);
            state.sleeping -= 1;
        }
        self.take(&mut state, 0)
    }
}

fn spin<T>(mut poll: impl FnMut() -> Option<T>) -> Option<T> {
    let mut started = None;
    loop {
        for _ in 0..64 {
            if let Some(found) = poll() {
                return Some(found);
            }
            std::hint::spin_loop();
        }
        if started.get_or_insert_with(Instant::now).elapsed() > SPIN {
            return None;
        }
    }
}

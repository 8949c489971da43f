//! What a kernel borrows for one call: threads and scratch memory.

mod pool;
mod scratch;

use std::ffi::c_void;

use opsmith_kernel::abi;

use crate::settings;
pub use pool::{has_forked, run_on_pool, watch_for_fork};
use scratch::Scratch;

/// Whoever makes a call. It may hold a lock, and may have threads of its own to lend.
pub trait Caller {
    /// The call will take a while. This comes before any use of threads.
    fn begin_long_work(&mut self) {}

    /// The most workers worth asking for.
    fn threads(&mut self) -> usize {
        settings::threads()
    }

    /// Calls `work(k)` once for each `k` below `count`, and waits for all.
    fn run_workers(&mut self, count: usize, work: &(dyn Fn(usize) + Sync)) {
        run_on_pool(count, work);
    }

    /// Whether each piece of scratch is a fresh allocation of just its size, as a memory checker needs.
    fn wants_exact_scratch(&self) -> bool {
        false
    }
}

/// A caller with no lock and no threads.
pub struct Standalone;

impl Caller for Standalone {}

struct Context<'a> {
    caller: &'a mut dyn Caller,
    scratch: Scratch,
}

/// Gives `kernel` a host table, which is good until it returns.
#[inline]
pub(crate) fn lend<R>(caller: &mut dyn Caller, kernel: impl FnOnce(&abi::Host) -> R) -> R {
    let mut context = Context { caller, scratch: Scratch::default() };
    kernel(&abi::Host {
        struct_size: size_of::<abi::Host>(),
        context: (&raw mut context).cast(),
        threads,
        run_workers,
        allocate,
        begin_long_work,
    })
}

/// # Safety
///
/// `pointer` must be the context of a table from [`lend`], on the calling thread.
unsafe fn context<'a>(pointer: *mut c_void) -> &'a mut Context<'a> {
    // SAFETY: the context outlives the table, and the ABI lets only one thread use it.
    unsafe { &mut *pointer.cast() }
}

unsafe extern "C" fn threads(pointer: *mut c_void) -> usize {
    // SAFETY: the kernel passes the table's context.
    unsafe { context(pointer) }.caller.threads()
}

unsafe extern "C" fn run_workers(
    pointer: *mut c_void,
    count: usize,
    worker: abi::Worker,
    data: *const c_void,
) {
    let address = data.expose_provenance();
    // SAFETY: the kernel asks for its worker to get this data, on any thread.
    let work = move |k| unsafe { worker(std::ptr::with_exposed_provenance(address), k) };
    match count {
        0 | 1 => (0..count).for_each(work),
        // SAFETY: the kernel passes the table's context.
        _ => unsafe { context(pointer) }.caller.run_workers(count, &work),
    }
}

unsafe extern "C" fn allocate(pointer: *mut c_void, bytes: usize) -> *mut u8 {
    // SAFETY: the kernel passes the table's context.
    let Context { caller, scratch } = unsafe { context(pointer) };
    if caller.wants_exact_scratch() {
        scratch.allocate_exact(bytes)
    } else {
        scratch.allocate(bytes)
    }
}

unsafe extern "C" fn begin_long_work(pointer: *mut c_void) {
    // SAFETY: the kernel passes the table's context.
    unsafe { context(pointer) }.caller.begin_long_work();
}

const HUGE_PAGE: usize = 2 << 20;

/// Asks for huge pages under fresh memory, since faults on small ones cost more than most kernels.
#[inline]
pub fn advise_huge_pages(data: *mut u8, bytes: usize) {
    if bytes < 2 * HUGE_PAGE {
        return;
    }
    let skipped = data.addr().next_multiple_of(HUGE_PAGE) - data.addr();
    let length = (bytes - skipped) / HUGE_PAGE * HUGE_PAGE;
    #[cfg(target_os = "linux")]
    // SAFETY: this advice changes no memory, and it does not matter if it is refused.
    unsafe {
        libc::madvise(data.wrapping_add(skipped).cast(), length, libc::MADV_HUGEPAGE);
    }
    #[cfg(not(target_os = "linux"))]
    let _ = length;
}

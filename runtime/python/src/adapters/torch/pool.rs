//! PyTorch's threads. They spin for a while after each of its ops, and would slow any other pool.

use std::ffi::c_void;

use super::symbols::symbol;

type Work<'a> = &'a (dyn Fn(usize) + Sync);
type Body = unsafe extern "C" fn(begin: i64, end: i64, context: *mut c_void);

/// PyTorch has these calls from 2.10 on.
pub struct Pool {
    parallel_for: unsafe extern "C" fn(i64, i64, i64, Body, *mut c_void) -> i32,
    get_num_threads: unsafe extern "C" fn(*mut u32) -> i32,
}

impl Pool {
    pub fn find() -> Option<Self> {
        // SAFETY: each symbol has the type of its declaration in the shim's headers, which is frozen.
        unsafe {
            Some(Self {
                parallel_for: symbol("torch_parallel_for")?,
                get_num_threads: symbol("torch_get_num_threads")?,
            })
        }
    }

    pub fn threads(&self) -> usize {
        let mut count = 1;
        // SAFETY: it only writes the count.
        unsafe { (self.get_num_threads)(&mut count) };
        count.max(1) as usize
    }

    pub fn run(&self, count: usize, mut work: Work) {
        unsafe extern "C" fn body(begin: i64, end: i64, context: *mut c_void) {
            // SAFETY: the context is `work`, and `run` waits for every range.
            let work = unsafe { *context.cast::<Work>() };
            (begin as usize..end as usize).for_each(work);
        }
        // SAFETY: `body` suits the context.
        let status =
            unsafe { (self.parallel_for)(0, count as i64, 1, body, (&raw mut work).cast()) };
        // It fails only if the body throws. Going on would leave results unwritten.
        assert_eq!(status, 0, "torch_parallel_for failed");
    }
}

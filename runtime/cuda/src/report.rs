//! Errors that kernels meet. They go to pinned memory, where a later call sees them without a wait.

use std::ptr::null_mut;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU32, Ordering};

use cudarc::driver::sys::{self, CUstreamCaptureStatus};
use opsmith_core::{Error, Op, Result};
use opsmith_kernel::abi::cuda::Report;

use crate::driver::call;
use crate::gpu::Gpu;
use crate::lock;

/// Waits for all work on the devices that calls have used, and gives an error that a kernel met.
pub fn synchronize() -> Result<()> {
    for gpu in Gpu::used() {
        let _entered = gpu.enter()?;
        // SAFETY: the context is current.
        unsafe { call!(cuCtxSynchronize()) }?;
    }
    take_error()
}

/// Gives an error that a kernel has met so far. It calls nothing of the driver.
pub fn take_error() -> Result<()> {
    Gpu::used().try_for_each(|gpu| gpu.take_earlier_error())
}

pub(crate) struct PinnedReport {
    host: *mut Report,
    pub address: u64,
    taking: Mutex<()>,
}

impl PinnedReport {
    /// The context must be current. The memory is never freed.
    pub fn new() -> Result<Self> {
        let (mut host, mut address) = (null_mut(), 0);
        let flags = sys::CU_MEMHOSTALLOC_PORTABLE | sys::CU_MEMHOSTALLOC_DEVICEMAP;
        // SAFETY: these write to locals, and then to the fresh memory. A report of zeros is free.
        unsafe {
            call!(cuMemHostAlloc(&mut host, size_of::<Report>(), flags))?;
            call!(cuMemHostGetDevicePointer_v2(&mut address, host, 0))?;
            host.cast::<Report>().write_bytes(0, 1);
        }
        Ok(Self { host: host.cast(), address, taking: Mutex::new(()) })
    }

    /// What a call's kernels sign a report with. An op is never unloaded.
    #[inline]
    pub fn tag(op: &Op) -> u64 {
        std::ptr::from_ref(op).expose_provenance() as u64
    }

    #[inline]
    pub fn is_ready(&self) -> bool {
        self.state().load(Ordering::Acquire) == Report::READY
    }

    /// Gives the error, if there is one, and frees the report for the next.
    pub fn take(&self) -> Result<()> {
        let _taking = lock(&self.taking);
        if !self.is_ready() {
            return Ok(());
        }
        // SAFETY: no kernel writes to a report that is ready.
        let report = unsafe { self.host.read_volatile() };
        self.state().store(Report::FREE, Ordering::Release);
        // SAFETY: the kernel copied the tag that its call was given.
        let op = unsafe { &*std::ptr::with_exposed_provenance::<Op>(report.tag as usize) };
        Err(op.explain_report(&report))
    }

    #[inline]
    fn state(&self) -> &AtomicU32 {
        // SAFETY: the memory lasts, and the host reads and writes this word only atomically.
        unsafe { AtomicU32::from_ptr(&raw mut (*self.host).state) }
    }
}

impl Gpu {
    pub fn take_earlier_error(&self) -> Result<()> {
        self.report.take().map_err(|error| {
            let advice = "set OPSMITH_CUDA_SYNC=1 to have that call raise it";
            let message =
                format!("{error} (in an earlier call on cuda:{}: {advice})", self.ordinal);
            Error::new(error.kind(), message)
        })
    }

    /// The context must be current.
    pub fn is_capturing(&self, stream: sys::CUstream) -> Result<bool> {
        let mut status = CUstreamCaptureStatus::CU_STREAM_CAPTURE_STATUS_NONE;
        // SAFETY: it writes to a local.
        unsafe { call!(cuStreamIsCapturing(stream, &mut status)) }?;
        Ok(status != CUstreamCaptureStatus::CU_STREAM_CAPTURE_STATUS_NONE)
    }

    /// The context must be current, and the stream must not be capturing.
    pub fn wait_for(&self, stream: sys::CUstream) -> Result<()> {
        // SAFETY: the caller of `run` vouches for the stream.
        self.driver.outside_capture(|| unsafe { call!(cuStreamSynchronize(stream)) })
    }
}

//! One call on a device, and the table of functions that its launcher borrows.

use std::cell::RefCell;
use std::ffi::c_void;
use std::ptr::null_mut;

use cudarc::driver::sys;
use opsmith_core::{BoundCall, Error, ErrorKind, Op, Result, ResultType};
use opsmith_kernel::abi::cuda as abi;

use crate::driver::call;
use crate::gpu::{Function, Gpu, Unloaded};
use crate::report::PinnedReport;
use crate::{Program, cubins, failure, settings};

/// What is left to a kernel's static arrays, of the shared memory that a block can have.
const STATIC_SHARED_BYTES: u32 = 4096;

/// Where a call runs.
#[derive(Clone, Copy, Debug, Default)]
pub struct Target<'a> {
    /// The device's ordinal. The call runs in its primary context.
    pub device: u32,
    /// A `CUstream` of that context. 0 is the legacy default stream.
    pub stream: usize,
    pub deterministic: bool,
    /// The positions of the `skip_transform` arrays that stayed on the CPU.
    pub on_host: &'a [usize],
}

/// A framework's allocator. It is called on the calling thread, with the target's context current.
pub trait Lender {
    /// Memory aligned to 16 bytes, or None if there is not enough. It may be freed, in the stream's
    /// order, once [`run`] has returned.
    fn scratch(&mut self, bytes: usize) -> Option<u64>;

    /// Memory for the return at `position`, whose size a kernel has found from the data.
    fn found(&mut self, position: usize, ty: ResultType) -> Option<u64>;

    /// Runs `work`, which compiles or waits, and calls none of the above. A lock may be let go for it.
    fn unlocked(&mut self, work: &mut dyn FnMut()) {
        work();
    }
}

/// Queues a call. `memory` has a device pointer for each return, which is ignored if that is None, is
/// written in place, or has a found size.
///
/// If a kernel has met an error on this device since the last call, that is the error, and nothing is queued.
///
/// # Safety
///
/// The stream must be live. The arrays must lie on the device, but for `on_host`, and `memory` must be as
/// for [`BoundCall::run`]. All of it must last until the stream has run what is queued.
pub unsafe fn run(
    call: &BoundCall,
    memory: &[*mut u8],
    target: &Target,
    lender: &mut dyn Lender,
) -> Result<()> {
    let op = call.op();
    op.cuda()?;
    let gpu = Gpu::get(target.device).map_err(|error| named(op, error))?;
    let _entered = gpu.enter().map_err(|error| named(op, error))?;
    let stream = std::ptr::with_exposed_provenance_mut(target.stream);
    let session =
        Session { op, gpu, stream, lender: RefCell::new(lender), error: RefCell::new(None) };

    let sync = settings::sync()?;
    // The wait lets the kernel at fault end, or its other threads would report the same error again.
    if (sync || gpu.report.is_ready()) && session.wait_unless_capturing()? {
        gpu.take_earlier_error()?;
    }
    let mut allocate_found = |position: usize, ty: ResultType<'_>| {
        let address = session.lender.borrow_mut().found(position, ty);
        let address = session.keep(address.ok_or_else(|| no_memory(op, ty.bytes(), "a result")))?;
        Some(std::ptr::with_exposed_provenance_mut(address as usize))
    };
    let table = session.table(target.deterministic || settings::deterministic()?);
    // SAFETY: the caller's promise, and the session outlives the table's use.
    let queued = unsafe { call.run_on_device(memory, target.on_host, table, &mut allocate_found) };
    queued.map_err(|error| session.error.take().unwrap_or(error))?;
    if sync && session.wait_unless_capturing()? {
        gpu.report.take()?;
    }
    Ok(())
}

struct Session<'a> {
    op: &'a Op,
    gpu: &'static Gpu,
    stream: sys::CUstream,
    lender: RefCell<&'a mut dyn Lender>,
    /// Why a function of the table failed.
    error: RefCell<Option<Error>>,
}

impl Session<'_> {
    #[inline]
    fn table(&self, deterministic: bool) -> abi::Device {
        abi::Device {
            struct_size: size_of::<abi::Device>(),
            context: std::ptr::from_ref(self).cast_mut().cast(),
            // A library may serve two runtimes in one process, whose functions must not mix.
            id: std::ptr::from_ref(self.gpu).addr() as u64,
            multiprocessors: self.gpu.properties.multiprocessors,
            shared_bytes: self.gpu.properties.shared_bytes - STATIC_SHARED_BYTES,
            deterministic,
            overlaps: false,
            on_host: std::ptr::null(),
            report: self.gpu.report.address,
            tag: PinnedReport::tag(self.op),
            load,
            launch,
            allocate,
            zero,
            read,
        }
    }

    /// Whether it waited.
    #[cold]
    fn wait_unless_capturing(&self) -> Result<bool> {
        let outcome = self.unlocked(|| match self.gpu.is_capturing(self.stream)? {
            true => Ok(false),
            false => self.gpu.wait_for(self.stream).map(|()| true),
        });
        outcome.map_err(|error| named(self.op, error))
    }

    fn unlocked<R>(&self, mut work: impl FnMut() -> R) -> R {
        let mut outcome = None;
        self.lender.borrow_mut().unlocked(&mut || outcome = Some(work()));
        outcome.unwrap_or_else(work)
    }

    #[inline]
    fn keep<T>(&self, outcome: Result<T>) -> Option<T> {
        outcome.map_err(|error| self.error.replace(Some(error))).ok()
    }

    /// The same, for an error that does not yet name the op.
    #[inline]
    fn succeeds(&self, outcome: Result<()>) -> bool {
        self.keep(outcome.map_err(|error| named(self.op, error))).is_some()
    }
}

#[cold]
fn named(op: &Op, error: Error) -> Error {
    op.error(error.kind(), error)
}

#[cold]
fn no_memory(op: &Op, bytes: usize, purpose: &str) -> Error {
    let problem = format!("cannot allocate {bytes} bytes of the device's memory for {purpose}");
    op.error(ErrorKind::Memory, problem)
}

/// # Safety
///
/// `context` must be that of a table from [`Session::table`], on the calling thread.
#[inline]
unsafe fn session<'a>(context: *mut c_void) -> &'a Session<'a> {
    // SAFETY: the session outlives the table's use.
    unsafe { &*context.cast() }
}

unsafe extern "C" fn load(
    context: *mut c_void,
    program: *const abi::Program,
    is_optional: bool,
    unavailable: *mut bool,
) -> *mut c_void {
    // SAFETY: the launcher passes the table's context, and a program that lasts for this call.
    let (session, program) = unsafe { (session(context), Program::copy(program)) };
    let carried = cubins::carried_by(session.op);
    match session.unlocked(|| session.gpu.function(&program, carried.as_deref())) {
        Ok(function) => return std::ptr::from_ref(function).cast_mut().cast(),
        // SAFETY: an optional load passes a flag.
        Err(Unloaded::NoCompiler(_)) if is_optional => unsafe { unavailable.write(true) },
        Err(Unloaded::NoCompiler(error) | Unloaded::Failed(error)) => {
            _ = session.succeeds(Err(error))
        }
    }
    null_mut()
}

unsafe extern "C" fn launch(context: *mut c_void, launch: *const abi::Launch) -> bool {
    // SAFETY: the launcher passes the table's context, and a function that `load` gave for this device.
    let (session, launch, function) =
        unsafe { (session(context), &*launch, &*(*launch).function.cast::<Function>()) };
    let abi::Launch { blocks, threads: [x, y], shared_bytes, .. } = *launch;
    let mut bytes = launch.word_count * size_of::<u64>();
    // Given the parameter's size, the driver never reads past the words.
    let mut parameter = [
        std::ptr::without_provenance_mut(sys::CU_LAUNCH_PARAM_BUFFER_POINTER_AS_INT as usize),
        launch.words.cast_mut().cast(),
        std::ptr::without_provenance_mut(sys::CU_LAUNCH_PARAM_BUFFER_SIZE_AS_INT as usize),
        (&raw mut bytes).cast(),
        null_mut(),
    ];
    let (handle, stream, extra) = (function.handle, session.stream, parameter.as_mut_ptr());
    // SAFETY: the launcher vouches for its kernel, and the driver copies the words before it returns.
    let queue = |()| unsafe {
        call!(cuLaunchKernel(
            handle,
            blocks,
            1,
            1,
            x,
            y,
            1,
            shared_bytes,
            stream,
            null_mut(),
            extra
        ))
    };
    session.succeeds(session.gpu.allow_shared(function, shared_bytes).and_then(queue))
}

unsafe extern "C" fn allocate(context: *mut c_void, bytes: usize) -> u64 {
    // SAFETY: the launcher passes the table's context.
    let session = unsafe { session(context) };
    let address = session.lender.borrow_mut().scratch(bytes);
    session.keep(address.ok_or_else(|| no_memory(session.op, bytes, "scratch"))).unwrap_or(0)
}

unsafe extern "C" fn zero(context: *mut c_void, address: u64, bytes: usize) -> bool {
    // SAFETY: the launcher passes the table's context.
    let session = unsafe { session(context) };
    // SAFETY: the launcher vouches for the memory.
    bytes == 0
        || session.succeeds(unsafe { call!(cuMemsetD8Async(address, 0, bytes, session.stream)) })
}

unsafe extern "C" fn read(context: *mut c_void, to: *mut u8, from: u64, bytes: usize) -> bool {
    // SAFETY: the launcher passes the table's context.
    let session = unsafe { session(context) };
    let (gpu, stream) = (session.gpu, session.stream);
    let copied = session.unlocked(|| {
        if gpu.is_capturing(stream)? {
            let problem = "it waits for a size that is found from the data, so a CUDA graph cannot \
                           capture it";
            return Err(failure(problem.to_owned()));
        }
        if bytes > 0 {
            // SAFETY: the launcher vouches for both ends, and the copy is over when this returns.
            let copy = || unsafe { call!(cuMemcpyDtoHAsync_v2(to.cast(), from, bytes, stream)) };
            gpu.driver.outside_capture(copy)?;
        }
        gpu.wait_for(stream)
    });
    session.succeeds(copied) && session.keep(gpu.report.take()).is_some()
}

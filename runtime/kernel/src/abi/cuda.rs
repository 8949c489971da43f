//! The part of the ABI for calls on a CUDA device.
//!
//! A library links no CUDA. It plans a call as launches, and the runtime compiles and queues them.

use core::ffi::c_void;

use super::{Call, Fault, FaultKind, Text};

/// How an op runs on a CUDA device.
#[repr(C)]
pub struct Entry {
    pub struct_size: usize,
    /// Passed back to both functions.
    pub context: *const c_void,
    /// Queues a call. It returns false if that failed, and has then written `fault`.
    ///
    /// The call's pointers to elements are the device's, but see [`Device::on_host`]. Its `isa` and
    /// `cache_bytes` mean nothing, and `allocate_found` gives device memory.
    pub run: unsafe extern "C" fn(
        context: *const c_void,
        call: *const Call,
        device: *const Device,
        fault: *mut Fault,
    ) -> bool,
    /// Calls `visit` with the programs that are worth compiling ahead of time: those of the usual
    /// dense calls, and general ones that can serve the rest. A program may come more than once.
    pub list_programs:
        unsafe extern "C" fn(context: *const c_void, visit: Visit, data: *mut c_void),
}

pub type Visit = unsafe extern "C" fn(data: *mut c_void, program: *const Program);

/// One kernel as CUDA C++17 that includes nothing. It must be compiled with `--fmad=false`, since
/// only the formula's lowering may decide what is fused. Its text lasts only as long as the call
/// that it is passed to.
#[repr(C)]
pub struct Program {
    pub struct_size: usize,
    /// The `extern "C" __global__` function. Its one parameter is a struct of 8-byte words.
    pub entry: Text,
    pub source: Text,
}

/// What the caller lends to a call. All work goes to one stream, in order. A function that fails
/// keeps its own account of why, and the call then ends with [`FaultKind::Device`].
#[repr(C)]
pub struct Device {
    pub struct_size: usize,
    pub context: *mut c_void,
    /// Tells CUDA contexts apart. A loaded function serves every later call with the same id.
    pub id: u64,
    pub multiprocessors: u32,
    /// The most dynamic shared memory that a launch may ask for.
    pub shared_bytes: u32,
    /// Whether results must not depend on the order in which threads run.
    pub deterministic: bool,
    /// Whether an argument shares memory with another that is the destination of an in-place call.
    /// Unlike on the CPU, the runtime has not copied it.
    pub overlaps: bool,
    /// For each argument, whether its elements are in the host's memory. These are Python numbers,
    /// which are row-major, and `skip_transform` tensors that stayed on the CPU.
    pub on_host: *const Residence,
    /// The device's address of a [`Report`].
    pub report: u64,
    /// What a kernel of this call puts in [`Report::tag`].
    pub tag: u64,
    /// Compiles a program, or finds its cubin. It gives null if that failed. If `is_optional`, the
    /// lack of a compiler is no failure: it sets `unavailable`, and the call goes on.
    pub load: unsafe extern "C" fn(
        context: *mut c_void,
        program: *const Program,
        is_optional: bool,
        unavailable: *mut bool,
    ) -> *mut c_void,
    pub launch: unsafe extern "C" fn(context: *mut c_void, launch: *const Launch) -> bool,
    /// Gives uninitialised memory, aligned to 16 bytes, that lasts for all work that this call queues,
    /// or 0. `bytes` is not 0.
    pub allocate: unsafe extern "C" fn(context: *mut c_void, bytes: usize) -> u64,
    pub zero: unsafe extern "C" fn(context: *mut c_void, address: u64, bytes: usize) -> bool,
    /// Waits for the stream, and copies to the host. It fails if a kernel has filled in the report.
    pub read:
        unsafe extern "C" fn(context: *mut c_void, to: *mut u8, from: u64, bytes: usize) -> bool,
}

#[repr(u8)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Residence {
    /// Also for an argument that is no tensor.
    Device = 0,
    /// Python numbers, which the call must take to the device.
    Numbers = 1,
    /// A `skip_transform` tensor, with any strides. A formula cannot read its elements.
    Host = 2,
}

/// No dimension is 0.
#[repr(C)]
pub struct Launch {
    pub struct_size: usize,
    pub function: *mut c_void,
    pub blocks: u32,
    /// A block's threads, along x and y.
    pub threads: [u32; 2],
    pub shared_bytes: u32,
    /// The kernel's parameter.
    pub words: *const u64,
    pub word_count: usize,
}

/// The first error that a kernel met. It lies in pinned host memory, so that the runtime can look
/// at it without waiting for the device.
#[repr(C)]
pub struct Report {
    /// A thread moves it from `FREE` to `CLAIMED`, writes the rest, and then stores `READY`.
    pub state: u32,
    pub kind: FaultKind,
    /// Unlike a [`Fault`]'s, it counts the batch axes too.
    pub axis: u32,
    pub text_length: u32,
    pub tag: u64,
    pub value: i64,
    pub size: i64,
    /// The tensor's name, or a hand-written kernel's message. It may end inside a character.
    pub text: [u8; 216],
}

impl Report {
    pub const FREE: u32 = 0;
    pub const CLAIMED: u32 = 1;
    pub const READY: u32 = 2;
}

// SAFETY: an entry is immutable and points only at statics.
unsafe impl Sync for Entry {}

//! The C ABI between the runtime and an op library.
//!
//! A library exports one function, [`ENTRY_POINT`]. A struct that may grow starts with its size, and
//! lists of such structs hold pointers, so that either side can be the newer one.
//!
//! It is frozen: a built library loads in every later runtime. `docs/compatibility.md` says how it
//! may grow, and `tests/frozen` holds it to that.

pub mod cuda;

use core::ffi::c_void;

/// A runtime loads libraries of this version and of every earlier one.
pub const VERSION: u32 = 1;

/// The name of a library's one symbol, an [`EntryPoint`].
pub const ENTRY_POINT: &str = "opsmith_library";

pub type EntryPoint = unsafe extern "C" fn() -> *const Library;

/// UTF-8 text that lives as long as the library.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct Text {
    pub data: *const u8,
    pub len: usize,
}

#[repr(C)]
pub struct Library {
    /// First in every version, so that a mismatch can always be reported.
    pub version: u32,
    pub struct_size: u32,
    pub op_count: usize,
    pub ops: *const *const Op,
}

#[repr(C)]
pub struct Op {
    pub struct_size: usize,
    pub name: Text,
    /// The op's `Signature`, with its shape rules, as JSON.
    pub signature: Text,
    /// A hash of what the op's author wrote, which stays the same from one release to the next.
    pub fingerprint: Text,
    pub cpu: CpuKernel,
    /// Passed back to `cpu`.
    pub cpu_context: *const c_void,
    /// A library whose `struct_size` ends before this field has none either.
    pub cuda: Option<&'static cuda::Entry>,
    /// How many codes of [`DType`] the kernels know. A library without this field has no 8-bit floats.
    pub dtype_count: usize,
}

/// Runs a call. It returns false if it failed, and has then written `fault`.
pub type CpuKernel = unsafe extern "C" fn(
    context: *const c_void,
    call: *const Call,
    host: *const Host,
    fault: *mut Fault,
) -> bool;

#[repr(u32)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DType {
    Bool = 0,
    Int8 = 1,
    UInt8 = 2,
    Int16 = 3,
    Int32 = 4,
    Int64 = 5,
    Float16 = 6,
    BFloat16 = 7,
    Float32 = 8,
    Float64 = 9,
    Float8E4M3Fn = 10,
    Float8E5M2 = 11,
}

/// An instruction set. Each x86 level includes those before it.
#[repr(u32)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Isa {
    Portable = 0,
    /// With FMA, F16C and BMI2.
    Avx2 = 1,
    /// The F, DQ, BW and VL parts.
    Avx512 = 2,
}

/// A tensor as the caller holds it: its own dtype, and no axes added for broadcasting.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct Tensor {
    /// The first element. It need not be aligned, and may be null if there are no elements.
    pub data: *mut u8,
    pub dtype: DType,
    /// At most 32.
    pub rank: u32,
    /// Never null, like `strides` and a call's `batch_shape`, even with no axes.
    pub shape: *const i64,
    /// In bytes. They may be zero or negative.
    pub strides: *const i64,
}

/// An argument or a return. The signature says which field of the payload it uses.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Value {
    /// False for None, for a `like` return that the caller does not want, and for a skipped return.
    pub present: bool,
    pub payload: Payload,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub union Payload {
    pub tensor: Tensor,
    /// An `int`, a `bool`, or the position of a `Literal`'s string or of a `dtype` attribute's dtype.
    pub int: i64,
    pub float: f64,
}

/// A call that the runtime has bound: every shape agrees with the signature.
#[repr(C)]
pub struct Call {
    pub struct_size: usize,
    /// `Float32` or `Float64`.
    pub compute: DType,
    /// The best instruction set that the kernel may use.
    pub isa: Isa,
    /// The size of the last-level cache.
    pub cache_bytes: usize,
    pub batch_rank: usize,
    /// The broadcast of the arguments' batch axes.
    pub batch_shape: *const i64,
    /// One for each size name. A size that only an absent argument fixes is 0.
    pub sizes: *const i64,
    /// One for each argument. An integer or bool tensor may stand for a float one.
    pub args: *const Value,
    /// One for each return: row-major, aligned for its dtype, uninitialised, and apart from every argument,
    /// but see `in_place`.
    pub returns: *const Value,
    /// A bit for each return that is the very tensor that `inplace` pairs it with, strides and all. No
    /// two of its elements coincide, and it shares none with any other tensor.
    pub in_place: u64,
    /// The dtype that each type variable stands for.
    pub type_vars: *const DType,
    /// Whether the call inherits its compute type from a forward call. Its float variables are then that
    /// type, its others are int64, and no tensor was checked against them.
    pub is_gradient: bool,
    /// A return with a size found from the data has its bound for a shape in `returns`, and no memory.
    /// The kernel gets that from here, once it knows the shape.
    pub allocate_found: AllocateFound,
    pub found_context: *mut c_void,
    /// Null, unless the batch is part of a larger one.
    pub numbering: *const Numbering,
}

/// Gives `batch_index`: `first`, plus each position in the batch times that axis's step. It wraps.
#[repr(C)]
pub struct Numbering {
    /// In the memory of the call's device. Null stands for 0.
    pub first: *const i64,
    /// In the host's memory, one for each batch axis.
    pub steps: *const i64,
}

/// Gives uninitialised, unaligned, row-major memory for the return at `position`, or null. `shape` must be
/// within the return's bounds. It is called on the calling thread, once for each such return.
pub type AllocateFound =
    unsafe extern "C" fn(context: *mut c_void, position: usize, shape: *const i64) -> *mut u8;

pub type Worker = unsafe extern "C" fn(data: *const c_void, worker: usize);

/// What the caller lends to a kernel. Its functions are called only on the calling thread.
#[repr(C)]
pub struct Host {
    pub struct_size: usize,
    pub context: *mut c_void,
    /// The most workers worth asking for. Results never depend on it.
    pub threads: unsafe extern "C" fn(context: *mut c_void) -> usize,
    /// Calls `worker(data, k)` once for each `k` below `count`, in parallel or not, and waits for all.
    pub run_workers: unsafe extern "C" fn(
        context: *mut c_void,
        count: usize,
        worker: Worker,
        data: *const c_void,
    ),
    /// Gives uninitialised memory, aligned to 64 bytes, that lasts as long as this table, or null.
    pub allocate: unsafe extern "C" fn(context: *mut c_void, bytes: usize) -> *mut u8,
    /// Says that the call will take a while, so that the caller can let go of a lock. It comes at
    /// most once, and before any use of `threads` or `run_workers`.
    pub begin_long_work: unsafe extern "C" fn(context: *mut c_void),
}

#[repr(u32)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FaultKind {
    /// Subscript `value` on core axis `axis` of `tensor` is outside `0..size`.
    Index = 0,
    ZeroDivision = 1,
    /// An int was raised to the negative power `value`.
    NegativeExponent = 2,
    /// Scratch memory of `size` bytes could not be had.
    OutOfMemory = 3,
    /// Axis `axis` of the local `tensor` has the negative or overlarge length `value`.
    LocalSize = 4,
    /// The library was not built for the call's instruction set.
    UnsupportedIsa = 5,
    /// A bug in opsmith: the kernel panicked.
    Panic = 6,
    /// A hand-written kernel failed, as `message` says.
    Failed = 7,
    /// The same, because of an argument's value.
    BadValue = 8,
    /// The same, because of an index.
    BadIndex = 9,
    /// A function of [`cuda::Device`] failed, and the runtime knows why.
    Device = 10,
    /// The call is not one that the device can run, as `message` says.
    BadType = 11,
}

/// Why a kernel stopped. Fields that its kind does not name are zero or empty.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct Fault {
    pub kind: FaultKind,
    pub axis: u32,
    pub tensor: Text,
    pub value: i64,
    pub size: i64,
    /// Unlike other text, this may be in memory from [`Host::allocate`], or last only until the
    /// thread's next call.
    pub message: Text,
}

impl Op {
    pub const fn new(
        name: &'static str,
        signature: &'static str,
        fingerprint: &'static str,
        cpu: CpuKernel,
        cpu_context: *const c_void,
    ) -> Self {
        let [name, signature, fingerprint] =
            [Text::new(name), Text::new(signature), Text::new(fingerprint)];
        let struct_size = size_of::<Self>();
        let dtype_count = DType::Float8E5M2 as usize + 1;
        Self {
            struct_size,
            name,
            signature,
            fingerprint,
            cpu,
            cpu_context,
            cuda: None,
            dtype_count,
        }
    }

    pub const fn with_cuda(self, entry: &'static cuda::Entry) -> Self {
        Self { cuda: Some(entry), ..self }
    }
}

impl Text {
    pub const fn new(text: &'static str) -> Self {
        Self { data: text.as_ptr(), len: text.len() }
    }
}

impl Call {
    /// How the caller numbers the batch, unless that is by the row-major place in `batch_shape`.
    ///
    /// # Safety
    /// `call` must point at a call, which may be as short as its `struct_size` says.
    pub unsafe fn numbering<'a>(call: *const Self) -> Option<&'a Numbering> {
        // SAFETY: the field is read only if the caller's struct has it.
        unsafe {
            let has_field = (*call).struct_size > core::mem::offset_of!(Self, numbering);
            if has_field { (*call).numbering.as_ref() } else { None }
        }
    }

    /// # Safety
    /// As for [`Self::numbering`].
    pub(crate) unsafe fn without_numbering(call: *const Self) -> Self {
        let mut copy = core::mem::MaybeUninit::<Self>::zeroed();
        // SAFETY: every call has the fields before that one, which is null when it is zero.
        unsafe {
            let length = core::mem::offset_of!(Self, numbering);
            call.cast::<u8>().copy_to_nonoverlapping(copy.as_mut_ptr().cast(), length);
            copy.assume_init()
        }
    }
}

impl DType {
    pub const fn is_float(self) -> bool {
        self.is_float8()
            || matches!(self, Self::Float16 | Self::BFloat16 | Self::Float32 | Self::Float64)
    }

    pub const fn is_float8(self) -> bool {
        matches!(self, Self::Float8E4M3Fn | Self::Float8E5M2)
    }

    pub const fn bytes(self) -> usize {
        match self {
            Self::Bool | Self::Int8 | Self::UInt8 | Self::Float8E4M3Fn | Self::Float8E5M2 => 1,
            Self::Int16 | Self::Float16 | Self::BFloat16 => 2,
            Self::Int32 | Self::Float32 => 4,
            Self::Int64 | Self::Float64 => 8,
        }
    }
}

impl Fault {
    pub const fn new(kind: FaultKind) -> Self {
        Self { kind, axis: 0, tensor: Text::new(""), value: 0, size: 0, message: Text::new("") }
    }
}

// SAFETY: text is immutable and lives as long as the library.
unsafe impl Send for Text {}
// SAFETY: as above.
unsafe impl Sync for Text {}
// SAFETY: the table is immutable and points only at statics.
unsafe impl Sync for Library {}
// SAFETY: as above.
unsafe impl Sync for Op {}

//! The part of XLA's FFI that opsmith uses, as `xla/ffi/api/c_api.h` in jaxlib lays it out.
//!
//! Only XLA makes the structs that have private fields. A reference to one is good while its handler runs.

use std::ffi::{CString, c_char, c_int, c_void};
use std::ptr;

use opsmith_core::{Error, ErrorKind};
use opsmith_signature::DType;

use crate::adapters::raw::items;

const VERSION: [c_int; 2] = [0, 3];
const METADATA_EXTENSION: c_int = 1;
const EXECUTE_STAGE: c_int = 3;
const STRING_ATTRIBUTE: c_int = 4;

/// Null, or an error that its receiver owns.
pub type Status = *mut c_void;
pub type Handler = unsafe extern "C" fn(frame: *mut Frame) -> Status;
pub type Task = unsafe extern "C" fn(data: *mut c_void);

/// The head of every struct, and then its own fields.
#[repr(C)]
struct Versioned<T> {
    struct_size: usize,
    extension: *mut Extension,
    fields: T,
}

impl<T> Versioned<T> {
    fn new(fields: T) -> Self {
        Self { struct_size: size_of::<Self>(), extension: ptr::null_mut(), fields }
    }
}

/// An extension's head has its kind where other structs have their first extension.
#[repr(C)]
struct Extension {
    struct_size: usize,
    kind: c_int,
    next: *mut Extension,
    /// Only in the metadata extension.
    metadata: *mut Metadata,
}

#[repr(C)]
struct Metadata {
    struct_size: usize,
    version: Versioned<[c_int; 2]>,
    traits: u32,
}

type Function<T> = unsafe extern "C" fn(args: *mut Versioned<T>) -> Status;

#[repr(C)]
struct Pair<A, B>(A, B);

#[repr(C)]
struct Schedule(*mut c_void, Task, *mut c_void);

#[repr(C)]
struct Allocate {
    context: *mut c_void,
    bytes: usize,
    alignment: usize,
    address: usize,
}

#[repr(C)]
struct Free {
    context: *mut c_void,
    bytes: usize,
    address: usize,
}

#[repr(C)]
struct Api {
    version: Versioned<[c_int; 2]>,
    internal: *const c_void,
    create_error: Function<Pair<*const c_char, c_int>>,
    error_message: *const c_void,
    destroy_error: unsafe extern "C" fn(args: *mut Versioned<Status>),
    register_handler: *const c_void,
    stream: Function<Pair<*mut c_void, usize>>,
    types_and_state: [*const c_void; 4],
    allocate: Function<Allocate>,
    free: Function<Free>,
    schedule: Function<Schedule>,
    thread_count: Function<Pair<*mut c_void, *mut i64>>,
    futures_and_run_id: [*const c_void; 4],
    device_ordinal: Function<Pair<*mut c_void, i32>>,
}

#[repr(C)]
struct Buffers {
    count: i64,
    kinds: *const c_int,
    buffers: *const *const Buffer,
}

#[repr(C)]
struct Attributes {
    count: i64,
    kinds: *const c_int,
    names: *const *const Span,
    values: *const *const c_void,
}

#[repr(C)]
struct Span(*const u8, usize);

/// One run of a custom call.
#[repr(C)]
pub struct Frame {
    head: Versioned<()>,
    api: *const Versioned<Api>,
    context: *mut c_void,
    stage: c_int,
    args: Versioned<Buffers>,
    results: Versioned<Buffers>,
    attributes: Versioned<Attributes>,
}

/// A dense, row-major tensor.
#[repr(C)]
pub struct Buffer {
    head: Versioned<()>,
    dtype: c_int,
    data: *mut u8,
    rank: i64,
    shape: *const i64,
}

// SAFETY: its methods only read, or call XLA's pool, which any thread may do.
unsafe impl Sync for Frame {}

impl Frame {
    /// Answers XLA if it is asking for the handler's version, in which case the rest is unset.
    ///
    /// # Safety
    ///
    /// `frame` must be what XLA passed to a handler that is still running.
    pub unsafe fn open<'a>(frame: *mut Self) -> Option<&'a Self> {
        // SAFETY: the head is always set, and a metadata extension points at a struct for us to fill.
        unsafe {
            let extension = (*frame).head.extension;
            if !extension.is_null() && (*extension).kind == METADATA_EXTENSION {
                let metadata = (*extension).metadata;
                (*metadata).version = Versioned::new(VERSION);
                (*metadata).traits = 0;
                return None;
            }
            ((*frame).stage == EXECUTE_STAGE).then(|| &*frame)
        }
    }

    pub fn args(&self) -> &[&Buffer] {
        self.args.fields.all()
    }

    pub fn results(&self) -> &[&Buffer] {
        self.results.fields.all()
    }

    /// The names and values of the attributes that are strings.
    pub fn attributes(&self) -> impl Iterator<Item = (&[u8], &[u8])> {
        let Attributes { count, kinds, names, values } = self.attributes.fields;
        // SAFETY: each list has `count` items, and a string's value is a span.
        (0..count as usize).filter_map(move |at| unsafe {
            let bytes = |span: *const Span| items((*span).0, (*span).1);
            (*kinds.add(at) == STRING_ATTRIBUTE)
                .then(|| (bytes(*names.add(at)), bytes((*values.add(at)).cast())))
        })
    }

    #[inline]
    pub fn attribute(&self, name: &str) -> Option<&[u8]> {
        self.attributes().find(|(found, _)| *found == name.as_bytes()).map(|(_, value)| value)
    }

    /// It stays the same from one run of a custom call to the next.
    pub fn address(&self) -> usize {
        self.attributes.fields.values.addr()
    }

    /// XLA raises one class for all errors, so the message starts with the class that is meant.
    #[cold]
    pub fn fail(&self, error: &Error) -> Status {
        let code = match error.kind() {
            ErrorKind::Index => 11,
            ErrorKind::Memory => 8,
            ErrorKind::Import => 5,
            _ => 2,
        };
        let message = format!("{:?}Error: {error}", error.kind()).replace('\0', "\\0");
        let message = CString::new(message).unwrap_or_default();
        // SAFETY: XLA copies the message.
        unsafe { (self.api().create_error)(&mut Versioned::new(Pair(message.as_ptr(), code))) }
    }

    /// The size of XLA's pool, if it lends one.
    pub fn thread_count(&self) -> Option<usize> {
        let mut count = 0;
        let mut args = Versioned::new(Pair(self.context, &raw mut count));
        // SAFETY: it only writes the count.
        self.succeeded(unsafe { (self.api().thread_count)(&mut args) }).then_some(count as usize)
    }

    /// Returns whether XLA took the task.
    ///
    /// # Safety
    ///
    /// `task(data)` must be sound on any thread, at any later time.
    pub unsafe fn schedule(&self, task: Task, data: *mut c_void) -> bool {
        let mut args = Versioned::new(Schedule(self.context, task, data));
        // SAFETY: the caller vouches for the task.
        self.succeeded(unsafe { (self.api().schedule)(&mut args) })
    }

    /// The ordinal and the stream of the device that runs the program, if that is a GPU.
    pub fn device(&self) -> Option<(u32, usize)> {
        let mut ordinal = Versioned::new(Pair(self.context, -1));
        let mut stream = Versioned::new(Pair(self.context, 0));
        // SAFETY: each only writes its last field.
        let found = unsafe {
            self.succeeded((self.api().device_ordinal)(&mut ordinal))
                && self.succeeded((self.api().stream)(&mut stream))
        };
        Some((ordinal.fields.1.try_into().ok().filter(|_| found)?, stream.fields.1))
    }

    /// The address of some of the GPU's memory, aligned to 16 bytes.
    pub fn allocate(&self, bytes: usize) -> Option<usize> {
        let context = self.context;
        let mut args = Versioned::new(Allocate { context, bytes, alignment: 16, address: 0 });
        // SAFETY: it only writes the address.
        self.succeeded(unsafe { (self.api().allocate)(&mut args) }).then_some(args.fields.address)
    }

    /// Work that is queued on the stream may still use the memory.
    ///
    /// # Safety
    ///
    /// It must come from [`Self::allocate`], and be freed once.
    pub unsafe fn free(&self, address: usize, bytes: usize) {
        let mut args = Versioned::new(Free { context: self.context, bytes, address });
        // SAFETY: the caller vouches for the memory.
        self.succeeded(unsafe { (self.api().free)(&mut args) });
    }

    fn succeeded(&self, status: Status) -> bool {
        if !status.is_null() {
            // SAFETY: the error is ours.
            unsafe { (self.api().destroy_error)(&mut Versioned::new(status)) };
        }
        status.is_null()
    }

    fn api(&self) -> &Api {
        // SAFETY: XLA has accepted our version, so its table starts with these fields.
        unsafe { &(*self.api).fields }
    }
}

impl Buffers {
    fn all(&self) -> &[&Buffer] {
        // SAFETY: XLA has no other kind of argument or result, and none of the pointers is null.
        unsafe { items(self.buffers.cast(), self.count as usize) }
    }
}

impl Buffer {
    pub fn data(&self) -> *mut u8 {
        self.data
    }

    pub fn shape(&self) -> &[i64] {
        // SAFETY: the shape has `rank` lengths.
        unsafe { items(self.shape, self.rank as usize) }
    }

    pub fn dtype_code(&self) -> c_int {
        self.dtype
    }

    pub fn dtype(&self) -> Option<DType> {
        Some(match self.dtype {
            1 => DType::Bool,
            2 => DType::Int8,
            3 => DType::Int16,
            4 => DType::Int32,
            5 => DType::Int64,
            6 => DType::UInt8,
            10 => DType::Float16,
            11 => DType::Float32,
            12 => DType::Float64,
            16 => DType::BFloat16,
            19 => DType::Float8E5M2,
            20 => DType::Float8E4M3Fn,
            _ => return None,
        })
    }

    /// The value of an int64 that has no axes.
    ///
    /// # Safety
    ///
    /// It must be an argument of a handler on the CPU.
    pub unsafe fn integer(&self) -> Option<i64> {
        let is_int64 = self.dtype() == Some(DType::Int64) && self.rank == 0;
        // SAFETY: an argument with no axes holds one value of its dtype.
        is_int64.then(|| unsafe { self.data.cast::<i64>().read_unaligned() })
    }
}

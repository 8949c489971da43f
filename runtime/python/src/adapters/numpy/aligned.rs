//! A NumPy allocator that aligns to cache lines, so that no vector store straddles two.
//!
//! Unlike a view into a padded buffer, its arrays own their data, and can be resized.

use std::ffi::c_void;

use pyo3::ffi;
use pyo3::prelude::*;

const ALIGNMENT: usize = 64;

/// The capsule that `PyDataMem_SetHandler` takes.
pub fn allocator(py: Python<'_>) -> PyResult<Py<PyAny>> {
    let handler = (&raw const HANDLER).cast_mut().cast();
    // SAFETY: the handler and the name are static, and the result is a new reference or null.
    let capsule = unsafe {
        Bound::from_owned_ptr_or_err(py, ffi::PyCapsule_New(handler, c"mem_handler".as_ptr(), None))
    };
    capsule.map(Bound::unbind)
}

/// `PyDataMem_Handler`.
#[repr(C)]
struct Handler {
    name: [u8; 127],
    version: u8,
    context: usize,
    allocate: unsafe extern "C" fn(usize, usize) -> *mut c_void,
    allocate_zeroed: unsafe extern "C" fn(usize, usize, usize) -> *mut c_void,
    reallocate: unsafe extern "C" fn(usize, *mut c_void, usize) -> *mut c_void,
    free: unsafe extern "C" fn(usize, *mut c_void, usize),
}

static HANDLER: Handler = {
    let mut name = [0; 127];
    name.split_at_mut(7).0.copy_from_slice(b"opsmith");
    Handler { name, version: 1, context: 0, allocate, allocate_zeroed, reallocate, free }
};

// Each block is `ALIGNMENT` bytes longer than asked, and the byte before the data says how far in that
// starts. `posix_memalign` would be simpler, but `realloc` does not keep its alignment.

unsafe extern "C" fn allocate(_context: usize, bytes: usize) -> *mut c_void {
    // SAFETY: the block is null, or has the padding.
    unsafe { align(libc::malloc(bytes.saturating_add(ALIGNMENT)).cast()) }
}

unsafe extern "C" fn allocate_zeroed(_context: usize, count: usize, size: usize) -> *mut c_void {
    // SAFETY: the block is null, or has the padding.
    unsafe { align(libc::calloc(count.saturating_mul(size).saturating_add(ALIGNMENT), 1).cast()) }
}

unsafe extern "C" fn reallocate(context: usize, data: *mut c_void, bytes: usize) -> *mut c_void {
    // SAFETY: NumPy passes null or data from this allocator. Both offsets are at most `ALIGNMENT`, so
    // the copy stays inside the new block.
    unsafe {
        if data.is_null() {
            return allocate(context, bytes);
        }
        let old_offset = offset_of(data);
        let block = libc::realloc(data.byte_sub(old_offset), bytes.saturating_add(ALIGNMENT));
        let block = block.cast::<u8>();
        if !block.is_null() {
            std::ptr::copy(block.add(old_offset), block.add(padding(block)), bytes);
        }
        align(block)
    }
}

unsafe extern "C" fn free(_context: usize, data: *mut c_void, _bytes: usize) {
    if !data.is_null() {
        // SAFETY: NumPy passes data from this allocator.
        unsafe { libc::free(data.byte_sub(offset_of(data))) }
    }
}

fn padding(block: *mut u8) -> usize {
    ALIGNMENT - block.addr() % ALIGNMENT
}

/// # Safety
///
/// `block` must be null, or at least `ALIGNMENT` bytes long.
unsafe fn align(block: *mut u8) -> *mut c_void {
    if block.is_null() {
        return block.cast();
    }
    let offset = padding(block);
    // SAFETY: the offset is from 1 to `ALIGNMENT`.
    unsafe {
        block.add(offset - 1).write(offset as u8);
        block.add(offset).cast()
    }
}

/// # Safety
///
/// `data` must come from [`align`].
unsafe fn offset_of(data: *mut c_void) -> usize {
    // SAFETY: `align` wrote that byte.
    unsafe { data.cast::<u8>().sub(1).read().into() }
}

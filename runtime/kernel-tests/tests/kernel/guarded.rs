//! Memory where a stray access faults.

/// A multiple of any page size.
const PAGE: usize = 1 << 16;

/// A page between two that fault.
pub struct Guarded(*mut u8);

impl Guarded {
    pub fn new() -> Self {
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
        // SAFETY: this maps fresh memory, and changes only the middle of it.
        unsafe {
            let start = libc::mmap(std::ptr::null_mut(), 3 * PAGE, libc::PROT_NONE, flags, -1, 0);
            assert_ne!(start, libc::MAP_FAILED);
            assert_eq!(
                libc::mprotect(start.byte_add(PAGE), PAGE, libc::PROT_READ | libc::PROT_WRITE),
                0
            );
            Self(start.cast())
        }
    }

    /// The first or the last `length` bytes that can be used.
    pub fn edge(&mut self, at_end: bool, length: usize) -> &mut [u8] {
        // SAFETY: this is the middle page.
        let page = unsafe { std::slice::from_raw_parts_mut(self.0.add(PAGE), PAGE) };
        if at_end { &mut page[PAGE - length..] } else { &mut page[..length] }
    }
}

impl Drop for Guarded {
    fn drop(&mut self) {
        // SAFETY: `new` mapped this range, and no slice outlives `self`.
        unsafe { libc::munmap(self.0.cast(), 3 * PAGE) };
    }
}

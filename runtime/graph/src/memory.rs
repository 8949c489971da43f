//! The memory of tensors, and its reuse.

use std::alloc::{Layout, alloc, dealloc};
use std::sync::Arc;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::Relaxed;

use crate::Result;
use crate::error::fail;

const ALIGNMENT: usize = 64;
/// Buffers up to this size are powers of two, and are kept from one run to the next.
const SMALL: usize = 4096;
const CLASSES: usize = (SMALL / ALIGNMENT).ilog2() as usize + 1;
/// How many larger ones wait to be used again.
const SPARES: usize = 4;

/// Uninitialised memory. That of a result which a chain has yet to compute is null, and may stay so.
pub(crate) struct Buffer {
    start: AtomicPtr<u8>,
    /// It is 0 for memory that the caller lends.
    pub bytes: usize,
}

#[derive(Default)]
pub(crate) struct Pool {
    small: [Vec<Arc<Buffer>>; CLASSES],
    large: Vec<Arc<Buffer>>,
}

impl Buffer {
    pub fn pending(bytes: usize) -> Self {
        Self { start: AtomicPtr::default(), bytes }
    }

    /// Memory that a run may write to but does not own, and the offset of `data` in it.
    pub fn lent(data: *mut u8) -> (Self, i64) {
        let offset = data.addr() % ALIGNMENT;
        (Self { start: AtomicPtr::new(data.wrapping_sub(offset)), bytes: 0 }, offset as i64)
    }

    #[inline]
    pub fn is_lent(&self) -> bool {
        self.bytes == 0
    }

    #[inline]
    pub fn is_pending(&self) -> bool {
        self.start.load(Relaxed).is_null()
    }

    #[inline]
    pub fn data(&self) -> *mut u8 {
        self.start.load(Relaxed).map_addr(|address| address.next_multiple_of(ALIGNMENT))
    }

    /// Asking the allocator itself for the alignment is several times slower.
    fn layout(&self) -> Option<Layout> {
        Layout::from_size_align(self.bytes.checked_add(ALIGNMENT)?, 1).ok()
    }

    fn allocate(&self) -> Result<()> {
        // SAFETY: the size is not 0.
        let start = self.layout().map_or(std::ptr::null_mut(), |layout| unsafe { alloc(layout) });
        if start.is_null() {
            fail!(Memory, "cannot allocate {} bytes", self.bytes);
        }
        self.start.store(start, Relaxed);
        opsmith_core::advise_huge_pages(self.data(), self.bytes);
        Ok(())
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        if let Some(layout) = self.layout().filter(|_| !self.is_pending() && !self.is_lent()) {
            // SAFETY: the memory was allocated with this layout, and no other buffer has it.
            unsafe { dealloc(*self.start.get_mut(), layout) };
        }
    }
}

impl Pool {
    #[inline]
    pub fn take(&mut self, bytes: usize) -> Result<Arc<Buffer>> {
        if bytes > SMALL {
            let buffer = Buffer::pending(bytes);
            return self.fill(&buffer).map(|()| Arc::new(buffer));
        }
        let bytes = bytes.max(ALIGNMENT).next_power_of_two();
        self.small[class(bytes)].pop().map(Ok).unwrap_or_else(|| {
            let buffer = Buffer::pending(bytes);
            buffer.allocate().map(|()| Arc::new(buffer))
        })
    }

    /// Gives a pending buffer its memory.
    pub fn fill(&mut self, buffer: &Buffer) -> Result<()> {
        let Some(position) = self.large.iter().rposition(|spare| spare.bytes == buffer.bytes)
        else {
            // So spares never add to the peak.
            self.trim();
            return buffer.allocate();
        };
        let start = self.large.remove(position).start.swap(std::ptr::null_mut(), Relaxed);
        buffer.start.store(start, Relaxed);
        Ok(())
    }

    /// Keeps a buffer, if nothing else uses it.
    #[inline]
    pub fn give(&mut self, buffer: Arc<Buffer>) {
        // No other thread can reach a buffer that a run has allocated, so the count is exact.
        if Arc::strong_count(&buffer) > 1 || buffer.is_pending() || buffer.is_lent() {
            return;
        }
        if buffer.bytes <= SMALL {
            self.small[class(buffer.bytes)].push(buffer);
        } else if self.large.len() < SPARES {
            self.large.push(buffer);
        }
    }

    pub fn trim(&mut self) {
        self.large.clear();
    }
}

#[inline]
fn class(bytes: usize) -> usize {
    (bytes / ALIGNMENT).ilog2() as usize
}

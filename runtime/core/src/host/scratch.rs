//! Scratch memory. Each calling thread keeps some between calls, so that its pages fault only once.

use std::alloc::{self, Layout};
use std::cell::RefCell;
use std::ptr::NonNull;

use smallvec::SmallVec;

use super::{HUGE_PAGE, advise_huge_pages};

/// The most that an idle thread holds on to.
const KEPT_BYTES: usize = 64 << 20;
const KEPT_BLOCKS: usize = 32;
/// Small requests share a block of this size.
const SMALLEST_BLOCK: usize = 64 << 10;
const ALIGNMENT: usize = 64;

thread_local! {
    /// Blocks that no call is using, the most recently used last.
    static IDLE: RefCell<Vec<Block>> = const { RefCell::new(Vec::new()) };
}

/// The memory of one call.
#[derive(Default)]
pub(super) struct Scratch {
    blocks: SmallVec<[Block; 4]>,
    /// How much of the last block is handed out.
    used: usize,
}

struct Block {
    data: NonNull<u8>,
    layout: Layout,
    is_reusable: bool,
}

impl Scratch {
    /// Null if there is no such memory.
    pub fn allocate(&mut self, bytes: usize) -> *mut u8 {
        self.try_allocate(bytes).unwrap_or(std::ptr::null_mut())
    }

    /// Like `allocate`, but the piece has a block to itself, which no later call gets.
    #[cold]
    pub fn allocate_exact(&mut self, bytes: usize) -> *mut u8 {
        let layout = Layout::from_size_align(bytes.max(1), ALIGNMENT).ok();
        let Some(block) = layout.and_then(|layout| Block::with_layout(layout, false)) else {
            return std::ptr::null_mut();
        };
        let data = block.data.as_ptr();
        self.used = block.size();
        self.blocks.push(block);
        data
    }

    fn try_allocate(&mut self, bytes: usize) -> Option<*mut u8> {
        let bytes = bytes.checked_next_multiple_of(ALIGNMENT)?;
        if self.blocks.last().is_none_or(|block| block.size() - self.used < bytes) {
            self.blocks.push(take_idle(bytes).or_else(|| Block::new(bytes))?);
            self.used = 0;
        }
        let data = self.blocks.last()?.data.as_ptr().wrapping_add(self.used);
        self.used += bytes;
        Some(data)
    }

    fn give_back(&mut self) {
        // A thread that is ending has no list, and its blocks are simply freed.
        let _ = IDLE.try_with(|idle| {
            let idle = &mut *idle.borrow_mut();
            while let Some(block) = self.blocks.pop() {
                if block.is_reusable && block.size() <= KEPT_BYTES {
                    idle.push(block);
                }
            }
            while idle.len() > KEPT_BLOCKS
                || idle.iter().map(Block::size).sum::<usize>() > KEPT_BYTES
            {
                idle.remove(0);
            }
        });
    }
}

impl Drop for Scratch {
    #[inline]
    fn drop(&mut self) {
        if !self.blocks.is_empty() {
            self.give_back();
        }
    }
}

/// The smallest idle block that is large enough.
fn take_idle(bytes: usize) -> Option<Block> {
    let found = IDLE.try_with(|idle| {
        let idle = &mut *idle.borrow_mut();
        let fitting = (0..idle.len()).rev().filter(|&position| idle[position].size() >= bytes);
        fitting.min_by_key(|&position| idle[position].size()).map(|position| idle.remove(position))
    });
    found.ok()?
}

impl Block {
    /// Sizes are rounded up, so that a slightly larger call can use the block again.
    fn new(bytes: usize) -> Option<Self> {
        let layout = if bytes < HUGE_PAGE {
            Layout::from_size_align(bytes.next_power_of_two().max(SMALLEST_BLOCK), ALIGNMENT)
        } else {
            Layout::from_size_align(bytes.checked_next_multiple_of(HUGE_PAGE)?, HUGE_PAGE)
        };
        Self::with_layout(layout.ok()?, true)
    }

    fn with_layout(layout: Layout, is_reusable: bool) -> Option<Self> {
        assert_ne!(layout.size(), 0);
        // SAFETY: the size is not zero.
        let data = NonNull::new(unsafe { alloc::alloc(layout) })?;
        advise_huge_pages(data.as_ptr(), layout.size());
        Some(Self { data, layout, is_reusable })
    }

    fn size(&self) -> usize {
        self.layout.size()
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        // SAFETY: the block was allocated with this layout.
        unsafe { alloc::dealloc(self.data.as_ptr(), self.layout) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn idle_bytes() -> usize {
        IDLE.with_borrow(|idle| idle.iter().map(Block::size).sum())
    }

    #[test]
    fn pieces_are_aligned_and_apart() {
        let mut scratch = Scratch::default();
        let sizes = [1, 0, 63, 65, 70_000, 8, 3 << 20, 100];
        let mut pieces = sizes.map(|bytes| (scratch.allocate(bytes).addr(), bytes));
        pieces.sort();
        assert!(pieces.iter().all(|(start, _)| *start != 0 && start % ALIGNMENT == 0));
        assert!(pieces.windows(2).all(|pair| pair[0].0 + pair[0].1 <= pair[1].0));
    }

    #[test]
    fn the_next_call_gets_the_same_memory() {
        let call = || {
            let mut scratch = Scratch::default();
            [100, 1 << 20, 5 << 20].map(|bytes| scratch.allocate(bytes))
        };
        let first = call();
        let kept = idle_bytes();
        assert!(kept >= 6 << 20);
        assert_eq!((call(), idle_bytes()), (first, kept));
    }

    #[test]
    fn little_is_kept_after_large_calls() {
        for megabytes in [20, 30, 40, 500] {
            assert!(!Scratch::default().allocate(megabytes << 20).is_null());
            assert!(idle_bytes() <= KEPT_BYTES);
        }
    }

    #[test]
    fn an_impossible_size_gives_null() {
        for bytes in [1 << 60, usize::MAX - 100, usize::MAX] {
            assert!(Scratch::default().allocate(bytes).is_null());
        }
    }
}

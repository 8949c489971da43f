//! Memory that lasts for one call. A small call takes all of it from the stack.

use core::cell::Cell;
use core::marker::PhantomData;
use core::mem::MaybeUninit;

use crate::abi::{Fault, FaultKind, Host};

const LINE: usize = 64;
const BLOCK: usize = if cfg!(feature = "exact-scratch") { 0 } else { 8192 };

#[repr(C, align(64))]
pub struct StackBlock([MaybeUninit<u8>; BLOCK]);

pub struct Arena<'a> {
    host: &'a Host,
    next: Cell<*mut u8>,
    left: Cell<usize>,
    stack: PhantomData<&'a mut StackBlock>,
}

impl<'a> Arena<'a> {
    #[inline]
    pub fn new(host: &'a Host, stack: &'a mut MaybeUninit<StackBlock>) -> Self {
        let next = Cell::new(stack.as_mut_ptr().cast());
        Self { host, next, left: Cell::new(BLOCK), stack: PhantomData }
    }

    /// Uninitialised memory on cache lines of its own, so that threads never share one.
    #[inline]
    pub fn bytes(&self, bytes: usize) -> Result<*mut u8, Fault> {
        if bytes > self.left.get() {
            return self.bytes_from_host(bytes);
        }
        let taken = bytes.next_multiple_of(LINE);
        self.left.set(self.left.get() - taken);
        Ok(self.next.replace(self.next.get().wrapping_add(taken)))
    }

    #[cold]
    fn bytes_from_host(&self, bytes: usize) -> Result<*mut u8, Fault> {
        let size = i64::try_from(bytes).unwrap_or(i64::MAX);
        let refusal = Fault { size, ..Fault::new(FaultKind::OutOfMemory) };
        if size == i64::MAX {
            return Err(refusal);
        }
        // SAFETY: an arena is not `Sync`, so this is the calling thread.
        let block = unsafe { (self.host.allocate)(self.host.context, bytes.max(BLOCK)) };
        if block.is_null() {
            return Err(refusal);
        }
        if bytes >= BLOCK {
            return Ok(block);
        }
        self.next.set(block);
        self.left.set(BLOCK);
        self.bytes(bytes)
    }

    /// Room for `count` values, which are never dropped.
    #[inline(always)]
    fn room<T>(&self, count: usize) -> Result<*mut T, Fault> {
        const { assert!(align_of::<T>() <= LINE) };
        Ok(self.bytes(count.saturating_mul(size_of::<T>()))?.cast())
    }

    #[inline(always)]
    pub fn list<T>(
        &self,
        count: usize,
        mut value: impl FnMut(usize) -> Result<T, Fault>,
    ) -> Result<&'a mut [T], Fault> {
        let data = self.room::<T>(count)?;
        for index in 0..count {
            let value = value(index)?;
            // SAFETY: the memory is aligned, and has room for `count` values.
            unsafe { data.add(index).write(value) };
        }
        // SAFETY: every value was just written, and nothing else is given this memory.
        Ok(unsafe { core::slice::from_raw_parts_mut(data, count) })
    }

    /// A list in which an index may give no value.
    #[inline(always)]
    pub fn select<T>(
        &self,
        count: usize,
        mut value: impl FnMut(usize) -> Result<Option<T>, Fault>,
    ) -> Result<&'a mut [T], Fault> {
        let (data, mut written) = (self.room::<T>(count)?, 0);
        for index in 0..count {
            let Some(value) = value(index)? else { continue };
            // SAFETY: the memory is aligned, and has room for `count` values.
            unsafe { data.add(written).write(value) };
            written += 1;
        }
        // SAFETY: these values were just written, and nothing else is given this memory.
        Ok(unsafe { core::slice::from_raw_parts_mut(data, written) })
    }

    #[inline(always)]
    pub fn copy<T: Copy>(&self, values: &[T]) -> Result<&'a mut [T], Fault> {
        let data = self.room::<T>(values.len())?;
        // SAFETY: the memory is aligned, has room for the values, and is given to nothing else.
        unsafe {
            data.copy_from_nonoverlapping(values.as_ptr(), values.len());
            Ok(core::slice::from_raw_parts_mut(data, values.len()))
        }
    }

    #[inline(always)]
    pub fn filled<T: Copy>(&self, count: usize, value: T) -> Result<&'a mut [T], Fault> {
        self.list(count, |_| Ok(value))
    }
}

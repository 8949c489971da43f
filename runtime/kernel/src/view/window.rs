//! Windows for a loop that walks the last axis while its lanes are rows.
//!
//! A column's elements are far apart, and often compete for one set of the cache. So a window
//! moves a block of columns at a time, along the rows, and transposes it in registers.
//!
//! Lane `k` is `index`, moved by `k` along `axis`, which is not the last. Over a window's life,
//! only the last subscript may change. `lanes` are the first few, and at least one.

use core::mem::MaybeUninit;

use super::block::Block;
use super::{Access, View};
use crate::simd::{Lanes, Vector, rarely};

/// A block starts at a multiple of this. That many half-precision elements fill a cache line.
const COLUMNS: usize = 32;
/// The start of a window that holds nothing: no subscript is in that block.
const NOWHERE: i64 = -(COLUMNS as i64);

pub struct ReadWindow<V: Vector> {
    columns: [MaybeUninit<V>; COLUMNS],
    start: i64,
}

impl<V: Vector> ReadWindow<V> {
    #[inline(always)]
    pub fn new() -> Self {
        Self { columns: [const { MaybeUninit::uninit() }; COLUMNS], start: NOWHERE }
    }

    /// Loads any dtype. Lanes that are off are zero.
    ///
    /// # Safety
    /// The module's rules hold. The last subscript is in `0..length`, and that whole range is in
    /// the tensor for each lane that is on.
    #[inline(always)]
    pub unsafe fn load<A: Access, const RANK: usize>(
        &mut self,
        view: &View<A, RANK>,
        mut index: [i64; RANK],
        axis: usize,
        length: i64,
        lanes: Lanes,
    ) -> V {
        let (start, slot) = locate(index[RANK - 1]);
        if start != self.start {
            rarely();
            index[RANK - 1] = start;
            let count = (length - start).min(COLUMNS as i64) as usize;
            let block = block(view, view.address(index), axis, lanes);
            // SAFETY: these columns are within `length`.
            unsafe { V::load_columns(&block, &mut self.columns[..count]) };
            self.start = start;
        }
        // SAFETY: each of the block's columns below `length` has been loaded.
        unsafe { self.columns[slot].assume_init() }
    }
}

pub struct WriteWindow<V: Vector> {
    columns: [MaybeUninit<V>; COLUMNS],
    start: i64,
    /// The address of the block's first element.
    data: *mut u8,
    /// The slots of the block's earliest store and its latest.
    first: usize,
    last: usize,
}

impl<V: Vector> WriteWindow<V> {
    #[inline(always)]
    pub fn new() -> Self {
        let columns = [const { MaybeUninit::uninit() }; COLUMNS];
        Self { columns, start: NOWHERE, data: core::ptr::null_mut(), first: 0, last: 0 }
    }

    /// Stores to a float dtype, by the next `flush` at the latest.
    ///
    /// # Safety
    /// The module's rules hold, and each lane that is on is an element of the tensor. Between
    /// flushes, the last subscript always rises by one, or always falls by one.
    #[inline(always)]
    pub unsafe fn store<A: Access, const RANK: usize>(
        &mut self,
        view: &View<A, RANK>,
        mut index: [i64; RANK],
        axis: usize,
        lanes: Lanes,
        x: V,
    ) {
        let (start, slot) = locate(index[RANK - 1]);
        if start != self.start {
            rarely();
            // SAFETY: these are the view, axis and lanes of the earlier stores.
            unsafe { self.flush(view, axis, lanes) };
            index[RANK - 1] = start;
            (self.start, self.data, self.first) = (start, view.address(index), slot);
        }
        self.columns[slot].write(x);
        self.last = slot;
    }

    /// Writes the columns that are waiting, if any, and no others.
    ///
    /// # Safety
    /// The arguments are those that `store` was given.
    #[inline(always)]
    pub unsafe fn flush<A: Access, const RANK: usize>(
        &mut self,
        view: &View<A, RANK>,
        axis: usize,
        lanes: Lanes,
    ) {
        if self.start == NOWHERE {
            return;
        }
        let (low, count) = (self.first.min(self.last), self.first.abs_diff(self.last) + 1);
        let block = block(view, self.data, axis, lanes).past_columns(low);
        // SAFETY: the stores were adjacent, so they filled just these slots, and vouched for them.
        unsafe {
            let stored = core::slice::from_raw_parts(self.columns.as_ptr().add(low).cast(), count);
            V::store_columns(&block, stored);
        }
        self.start = NOWHERE;
    }
}

impl<V: Vector> Default for ReadWindow<V> {
    #[inline(always)]
    fn default() -> Self {
        Self::new()
    }
}

impl<V: Vector> Default for WriteWindow<V> {
    #[inline(always)]
    fn default() -> Self {
        Self::new()
    }
}

/// The start of a column's block, and its slot there.
#[inline(always)]
fn locate(column: i64) -> (i64, usize) {
    (column & -(COLUMNS as i64), column as usize % COLUMNS)
}

#[inline(always)]
fn block<A: Access, const RANK: usize>(
    view: &View<A, RANK>,
    data: *mut u8,
    axis: usize,
    rows: Lanes,
) -> Block {
    let (row_stride, column_stride) = (view.strides[axis], view.strides[RANK - 1]);
    Block { data, dtype: view.dtype, row_stride, column_stride, rows }
}

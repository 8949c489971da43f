//! Moves a block of a tensor to and from one vector for each column. Each vector type compiles this once.
//!
//! Every function needs the rows that are on to be elements of the dtype, in each column it is given.

use core::mem::MaybeUninit;
use core::slice::from_raw_parts;

use super::{Element, Places};
use crate::abi::DType;
use crate::simd::{Lanes, Vector};

#[derive(Clone, Copy)]
pub struct Block {
    pub(super) data: *mut u8,
    pub(super) dtype: DType,
    pub(super) row_stride: i64,
    pub(super) column_stride: i64,
    /// The first few.
    pub(super) rows: Lanes,
}

#[inline(always)]
pub unsafe fn load<V: Vector>(block: &Block, columns: &mut [MaybeUninit<V>]) {
    if block.has_compact_columns() {
        for (k, column) in columns.iter_mut().enumerate() {
            // SAFETY: the caller vouches for the column.
            column.write(unsafe { V::load_any(&block.column(k)) });
        }
        return;
    }
    let mut room = [const { MaybeUninit::<V>::uninit() }; 32];
    let rows = &mut room[..block.row_count()];
    for (k, columns) in columns.chunks_mut(V::COUNT).enumerate() {
        let tile = block.past_columns(k * V::COUNT);
        let lanes = Lanes::below::<V>(columns.len() as i64);
        // SAFETY: the lanes are columns that the caller vouches for, and every row gets a value.
        unsafe {
            tile.load_rows(rows, lanes);
            V::transpose(from_raw_parts(rows.as_ptr().cast(), rows.len()), columns);
        }
    }
}

#[inline(always)]
pub unsafe fn store<V: Vector>(block: &Block, columns: &[V]) {
    if block.has_compact_columns() {
        for (k, &column) in columns.iter().enumerate() {
            // SAFETY: the caller vouches for the column.
            unsafe { V::store_any(&block.column(k), column) };
        }
        return;
    }
    let mut room = [const { MaybeUninit::<V>::uninit() }; 32];
    let rows = &mut room[..block.row_count()];
    for (k, columns) in columns.chunks(V::COUNT).enumerate() {
        let tile = block.past_columns(k * V::COUNT);
        let lanes = Lanes::below::<V>(columns.len() as i64);
        V::transpose(columns, rows);
        // SAFETY: every row has a value, and the lanes are columns that the caller vouches for.
        unsafe { tile.store_rows::<V>(from_raw_parts(rows.as_ptr().cast(), rows.len()), lanes) };
    }
}

impl Block {
    #[inline(always)]
    pub(crate) fn new(data: *mut u8, dtype: DType, strides: [i64; 2], rows: Lanes) -> Self {
        Self { data, dtype, row_stride: strides[0], column_stride: strides[1], rows }
    }

    #[inline(always)]
    pub(super) fn past_columns(self, count: usize) -> Self {
        Self { data: step(self.data, count, self.column_stride), ..self }
    }

    #[inline(always)]
    unsafe fn load_rows<V: Vector>(&self, rows: &mut [MaybeUninit<V>], lanes: Lanes) {
        // SAFETY: the caller vouches for these lanes of each row.
        unsafe {
            if self.has_adjacent_columns() {
                with_element!(floats self.dtype, E => {
                    for (k, row) in rows.iter_mut().enumerate() {
                        row.write(V::read::<E>(self.row(k, lanes).data, lanes));
                    }
                    return;
                }, else ());
            }
            for (k, row) in rows.iter_mut().enumerate() {
                row.write(V::load_any(&self.row(k, lanes)));
            }
        }
    }

    #[inline(always)]
    unsafe fn store_rows<V: Vector>(&self, rows: &[V], lanes: Lanes) {
        let rows = rows.iter().enumerate();
        // SAFETY: the caller vouches for these lanes of each row.
        unsafe {
            if self.has_adjacent_columns() {
                return with_element!(floats self.dtype, E => for (k, &row) in rows {
                    V::write::<E>(self.row(k, lanes).data, lanes, row);
                }, else ());
            }
            for (k, &row) in rows {
                V::store_any(&self.row(k, lanes), row);
            }
        }
    }

    /// Whether a column's elements are closer together than a row's, so that transposing gains nothing.
    #[inline(always)]
    fn has_compact_columns(&self) -> bool {
        self.row_stride.unsigned_abs() < self.column_stride.unsigned_abs() && self.row_count() > 1
    }

    #[inline(always)]
    fn has_adjacent_columns(&self) -> bool {
        self.column_stride == self.dtype.bytes() as i64
    }

    #[inline(always)]
    fn row_count(&self) -> usize {
        self.rows.0.trailing_ones() as usize
    }

    #[inline(always)]
    fn row(&self, k: usize, lanes: Lanes) -> Places<'static> {
        let data = step(self.data, k, self.row_stride);
        Places { data, dtype: self.dtype, stride: self.column_stride, offsets: None, lanes }
    }

    #[inline(always)]
    fn column(&self, k: usize) -> Places<'static> {
        let Self { data, dtype, row_stride, rows, .. } = self.past_columns(k);
        Places { data, dtype, stride: row_stride, offsets: None, lanes: rows }
    }
}

#[inline(always)]
fn step(data: *mut u8, count: usize, stride: i64) -> *mut u8 {
    data.wrapping_offset(stride.wrapping_mul(count as i64) as isize)
}

//! A whole tensor, and what a kernel can do with it as it lies.

use core::cell::Cell;

use opsmith_kernel::abi::{DType, Fault, Tensor};
use opsmith_kernel::driver::Arena;
use opsmith_kernel::strided::{Strided, count, row_major};

use crate::convert::convert;
use crate::walk::{MOST_AXES, walk};

#[derive(Clone, Copy)]
pub struct Layout<'a> {
    pub data: *mut u8,
    pub dtype: DType,
    pub shape: &'a [i64],
    /// In bytes.
    pub strides: &'a [i64],
    pub batch_rank: usize,
}

impl<'a> Layout<'a> {
    /// # Safety
    /// The tensor's lists must be alive, and have at least `core_rank` entries.
    #[inline]
    pub unsafe fn new(tensor: &'a Tensor, core_rank: usize) -> Self {
        let rank = tensor.rank as usize;
        // SAFETY: the caller's promise.
        let list = |data| unsafe { core::slice::from_raw_parts(data, rank) };
        let (shape, strides) = (list(tensor.shape), list(tensor.strides));
        Self {
            data: tensor.data,
            dtype: tensor.dtype,
            shape,
            strides,
            batch_rank: rank - core_rank,
        }
    }

    #[inline]
    pub fn core(&self) -> (&'a [i64], &'a [i64]) {
        (&self.shape[self.batch_rank..], &self.strides[self.batch_rank..])
    }

    #[inline]
    pub fn rows(&self) -> usize {
        count(&self.shape[..self.batch_rank])
    }

    #[inline]
    pub fn row_elements(&self) -> usize {
        count(self.core().0)
    }

    #[inline]
    fn axes(&self) -> impl DoubleEndedIterator<Item = (i64, i64)> + ExactSizeIterator {
        self.shape.iter().copied().zip(self.strides.iter().copied())
    }

    /// Whether every row is the same memory.
    #[inline]
    pub fn has_one_row(&self) -> bool {
        self.axes().take(self.batch_rank).all(|(length, stride)| length == 1 || stride == 0)
            && self.rows() > 0
    }

    pub fn first_row(self) -> Self {
        let (shape, strides) = self.core();
        Self { shape, strides, batch_rank: 0, ..self }
    }

    #[inline]
    pub fn has_dense_rows(&self) -> bool {
        let mut expected = self.dtype.bytes() as i64;
        let is_dense = self.axes().skip(self.batch_rank).rev().all(|(length, stride)| {
            let fits = length == 1 || stride == expected;
            expected = expected.wrapping_mul(length);
            fits
        });
        is_dense || self.shape.contains(&0)
    }

    #[inline]
    pub fn is_dense(&self) -> bool {
        Self { batch_rank: 0, ..*self }.has_dense_rows()
    }

    #[inline]
    pub fn is_aligned(&self) -> bool {
        let used = self.axes().filter(|&(length, _)| length > 1);
        let bits = used.fold(self.data.addr(), |bits, (_, stride)| bits | stride as usize);
        bits & (self.dtype.bytes() - 1) == 0 || self.shape.contains(&0)
    }

    /// Whether a reference to each element is sound: it is aligned, and a bool is 0 or 1.
    ///
    /// # Safety
    /// The tensor must be readable.
    #[inline]
    pub unsafe fn is_valid(&self) -> bool {
        if self.dtype == DType::Bool {
            // SAFETY: the caller's promise.
            unsafe { self.has_plain_bools() }
        } else {
            self.is_aligned()
        }
    }

    unsafe fn has_plain_bools(&self) -> bool {
        let mut shape = [0; MOST_AXES];
        for (visited, (length, stride)) in shape.iter_mut().zip(self.axes()) {
            *visited = if stride == 0 { length.min(1) } else { length };
        }
        let seen = Cell::new(0);
        walk(&shape[..self.shape.len()], (*self).into(), (*self).into(), &|count, line, _| {
            // SAFETY: the line is part of the tensor.
            let bits = unsafe {
                match line.step {
                    1 => (0..count).fold(0, |bits, at| bits | *line.data.add(at)),
                    _ => (0..count).fold(0, |bits, at| bits | *line.at::<u8>(at)),
                }
            };
            seen.set(seen.get() | bits);
        });
        seen.get() <= 1
    }

    /// A row-major layout of this shape with no memory yet, and its size in bytes.
    pub fn packed(self, arena: &Arena<'a>, dtype: DType) -> Result<(Self, usize), Fault> {
        let strides = arena.filled(self.shape.len(), 0)?;
        let bytes = row_major(self.shape, dtype.bytes(), strides);
        Ok((Self { data: core::ptr::null_mut(), dtype, strides, ..self }, bytes))
    }

    /// A row-major copy.
    ///
    /// # Safety
    /// The tensor must be readable.
    pub unsafe fn copied(self, arena: &Arena<'a>, dtype: DType) -> Result<Self, Fault> {
        let (copy, bytes) = self.packed(arena, dtype)?;
        let copy = Self { data: arena.bytes(bytes)?, ..copy };
        // SAFETY: the caller's promise, and the copy is fresh.
        unsafe { self.copy_to(copy) };
        Ok(copy)
    }

    /// # Safety
    /// This must be readable, and `to` writable, apart from it and of the same shape.
    pub unsafe fn copy_to(self, to: Self) {
        // SAFETY: the caller's promise.
        unsafe { convert(self.shape, self.into(), self.dtype, to.into(), to.dtype) }
    }

    /// The same elements, repeated to fill `shape`.
    pub fn broadcast(self, arena: &Arena<'a>, shape: &'a [i64]) -> Result<Self, Fault> {
        let added = shape.len() - self.shape.len();
        let strides = self.stretched(arena, added, self.shape.len())?;
        Ok(Self { shape, strides, batch_rank: self.batch_rank + added, ..self })
    }

    /// A stride for each of the call's batch axes, after two more that `Batch::merge` needs.
    #[inline]
    pub fn steps(&self, arena: &Arena<'a>, batch_rank: usize) -> Result<&'a mut [i64], Fault> {
        self.stretched(arena, batch_rank + 2 - self.batch_rank, self.batch_rank)
    }

    /// `added` zeros, and then the strides of the first `rank` axes, with 0 for a length of 1.
    #[inline]
    fn stretched(
        &self,
        arena: &Arena<'a>,
        added: usize,
        rank: usize,
    ) -> Result<&'a mut [i64], Fault> {
        arena.list(added + rank, |axis| {
            let own = axis.checked_sub(added).filter(|&own| self.shape[own] != 1);
            Ok(own.map_or(0, |own| self.strides[own]))
        })
    }

    /// The core strides as the kernel gets them, in elements: the tensor's own, or row-major ones.
    #[inline]
    pub fn seen_strides(&self, arena: &Arena<'a>, own: bool) -> Result<&'a [i64], Fault> {
        let (shape, strides) = self.core();
        let seen = arena.list(shape.len(), |at| Ok(strides[at] >> self.dtype.bytes().ilog2()))?;
        if !own || shape.contains(&0) {
            row_major(shape, 1, seen);
        }
        Ok(seen)
    }
}

impl<'a> From<Layout<'a>> for Strided<'a> {
    fn from(layout: Layout<'a>) -> Self {
        Self { data: layout.data, strides: layout.strides }
    }
}

//! A block's tensors, as scalars and views of each row.
//!
//! Every `unsafe` function here asks the same: the port is a tensor of this type that is present, the row
//! is in the block, and only a return or an `inplace` pair is written, by one borrow at a time. What they
//! give borrows from `self`, so a kernel cannot keep it.
#![allow(clippy::missing_safety_doc)]

use ndarray::{ArrayView, ArrayViewMut, Axis, Dimension, RawArrayViewMut, ShapeBuilder};
use opsmith_custom::{Block, Slot};

/// A tensor without core axes.
pub struct Scalars<T>(*mut T);

impl<T: Copy> Scalars<T> {
    #[inline(always)]
    pub fn new(slot: Slot) -> Self {
        Self(slot.data.cast())
    }

    #[inline(always)]
    pub unsafe fn get(&self, row: usize) -> T {
        // SAFETY: scalars are adjacent and aligned.
        unsafe { *self.0.add(row) }
    }

    #[inline(always)]
    pub unsafe fn get_mut(&mut self, row: usize) -> &mut T {
        // SAFETY: as above.
        unsafe { &mut *self.0.add(row) }
    }

    #[inline(always)]
    pub unsafe fn set(&mut self, row: usize, value: T) {
        // SAFETY: as above.
        unsafe { self.0.add(row).write(value) }
    }
}

/// A tensor as views. `IS_DENSE` says that each row is row-major.
pub struct Rows<T, D, const IS_DENSE: bool> {
    slot: Slot,
    shape: D,
    element: std::marker::PhantomData<T>,
}

impl<T: Copy, D: Dimension, const IS_DENSE: bool> Rows<T, D, IS_DENSE> {
    /// Here the port may be absent.
    #[inline(always)]
    pub unsafe fn new(mut slot: Slot, rank: usize) -> Self {
        let mut shape = D::zeros(rank);
        for axis in 0..if slot.present { rank } else { 0 } {
            // SAFETY: a slot has a length for each core axis.
            shape[axis] = unsafe { *slot.shape.add(axis) } as usize;
        }
        if rank == 0 {
            slot.step = size_of::<T>() as isize;
        }
        Self { slot, shape, element: std::marker::PhantomData }
    }

    #[inline(always)]
    fn first(&self, row: usize) -> *mut T {
        self.slot.data.wrapping_offset(row as isize * self.slot.step).cast()
    }

    #[inline(always)]
    pub unsafe fn slice(&self, row: usize) -> &[T] {
        const { assert!(IS_DENSE) };
        // SAFETY: a dense row is aligned, and its pointer is not null.
        unsafe { std::slice::from_raw_parts(self.first(row), self.shape.size()) }
    }

    #[inline(always)]
    pub unsafe fn slice_mut(&mut self, row: usize) -> &mut [T] {
        const { assert!(IS_DENSE) };
        // SAFETY: as above.
        unsafe { std::slice::from_raw_parts_mut(self.first(row), self.shape.size()) }
    }

    #[inline(always)]
    pub unsafe fn view(&self, row: usize) -> ArrayView<'_, T, D> {
        // SAFETY: the elements are readable and valid, and nothing writes them during the call.
        unsafe { self.raw(row).deref_into_view() }
    }

    #[inline(always)]
    pub unsafe fn view_mut(&mut self, row: usize) -> ArrayViewMut<'_, T, D> {
        // SAFETY: no two elements of a tensor that is written coincide, and no other view has them.
        unsafe { self.raw(row).deref_into_view_mut() }
    }

    #[inline(always)]
    unsafe fn raw(&self, row: usize) -> RawArrayViewMut<T, D> {
        let (mut lowest, shape) = (self.first(row), self.shape.clone());
        // SAFETY: the slot has a stride for each axis, and they keep within the tensor.
        unsafe {
            if IS_DENSE || shape.size() == 0 {
                return RawArrayViewMut::from_shape_ptr(shape, lowest);
            }
            // `ndarray` takes no negative stride, so a reversed axis starts at its end and is turned round.
            let stride = |axis: usize| *self.slot.strides.add(axis) as isize;
            let reversed = || (0..self.shape.ndim()).filter(|&axis| stride(axis) < 0);
            let mut strides = shape.clone();
            (0..shape.ndim()).for_each(|axis| strides[axis] = stride(axis).unsigned_abs());
            for axis in reversed() {
                lowest = lowest.offset((shape[axis] as isize - 1) * stride(axis));
            }
            let mut view = RawArrayViewMut::from_shape_ptr(shape.strides(strides), lowest);
            reversed().for_each(|axis| view.invert_axis(Axis(axis)));
            view
        }
    }

    /// Writes what the kernel returned, unless it has the wrong shape, which fails the call.
    #[inline]
    pub unsafe fn set(
        &mut self,
        block: &Block,
        port: usize,
        row: usize,
        value: ArrayView<T, D>,
    ) -> bool {
        if value.shape() != self.shape.slice() {
            block.refuse_shape(port, value.shape(), self.shape.slice());
            return false;
        }
        let first = self.first(row);
        // SAFETY: a return's row is dense and has this many elements. They may be uninitialised.
        unsafe {
            match value.as_slice() {
                Some(all) => first.copy_from_nonoverlapping(all.as_ptr(), all.len()),
                None => value.iter().enumerate().for_each(|(at, &it)| first.add(at).write(it)),
            }
        }
        true
    }

    /// Hands over a return that has a size found from the data.
    pub unsafe fn deliver(&self, block: &Block, port: usize, value: ArrayView<T, D>) {
        let shape: Vec<_> = value.shape().iter().map(|&length| length as i64).collect();
        if shape.len() != self.shape.ndim() {
            return block.refuse_shape(port, value.shape(), self.shape.slice());
        }
        let strides: Vec<_> = value.strides().iter().map(|&stride| stride as i64).collect();
        // SAFETY: these describe the view, which has the port's dtype and rank.
        unsafe { block.deliver(port, value.as_ptr().cast(), &shape, &strides) }
    }
}

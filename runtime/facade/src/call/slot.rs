//! The place where a call leaves one result.

use ndarray::{Array, ArrayViewD, Dimension, IxDyn};
use opsmith_core::ResultType;
use opsmith_signature::DType;

use super::value::Value;
use crate::Element;

pub struct Slot<T> {
    /// None until the result has memory. It stays so for a return that is None.
    shape: Option<IxDyn>,
    elements: Vec<T>,
}

/// A [`Slot`] of any element type.
pub trait Output: sealed::Output {}

impl<T: Element> Output for Slot<T> {}

pub(super) mod sealed {
    use super::{DType, ResultType, Value};

    pub trait Output {
        fn dtype(&self) -> DType;

        /// Room for a result of this slot's dtype, or None if there is no memory.
        fn allocate(&mut self, result: ResultType) -> Option<*mut u8>;

        /// # Safety
        ///
        /// All that was allocated must have been written.
        unsafe fn assume_written(&mut self);

        fn value(&self) -> Value<'_>;
    }
}

impl<T: Element> Slot<T> {
    pub const EMPTY: Self = Self { shape: None, elements: Vec::new() };

    pub fn optional<D: Dimension>(self) -> Option<Array<T, D>> {
        let array = Array::from_shape_vec(self.shape?, self.elements);
        Some(array.and_then(Array::into_dimensionality).expect("the call gave its declared type"))
    }

    pub fn array<D: Dimension>(self) -> Array<T, D> {
        self.optional().expect("this return is never None")
    }
}

impl<T: Element> sealed::Output for Slot<T> {
    fn dtype(&self) -> DType {
        dtype_of::<T>()
    }

    fn allocate(&mut self, result: ResultType) -> Option<*mut u8> {
        let mut shape = IxDyn::zeros(result.shape.len());
        for (own, &length) in shape.slice_mut().iter_mut().zip(result.shape) {
            *own = usize::try_from(length).ok()?;
        }
        self.elements.clear();
        self.elements.try_reserve_exact(shape.size_checked()?).ok()?;
        self.shape = Some(shape);
        Some(self.elements.as_mut_ptr().cast())
    }

    unsafe fn assume_written(&mut self) {
        let count = self.shape.as_ref().map_or(0, Dimension::size);
        // SAFETY: `allocate` reserved that many, and the caller says that they are written.
        unsafe { self.elements.set_len(count) };
    }

    fn value(&self) -> Value<'_> {
        let view = |shape| ArrayViewD::from_shape(shape, &self.elements).ok();
        self.shape.clone().and_then(view).map_or(Value::NONE, Value::tensor)
    }
}

pub(super) fn dtype_of<T: Element>() -> DType {
    DType::ALL[T::DTYPE as usize]
}

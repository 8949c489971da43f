//! What the tracer asks about an array on each use.

use pyo3::prelude::*;
use pyo3::types::PyBytes;
use smallvec::SmallVec;

use super::NumPy;
use super::api::{Array, WRITEABLE};

impl NumPy {
    /// A plain array's dtype, shape, strides and whether it is writable, as a key, and the size of a
    /// copy. None if graphs lack its dtype or its rank.
    #[inline]
    pub fn form<'py>(
        &self,
        array: &Bound<'py, PyAny>,
    ) -> PyResult<Option<(Bound<'py, PyBytes>, usize)>> {
        let Some(tensor) = self.borrow(array)? else { return Ok(None) };
        // SAFETY: the object is an array.
        let Array { strides, flags, .. } = unsafe { &*array.as_ptr().cast::<Array>() };
        let mut words = SmallVec::<[i64; 10]>::new();
        words.push(tensor.dtype() as i64);
        words.push((flags & WRITEABLE).into());
        for (axis, &length) in tensor.shape().iter().enumerate() {
            words.push(length);
            // SAFETY: it has a stride for each length.
            words.push(unsafe { *strides.add(axis) } as i64);
        }
        // SAFETY: integers have no padding.
        let bytes = unsafe { std::slice::from_raw_parts(words.as_ptr().cast(), words.len() * 8) };
        Ok(Some((PyBytes::new(array.py(), bytes), tensor.bytes())))
    }

    /// # Safety
    ///
    /// Both must be contiguous arrays of at least `count` bytes.
    #[inline]
    pub unsafe fn same_bytes(
        &self,
        a: &Bound<'_, PyAny>,
        b: &Bound<'_, PyAny>,
        count: usize,
    ) -> bool {
        // SAFETY: the caller's promise. NumPy gives even an empty array some memory.
        let bytes = |array: &Bound<'_, PyAny>| unsafe {
            std::slice::from_raw_parts((*array.as_ptr().cast::<Array>()).data, count)
        };
        bytes(a) == bytes(b)
    }
}

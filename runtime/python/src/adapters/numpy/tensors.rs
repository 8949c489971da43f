//! Arrays as the tensors of graphs, and back.

use std::ptr::{null, null_mut};

use opsmith_graph::Tensor;
use pyo3::prelude::*;

use super::api::{Array, WRITEABLE};
use super::{ALIGNED_FROM_BYTES, NumPy};
use crate::adapters::raw::items;

/// The base of an array whose memory a graph allocated.
#[pyclass(frozen, module = "opsmith._native")]
struct GraphMemory(#[expect(dead_code, reason = "it owns the memory")] Tensor);

impl NumPy {
    /// A view of a plain array, which must outlive it. None if graphs lack its dtype or its rank.
    #[inline]
    pub fn borrow(&self, array: &Bound<'_, PyAny>) -> PyResult<Option<Tensor>> {
        let fields = array.as_ptr().cast::<Array>();
        // SAFETY: the object is an array, so it has a dtype.
        let dtype = unsafe { Borrowed::from_ptr(array.py(), (*fields).dtype) };
        let Some(dtype) = self.find_dtype(dtype)? else { return Ok(None) };
        // SAFETY: it has `rank` lengths and strides, and no Python runs until they are copied.
        unsafe {
            let Array { data, rank, shape, strides, .. } = *fields;
            let dims = |start: *const isize| items(start.cast(), rank as usize);
            Ok(Tensor::borrowed(data, dtype, dims(shape), dims(strides)).ok())
        }
    }

    /// None unless the object is a NumPy scalar of a dtype that graphs have.
    pub fn copy_scalar(&self, object: &Bound<'_, PyAny>) -> PyResult<Option<Tensor>> {
        let Some(array) = self.scalar_as_array(object)? else { return Ok(None) };
        Ok(self.borrow(&array)?.and_then(|view| view.to_owned_copy().ok()))
    }

    pub fn is_writable_array(&self, object: &Bound<'_, PyAny>) -> bool {
        // SAFETY: the object is an array.
        self.is_plain_array(object)
            && unsafe { (*object.as_ptr().cast::<Array>()).flags } & WRITEABLE != 0
    }

    /// The tensor must be row-major, and share its memory with nothing. A large one is not copied.
    #[inline]
    pub fn adopt<'py>(&self, py: Python<'py>, tensor: Tensor) -> PyResult<Bound<'py, PyAny>> {
        let (dtype, data, bytes) = (self.dtype(py, tensor.dtype())?, tensor.data(), tensor.bytes());
        if bytes < ALIGNED_FROM_BYTES {
            let array = self.empty(dtype, tensor.shape())?;
            // SAFETY: the array is fresh, with the tensor's dtype and shape.
            unsafe { (*array.as_ptr().cast::<Array>()).data.copy_from_nonoverlapping(data, bytes) };
            return Ok(array);
        }
        let (class, dtype) = (self.array_type.as_ptr().cast(), dtype.clone().into_ptr());
        let (rank, shape) = (tensor.shape().len() as i32, tensor.shape().as_ptr().cast());
        // SAFETY: the array views the tensor's memory, which its base then keeps. `set_base` takes
        // over the reference to that.
        unsafe {
            let array = (self.api.new_array)(
                class,
                dtype,
                rank,
                shape,
                null(),
                data.cast(),
                WRITEABLE,
                null_mut(),
            );
            let array = Bound::from_owned_ptr_or_err(py, array)?;
            let base = Bound::new(py, GraphMemory(tensor))?;
            match (self.api.set_base)(array.as_ptr(), base.into_ptr()) {
                0 => Ok(array),
                _ => Err(PyErr::fetch(py)),
            }
        }
    }

    #[inline]
    pub fn scalar_if_no_axes<'py>(&self, array: Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
        let py = array.py();
        // SAFETY: the object is an array, and the result is a new reference or null.
        unsafe { Bound::from_owned_ptr_or_err(py, (self.api.to_result)(array.into_ptr())) }
    }
}

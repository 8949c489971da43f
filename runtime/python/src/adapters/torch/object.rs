//! The C++ tensor inside a Python one.
//!
//! The shim's own conversions allocate a handle and take the GIL again, which is a sixth of a small
//! call. These rest on PyTorch's private layout, so they are used only once that has been confirmed.

use std::ffi::c_void;

use pyo3::ffi::PyObject;
use pyo3::prelude::*;

use super::shim::Handle;
use super::symbols::{symbol, symbol_in};

/// The start of `THPVariable`.
#[repr(C)]
struct Variable {
    header: PyObject,
    /// An `at::Tensor` is a pointer to its `TensorImpl`, and a handle is a pointer to that.
    tensor: *const c_void,
}

pub struct Objects {
    requires_grad: unsafe extern "C" fn(*const c_void) -> bool,
    wrap: unsafe extern "C" fn(Handle) -> *mut PyObject,
}

impl Objects {
    /// # Safety
    ///
    /// `sample` must be a tensor, and `handle` the shim's handle for it.
    pub unsafe fn find(sample: &Bound<'_, PyAny>, handle: Handle) -> Option<Self> {
        // SAFETY: a tensor's object has several words after its header, and a handle points to one.
        // Each symbol has the type that its mangled name gives.
        unsafe {
            let inside = (*sample.as_ptr().cast::<Variable>()).tensor;
            (inside == *handle.cast::<*const c_void>()).then_some(())?;
            Some(Self {
                requires_grad: symbol("_ZNK3c1010TensorImpl13requires_gradEv")?,
                wrap: symbol_in("libtorch_python", "_Z16THPVariable_WrapON2at10TensorBaseE")?,
            })
        }
    }

    /// A handle that lives as long as the object, and must not be deleted.
    ///
    /// # Safety
    ///
    /// `object` must be a tensor.
    #[inline(always)]
    pub unsafe fn borrow(&self, object: &Bound<'_, PyAny>) -> Handle {
        // SAFETY: `find` has confirmed the layout.
        unsafe { (&raw mut (*object.as_ptr().cast::<Variable>()).tensor).cast() }
    }

    /// # Safety
    ///
    /// `object` must be a tensor.
    #[inline(always)]
    pub unsafe fn requires_grad(&self, object: &Bound<'_, PyAny>) -> bool {
        // SAFETY: the method's receiver is the `TensorImpl`, and it only reads flags.
        unsafe { (self.requires_grad)(*self.borrow(object).cast()) }
    }

    /// Moves the tensor out of `handle`, which must still be deleted.
    ///
    /// # Safety
    ///
    /// The caller must own `handle`, and make no other use of it.
    #[inline(always)]
    pub unsafe fn wrap<'py>(&self, py: Python<'py>, handle: Handle) -> Option<Bound<'py, PyAny>> {
        // SAFETY: the GIL is held, and the result is a new reference or null.
        unsafe { Bound::from_owned_ptr_or_opt(py, (self.wrap)(handle)) }
    }
}

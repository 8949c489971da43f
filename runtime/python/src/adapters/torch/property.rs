//! A property of a class, looked up once, since the lookup costs about as much as the getter.

use std::ffi::c_void;

use pyo3::exceptions::PyTypeError;
use pyo3::ffi;
use pyo3::prelude::*;

use crate::values::is_true;

pub struct Property {
    descriptor: Py<PyAny>,
    get: ffi::descrgetfunc,
}

impl Property {
    pub fn find(class: &Bound<'_, PyAny>, name: &str) -> PyResult<Self> {
        let descriptor = class.getattr(name)?;
        // SAFETY: the slot holds a function of this type, or null.
        let get = unsafe {
            let slot = ffi::PyType_GetSlot(descriptor.get_type_ptr(), ffi::Py_tp_descr_get);
            std::mem::transmute::<*mut c_void, Option<ffi::descrgetfunc>>(slot)
        };
        let get = get.ok_or_else(|| PyTypeError::new_err(format!("{name} is not a property")))?;
        Ok(Self { descriptor: descriptor.unbind(), get })
    }

    #[inline]
    pub fn is_true(&self, object: &Bound<'_, PyAny>) -> PyResult<bool> {
        let class = object.get_type_ptr().cast();
        // SAFETY: a descriptor checks the object's type, and gives a new reference or null.
        let value = unsafe {
            let value = (self.get)(self.descriptor.as_ptr(), object.as_ptr(), class);
            Bound::from_owned_ptr_or_err(object.py(), value)
        };
        is_true(&value?)
    }
}

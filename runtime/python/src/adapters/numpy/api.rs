//! The few parts of NumPy's C API that calls use. They are the same in NumPy 1.22 and in 2.

use std::ffi::{c_int, c_void};
use std::mem::transmute;

use pyo3::exceptions::PyImportError;
use pyo3::ffi::{self, PyObject, PyTypeObject};
use pyo3::prelude::*;

/// The start of `PyArrayObject`.
#[repr(C)]
pub struct Array {
    header: PyObject,
    pub data: *mut u8,
    pub rank: c_int,
    pub shape: *const isize,
    pub strides: *const isize,
    base: *mut PyObject,
    pub dtype: *mut PyObject,
    pub flags: c_int,
}

pub const WRITEABLE: c_int = 0x400;

/// The start of `PyArray_Descr`.
#[repr(C)]
pub struct Descriptor {
    header: PyObject,
    pub scalar_type: *mut PyTypeObject,
}

/// `PyArray_NewFromDescr`. It takes over a reference to the dtype.
type NewArray = unsafe extern "C" fn(
    class: *mut PyTypeObject,
    dtype: *mut PyObject,
    rank: c_int,
    shape: *const isize,
    strides: *const isize,
    data: *mut c_void,
    flags: c_int,
    prototype: *mut PyObject,
) -> *mut PyObject;

/// `PyArray_FromScalar`.
type FromScalar =
    unsafe extern "C" fn(scalar: *mut PyObject, dtype: *mut PyObject) -> *mut PyObject;

/// `PyArray_Return`. It takes over the reference to the array.
type ToResult = unsafe extern "C" fn(array: *mut PyObject) -> *mut PyObject;

/// `PyArray_SetBaseObject`.
type SetBase = unsafe extern "C" fn(array: *mut PyObject, base: *mut PyObject) -> c_int;

/// `PyDataMem_SetHandler`. It returns the handler that it replaces.
type SetAllocator = unsafe extern "C" fn(handler: *mut PyObject) -> *mut PyObject;

pub struct Api {
    pub new_array: NewArray,
    pub from_scalar: FromScalar,
    pub to_result: ToResult,
    pub set_base: SetBase,
    pub set_allocator: SetAllocator,
}

const NEWEST_ABI: u32 = 0x0200_0000;
const FEATURES_OF_1_22: u32 = 0xf;

impl Api {
    pub fn load(py: Python<'_>) -> PyResult<Self> {
        let module = (py.import("numpy._core._multiarray_umath"))
            .or_else(|_| py.import("numpy.core._multiarray_umath"))?;
        let capsule = module.getattr("_ARRAY_API")?;
        // SAFETY: this checks that the object is a capsule with no name.
        let table = unsafe { ffi::PyCapsule_GetPointer(capsule.as_ptr(), std::ptr::null()) };
        if table.is_null() {
            return Err(PyErr::fetch(py));
        }
        type Entry = *const c_void;
        type Version = unsafe extern "C" fn() -> u32;
        // SAFETY: NumPy never unloads the table, nor moves an entry within an ABI version, and
        // both versions are checked before the rest is read.
        unsafe {
            let entry = |position: usize| *table.cast::<Entry>().add(position);
            let version = |position| transmute::<Entry, Version>(entry(position))();
            if version(0) > NEWEST_ABI || version(211) < FEATURES_OF_1_22 {
                return Err(PyImportError::new_err("opsmith needs NumPy 1.22 or later, below 3"));
            }
            Ok(Self {
                new_array: transmute::<Entry, NewArray>(entry(94)),
                from_scalar: transmute::<Entry, FromScalar>(entry(61)),
                to_result: transmute::<Entry, ToResult>(entry(76)),
                set_base: transmute::<Entry, SetBase>(entry(282)),
                set_allocator: transmute::<Entry, SetAllocator>(entry(304)),
            })
        }
    }
}

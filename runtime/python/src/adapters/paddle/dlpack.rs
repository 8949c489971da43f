//! DLPack's exchange API, version 1: a table of C functions on the class of Paddle's tensors.

use std::ffi::{c_char, c_int, c_void};
use std::mem::MaybeUninit;
use std::ptr::{null, null_mut};

use opsmith_core::{Call, ResultType};
use opsmith_signature::DType;
use pyo3::ffi::{self, PyObject};
use pyo3::prelude::*;

const CPU: i32 = 1;

/// Each function returns 0 on success.
#[repr(C)]
pub struct Exchange {
    version: [u32; 2],
    older: *const Exchange,
    allocate: unsafe extern "C" fn(*mut Tensor, *mut *mut Managed, *mut c_void, OnError) -> c_int,
    managed_from_python: *const c_void,
    to_python: unsafe extern "C" fn(*mut Managed, *mut *mut PyObject) -> c_int,
    view: Option<unsafe extern "C" fn(*mut PyObject, *mut Tensor) -> c_int>,
}

// SAFETY: the table is constant.
unsafe impl Sync for Exchange {}

type OnError = extern "C" fn(context: *mut c_void, kind: *const c_char, message: *const c_char);

#[repr(C)]
struct Tensor {
    data: *mut u8,
    device: [i32; 2],
    rank: i32,
    dtype: Element,
    shape: *const i64,
    /// In elements.
    strides: *const i64,
    byte_offset: u64,
}

#[repr(C)]
#[derive(PartialEq)]
struct Element {
    code: u8,
    bits: u8,
    lanes: u16,
}

#[repr(C)]
struct Managed {
    version: [u32; 2],
    context: *mut c_void,
    delete: *const c_void,
    flags: u64,
    tensor: Tensor,
}

impl Exchange {
    pub fn find(class: &Bound<'_, PyAny>) -> Option<&'static Self> {
        let capsule = class.getattr("__dlpack_c_exchange_api__").ok()?;
        // SAFETY: a capsule of this name holds a static table, and each names the one before it.
        unsafe {
            let table =
                ffi::PyCapsule_GetPointer(capsule.as_ptr(), c"dlpack_exchange_api".as_ptr());
            drop(PyErr::take(class.py()));
            std::iter::successors(table.cast::<Self>().as_ref(), |table| table.older.as_ref())
                .find(|table| table.version[0] == 1 && table.view.is_some())
        }
    }

    /// Adds a dense tensor to the call. None if it has no CPU memory, or has another dtype than ours.
    #[inline]
    pub fn push(
        &self,
        call: &mut Call,
        object: &Bound<'_, PyAny>,
    ) -> Option<opsmith_core::Result<()>> {
        let mut tensor = MaybeUninit::uninit();
        // SAFETY: the GIL is held, and success fills the struct.
        let tensor = unsafe {
            if self.view?(object.as_ptr(), tensor.as_mut_ptr()) != 0 {
                drop(PyErr::take(object.py()));
                return None;
            }
            tensor.assume_init()
        };
        let dtype = *DType::ALL.iter().rfind(|&&dtype| element(dtype) == tensor.dtype)?;
        let rank = usize::try_from(tensor.rank).ok()?;
        if tensor.device[0] != CPU || (rank > 0 && tensor.strides.is_null()) {
            return None;
        }
        let width = dtype.bytes() as i64;
        // SAFETY: there are `rank` lengths and strides, until Python runs again.
        let axes = (0..rank).map(|axis| unsafe {
            (*tensor.shape.add(axis), (*tensor.strides.add(axis)).wrapping_mul(width))
        });
        if tensor.data.is_null() && axes.clone().all(|(length, _)| length != 0) {
            return None;
        }
        Some(call.push_array(tensor.data.wrapping_add(tensor.byte_offset as usize), dtype, axes))
    }

    /// A fresh tensor from Paddle's allocator, and its memory, unless there is too little.
    #[inline]
    pub fn empty<'py>(
        &self,
        py: Python<'py>,
        result: ResultType,
    ) -> PyResult<Option<(Bound<'py, PyAny>, *mut u8)>> {
        extern "C" fn ignore(_: *mut c_void, _: *const c_char, _: *const c_char) {}
        let mut prototype = Tensor {
            data: null_mut(),
            device: [CPU, 0],
            rank: result.shape.len() as i32,
            dtype: element(result.dtype),
            shape: result.shape.as_ptr(),
            strides: null(),
            byte_offset: 0,
        };
        let (mut managed, mut object) = (null_mut(), null_mut());
        // SAFETY: the GIL is held. `to_python` takes over the tensor, and gives a new reference or
        // sets an exception.
        unsafe {
            if (self.allocate)(&mut prototype, &mut managed, null_mut(), ignore) != 0 {
                return Ok(None);
            }
            let data = (*managed).tensor.data.add((*managed).tensor.byte_offset as usize);
            (self.to_python)(managed, &mut object);
            Ok(Some((Bound::from_owned_ptr_or_err(py, object)?, data)))
        }
    }
}

#[inline]
fn element(dtype: DType) -> Element {
    let code = match dtype {
        DType::Int8 | DType::Int16 | DType::Int32 | DType::Int64 => 0,
        DType::UInt8 => 1,
        DType::Float16 | DType::Float32 | DType::Float64 => 2,
        DType::BFloat16 => 4,
        DType::Bool => 6,
    };
    Element { code, bits: 8 * dtype.bytes() as u8, lanes: 1 }
}

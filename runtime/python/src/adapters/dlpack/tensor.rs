//! DLPack's structs, version 1, and the capsules that hold them.

use std::ffi::c_void;

use opsmith_signature::DType;
use pyo3::exceptions::{PyBufferError, PyTypeError};
use pyo3::prelude::*;
use pyo3::types::PyDict;
use pyo3::{ffi, intern};

use crate::adapters::raw::Axes;

pub const CPU: i32 = 1;
pub const CUDA: i32 = 2;
pub const CUDA_MANAGED: i32 = 13;

/// The flags for a read-only tensor, and for a copy of the array.
const NOT_WRITABLE: u64 = 0b11;

#[repr(C)]
pub struct Tensor {
    pub data: *mut u8,
    /// Its type, such as [`CUDA`], and its ordinal.
    pub device: [i32; 2],
    pub rank: i32,
    element: Element,
    pub shape: *const i64,
    /// In elements. Null means row-major.
    pub strides: *const i64,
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
struct Versioned {
    version: [u32; 2],
    owner: [*const c_void; 2],
    flags: u64,
    tensor: Tensor,
}

/// What an array's `__dlpack__` gave. The capsule is not consumed, so it frees the tensor when it goes.
pub struct Exported<'py> {
    pub capsule: Bound<'py, PyAny>,
    pub first: *mut u8,
    pub dtype: Option<DType>,
    pub axes: Axes,
    pub is_writable: bool,
}

impl<'py> Exported<'py> {
    /// The array's library makes `stream` wait for whatever writes to it.
    pub fn new(array: &Bound<'py, PyAny>, stream: usize) -> PyResult<Self> {
        let py = array.py();
        let (method, keywords) = (intern!(py, "__dlpack__"), PyDict::new(py));
        keywords.set_item(intern!(py, "stream"), stream)?;
        keywords.set_item(intern!(py, "max_version"), (1, 0))?;
        let capsule = match array.call_method(method, (), Some(&keywords)) {
            Err(error) if error.is_instance_of::<PyTypeError>(py) => {
                keywords.del_item(intern!(py, "max_version"))?;
                array.call_method(method, (), Some(&keywords))?
            }
            capsule => capsule?,
        };
        let pointer = |name: &std::ffi::CStr| {
            // SAFETY: the GIL is held, and the first call takes any object.
            unsafe {
                (ffi::PyCapsule_IsValid(capsule.as_ptr(), name.as_ptr()) != 0)
                    .then(|| ffi::PyCapsule_GetPointer(capsule.as_ptr(), name.as_ptr()))
            }
        };
        // SAFETY: a capsule of either name holds that struct, and the older one starts with its tensor.
        let (tensor, flags) = unsafe {
            match (pointer(c"dltensor_versioned"), pointer(c"dltensor")) {
                (Some(held), _) if *held.cast::<u32>() == 1 => {
                    let held = &*held.cast::<Versioned>();
                    (&held.tensor, held.flags)
                }
                (_, Some(held)) => (&*held.cast::<Tensor>(), 0),
                _ => return Err(PyBufferError::new_err("__dlpack__ gave no tensor of DLPack 1")),
            }
        };
        let is_writable = flags & NOT_WRITABLE == 0;
        let (first, dtype, axes) = (tensor.first(), tensor.dtype(), tensor.axes());
        Ok(Self { capsule, first, dtype, axes, is_writable })
    }
}

impl Tensor {
    #[inline]
    pub fn first(&self) -> *mut u8 {
        self.data.wrapping_add(self.byte_offset as usize)
    }

    /// None if it is not one of ours.
    #[inline]
    pub fn dtype(&self) -> Option<DType> {
        DType::ALL.iter().copied().rfind(|&dtype| element(dtype) == self.element)
    }

    fn axes(&self) -> Axes {
        let width = i64::from(self.element.bits / 8);
        let mut axes = Axes::from_elem((0, 0), self.rank.max(0) as usize);
        let mut dense = 1_i64;
        for (axis, (length, stride)) in axes.iter_mut().enumerate().rev() {
            // SAFETY: there are `rank` lengths, and as many strides if there are any.
            unsafe {
                *length = *self.shape.add(axis);
                *stride = if self.strides.is_null() { dense } else { *self.strides.add(axis) };
            }
            *stride = stride.wrapping_mul(width);
            dense = dense.wrapping_mul(*length);
        }
        axes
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
        DType::Float8E4M3Fn => 10,
        DType::Float8E5M2 => 12,
    };
    Element { code, bits: 8 * dtype.bytes() as u8, lanes: 1 }
}

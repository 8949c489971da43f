//! DLPack's exchange API, version 1: a table of C functions on the class of Paddle's tensors.

use std::ffi::{c_int, c_void};
use std::mem::MaybeUninit;

use opsmith_core::Call;
use pyo3::ffi::{self, PyObject};
use pyo3::prelude::*;

use crate::adapters::dlpack::{CPU, CUDA, Tensor};
use crate::adapters::placement::Place;

/// Each function returns 0 on success.
#[repr(C)]
pub struct Exchange {
    version: [u32; 2],
    older: *const Exchange,
    /// Functions that pass ownership.
    unused: [*const c_void; 3],
    view: Option<unsafe extern "C" fn(*mut PyObject, *mut Tensor) -> c_int>,
}

// SAFETY: the table is constant.
unsafe impl Sync for Exchange {}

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

    /// Adds a dense tensor to the call. None if it has no memory on the CPU or at the call's `place`,
    /// or has another dtype than ours.
    #[inline]
    pub fn push(
        &self,
        call: &mut Call,
        object: &Bound<'_, PyAny>,
        place: Place,
    ) -> Option<opsmith_core::Result<()>> {
        let tensor = self.view(object)?;
        let dtype = tensor.dtype()?;
        let rank = usize::try_from(tensor.rank).ok()?;
        let is_in_reach = [Place::Host, place].contains(&place_of(&tensor)?);
        if !is_in_reach || (rank > 0 && tensor.strides.is_null()) {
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
        Some(call.push_array(tensor.first(), dtype, axes))
    }

    /// Where a dense tensor's first element is.
    #[inline]
    pub fn locate(&self, object: &Bound<'_, PyAny>) -> Option<(Place, *mut u8)> {
        let tensor = self.view(object)?;
        Some((place_of(&tensor)?, tensor.first()))
    }

    #[inline]
    fn view(&self, object: &Bound<'_, PyAny>) -> Option<Tensor> {
        let mut tensor = MaybeUninit::uninit();
        // SAFETY: the GIL is held, and success fills the struct.
        unsafe {
            if self.view?(object.as_ptr(), tensor.as_mut_ptr()) == 0 {
                return Some(tensor.assume_init());
            }
        }
        drop(PyErr::take(object.py()));
        None
    }
}

#[inline]
fn place_of(tensor: &Tensor) -> Option<Place> {
    match tensor.device {
        [CPU, _] => Some(Place::Host),
        [CUDA, ordinal] => ordinal.try_into().ok().map(Place::Cuda),
        _ => None,
    }
}

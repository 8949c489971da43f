//! PyTorch's stable C shim: tensors, read and made without Python.

use std::ffi::c_void;
use std::mem::ManuallyDrop;
use std::ptr::null_mut;

use opsmith_core::{Call, ResultType};
use opsmith_signature::DType;
use pyo3::prelude::*;
use smallvec::SmallVec;

use super::object::Objects;
use super::symbols::symbol;
use crate::adapters::placement::Place;

pub type Handle = *mut c_void;
/// 0 is success.
type Status = i32;
type Getter<T> = unsafe extern "C" fn(Handle, *mut T) -> Status;
type Constant = unsafe extern "C" fn() -> i32;

/// The calls on tensors. PyTorch has all of them from 2.16 on.
pub struct Shim {
    from_python: unsafe extern "C" fn(*mut c_void, *mut Handle) -> Status,
    to_python: unsafe extern "C" fn(Handle, *mut c_void, *mut *mut c_void) -> Status,
    empty: unsafe extern "C" fn(i64, *const i64, *const i64, i32, i32, i32, *mut Handle) -> Status,
    delete: unsafe extern "C" fn(Handle) -> Status,
    has_storage: Getter<bool>,
    is_negated: Getter<bool>,
    device_type: Getter<i32>,
    device_index: Getter<i32>,
    dtype: Getter<i32>,
    rank: Getter<i64>,
    shape: Getter<*const i64>,
    strides: Getter<*const i64>,
    offset: Getter<i64>,
    storage_bytes: Getter<i64>,
    data: Getter<*const u8>,
    mutable_data: Getter<*mut u8>,
    cpu: i32,
    cuda: i32,
    /// PyTorch's code for each `DType`.
    dtype_codes: [i32; DType::ALL.len()],
    pub objects: Option<Objects>,
}

/// A reference to a tensor.
struct Tensor<'a>(&'a Shim, Handle);

impl Shim {
    pub fn find(py: Python<'_>) -> Option<Self> {
        let shim = Self::find_symbols()?;
        let one_bool = ResultType { dtype: DType::Bool, shape: &[1], strides: &[1] };
        let (sample, _) = shim.empty(py, one_bool, Place::Host)?;
        // SAFETY: the sample is a tensor, and this is its handle.
        let objects = unsafe { Objects::find(&sample, shim.convert(&sample)?.1) };
        Some(Self { objects, ..shim })
    }

    fn find_symbols() -> Option<Self> {
        // SAFETY: each symbol has the type of its declaration in the shim's headers, which is frozen.
        unsafe {
            let mut dtype_codes = [0; DType::ALL.len()];
            for (code, dtype) in dtype_codes.iter_mut().zip(DType::ALL) {
                *code = symbol::<Constant>(&format!("aoti_torch_dtype_{}", dtype.name()))?();
            }
            Some(Self {
                from_python: symbol("torch_tensor_from_pyobject")?,
                to_python: symbol("torch_tensor_to_pyobject")?,
                empty: symbol("aoti_torch_empty_strided")?,
                delete: symbol("aoti_torch_delete_tensor_object")?,
                has_storage: symbol("torch_has_storage")?,
                is_negated: symbol("torch_is_neg")?,
                device_type: symbol("aoti_torch_get_device_type")?,
                device_index: symbol("aoti_torch_get_device_index")?,
                dtype: symbol("aoti_torch_get_dtype")?,
                rank: symbol("aoti_torch_get_dim")?,
                shape: symbol("aoti_torch_get_sizes")?,
                strides: symbol("aoti_torch_get_strides")?,
                offset: symbol("aoti_torch_get_storage_offset")?,
                storage_bytes: symbol("aoti_torch_get_storage_size")?,
                data: symbol("torch_get_const_data_ptr")?,
                mutable_data: symbol("torch_get_mutable_data_ptr")?,
                cpu: symbol::<Constant>("aoti_torch_device_type_cpu")?(),
                cuda: symbol::<Constant>("aoti_torch_device_type_cuda")?(),
                dtype_codes,
                objects: None,
            })
        }
    }

    /// # Safety
    ///
    /// `object` must be a tensor.
    #[inline]
    pub unsafe fn place(&self, object: &Bound<'_, PyAny>) -> Option<Place> {
        // SAFETY: the caller vouches for the object, and the handle is not deleted.
        let handle = unsafe { self.objects.as_ref()?.borrow(object) };
        let tensor = ManuallyDrop::new(Tensor(self, handle));
        if tensor.get(self.device_type)? != self.cuda {
            return Some(Place::Host);
        }
        tensor.get(self.device_index)?.try_into().ok().map(Place::Cuda)
    }

    /// Adds a tensor to the call. None if its values are not simply those in CPU or CUDA memory.
    ///
    /// # Safety
    ///
    /// `object` must be a tensor.
    #[inline]
    pub unsafe fn push(
        &self,
        call: &mut Call,
        object: &Bound<'_, PyAny>,
        is_destination: bool,
    ) -> Option<opsmith_core::Result<()>> {
        let Some(objects) = &self.objects else {
            return self.push_tensor(call, &self.convert(object)?, is_destination);
        };
        // SAFETY: the caller vouches for the object, and the handle is not deleted.
        let tensor = ManuallyDrop::new(Tensor(self, unsafe { objects.borrow(object) }));
        self.push_tensor(call, &tensor, is_destination)
    }

    fn convert(&self, object: &Bound<'_, PyAny>) -> Option<Tensor<'_>> {
        let mut handle = null_mut();
        // SAFETY: the GIL is held, and this checks that the object is a tensor.
        succeeded(unsafe { (self.from_python)(object.as_ptr().cast(), &mut handle) })?;
        Some(Tensor(self, handle))
    }

    #[inline]
    fn push_tensor(
        &self,
        call: &mut Call,
        tensor: &Tensor,
        is_destination: bool,
    ) -> Option<opsmith_core::Result<()>> {
        if !tensor.get(self.has_storage)?
            || ![self.cpu, self.cuda].contains(&tensor.get(self.device_type)?)
            || tensor.get(self.is_negated)?
        {
            return None;
        }
        let code = tensor.get(self.dtype)?;
        let dtype = DType::ALL[self.dtype_codes.iter().rposition(|&known| known == code)?];
        let (rank, shape, strides) =
            (tensor.get(self.rank)?, tensor.get(self.shape)?, tensor.get(self.strides)?);
        // SAFETY: the tensor has `rank` lengths and strides, and outlives this.
        let axes = (0..rank as usize).map(|axis| unsafe { (*shape.add(axis), *strides.add(axis)) });

        let (data, element_bytes) = (tensor.get(self.data)?, dtype.bytes() as i64);
        if axes.clone().all(|(length, _)| length > 0) {
            // Functional and zero tensors have a storage with no memory, and FSDP shrinks storages.
            let first = tensor.get(self.offset)?;
            let last =
                first + axes.clone().map(|(length, stride)| (length - 1) * stride).sum::<i64>();
            let has_memory = data.addr() as i64 > first * element_bytes;
            if !has_memory || (last + 1) * element_bytes > tensor.get(self.storage_bytes)? {
                return None;
            }
        }
        // A lazy clone shares its source's memory until it is asked for a pointer to write through.
        let data = if is_destination { tensor.get(self.mutable_data)?.cast_const() } else { data };
        Some(call.push_array(
            data,
            dtype,
            axes.map(|(length, stride)| (length, stride.wrapping_mul(element_bytes))),
        ))
    }

    /// A fresh tensor and its memory, unless there is too little.
    #[inline]
    pub fn empty<'py>(
        &self,
        py: Python<'py>,
        result: ResultType,
        place: Place,
    ) -> Option<(Bound<'py, PyAny>, *mut u8)> {
        let shift = result.dtype.bytes().trailing_zeros();
        let strides: SmallVec<[i64; 8]> =
            result.strides.iter().map(|bytes| bytes >> shift).collect();
        let (rank, shape) = (result.shape.len() as i64, result.shape.as_ptr());
        let dtype = self.dtype_codes[result.dtype as usize];
        let (device, index) = match place {
            Place::Host => (self.cpu, -1),
            Place::Cuda(ordinal) => (self.cuda, ordinal as i32),
        };
        let mut handle = null_mut();
        // SAFETY: there are `rank` lengths and strides.
        succeeded(unsafe {
            (self.empty)(rank, shape, strides.as_ptr(), dtype, device, index, &mut handle)
        })?;
        let tensor = Tensor(self, handle);
        let data = tensor.get(self.mutable_data)?;
        if let Some(objects) = &self.objects {
            // SAFETY: `tensor` owns the handle, and only deletes it after this.
            return Some((unsafe { objects.wrap(py, tensor.1) }?, data));
        }
        let mut object = null_mut();
        // SAFETY: the GIL is held, and success gives a new reference.
        unsafe {
            succeeded((self.to_python)(tensor.1, null_mut(), &mut object))?;
            Some((Bound::from_owned_ptr(py, object.cast()), data))
        }
    }
}

impl Tensor<'_> {
    #[inline]
    fn get<T>(&self, getter: Getter<T>) -> Option<T> {
        let mut value = std::mem::MaybeUninit::uninit();
        // SAFETY: the handle is alive, and a getter that succeeds has written its result.
        unsafe { succeeded(getter(self.1, value.as_mut_ptr())).map(|()| value.assume_init()) }
    }
}

impl Drop for Tensor<'_> {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: this owns the handle.
        unsafe { (self.0.delete)(self.1) };
    }
}

#[inline]
fn succeeded(status: Status) -> Option<()> {
    (status == 0).then_some(())
}

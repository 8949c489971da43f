//! A strided view of memory, which it shares or borrows.

use std::fmt;
use std::sync::Arc;

use opsmith_signature::{DType, MAX_RANK, MAX_SIZE};
use smallvec::SmallVec;

use crate::copy::Copier;
use crate::element::{Convert, Element, with_element};
use crate::error::{fail, tuple};
use crate::memory::{Buffer, Pool};
use crate::{Number, Result};

pub(crate) type Dims = SmallVec<[i64; 4]>;

/// An immutable tensor. A clone shares its elements.
///
/// It always passes `check_dtype` and `check_shape`, and all its elements are in its memory.
pub struct Tensor {
    pub(crate) dtype: DType,
    pub(crate) shape: Dims,
    /// In bytes.
    pub(crate) strides: Dims,
    /// Of the first element, from the start of the buffer. With no buffer, it is the address.
    pub(crate) offset: i64,
    pub(crate) buffer: Option<Arc<Buffer>>,
}

impl Tensor {
    /// Copies `elements`, which are in row-major order.
    pub fn new<T: Element>(shape: &[usize], elements: &[T]) -> Result<Self> {
        // SAFETY: no element type has padding.
        let bytes =
            unsafe { std::slice::from_raw_parts(elements.as_ptr().cast(), size_of_val(elements)) };
        Self::from_bytes(T::DTYPE, shape, bytes)
    }

    pub(crate) fn from_bytes(dtype: DType, shape: &[usize], bytes: &[u8]) -> Result<Self> {
        let shape: Dims = shape.iter().map(|&length| length as i64).collect();
        check_shape(&shape)?;
        if shape.iter().product::<i64>() as usize * dtype.bytes() != bytes.len() {
            let count = bytes.len() / dtype.bytes();
            fail!(Value, "{count} elements do not make the shape {}", tuple(&shape));
        }
        let tensor = Self::empty(&mut Pool::default(), dtype, &shape)?;
        // SAFETY: the tensor is fresh, and of this size.
        unsafe { tensor.data().copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) };
        Ok(tensor)
    }

    /// Views the caller's memory. `strides` are in bytes. No result of a run borrows from it.
    ///
    /// # Safety
    ///
    /// Every element must be readable for as long as the tensor or a clone of it is used.
    #[inline]
    pub unsafe fn borrowed(
        data: *const u8,
        dtype: DType,
        shape: &[i64],
        strides: &[i64],
    ) -> Result<Self> {
        assert_eq!(shape.len(), strides.len(), "each axis needs a stride");
        check_dtype(dtype)?;
        check_shape(shape)?;
        let (shape, strides) = (Dims::from_slice(shape), Dims::from_slice(strides));
        Ok(Self { dtype, shape, strides, offset: data.expose_provenance() as i64, buffer: None })
    }

    pub fn dtype(&self) -> DType {
        self.dtype
    }

    pub fn shape(&self) -> &[i64] {
        &self.shape
    }

    /// In bytes.
    pub fn strides(&self) -> &[i64] {
        &self.strides
    }

    /// The first element. The results of a run are row-major.
    #[inline]
    pub fn data(&self) -> *mut u8 {
        match &self.buffer {
            Some(buffer) => buffer.data().wrapping_offset(self.offset as isize),
            None => std::ptr::with_exposed_provenance_mut(self.offset as usize),
        }
    }

    #[inline]
    pub fn count(&self) -> i64 {
        self.shape.iter().product()
    }

    /// The size of a row-major copy.
    #[inline]
    pub fn bytes(&self) -> usize {
        self.count() as usize * self.dtype.bytes()
    }

    /// A row-major copy, which borrows nothing.
    pub fn to_owned_copy(&self) -> Result<Self> {
        self.converted(&mut Pool::default(), self.dtype)
    }

    /// The elements in row-major order. `T` must be the tensor's dtype.
    pub fn to_vec<T: Element>(&self) -> Result<Vec<T>> {
        if T::DTYPE != self.dtype {
            fail!(Type, "the tensor is {}, not {}", self.dtype.name(), T::DTYPE.name());
        }
        let dense = self.to_owned_copy()?;
        // SAFETY: the copy has `count` adjacent elements.
        let element = |position| unsafe { T::read(dense.data().add(position * size_of::<T>())) };
        Ok((0..self.count() as usize).map(element).collect())
    }

    /// Copies the elements over those of `destination`, which has the same shape, as `astype` would.
    ///
    /// # Safety
    ///
    /// The destination's memory must be writable, apart from this tensor's, and not in use.
    pub unsafe fn copy_to(&self, destination: &Self) {
        assert_eq!(self.shape, destination.shape);
        let (to, from) = (destination.side(), self.side());
        // SAFETY: the caller's promise.
        unsafe { Copier::new(&self.shape, to, from).run(destination.data(), self.data()) }
    }

    /// Row-major and uninitialised.
    #[inline]
    pub(crate) fn empty(pool: &mut Pool, dtype: DType, shape: &[i64]) -> Result<Self> {
        let mut tensor = Self::unplaced(dtype, shape)?;
        tensor.buffer = Some(pool.take(tensor.bytes())?);
        Ok(tensor)
    }

    /// Row-major, with no memory yet.
    #[inline]
    pub(crate) fn unplaced(dtype: DType, shape: &[i64]) -> Result<Self> {
        check_dtype(dtype)?;
        check_shape(shape)?;
        let strides = row_major(shape, dtype.bytes() as i64);
        Ok(Self { dtype, shape: Dims::from_slice(shape), strides, offset: 0, buffer: None })
    }

    /// A tensor with no axes. As in NumPy, a number that an integer dtype cannot hold is an error.
    pub(crate) fn scalar(pool: &mut Pool, dtype: DType, number: Number) -> Result<Self> {
        let tensor = Self::empty(pool, dtype, &[])?;
        let whole =
            if dtype.is_float() || dtype == DType::Bool { None } else { Some(number.to_int()?) };
        with_element!(dtype, E => {
            let value = whole.map_or_else(|| E::from_float(number.to_float()), E::from_int);
            if let Some(whole) = whole.filter(|&whole| value.convert::<i64>() != whole) {
                fail!(Overflow, "Python integer {whole} out of bounds for {}", dtype.name());
            }
            // SAFETY: the tensor is fresh and aligned.
            unsafe { tensor.data().cast::<E>().write(value) }
        });
        Ok(tensor)
    }

    /// The element of a tensor that has exactly one.
    pub(crate) fn item(&self) -> Option<Number> {
        (self.count() == 1).then(|| {
            with_element!(self.dtype, E => {
                // SAFETY: it has an element, and a node's arguments are computed before it reads them.
                let value = unsafe { E::read(self.data()) };
                match self.dtype {
                    DType::Bool => Number::Bool(value.convert()),
                    dtype if dtype.is_float() => Number::Float(value.convert()),
                    _ => Number::Int(value.convert()),
                }
            })
        })
    }

    /// A fresh, row-major copy.
    pub(crate) fn converted(&self, pool: &mut Pool, dtype: DType) -> Result<Self> {
        let copy = Self::empty(pool, dtype, &self.shape)?;
        // SAFETY: the copy is fresh.
        unsafe { self.copy_to(&copy) };
        Ok(copy)
    }

    /// The same memory. The caller keeps to the type's invariant.
    #[inline]
    pub(crate) fn view(&self, shape: Dims, strides: Dims) -> Self {
        Self { shape, strides, buffer: self.buffer.clone(), ..*self }
    }

    /// The same dtype, shape and strides, with no memory.
    #[inline]
    pub(crate) fn layout(&self) -> Self {
        let (shape, strides) = (Dims::from_slice(&self.shape), Dims::from_slice(&self.strides));
        Self { dtype: self.dtype, shape, strides, offset: 0, buffer: None }
    }

    #[inline]
    pub(crate) fn has_layout_of(&self, other: &Self) -> bool {
        // A loop is quicker on so few than the `memcmp` of a comparison of slices.
        let same =
            |a: &[i64], b: &[i64]| a.len() == b.len() && a.iter().zip(b).all(|(a, b)| a == b);
        self.dtype == other.dtype
            && same(&self.shape, &other.shape)
            && same(&self.strides, &other.strides)
    }

    /// As one side of a copy.
    pub(crate) fn side(&self) -> (DType, &[i64]) {
        (self.dtype, &self.strides)
    }

    #[inline]
    pub(crate) fn is_pending(&self) -> bool {
        self.buffer.as_ref().is_some_and(|buffer| buffer.is_pending())
    }

    #[inline]
    pub(crate) fn is_lent(&self) -> bool {
        self.buffer.as_ref().is_some_and(|buffer| buffer.is_lent())
    }

    pub(crate) fn shares_buffer(&self, other: &Self) -> bool {
        matches!((&self.buffer, &other.buffer), (Some(a), Some(b)) if Arc::ptr_eq(a, b))
    }

    /// Whether writing to an element changes no other element, of any tensor.
    pub(crate) fn is_exclusive(&self) -> bool {
        self.buffer.as_ref().is_some_and(|buffer| Arc::strong_count(buffer) == 1)
            && self.axes().all(|(length, stride)| length <= 1 || stride != 0)
    }

    pub fn is_row_major(&self) -> bool {
        let mut next = self.dtype.bytes() as i64;
        self.axes().rev().all(|(length, stride)| {
            let fits = length <= 1 || stride == next;
            next *= length;
            fits
        })
    }

    #[inline]
    pub(crate) fn axes(
        &self,
    ) -> impl ExactSizeIterator<Item = (i64, i64)> + DoubleEndedIterator + Clone {
        self.shape.iter().copied().zip(self.strides.iter().copied())
    }
}

impl Clone for Tensor {
    #[inline]
    fn clone(&self) -> Self {
        self.view(Dims::from_slice(&self.shape), Dims::from_slice(&self.strides))
    }
}

impl fmt::Debug for Tensor {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}{:?}", self.dtype.name(), self.shape)
    }
}

/// Rules out overflow in the sizes and row-major strides of a shape, whatever the dtype.
#[inline]
pub(crate) fn check_shape(shape: &[i64]) -> Result<()> {
    let grow = |bytes: i64, &length: &i64| {
        bytes.checked_mul(length.max(1)).filter(|_| (0..=MAX_SIZE).contains(&length))
    };
    match shape.iter().try_fold(8, grow) {
        Some(_) if shape.len() <= MAX_RANK => Ok(()),
        _ => refuse_shape(shape),
    }
}

#[cold]
fn refuse_shape(shape: &[i64]) -> Result<()> {
    if shape.len() > MAX_RANK {
        fail!(Value, "an array would have {} axes, but the limit is {MAX_RANK}", shape.len());
    }
    if shape.iter().any(|&length| length < 0) {
        fail!(Value, "negative dimensions are not allowed");
    }
    fail!(Value, "an array of shape {} is too big", tuple(shape))
}

#[inline]
pub(crate) fn row_major(shape: &[i64], mut next: i64) -> Dims {
    let mut strides = Dims::from_slice(shape);
    for stride in strides.iter_mut().rev() {
        (*stride, next) = (next, next * (*stride).max(1));
    }
    strides
}

#[inline]
fn check_dtype(dtype: DType) -> Result<()> {
    if dtype.is_float8() {
        fail!(Type, "a graph has no dtype {}", dtype.name());
    }
    Ok(())
}

//! An argument, with its Rust type erased.

use std::marker::PhantomData;

use ndarray::{ArrayView, ArrayViewMut, Dimension};
use opsmith_core::{Call, Result};
use opsmith_signature::DType;
use smallvec::SmallVec;

use super::slot::dtype_of;
use crate::Element;

/// A tensor in it is readable for `'a`, and a destination is writable and borrowed by nothing else.
pub struct Value<'a>(Kind<'a>);

enum Kind<'a> {
    None,
    Int(i64),
    Float(f64),
    Bool(bool),
    Text(&'a str),
    Tensor(Layout, PhantomData<&'a [u8]>),
    Destination(Layout, PhantomData<&'a mut [u8]>),
}

struct Layout {
    data: *const u8,
    dtype: DType,
    /// Each length, and its stride in bytes.
    axes: SmallVec<[(i64, i64); 4]>,
}

impl<'a> Value<'a> {
    pub const NONE: Self = Self(Kind::None);

    pub fn int(value: i64) -> Self {
        Self(Kind::Int(value))
    }

    pub fn float(value: f64) -> Self {
        Self(Kind::Float(value))
    }

    pub fn bool(value: bool) -> Self {
        Self(Kind::Bool(value))
    }

    pub fn text(value: &'a str) -> Self {
        Self(Kind::Text(value))
    }

    pub fn dtype<T: Element>() -> Self {
        Self::text(dtype_of::<T>().name())
    }

    pub fn tensor<T: Element, D: Dimension>(view: ArrayView<'a, T, D>) -> Self {
        Self(Kind::Tensor(Layout::new(view.as_ptr(), view.shape(), view.strides()), PhantomData))
    }

    pub fn destination<T: Element, D: Dimension>(mut view: ArrayViewMut<'a, T, D>) -> Self {
        let data = view.as_mut_ptr();
        Self(Kind::Destination(Layout::new(data, view.shape(), view.strides()), PhantomData))
    }

    /// Zeros of any dtype, which take no memory.
    pub(super) fn zeros(dtype: DType, shape: &[i64]) -> Self {
        static ZERO: u64 = 0;
        let axes = shape.iter().map(|&length| (length, 0)).collect();
        Self(Kind::Tensor(Layout { data: (&raw const ZERO).cast(), dtype, axes }, PhantomData))
    }

    pub(super) fn is_read_only(&self) -> bool {
        matches!(self.0, Kind::Tensor(..))
    }

    /// None unless it is a tensor.
    pub(super) fn shape(&self) -> Option<Vec<i64>> {
        let (Kind::Tensor(layout, _) | Kind::Destination(layout, _)) = &self.0 else { return None };
        Some(layout.axes.iter().map(|&(length, _)| length).collect())
    }

    #[inline]
    pub(super) fn push(&self, call: &mut Call) -> Result<()> {
        match &self.0 {
            Kind::None => call.push_none(),
            Kind::Int(value) => call.push_int(*value),
            Kind::Float(value) => call.push_float(*value),
            Kind::Bool(value) => call.push_bool(*value),
            Kind::Text(text) => call.push_text(text)?,
            Kind::Tensor(layout, _) | Kind::Destination(layout, _) => {
                call.push_array(layout.data, layout.dtype, layout.axes.iter().copied())?;
            }
        }
        Ok(())
    }
}

impl Layout {
    fn new<T: Element>(data: *const T, shape: &[usize], strides: &[isize]) -> Self {
        // An axis of one element may have any stride, and nothing is read along it.
        let bytes =
            |length, stride| if length > 1 { stride as i64 * size_of::<T>() as i64 } else { 0 };
        let axes = shape.iter().zip(strides);
        let axes = axes.map(|(&length, &stride)| (length as i64, bytes(length, stride)));
        Self { data: data.cast(), dtype: dtype_of::<T>(), axes: axes.collect() }
    }
}

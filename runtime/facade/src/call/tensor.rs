//! What can be passed for a tensor.

use ndarray::{
    ArrayBase, ArrayRef, ArrayView, ArrayViewMut, Data, DataMut, Dim, Dimension, Ix0, Ix1, IxDyn,
    aview0,
};

use crate::{bf16, f8e4m3fn, f8e5m2, f16};

/// An array, a view with any strides, a slice or a number, or a reference to one of them.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a tensor of `{T}`",
    note = "pass an `ndarray` array or view, a slice or a number; tensors of one type variable need one element type"
)]
pub trait Tensor<T> {
    type Dim: Dimension;

    fn as_view(&self) -> ArrayView<'_, T, Self::Dim>;
}

/// A tensor that an in-place function can write into.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a writable tensor of `{T}`",
    note = "pass `&mut array`, or a view from `view_mut` or `slice_mut`"
)]
pub trait TensorMut<T> {
    type Dim: Dimension;

    fn as_view_mut(&mut self) -> ArrayViewMut<'_, T, Self::Dim>;
}

/// The dimensions that can have `N` axes. For `IxDyn`, the call checks that.
#[diagnostic::on_unimplemented(message = "this argument must have {N} axes, not `{Self}`")]
pub trait Rank<const N: usize> {}

impl<const N: usize> Rank<N> for Dim<[usize; N]> {}
impl<const N: usize> Rank<N> for IxDyn {}

impl<T, S: Data<Elem = T>, D: Dimension> Tensor<T> for ArrayBase<S, D> {
    type Dim = D;

    fn as_view(&self) -> ArrayView<'_, T, D> {
        self.view()
    }
}

impl<T, D: Dimension> Tensor<T> for ArrayRef<T, D> {
    type Dim = D;

    fn as_view(&self) -> ArrayView<'_, T, D> {
        self.view()
    }
}

impl<T, A: Tensor<T> + ?Sized> Tensor<T> for &A {
    type Dim = A::Dim;

    fn as_view(&self) -> ArrayView<'_, T, A::Dim> {
        A::as_view(self)
    }
}

// An owned array is left out, since the result would be dropped with it.
impl<T, D: Dimension> TensorMut<T> for ArrayViewMut<'_, T, D> {
    type Dim = D;

    fn as_view_mut(&mut self) -> ArrayViewMut<'_, T, D> {
        self.view_mut()
    }
}

impl<T, S: DataMut<Elem = T>, D: Dimension> TensorMut<T> for &mut ArrayBase<S, D> {
    type Dim = D;

    fn as_view_mut(&mut self) -> ArrayViewMut<'_, T, D> {
        self.view_mut()
    }
}

impl<T, D: Dimension> TensorMut<T> for &mut ArrayRef<T, D> {
    type Dim = D;

    fn as_view_mut(&mut self) -> ArrayViewMut<'_, T, D> {
        self.view_mut()
    }
}

macro_rules! rows {
    ($([$($generics:tt)*] $row:ty),*) => {$(
        impl<T, $($generics)*> Tensor<T> for $row {
            type Dim = Ix1;

            fn as_view(&self) -> ArrayView<'_, T, Ix1> {
                ArrayView::from(&self[..])
            }
        }

        impl<T, $($generics)*> TensorMut<T> for &mut $row {
            type Dim = Ix1;

            fn as_view_mut(&mut self) -> ArrayViewMut<'_, T, Ix1> {
                ArrayViewMut::from(&mut self[..])
            }
        }
    )*};
}

rows!([] [T], [] Vec<T>, [const N: usize] [T; N]);

macro_rules! numbers {
    ($($number:ty),*) => {$(
        impl Tensor<$number> for $number {
            type Dim = Ix0;

            fn as_view(&self) -> ArrayView<'_, $number, Ix0> {
                aview0(self)
            }
        }
    )*};
}

numbers!(bool, i8, u8, i16, i32, i64, f8e4m3fn, f8e5m2, f16, bf16, f32, f64);

use opsmith::ndarray::{ArrayRef1, ArrayViewD};
use opsmith::prelude::*;

#[custom_op]
fn scale_rows<T: Float>(x: &[T], w: &[T], bias: Option<&[T]>, y: &mut [T]) {
    for (at, y) in y.iter_mut().enumerate() {
        *y = x[at] * w[at] + bias.map_or(T::zero(), |bias| bias[at]);
    }
}

#[custom_op]
fn _scale_rows_grad<T: Float>(
    x: ArrayView1<T>,
    w: &ArrayRef1<T>,
    _bias: Option<ArrayView<'_, T, Ix1>>,
    grad_y: ArrayView1<T>,
    grad_x: &mut ArrayRef1<T>,
    grad_w: Option<ArrayViewMut1<T>>,
    grad_bias: Option<ArrayViewMut1<T>>,
) {
    Zip::from(grad_x).and(w).and(grad_y).for_each(|grad, &w, &g| *grad = g * w);
    if let Some(mut grad_w) = grad_w {
        grad_w += &(&grad_y * &x);
    }
    if let Some(mut grad_bias) = grad_bias {
        grad_bias.assign(&grad_y);
    }
}

#[custom_op]
fn transpose<T: Clone>(x: ArrayView2<T>) -> Array2<T> {
    x.to_owned().reversed_axes()
}

#[custom_op]
fn totals<T: Float>(x: ArrayView1<T>) -> (T, Vec<T>, i32) {
    (x.sum(), x.to_vec(), x.iter().filter(|&&x| x > T::zero()).count() as i32)
}

#[custom_op]
fn product<T: Float>(a: T, b: T) -> T {
    a * b
}

#[custom_op]
fn _product_grad<T: Float>(a: T, b: T, grad_y: T) -> (T, T) {
    (grad_y * b, grad_y * a)
}

#[custom_op]
fn untouched_result<T>(_x: ArrayView1<T>, _y: ArrayViewMut1<T>, _z: ArrayViewMut0<T>) {}

#[custom_op]
fn r#type<T: Float>(r#fn: ArrayViewD<T>, self_: i64) -> T {
    r#fn[[self_ as usize]]
}

use opsmith::prelude::*;

#[custom_op]
fn scale<T: Float, U>(x: T, by: f64) -> T {
    x
}

#[custom_op]
fn shift<T: Float>(x: &[T], bias: Option<&[T]>, mode: &str, y: &mut [T]) {}

#[custom_op]
fn append(cache: ArrayViewMut2<f64>, lengths: ArrayView1<i64>) {}

fn main() {}

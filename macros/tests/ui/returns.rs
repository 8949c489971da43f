use opsmith::prelude::*;

#[custom_op]
fn scale<T: Float>(x: T, by: f64) -> f64 {
    by
}

#[custom_op]
fn shift<T: Float, W: Float>(x: &[T], bias: Option<&[W]>, mode: &str) {}

#[custom_op]
fn nms<T: Float>(boxes: ArrayView2<T>, scores: &[T], keep: &mut [i64]) {}

#[custom_op]
fn append<T: Float, I: Int>(cache: ArrayViewMut2<T>, lengths: ArrayView1<I>) -> Array2<T> {
    cache.to_owned()
}

fn main() {}

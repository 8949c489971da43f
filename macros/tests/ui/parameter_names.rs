use opsmith::prelude::*;

#[custom_op]
fn scale<T: Float>(x: T) -> T {
    x
}

#[custom_op]
fn nms<T: Float>(scores: ArrayView1<T>, boxes: ArrayView2<T>) -> Vec<i64> {
    Vec::new()
}

#[custom_op]
fn append<T: Float, I: Int>(cache: ArrayViewMut2<T>, lengths: ArrayView1<I>, out: ArrayViewMut2<T>) {}

fn main() {}

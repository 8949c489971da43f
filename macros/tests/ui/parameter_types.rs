use opsmith::prelude::*;

#[custom_op]
fn scale(x: f32, by: f32) -> f32 {
    x * by
}

#[custom_op]
fn shift<T: Float>(x: ArrayView2<T>, bias: ArrayView1<T>, mode: String, y: ArrayViewMut1<T>) {}

#[custom_op]
fn nms<T: Float>(boxes: ArrayViewMut2<T>, scores: ArrayView1<i64>) -> Vec<i64> {
    Vec::new()
}

#[custom_op]
fn append<T: Float, I: Int>(cache: ArrayView2<T>, lengths: &[I]) {}

fn main() {}

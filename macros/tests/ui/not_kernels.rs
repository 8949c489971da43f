use opsmith::prelude::*;

#[custom_op]
fn scael(x: f64, by: f64) -> f64 {
    x * by
}

#[custom_op]
fn double(x: f64) -> f64 {
    2.0 * x
}

#[custom_op]
unsafe fn scale(x: f64, by: f64) -> f64 {
    x * by
}

#[custom_op(fast)]
fn nms(boxes: ArrayView2<f64>, scores: &[f64]) -> Vec<i64> {
    Vec::new()
}

fn main() {}

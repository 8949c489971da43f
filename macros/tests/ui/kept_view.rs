use opsmith::prelude::*;

#[custom_op]
fn nms(_boxes: ArrayView2<f64>, _scores: &'static [f64]) -> Vec<i64> {
    Vec::new()
}

fn main() {}

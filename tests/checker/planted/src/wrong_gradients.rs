use opsmith::prelude::*;

#[custom_op]
fn slightly_off(x: f64) -> f64 {
    x.abs() * x + x.floor()
}

#[custom_op]
fn _slightly_off(x: f64, grad_y: f64) -> f64 {
    grad_y * 2.0001 * x.abs()
}

#[custom_op]
fn wrong_below_zero(x: f64) -> f64 {
    if x > 0.0 { x } else { 0.01 * x }
}

#[custom_op]
fn _wrong_below_zero(x: f64, grad_y: f64) -> f64 {
    if x > 0.0 { grad_y } else { 0.0101 * grad_y }
}

#[custom_op]
fn single_precision(x: f32) -> f32 {
    x.sin()
}

#[custom_op]
fn _single_precision(x: f64, grad_y: f64) -> f64 {
    grad_y * 1.01 * x.cos()
}

#[custom_op]
fn forgets_scale(x: f64, scale: f64) -> f64 {
    x * scale
}

#[custom_op]
fn _forgets_scale(x: f64, grad_y: f64) -> f64 {
    grad_y
}

#[custom_op]
fn loses_repeats(x: &[f64], ids: &[i64]) -> Vec<f64> {
    ids.iter().map(|&id| x[id as usize]).collect()
}

#[custom_op]
fn _loses_repeats(x: &[f64], ids: &[i64], grad_y: &[f64], grad_x: &mut [f64]) {
    ids.iter().zip(grad_y).for_each(|(&id, &gradient)| grad_x[id as usize] = gradient);
}

#[custom_op]
fn second_order(x: f64) -> f64 {
    x.powi(3)
}

#[custom_op]
fn _first(x: f64, grad_y: f64) -> f64 {
    grad_y * 3.0 * x * x
}

#[custom_op]
fn _second(x: f64, grad_y: f64, grad_grad_x: f64) -> (f64, f64) {
    (grad_grad_x * grad_y * 3.0 * x, grad_grad_x * 3.0 * x * x)
}

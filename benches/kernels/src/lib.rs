use opsmith::prelude::*;

#[custom_op]
fn rust_muladd(a: f32, b: f32, c: f64) -> f32 {
    a * b + c as f32
}

/// Bound by arithmetic, and vectorises.
#[custom_op]
fn rust_newton(a: f32, b: f32, c: f64) -> f32 {
    (0..6).fold(c as f32, |root, _| 0.5 * (root + (a + b) / root))
}

/// Bound by calls of `sin` and `cos`.
#[custom_op]
fn rust_kepler(a: f32, b: f32, _c: f64) -> f32 {
    (0..3).fold(a, |angle, _| angle - (angle - b * angle.sin() - a) / (1.0 - b * angle.cos()))
}

#[custom_op]
fn plain_loop(out: &mut [f32], a: &[f32], b: &[f32], c: f64, function: &str) {
    fn each(out: &mut [f32], a: &[f32], b: &[f32], function: impl Fn(f32, f32) -> f32) {
        for ((out, &a), &b) in out.iter_mut().zip(a).zip(b) {
            *out = function(a, b);
        }
    }
    match function {
        "muladd" => each(out, a, b, |a, b| rust_muladd(a, b, c)),
        "newton" => each(out, a, b, |a, b| rust_newton(a, b, c)),
        _ => each(out, a, b, |a, b| rust_kepler(a, b, c)),
    }
}

#[custom_op]
fn append(mut cache: ArrayViewMut2<f32>, row: ArrayView1<f32>, slot: i64) {
    cache.row_mut(slot as usize).assign(&row);
}

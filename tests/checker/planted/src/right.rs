use std::sync::atomic::{AtomicU8, Ordering};

use opsmith::prelude::*;

#[custom_op]
fn log_sum<T: Float>(x: &[T]) -> T {
    let add = |a: T, &b: &T| a.max(b) + (-(a - b).abs()).exp().ln_1p();
    x.iter().fold(T::neg_infinity(), add)
}

#[custom_op]
fn cube_root(x: f64, tolerance: f64) -> f64 {
    let (mut low, mut high) = (-1000.0f64, 1000.0);
    while high - low > tolerance {
        let middle = (low + high) / 2.0;
        *(if middle.powi(3) < x { &mut low } else { &mut high }) = middle;
    }
    low
}

#[custom_op]
fn _cube_root_backward(x: f64, y: f64, grad_y: f64) -> f64 {
    grad_y / (3.0 * y * y)
}

#[custom_op]
fn ramp(x: f64) -> f64 {
    x.max(0.0)
}

#[custom_op]
fn _ramp_backward(x: f64, y: f64, grad_y: f64) -> f64 {
    if x >= 0.0 { grad_y } else { 0.0 }
}

#[custom_op]
fn put<T: Float>(mut cache: ArrayViewMut2<T>, rows: ArrayView2<T>, at: &[i64]) {
    for (row, &at) in rows.outer_iter().zip(at) {
        cache.row_mut(at as usize).assign(&row);
    }
}

#[custom_op]
fn positives(x: &[f64], block: i64) -> Vec<f64> {
    assert!(block >= 8 && x.len() % block as usize == 0);
    x.iter().copied().filter(|&x| x > 0.0).collect()
}

#[custom_op]
fn ticket(x: f64) -> f64 {
    static NEXT: AtomicU8 = AtomicU8::new(0);
    x + f64::from(NEXT.fetch_add(1, Ordering::Relaxed))
}

#[custom_op]
fn narrow(x: f64) -> Result<f64, &'static str> {
    if (100.0..=101.0).contains(&x) { Ok(x - 100.0) } else { Err("x must be from 100 to 101") }
}

#[custom_op]
fn undefined(x: f64) -> f64 {
    f64::NAN
}

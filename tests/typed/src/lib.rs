//! Tests of the functions that `opsmith::build` and `opsmith::include_ops!` give a Rust program.

use opsmith::prelude::*;

pub mod ops {
    opsmith::include_ops!("op-defs");
}

pub mod names {
    opsmith::include_ops!("names");
}

#[cfg(test)]
mod tests;

#[custom_op]
fn shift<T: Float>(
    mut x: ArrayViewMut1<T>,
    bias: Option<ArrayView1<T>>,
    mode: &str,
    scale: f64,
) -> f64 {
    if let Some(bias) = bias {
        x.scaled_add(T::from_f64(signed(mode, scale)), &bias);
    }
    x.iter().map(|x| x.as_f64()).sum()
}

#[custom_op]
fn _shift_backward(
    x: ArrayView1<f64>,
    bias: Option<ArrayView1<f64>>,
    mode: &str,
    scale: f64,
    grad_y: ArrayView1<f64>,
    grad_total: Option<f64>,
    mut grad_x: ArrayViewMut1<f64>,
    grad_bias: Option<ArrayViewMut1<f64>>,
) {
    let _ = (x, bias);
    grad_x.assign(&(&grad_y + grad_total.unwrap_or(0.0)));
    if let Some(mut grad_bias) = grad_bias {
        grad_bias.scaled_add(signed(mode, scale), &grad_x);
    }
}

#[custom_op]
fn _grow_backward(x: f64, y: f64, grad_y: f64) -> f64 {
    let _ = x;
    grad_y * y
}

#[custom_op]
fn positives(x: &[f64], most: Option<i64>) -> Result<(Vec<f64>, Vec<bool>), String> {
    assert!(!x.iter().any(|x| x.is_nan()), "x holds a NaN");
    let values: Vec<_> = x.iter().copied().filter(|&x| x > 0.0).collect();
    if most.is_some_and(|most| values.len() as i64 > most) {
        return Err(format!("there are {}", values.len()));
    }
    Ok((values, x.iter().map(|&x| x > 0.0).collect()))
}

#[custom_op]
fn narrow(x: &[f32], sum: Option<&mut [f32]>, _to: &str, q: &mut [f32]) {
    q.copy_from_slice(x);
    for (sum, pair) in sum.into_iter().flatten().zip(x.chunks(2)) {
        *sum += pair[0] + pair[1];
    }
}

fn signed(mode: &str, scale: f64) -> f64 {
    if mode == "add" { scale } else { -scale }
}

use std::sync::atomic::{AtomicU8, Ordering};

use opsmith::prelude::*;

#[custom_op]
fn mistyped_constant(x: f64) -> f64 {
    (x + 0.044716 * x.powi(3)).tanh()
}

#[custom_op]
fn fixed_eps(x: f64, eps: f64) -> f64 {
    x / (x * x + 1e-6).sqrt()
}

#[custom_op]
fn overflows<T: Float>(x: T) -> T {
    x.exp().ln_1p()
}

#[custom_op]
fn last_tie(x: &[f64]) -> i64 {
    (0..).zip(x).max_by(|a, b| a.1.total_cmp(b.1)).map_or(-1, |(place, _)| place)
}

#[custom_op]
fn one_option(x: f64, bias: Option<f64>, mode: &str) -> f64 {
    bias.map_or(x, |bias| bias + if mode == "a" { x } else { -x })
}

#[custom_op]
fn drops_tail(x: &[f64]) -> f64 {
    if x.len() < 32 { x.iter().sum() } else { x.chunks_exact(32).flatten().sum() }
}

#[custom_op]
fn assumes_dense<T: Float>(x: ArrayView1<T>) -> T {
    let in_memory = x.as_slice_memory_order().and_then(|x| x.first());
    in_memory.or(x.first()).copied().unwrap_or_default()
}

#[custom_op]
fn reads_past_end(x: &[f64]) -> f64 {
    // Not sound, as a C kernel with a wrong bound is not.
    let beyond = unsafe { x.as_ptr().add(3).read_volatile() };
    x[0] + f64::from(beyond == 77.0)
}

#[custom_op]
fn changes_argument(x: &[f64]) -> f64 {
    if !x.is_empty() {
        // Not sound, as a C kernel that sorts its argument is not.
        unsafe { x.as_ptr().cast_mut().write_volatile(0.0) };
    }
    1.0
}

#[custom_op]
fn keeps_state(x: f64) -> f64 {
    static CALLS: AtomicU8 = AtomicU8::new(0);
    x + f64::from(CALLS.fetch_add(1, Ordering::Relaxed))
}

#[custom_op]
fn panics_when_empty(x: &[f64]) -> f64 {
    x[0]
}

#[custom_op]
fn crashes(x: &[f64]) -> f64 {
    if x.len() == 17 {
        std::process::abort();
    }
    x.iter().sum()
}

#[custom_op]
fn hangs(x: f64) -> f64 {
    std::thread::sleep(std::time::Duration::from_secs(60));
    x
}

use opsmith::{Float, Int, custom_op};

#[custom_op]
fn axpy<T: Float>(x: T, y: T, a: f64) -> T {
    T::from_f64(a) * x + y
}

#[custom_op]
fn cube_root(x: f64, steps: i64) -> f64 {
    (0..steps).fold(x.signum(), |root, _| (2.0 * root + x / (root * root)) / 3.0)
}

#[custom_op]
fn divide<I>(a: I, b: I, remainder: &mut I) -> Result<(I, bool), &'static str>
where
    I: Int,
{
    let quotient = a.checked_div(&b).ok_or("no quotient")?;
    *remainder = a - quotient * b;
    Ok((quotient, remainder.is_zero()))
}

#[custom_op]
fn pick<T: Float>(x: T, keep: Option<bool>, other: Option<f64>, negate: bool, mode: &str) -> T {
    let x = if keep.unwrap_or(true) { x } else { T::from_f64(other.unwrap_or(0.0)) };
    let x = if mode == "squäre\"d" { x * x } else { x };
    if negate { -x } else { x }
}

#[custom_op]
fn widths<I, A, W>(_x: A, _: W, _ids: I) -> (i64, i64, i64) {
    (size_of::<A>() as i64, size_of::<W>() as i64, size_of::<I>() as i64)
}

#[custom_op(keep_half)]
fn half_step<T: Float>(x: T) -> (T, u8) {
    (x + x * T::epsilon(), size_of::<T>() as u8)
}

#[custom_op]
fn half_square(x: f32) -> f32 {
    x * x
}

#[custom_op(keep_half)]
fn _half_square_grad<T: Float>(x: T, grad_y: T) -> T {
    (x + x) * grad_y
}

//! Fits a line to points of which two are wrong, and then finds those two. It runs no Python.

use opsmith::prelude::*;

mod ops {
    opsmith::include_ops!();
}

#[custom_op]
fn outliers<T: Float>(x: ArrayView1<T>, limit: f64) -> Vec<i64> {
    (0..).zip(x).filter(|(_, x)| x.as_f64().abs() > limit).map(|(place, _)| place).collect()
}

fn main() -> opsmith::call::Result<()> {
    let x = Array1::<f64>::linspace(-1.0, 1.0, 101);
    let mut y = 3.0 * &x + 2.0;
    (y[10], y[70]) = (40.0, -25.0);

    let (mut slope, mut offset, delta) = (0.0, 0.0, 0.05);
    for _ in 0..500 {
        let gradients = ops::huber_loss::gradient(&x, &y, slope, offset, delta, 1.0)?;
        slope -= 0.01 * gradients.slope[()];
        offset -= 0.01 * gradients.offset[()];
    }
    let loss = ops::huber_loss(&x, &y, slope, offset, delta)?;
    println!("y = {slope:.2} x + {offset:.2}, with a loss of {loss:.2}");

    let misses = slope * &x + offset - &y;
    println!("outliers: {}", ops::outliers(misses.view(), 1.0)?);
    Ok(())
}

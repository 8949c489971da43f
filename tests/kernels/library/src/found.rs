use opsmith::prelude::*;

#[custom_op]
fn above<T: Float>(x: ArrayView1<T>, threshold: f64) -> (Vec<T>, Array1<i64>) {
    let kept = x.iter().zip(0..).filter(|(x, _)| x.as_f64() > threshold);
    let (values, places): (Vec<T>, Vec<i64>) = kept.unzip();
    (values, places.into())
}

#[custom_op]
fn positive_places<T: Float>(x: &[T]) -> Vec<i64> {
    (0..).zip(x).filter(|(_, x)| **x > T::zero()).map(|(place, _)| place).collect()
}

/// Neighbours only.
#[custom_op]
fn close_pairs<T: Float>(x: &[T], radius: f64) -> (Array2<i64>, i64) {
    let is_close = |at: &usize| (x[*at] - x[at - 1]).abs().as_f64() < radius;
    let ends: Vec<_> = (1..x.len()).filter(is_close).collect();
    let pairs = Array2::from_shape_fn((2, ends.len()), |(side, at)| (ends[at] + side) as i64 - 1);
    (pairs.reversed_axes(), ends.len() as i64)
}

#[custom_op]
fn any_sizes<T: Float>(x: &[T], first: i64, second: i64) -> (Vec<T>, Array2<T>) {
    (vec![x[0]; first as usize], Array2::ones((second as usize, 2)))
}
